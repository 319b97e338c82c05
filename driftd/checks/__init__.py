"""Checks score a transcript. They do no I/O: a judge or an embedder is handed to them."""

# Imported so that they register themselves.
from driftd.checks import choices, judge, leaks, limits, refusal, similarity, structure, text, tools  # noqa: F401
from driftd.checks.anchors import agreement, refreshed_anchors
from driftd.checks.base import CHECKS, options_of, validated
from driftd.checks.custom import check, load_custom_checks
from driftd.checks.grading import grade
from driftd.checks.judge import needs_embedder, needs_judge
from driftd.checks.signs import unprompted_scripts
from driftd.checks.similarity import cosine, jaccard, normalize

__all__ = [
    "CHECKS",
    "agreement",
    "check",
    "cosine",
    "grade",
    "jaccard",
    "load_custom_checks",
    "needs_embedder",
    "needs_judge",
    "normalize",
    "options_of",
    "refreshed_anchors",
    "unprompted_scripts",
    "validated",
]
