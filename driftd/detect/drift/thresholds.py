"""One false-alert budget, spread over metrics, runs, groups of cases and window lengths."""

from math import log

import numpy as np
from numpy.typing import ArrayLike

from driftd.core import (
    ADDED_CHECKS,
    METRICS,
    SPARE_BUDGET_SHARE,
    WORDING,
    YEAR_S,
    History,
    metric_named,
)
from driftd.detect.drift import parameters as p
from driftd.detect.drift.scale import MetricScale
from driftd.stats import Floats, ratio


def shares_per_run(history: History, metric: str) -> Floats:
    """The metric's part of the budget in each run of the history."""
    if share := metric_named(metric).budget_share:
        shares = np.full(len(history.times_s), share)
        if metric == "pass":
            shares[history.observed(ADDED_CHECKS).run] -= METRICS[ADDED_CHECKS].budget_share or 0
        return shares
    others = np.zeros(len(history.times_s))
    for name, seen in history.metrics.items():
        if not metric_named(name).budget_share:
            others += np.bincount(seen.run, minlength=len(others)) > 0
    spare = np.full(len(others), SPARE_BUDGET_SHARE)
    spare[history.observed(WORDING).run] -= METRICS[WORDING].budget_share or 0
    return ratio(spare, np.maximum(others, 1))


def run_thresholds(scale: MetricScale, shares: Floats, ages: Floats, gaps_s: Floats) -> Floats:
    """For each run, minus the log of the false alerts that it may cost in one direction."""
    advance = (1 - p.ACCRUING_SHARE) * p.ADVANCE_RUNS / (p.ADVANCE_RUNS + ages) ** 2
    years = p.ACCRUING_SHARE * gaps_s / YEAR_S + advance
    per_year = scale.policy.false_alerts_per_year * shares / len(scale.bad_directions)
    needed: Floats = -np.log(per_year * years)
    return needed


def log_weight(scale: MetricScale, kind: str) -> float:
    """How far below a run's threshold one kind of test may alarm."""
    return log(p.WEIGHTS[scale.values][kind])


def window_log_weight(
    scale: MetricScale, kind: str, runs: ArrayLike, is_ramp: ArrayLike = False
) -> Floats:
    """The same for the test of a window that is `runs` long."""
    power = np.where(is_ramp, p.RAMP_POWER, p.STEP_POWER[kind])
    logs: Floats = power * np.log(runs) + log_weight(scale, kind)
    return logs
