"""One suite on several targets, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from driftd.compare.differences import difference
from driftd.compare.snapshots import Snapshot
from driftd.core import Run
from driftd.stats import wilson_interval


@dataclass(frozen=True)
class Entrant:
    snapshot: Snapshot
    pass_rate: float | None
    # 90%, counting each case once: repeats of a case say little about other cases.
    interval: tuple[float, float] | None
    usd_per_result: float | None
    median_latency_s: float | None


@dataclass(frozen=True)
class Matrix:
    suite: str
    cases: tuple[str, ...]
    entrants: tuple[Entrant, ...]
    recommended: str | None
    is_within_noise: bool
    recommendation: str


def matrix(runs: Sequence[Run]) -> Matrix:
    entrants = tuple(map(_entrant, runs))
    cases = tuple(dict.fromkeys(result.case for run in runs for result in run.results))
    # A target that answered only a few cases has not earned its rate.
    ranked = [
        e
        for e in entrants
        if sum(c.evaluated > 0 for c in e.snapshot.cases.values()) > len(cases) / 2
    ]
    if len(ranked) < 2:
        words = "No recommendation: fewer than two targets could be evaluated."
        return Matrix(runs[0].suite, cases, entrants, None, False, words)
    best = max(ranked, key=lambda each: each.pass_rate or 0)
    tied = [
        each for each in ranked if difference(best.snapshot, each.snapshot).verdict != "regression"
    ]
    if len(tied) == 1:
        words = f"{best.snapshot.target} passes more than any other, by more than noise."
        return Matrix(runs[0].suite, cases, entrants, best.snapshot.target, False, words)
    choice, virtue = _tie_break(tied, best)
    names = " and ".join(each.snapshot.target for each in tied)
    words = (
        f"The difference between {names} is within noise. {choice.snapshot.target} {virtue}. "
        "More cases, or --repeat, may tell them apart."
    )
    return Matrix(runs[0].suite, cases, entrants, choice.snapshot.target, True, words)


def _tie_break(tied: Sequence[Entrant], best: Entrant) -> tuple[Entrant, str]:
    for figure, virtue in (("usd_per_result", "costs least"), ("median_latency_s", "is fastest")):
        values = [getattr(each, figure) for each in tied]
        if None not in values and max(values) > 1.2 * min(values):
            return tied[values.index(min(values))], virtue
    return best, "passed the most this time"


def _entrant(run: Run) -> Entrant:
    snapshot = Snapshot.of(run)
    rate, cases = snapshot.rate(), sum(each.evaluated > 0 for each in snapshot.cases.values())
    costs, latencies = (
        [r.metrics[m] for r in run.results if m in r.metrics] for m in ("cost_usd", "latency_s")
    )
    return Entrant(
        snapshot=snapshot,
        pass_rate=rate,
        interval=None if rate is None else wilson_interval(rate * cases, cases),
        usd_per_result=fmean(costs) if costs else None,
        median_latency_s=median(latencies) if latencies else None,
    )
