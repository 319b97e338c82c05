"""Checks score a transcript. They do no I/O: a judge or an embedder is handed to them."""

# Imported so that they register themselves.
from driftd.checks import judge, limits, similarity, structure, text, tools  # noqa: F401
from driftd.checks.base import CHECKS, options_of, validated
from driftd.checks.custom import check, load_custom_checks
from driftd.checks.grading import grade
from driftd.checks.judge import needs_embedder, needs_judge

__all__ = [
    "CHECKS",
    "check",
    "grade",
    "load_custom_checks",
    "needs_embedder",
    "needs_judge",
    "options_of",
    "validated",
]
