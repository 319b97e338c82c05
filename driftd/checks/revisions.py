"""Revisions of the built-in checks and metrics, so that an upgrade is not taken for drift.

Raise a revision whenever a change can give another verdict or value for the same reply. Anything
that is not listed is at revision 1.
"""

from collections.abc import Iterable, Sequence

from driftd.checks.grading import FunctionGraders, grade
from driftd.checks.judge import needs_judge
from driftd.core import Case, Score, Transcript

# How a provider's answer becomes a reply, which every check depends on.
READING = "reading"
CHECK_REVISIONS = {
    READING: 2,
    **dict.fromkeys(("contains", "contains_any", "not_contains", "starts_with", "ends_with"), 2),
    **dict.fromkeys(("json_valid", "json_schema", "number", "picks", "refuses"), 2),
    **dict.fromkeys(("no_leak", "no_marker", "llm_judge", "llm_score"), 2),
    **dict.fromkeys(("tools_called", "tools_not_called", "call_order", "tool_args"), 2),
}
METRIC_REVISIONS = {
    **dict.fromkeys(("refused", "empty", "truncated", "blocked", "fenced", "new_script"), 2),
    **dict.fromkeys(("tool_calls", "malformed_arguments", "error"), 2),
    **dict.fromkeys(("output_tokens", "reasoning_tokens", "cost_usd"), 2),
}


def revision_of(check: str) -> int:
    """It rises with the check's own revision, and with that of reading."""
    return CHECK_REVISIONS.get(check, 1) + CHECK_REVISIONS[READING] - 1


def graded_differently(
    case: Case, revised: Iterable[str], stored: Iterable[tuple[Transcript, Sequence[Score]]]
) -> set[str]:
    """The labels of the case's revised checks that no longer give the stored verdicts."""
    names = set(revised)
    specs = {index: spec for index, spec in enumerate(case.checks) if spec.name in names}
    # The judge is asked in a new way, so grading again would cost calls and still prove nothing.
    changed = {spec.label for spec in specs.values() if needs_judge(spec)}
    for transcript, scores in stored:
        if transcript.is_empty or len(scores) != len(case.checks):
            continue
        changed |= {
            spec.label
            for index, spec in specs.items()
            if spec.label not in changed
            and grade([spec], transcript, FunctionGraders()).status != scores[index].status
        }
    return changed
