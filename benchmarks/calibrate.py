"""Derive the weights in driftd/detect/drift/parameters.py.

python -m benchmarks.calibrate [-n 200] [--seed 0]

Healthy years are replayed with every threshold lowered, and no alarm is acted on. For each year and
kind of test, that gives the weight at which the test would just have raised a false alarm. A kind's
weight is the one at which it alarms in its share of the budget's years. So few years lie that far
out that the tail of those weights is fitted as an exponential one.
"""

import argparse
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.simulator import HEALTHY, draw
from driftd.core import Policy, metric_named
from driftd.detect import DetectorState, examine
from driftd.detect.drift import parameters
from driftd.detect.drift.search import Search

# The causes of noise that a default budget has to cover, in equal parts.
SETUPS = {
    "binary": (
        "independent",
        "bad spells",
        "nearly perfect",
        "12 cases, daily",
        "paraphrases",
        "sticky cases",
        "repeats, half cached",
        "lone bad runs",
    ),
    "graded": ("run means only", "judge scores", "latency", "output tokens"),
}
_LOWERED_BY = 2.5
# Every metric is given this budget, so that the years of different metrics can be pooled.
_BUDGET = 0.04


def worst_log_margins(values, name, seed, index):
    """For each kind of test: minus the log of the weight at which it would have alarmed."""
    setup, worst = HEALTHY[name], {}
    weights = {k: w * np.exp(_LOWERED_BY) for k, w in parameters.WEIGHTS[values].items()}

    def record(search, tests):
        for alarm in (alarm for alarms in tests for alarm in alarms):
            if alarm.direction in search.scale.bad_directions:
                kind = alarm.group.partition(":")[0]
                worst[kind] = max(worst.get(kind, -np.inf), alarm.margin - np.log(weights[kind]))

    history = draw(setup, np.random.default_rng([seed, index, zlib.crc32(name.encode())])).history
    budget = _BUDGET * np.exp(_LOWERED_BY) / metric_named(setup.metric).budget_share
    policy = Policy(budget, ignore=frozenset(["error"]))
    with patch.object(Search, "first_alarm", record):
        examine(history, DetectorState(), policy)
    return worst


def weight_for(margins, years, share):
    """The weight at which `share` of the years alarm. None if the test hardly ever comes near."""
    tail = np.sort(margins)[::-1][: max(int(6 * share * years), 12)]
    if len(tail) < 8:
        return None
    scale = (tail[:-1] - tail[-1]).mean()
    return float(np.exp(-tail[-1] - scale * np.log(len(tail) / years / share)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-n", type=int, default=200, help="years for each cause of noise")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for values, names in SETUPS.items():
            years = []
            for name in names:
                replay = partial(worst_log_margins, values, name, args.seed)
                years += pool.map(replay, range(args.n), chunksize=5)
            weights = {
                kind: weight_for([y[kind] for y in years if kind in y], len(years), _BUDGET * share)
                for kind, share in parameters.BUDGET_SHARES[values].items()
            }
            print(values, {k: w and float(f"{w:.2g}") for k, w in weights.items()}, flush=True)


if __name__ == "__main__":
    main()
