"""A run, a diff or a matrix as one self-contained page."""

from collections.abc import Sequence

from driftd.compare import Difference, Matrix
from driftd.core import Run
from driftd.report.pages import render
from driftd.report.sheets import diff_sheet, matrix_sheet, run_sheet


def run_page(runs: Sequence[Run], least_rate: float) -> str:
    return render("sheets", sheets=[run_sheet(run, least_rate) for run in runs])


def diff_page(differences: Sequence[Difference]) -> str:
    return render("sheets", sheets=[diff_sheet(each) for each in differences])


def matrix_page(matrices: Sequence[Matrix]) -> str:
    return render("sheets", sheets=[matrix_sheet(each) for each in matrices])
