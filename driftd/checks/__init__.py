"""Checks score a transcript.

Built-in checks do no I/O: a judge or an embedder is passed in. Custom ones run in other processes.
"""

# Imported so that they register themselves.
from driftd.checks import (  # noqa: F401
    choices,
    judge,
    leaks,
    limits,
    numbers,
    refusal,
    schemas,
    similarity,
    structure,
    text,
    tools,
)
from driftd.checks.anchors import MOST_ANCHORS, Anchor, agreement, can_be_anchor, refreshed_anchors
from driftd.checks.base import (
    CHECKS,
    Check,
    Graders,
    build,
    options_of,
    quoted,
    takes_number,
    validated,
)
from driftd.checks.custom import check, gave_no_answer, is_custom, load_custom_checks
from driftd.checks.deadlines import NoAnswerError, ProcessPool, RaisedError, stop_check_processes
from driftd.checks.grading import Embed, FunctionGraders, JudgeFunction, grade
from driftd.checks.judge import needs_judge
from driftd.checks.lineage import Lineage, by_check, comparable_values, lineage_of, regraded
from driftd.checks.revisions import (
    CHECK_REVISIONS,
    METRIC_REVISIONS,
    READING,
    graded_differently,
    revision_of,
)
from driftd.checks.signs import could_show_caching, unprompted_scripts, with_new_script_sign
from driftd.checks.similarity import cosine, jaccard, needs_embedder, normalize
from driftd.checks.structure import parse_json, same_json
from driftd.checks.tools import UNSEEN_CALLS, needs_tool_calls

__all__ = [
    "CHECKS",
    "CHECK_REVISIONS",
    "METRIC_REVISIONS",
    "MOST_ANCHORS",
    "READING",
    "UNSEEN_CALLS",
    "Anchor",
    "Check",
    "Embed",
    "FunctionGraders",
    "Graders",
    "JudgeFunction",
    "Lineage",
    "NoAnswerError",
    "ProcessPool",
    "RaisedError",
    "agreement",
    "build",
    "by_check",
    "can_be_anchor",
    "check",
    "comparable_values",
    "cosine",
    "could_show_caching",
    "gave_no_answer",
    "grade",
    "graded_differently",
    "is_custom",
    "jaccard",
    "lineage_of",
    "load_custom_checks",
    "needs_embedder",
    "needs_judge",
    "needs_tool_calls",
    "normalize",
    "options_of",
    "parse_json",
    "quoted",
    "refreshed_anchors",
    "regraded",
    "revision_of",
    "same_json",
    "stop_check_processes",
    "takes_number",
    "unprompted_scripts",
    "validated",
    "with_new_script_sign",
]
