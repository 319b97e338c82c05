"""One suite on several targets, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median

from driftd.compare.baselines import SuiteCounts
from driftd.compare.differences import SUITE_LEVEL, one_sided_p_values, shared_cases
from driftd.core import METRICS, Run

_LOSS_THAT_MATTERS = 0.1
# For a share, in points. For an amount, relative to the largest.
_LEAST_SIGN_GAP = 0.2
_ALWAYS_SHOWN = ("pass", "cost_usd", "latency_s")


@dataclass(frozen=True)
class TargetFigures:
    """The pass rate, cost and latency of one target in a comparison."""

    counts: SuiteCounts
    pass_rate: float | None
    # A 90% interval. Each case counts once, because its repeats say little about other cases.
    interval: tuple[float, float] | None
    usd_per_result: float | None
    median_latency_s: float | None
    run: Run


@dataclass(frozen=True)
class Matrix:
    """A comparison of several targets on one suite, with a recommendation."""

    suite: str
    cases: tuple[str, ...]
    targets: tuple[TargetFigures, ...]
    recommended: str | None
    is_within_noise: bool
    recommendation: str
    # The watched signs in which the targets differ, each with every target's mean.
    signs: Mapping[str, tuple[float | None, ...]] = field(default_factory=dict)


def matrix(runs: Sequence[Run]) -> Matrix:
    return replace(_recommended(runs), signs=_differing_signs(runs))


def _differing_signs(runs: Sequence[Run]) -> dict[str, tuple[float | None, ...]]:
    signs: dict[str, tuple[float | None, ...]] = {}
    for name, metric in METRICS.items():
        values = ([r.metrics[name] for r in run.results if name in r.metrics] for run in runs)
        means = tuple(fmean(each) if each else None for each in values)
        known = [each for each in means if each is not None]
        if name not in _ALWAYS_SHOWN and known:
            least = max(
                _LEAST_SIGN_GAP * (max(known) if metric.is_amount else 1), metric.least_absolute
            )
            signs |= {name: means} if max(known) - min(known) >= least > 0 else {}
    return signs


def _recommended(runs: Sequence[Run]) -> Matrix:
    targets = tuple(map(_figures_of, runs))
    cases = tuple(dict.fromkeys(result.case for run in runs for result in run.results))
    # A target is ranked only if more than half of the cases could be evaluated for it.
    ranked = [
        e for e in targets if sum(c.evaluated > 0 for c in e.counts.cases.values()) > len(cases) / 2
    ]
    if len(ranked) < 2:
        words = "No recommendation: fewer than two targets could be evaluated."
        return Matrix(runs[0].suite, cases, targets, None, False, words)
    best = max(ranked, key=lambda each: each.pass_rate or 0)
    tied = [each for each in ranked if not _passes_less(each, best)]
    if len(tied) == 1:
        words = f"{best.counts.target} passes more than any other, by more than noise."
        return Matrix(runs[0].suite, cases, targets, best.counts.target, False, words)
    as_good = [
        each for each in tied if each is best or _most_loss(best, each) <= _LOSS_THAT_MATTERS
    ]
    choice, reason = _tie_break(as_good, best)
    names = " and ".join(each.counts.target for each in tied)
    words = f"The difference between {names} is within noise. {choice.counts.target} {reason}. "
    if len(as_good) < len(tied):
        words += f"A loss of {100 * _LOSS_THAT_MATTERS:g} points is not ruled out for "
        words += " or ".join(e.counts.target for e in tied if e not in as_good)
        words += ", so price does not decide. "
    words += "More cases, or --repeat, may tell them apart."
    return Matrix(runs[0].suite, cases, targets, choice.counts.target, True, words)


def _passes_less(other: TargetFigures, best: TargetFigures) -> bool:
    """Over the whole suite. One case proves nothing, since the best may be worse in another."""
    return one_sided_p_values(shared_cases(best.counts, other.counts).values())[0] <= SUITE_LEVEL


def _most_loss(best: TargetFigures, other: TargetFigures) -> float:
    """The upper 95% bound on how much less `other` passes, from the differences case by case."""
    from driftd.stats import Z_90

    own = other.counts.cases
    # A case that only the best could answer may be one that the other would fail.
    losses = [
        counts.rate - ((own[name].rate or 0) if name in own else 0)
        for name, counts in best.counts.cases.items()
        if counts.rate is not None
    ]
    # One loss and one gain are added, so that a few equal results do not look like certainty.
    squares = sum((each - fmean(losses)) ** 2 for each in losses) + 2
    return float(fmean(losses) + Z_90 * squares**0.5 / len(losses))


def _tie_break(tied: Sequence[TargetFigures], best: TargetFigures) -> tuple[TargetFigures, str]:
    for figure, reason in (("usd_per_result", "costs least"), ("median_latency_s", "is fastest")):
        values = [getattr(each, figure) for each in tied]
        if None not in values and max(values) > 1.2 * min(values):
            return tied[values.index(min(values))], reason
    return best, "passed no fewer than any other this time"


def _figures_of(run: Run) -> TargetFigures:
    # Imported here because it loads numpy, and `driftd run` uses this package only to count.
    from driftd.stats import wilson_interval

    counts = SuiteCounts.of(run)
    rate, cases = counts.rate(), sum(each.evaluated > 0 for each in counts.cases.values())
    costs, latencies = (
        [r.metrics[m] for r in run.results if m in r.metrics] for m in ("cost_usd", "latency_s")
    )
    return TargetFigures(
        counts=counts,
        pass_rate=rate,
        interval=None if rate is None else wilson_interval(rate * cases, cases),
        usd_per_result=fmean(costs) if costs else None,
        median_latency_s=median(latencies) if latencies else None,
        run=run,
    )
