"""Each case's pass rate, and its percentiles of latency and cost."""

from dataclasses import dataclass

import numpy as np

from driftd.core import History, TrackedCase
from driftd.report.trends import observed


@dataclass(frozen=True)
class CaseFigures:
    case: TrackedCase
    results: int
    pass_rate: float | None
    # The median, and the 95th percentile.
    latency_s: tuple[float, float] | None
    cost_usd: tuple[float, float] | None


def case_figures(history: History) -> list[CaseFigures]:
    """The slowest first, and then the dearest."""
    passes, latencies, costs = (_by_case(history, m) for m in ("pass", "latency_s", "cost_usd"))
    results = np.bincount(history.errors.case, minlength=len(history.cases)).tolist()
    figures = [
        CaseFigures(
            case,
            results[n],
            sum(passes[n]) / len(passes[n]) if passes[n] else None,
            _percentiles(latencies[n]),
            _percentiles(costs[n]),
        )
        for n, case in enumerate(history.cases)
        if results[n]
    ]
    return sorted(figures, key=lambda f: [-(p[1] if p else 0) for p in (f.latency_s, f.cost_usd)])


def _by_case(history: History, name: str) -> list[list[float]]:
    """Each case's values, in rising order."""
    seen = observed(history, name)
    order = np.lexsort((seen.value, seen.case))
    starts = np.searchsorted(seen.case[order], np.arange(1, len(history.cases)))
    return [each.tolist() for each in np.split(seen.value[order], starts)]


def _percentiles(rising: list[float]) -> tuple[float, float] | None:
    """By nearest rank, so that each is a value that was measured.

    >>> _percentiles([float(n) for n in range(1, 101)])
    (50.0, 95.0)
    """
    if not rising:
        return None
    median, high = (rising[(len(rising) * percent - 1) // 100] for percent in (50, 95))
    return median, high
