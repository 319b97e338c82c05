"""The rules of `driftd ci`: which cases to run again, and whether the change passes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from driftd.compare.baselines import Counts, SuiteCounts
from driftd.compare.differences import CASES_LEVEL, Difference, one_sided_p_values

SEAL_REPEATS = 10
_MOST_RESULTS = 14
_MOST_UNKNOWN = 2
# A case is not suspect if its pass rate is at most this far below its rate in the baseline.
_TOLERATED_DROP = 0.3
# Each round runs only this many of the most suspect cases. Otherwise many suspects would share
# the budget, and none of them would get enough results for a decision.
_CASES_PER_ROUND = 8
_LEAST_BUDGET = 24


@dataclass(frozen=True)
class GateResult:
    """What the gate found for one suite on one target, after running suspect cases again."""

    difference: Difference
    # The cases that could not be evaluated well enough to let them pass.
    undecided: tuple[str, ...]
    # How many results were added for suspect cases.
    resampled: int
    # For each case, the reason of its first result that did not pass.
    reasons: Mapping[str, str]


def resampling_budget(results: int) -> int:
    """How many extra results the gate may ask for: as many as the first pass had.

    The minimum lets a very small suite still show that one or two cases have regressed.
    """
    return max(results, _LEAST_BUDGET)


def suspects(baseline: SuiteCounts, so_far: Mapping[str, Counts]) -> list[str]:
    """The cases to run again in the next round."""
    return _in_doubt(baseline, so_far)[:_CASES_PER_ROUND]


def _in_doubt(baseline: SuiteCounts, so_far: Mapping[str, Counts]) -> list[str]:
    """The cases that are still in doubt, and for which more results could show a regression."""
    sealed = {
        name: baseline.cases[name]
        for name in so_far
        if baseline.cases.get(name, Counts()).evaluated
    }
    level, open_cases = CASES_LEVEL / max(len(sealed), 1), {}
    for name, before in sealed.items():
        now = so_far[name]
        if now.unknown >= _MOST_UNKNOWN:
            continue
        if now.rate is None:
            open_cases[name] = 0.5
        elif (before.rate or 0) - now.rate > _TOLERATED_DROP:
            at_worst = replace(now, failed=_MOST_RESULTS - now.passed)
            chance, best = (one_sided_p_values([(before, each)])[0] for each in (now, at_worst))
            if best <= level < chance and now.evaluated < _MOST_RESULTS:
                open_cases[name] = chance
    return sorted(open_cases, key=open_cases.__getitem__)


def undecided(baseline: SuiteCounts, so_far: Mapping[str, Counts]) -> list[str]:
    """The cases of the baseline that are still in doubt and have not passed even once."""
    retried = {name: replace(counts, unknown=0) for name, counts in so_far.items()}
    return [name for name in _in_doubt(baseline, retried) if not so_far[name].passed]


def below_minimum(
    gated: Sequence[GateResult], least_rate: float | None
) -> list[tuple[SuiteCounts, float]]:
    rates = ((each.difference.later, each.difference.later.rate()) for each in gated)
    least = (least_rate or 0) - 1e-9
    return [(counts, rate) for counts, rate in rates if rate is not None and rate < least]


def gate_outcome(
    gated: Sequence[GateResult], least_rate: float | None, fails_on_regression: bool
) -> Literal["passed", "failed", "could not evaluate"]:
    has_regressed = any(each.difference.verdict == "regression" for each in gated)
    if (has_regressed and fails_on_regression) or below_minimum(gated, least_rate):
        return "failed"
    is_unsure = any(each.undecided or each.difference.after is None for each in gated)
    return "could not evaluate" if is_unsure else "passed"
