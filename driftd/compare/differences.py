"""How the counts of one run differ from those of another, and whether that is more than noise."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from driftd.compare.baselines import Counts, SuiteCounts
from driftd.core import Run

Verdict = Literal["regression", "improvement", "stable"]
# `regressed` and `improved` are statistically significant. `worse` and `better` may be chance.
Change = Literal["regressed", "improved", "worse", "better", "unknown", "added", "removed", "same"]
CHANGES: tuple[Change, ...] = (
    "regressed",
    "worse",
    "unknown",
    "improved",
    "better",
    "added",
    "removed",
    "same",
)
# Significance levels. The chance of a false regression is at most their sum.
SUITE_LEVEL = 0.025
CASES_LEVEL = 0.025


@dataclass(frozen=True)
class CaseDifference:
    """How one case changed between two runs."""

    case: str
    change: Change
    before: Counts | None
    after: Counts | None

    @property
    def is_edited(self) -> bool:
        versions = {each.version for each in (self.before, self.after) if each and each.version}
        return len(versions) > 1


@dataclass(frozen=True)
class Difference:
    """The result of comparing two runs: a verdict, and the change of each case."""

    earlier: SuiteCounts
    later: SuiteCounts
    verdict: Verdict
    # Pass rates over the cases that both sides evaluated. None if there is no such case.
    before: float | None
    after: float | None
    p_value: float
    cases: tuple[CaseDifference, ...]
    # The runs behind the two sides, for their dates and replies. A baseline has none.
    runs: tuple[Run | None, Run | None] = (None, None)

    @property
    def served_model_change(self) -> tuple[str, str] | None:
        old, new = self.earlier.served_model, self.later.served_model
        return (old, new) if old and new and old != new else None


def one_sided_p_values(pairs: Iterable[tuple[Counts, Counts]]) -> tuple[float, float]:
    """The p-values for "worse" and for "better", given each case's counts before and after."""
    # Imported here because it loads numpy, and `driftd run` uses this package only to count.
    from driftd.stats import paired_tails

    return paired_tails(
        (before.failed, before.evaluated, after.failed, after.evaluated) for before, after in pairs
    )


def shared_cases(one: SuiteCounts, other: SuiteCounts) -> dict[str, tuple[Counts, Counts]]:
    """The counts of each case that both sides evaluated."""
    pairs = {name: (one.cases.get(name, Counts()), own) for name, own in other.cases.items()}
    return {name: pair for name, pair in pairs.items() if all(each.evaluated for each in pair)}


def difference(
    earlier: SuiteCounts, later: SuiteCounts, resampled: SuiteCounts | None = None
) -> Difference:
    """Compare the counts of two runs. Cases are matched by id.

    `resampled` has more results for cases that looked suspect. Those cases were run again because
    they failed, so the extra results would bias the test of the whole suite. They are used only in
    the test of their own case.
    """
    shared = shared_cases(earlier, later)
    worse, better = one_sided_p_values(shared.values())
    all_counts, level = (resampled or later).cases, CASES_LEVEL / max(len(shared), 1)
    cases = [
        CaseDifference(
            name,
            _change(earlier.cases.get(name), all_counts.get(name), level),
            earlier.cases.get(name),
            all_counts.get(name),
        )
        for name in {**earlier.cases, **later.cases}
    ]
    changes = {case.change for case in cases}
    verdict: Verdict = "stable"
    p_value = min(2 * min(worse, better), 1.0)
    if worse <= SUITE_LEVEL or "regressed" in changes:
        verdict = "regression"
    elif better <= SUITE_LEVEL or "improved" in changes:
        verdict = "improvement"
    for case in cases:
        if case.before and case.after and case.change in ("regressed", "improved"):
            p_value = min(
                p_value, 2 * len(shared) * min(one_sided_p_values([(case.before, case.after)]))
            )
    cases.sort(key=lambda case: CHANGES.index(case.change))
    return Difference(
        earlier, later, verdict, earlier.rate(shared), later.rate(shared), p_value, tuple(cases)
    )


def _change(before: Counts | None, after: Counts | None, level: float) -> Change:
    if after is None:
        return "removed"
    if before is None or before.rate is None:
        return "added"
    if after.rate is None:
        return "unknown"
    if after.rate == before.rate:
        return "same"
    worse, better = one_sided_p_values([(before, after)])
    if min(worse, better) <= level:
        return "regressed" if worse < better else "improved"
    if abs(after.rate - before.rate) < 0.5:
        return "same"
    return "worse" if after.rate < before.rate else "better"
