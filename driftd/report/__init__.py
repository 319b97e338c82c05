"""Static pages and files for people to read."""

from driftd.report.archive import period_around
from driftd.report.folder import ReportFolder
from driftd.report.incident_page import load_incident_page, timeline_of
from driftd.report.inputs import ReplyPolicy, RunCounts, SeriesInfo, Site, TimedResult
from driftd.report.replies import ShownReply
from driftd.report.site import write_site
from driftd.report.standalone import diff_page, gate_page, matrix_page, run_page

__all__ = [
    "ReplyPolicy",
    "ReportFolder",
    "RunCounts",
    "SeriesInfo",
    "ShownReply",
    "Site",
    "TimedResult",
    "diff_page",
    "gate_page",
    "load_incident_page",
    "matrix_page",
    "period_around",
    "run_page",
    "timeline_of",
    "write_site",
]
