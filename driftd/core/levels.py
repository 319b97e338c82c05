"""The level of a metric now. Alerts, `status`, `show` and every page get it from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from math import exp, log, sqrt
from statistics import fmean, median

from driftd.core.metrics import Metric
from driftd.core.stored import stored_fields

LATEST_RUNS = 14
# Two stretches of runs differ if their means are this many standard errors apart.
_BREAK_SDS = 4


@stored_fields("value at runs is_current")
@dataclass(frozen=True)
class Level:
    """The mean of a metric over its latest runs."""

    value: float
    # The time of the last of those runs, and their number. That is 0 for a detector's estimate.
    at: datetime
    runs: int
    # False if the latest run has no value, as in an outage.
    is_current: bool = True


@dataclass(frozen=True)
class RunLevel:
    """One run's mean, and the number of values in it. With none, the mean has no meaning."""

    at: datetime
    mean: float
    count: float


def level_now(metric: Metric, runs: Sequence[RunLevel]) -> Level | None:
    """One run is too noisy to stand for now, and a mean across a step would be true of no time.

    So this takes the latest runs, as far back as the last clear break among them.
    """
    if not (known := [run for run in runs if run.count][-LATEST_RUNS:]):
        return None
    values = [log(max(r.mean, metric.smallest)) if metric.is_amount else r.mean for r in known]
    least_sd = 0.0
    if metric.unit == "share":
        # Results that nearly always pass give many equal runs, and one failure is no break.
        least_sd = 0.5 / median(run.count for run in known)
    start = max(breaks_in(values, least_sd), default=0)
    mean = fmean(values[start:], [run.count for run in known[start:]])
    value = exp(mean) if metric.is_amount else mean
    return Level(value, known[-1].at, len(known) - start, bool(runs[-1].count))


def breaks_in(values: Sequence[float], least_sd: float = 0.0) -> list[int]:
    """The places at which a new level begins, by binary segmentation.

    >>> breaks_in([9, 8, 9, 9, 2, 1, 2, 2, 1, 9, 8])
    [4, 9]
    """
    steps = sorted(abs(later - earlier) for earlier, later in pairwise(values))
    # The largest steps may be the breaks. For normal noise, the mean of the others is about 0.8 sd.
    sd = max(fmean(steps[: len(steps) * 4 // 5] or [0]) / 0.8, least_sd, 1e-12)
    found, stretches = [], [(0, len(values))]
    while stretches:
        start, stop = stretches.pop()
        size, total, before, best = stop - start, sum(values[start:stop]), 0.0, (0.0, 0)
        for count in range(1, size):
            before += values[start + count - 1]
            gap = before / count - (total - before) / (size - count)
            best = max(best, (abs(gap) * sqrt(count * (size - count) / size), start + count))
        if best[0] > _BREAK_SDS * sd:
            found.append(best[1])
            stretches += [(start, best[1]), (best[1], stop)]
    return sorted(found)
