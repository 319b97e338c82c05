"""Pool the cases that do not repeat, as in live traffic, by their tags."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from driftd.core import History, Observations, TrackedCase
from driftd.stats import Ints, running

# A case that was not seen for this many runs counts as new, and may be a one-off.
ONE_OFF_RUNS = 4


class Columns:
    """Gives each result its column: its own case, or the pool of one-off cases with its tags.

    A new case is taken for a one-off if most new cases of the last few runs did not come back.
    So a team that adds hard cases to its suite does not look like traffic that got harder.
    """

    def __init__(self, history: History) -> None:
        self.cases = history.cases
        self._runs, self._one_offs = len(history.times_s), _one_off_cells(history)
        self.has_one_offs = bool(self._one_offs.size)
        if self.has_one_offs:
            columns = {case.key: index for index, case in enumerate(self.cases) if case.is_pool}
            pools = {tags: TrackedCase.pool(tags) for tags in {case.tags for case in self.cases}}
            by_key = {pool.key: pool for _, pool in sorted(pools.items())}
            added = tuple(pool for key, pool in by_key.items() if key not in columns)
            columns |= {pool.key: index for index, pool in enumerate(added, len(self.cases))}
            by_tags = {tags: columns[pool.key] for tags, pool in pools.items()}
            self._pool = np.array([by_tags[case.tags] for case in self.cases])
            self.cases += added

    def of(self, seen: Observations) -> Ints:
        if not self.has_one_offs:
            return seen.case
        is_one_off = np.isin(seen.case * self._runs + seen.run, self._one_offs)
        return np.where(is_one_off, self._pool[seen.case], seen.case)


_known: WeakKeyDictionary[History, Columns] = WeakKeyDictionary()


def columns_of(history: History) -> Columns:
    """All metrics of one history share its columns, so they are worked out once."""
    if history not in _known:
        _known[history] = Columns(history)
    return _known[history]


def pooled(history: History) -> History:
    """The history with its pools in place of its one-off cases."""
    columns = columns_of(history)
    if not columns.has_one_offs:
        return history
    parts = (history.errors, *history.comparable.values(), history.regraded)
    used = np.unique(np.concatenate([columns.of(each) for each in parts]))

    def moved(seen: Observations) -> Observations:
        return replace(seen, case=used.searchsorted(columns.of(seen)))

    return replace(
        history,
        cases=tuple(columns.cases[index] for index in used.tolist()),
        metrics={name: moved(seen) for name, seen in history.metrics.items()},
        errors=moved(history.errors),
        comparable={name: moved(seen) for name, seen in history.comparable.items()},
        regraded=moved(history.regraded),
        failed_checks={name: moved(seen) for name, seen in history.failed_checks.items()},
    )


def _one_off_cells(history: History) -> Ints:
    """Each as `case * runs + run`. Cases of a monitor's own suite have a version and repeat."""
    runs, tried = len(history.times_s), history.errors
    is_candidate = np.array([not case.version and not case.is_pool for case in history.cases], bool)
    if not is_candidate.any():
        return np.zeros(0, np.int64)
    cells = np.sort((tried.case * runs + tried.run)[is_candidate[tried.case]])
    cells = cells[np.diff(cells, prepend=-1) > 0]
    case, run = np.divmod(cells, runs)
    gaps = np.where(np.diff(case) == 0, np.diff(run), np.inf)
    is_new, comes_back = np.r_[True, gaps > ONE_OFF_RUNS], np.r_[gaps == 1, False]
    new, returned = (
        running(np.bincount(run, w, runs) * 1.0) for w in (is_new, is_new & comes_back)
    )
    # No test reads a history's first run by itself, so that run may be judged as the second is.
    stops = np.maximum(np.arange(runs), 1)
    starts = np.maximum(stops - ONE_OFF_RUNS, 0)
    is_traffic = 2 * (returned[stops] - returned[starts]) < new[stops] - new[starts]
    one_offs: Ints = cells[is_new & is_traffic[run]]
    return one_offs
