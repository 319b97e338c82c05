"""Keep the cost of a run's analysis level: old runs are summed per case and not read again."""

from dataclasses import replace

import numpy as np

from driftd.core import Exclusion, History, MetricWatch, Watch
from driftd.detect.gauge import Gauge
from driftd.detect.lone_runs import sort_runs
from driftd.detect.panel import build_panel

_KEPT_RUNS = 2048
_FOLDED_AT_ONCE = 1024


def horizon(run: int) -> int:
    """The oldest run that the analysis of `run` reads one by one."""
    return max(run - _KEPT_RUNS, 0) // _FOLDED_AT_ONCE * _FOLDED_AT_ONCE


def next_fold(run: int) -> int:
    return horizon(run) + _KEPT_RUNS + _FOLDED_AT_ONCE


def first_needed_run(watch: Watch) -> int:
    """From which run on a history must be loaded to carry on from this watch."""
    return horizon(watch.next_run - 1)


def fold(history: History, gauge: Gauge, watch: MetricWatch, run: int) -> MetricWatch:
    """Archive the runs that fall behind the horizon as `run` comes up."""
    old, new = horizon(run - 1), horizon(run)
    if old == new:
        return watch
    panel = build_panel(history, gauge, watch, old, run)
    last = min(new, watch.incident.start_run) if watch.incident else new
    leaving = sort_runs(panel.facing(gauge.bad_directions[0])).counted & (panel.runs < last)
    counts = panel.archive[0] + panel.counts[leaving].sum(axis=0)
    sums = panel.archive[1] + panel.sums[leaving].sum(axis=0)
    folded = {
        panel.cases[i].key: (float(counts[i]), float(sums[i])) for i in np.flatnonzero(counts)
    }
    return replace(
        watch,
        archive={**watch.archive, **folded},
        archived_runs=watch.archived_runs + int(leaving.sum()),
        exclusions=tuple(each for each in watch.exclusions if each.stop > new),
    )


def without_runs(watch: MetricWatch, start: int, stop: int) -> MetricWatch:
    return replace(watch, exclusions=(*watch.exclusions, Exclusion(start, stop)))


def restarted(watch: MetricWatch, run: int, cases: tuple[str, ...] | None = None) -> MetricWatch:
    """Forget the reference before `run`, for some cases or for all."""
    if cases is None:
        return replace(watch, archive={}, archived_runs=0, exclusions=(Exclusion(0, run),))
    archive = {key: totals for key, totals in watch.archive.items() if key not in cases}
    return replace(watch, archive=archive, exclusions=(*watch.exclusions, Exclusion(0, run, cases)))
