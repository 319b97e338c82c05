"""Measure a metric's level in each run of a history."""

import numpy as np

from driftd.core import History, RunLevel, Scope, from_epoch, metric_named
from driftd.stats import ratio


def run_levels(history: History, name: str, scope: Scope) -> list[RunLevel]:
    metric, seen, size = metric_named(name), history.observed(name), len(history.times_s)
    chosen = np.array([scope.includes(case) for case in history.cases], float)[seen.case]
    values = np.log(np.maximum(seen.value, metric.smallest)) if metric.is_amount else seen.value
    counts, sums = (np.bincount(seen.run, chosen * each, size) for each in (1, values))
    means = np.exp(ratio(sums, counts)) if metric.is_amount else ratio(sums, counts)
    return [*map(RunLevel, map(from_epoch, history.times_s), means.tolist(), counts.tolist())]
