"""Anchors are stored replies that are judged again in every run, to show if the judge changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from driftd.checks.judge import needs_judge
from driftd.core import Case, Run, Score, Suite, ToolCall, is_judged, stored_fields

# Each anchor costs one call to the judge in every run.
MOST_ANCHORS = 10
_SAME_SCORE_WITHIN = 0.15


@stored_fields("case version reply tool_calls scores")
@dataclass(frozen=True)
class Anchor:
    """A stored reply, and the scores that the judge first gave it."""

    case: str
    version: str
    reply: str
    tool_calls: tuple[ToolCall, ...]
    scores: tuple[Score, ...]


def judged_scores(scores: Sequence[Score]) -> tuple[Score, ...]:
    return tuple(each for each in scores if is_judged(each.label))


def can_be_anchor(case: Case) -> bool:
    """A case with several turns cannot. Only its last reply is stored, and not the conversation."""
    return not (case.script or case.tool_results) and any(map(needs_judge, case.checks))


def refreshed_anchors(anchors: Sequence[Anchor], suite: Suite, run: Run) -> list[Anchor]:
    """Keep the anchors whose case and judge are unchanged, and add new ones from the run."""
    versions = {result.case: result.version for result in run.results}
    usable = {case.id for case in suite.cases if can_be_anchor(case)}
    kept = {
        a.case: a
        for a in anchors
        if a.case in usable and versions.get(a.case, a.version) == a.version
    }
    fresh = [
        Anchor(result.case, result.version, result.reply, result.tool_calls, scores)
        for result in run.results
        if result.case in usable - kept.keys() and result.reply is not None and result.repeat == 0
        if (scores := judged_scores(result.scores)) and all(s.status != "unknown" for s in scores)
    ]
    # Take both kinds: passes reveal a judge that becomes stricter, and failures reveal one that
    # becomes more lenient.
    passes, failures = (
        [a for a in fresh if all(s.status == "pass" for s in a.scores) == ok]
        for ok in (True, False)
    )
    alternating = (anchor for anchor in chain(*zip_longest(passes, failures)) if anchor)
    return [*kept.values(), *alternating][:MOST_ANCHORS]


def agreement(anchor: Anchor, scores: Sequence[Score]) -> float | None:
    """1 if the judge repeats its first scores, 0 if it does not, and None if it gave no verdict."""
    if len(scores) != len(anchor.scores) or any(score.status == "unknown" for score in scores):
        return None
    return float(
        all(
            first.status == now.status
            and abs((first.value or 0) - (now.value or 0)) <= _SAME_SCORE_WITHIN
            for first, now in zip(anchor.scores, scores, strict=True)
        )
    )
