"""Static pages and files for people to read."""

from driftd.report.junit import junit_xml
from driftd.report.pages import SeriesView, write_report
from driftd.report.sheets import Sheet, diff_sheet, gate_sheet, markdown, matrix_sheet, run_sheet
from driftd.report.standalone import diff_page, matrix_page, run_page

__all__ = [
    "SeriesView",
    "Sheet",
    "diff_page",
    "diff_sheet",
    "gate_sheet",
    "junit_xml",
    "markdown",
    "matrix_page",
    "matrix_sheet",
    "run_page",
    "run_sheet",
    "write_report",
]
