"""One metric of a history as a table of runs by cases."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftd.core import ERRORS, History, Observations, TrackedCase
from driftd.detect.drift.scale import MetricScale
from driftd.detect.pooling import ONE_OFF_RUNS, columns_of
from driftd.detect.rules.outage import OUTAGE_SHARE
from driftd.stats import Bools, Floats, Ints, ratio

# A table is cut to about this many cells, which bounds the memory that a large suite needs.
_MOST_CELLS = 250_000


@dataclass(frozen=True)
class Cells:
    """For each run and case, the number of results and their sum on the test scale."""

    runs: Ints
    times_s: Floats
    cases: tuple[TrackedCase, ...]
    counts: Floats
    sums: Floats

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, rows: slice | Bools) -> "Cells":
        used = np.flatnonzero(self.counts[rows].any(axis=0))
        cases = tuple(self.cases[index] for index in used.tolist())
        counts, sums = self.counts[rows][:, used], self.sums[rows][:, used]
        return Cells(self.runs[rows], self.times_s[rows], cases, counts, sums)

    @cached_property
    def means(self) -> Floats:
        return ratio(self.sums, self.counts)


class MetricHistory:
    """Reads one metric from a history, and fetches earlier runs only when they are asked for."""

    def __init__(self, history: History, scale: MetricScale) -> None:
        self.history, self._scale = history, scale
        self._is_read, self._first_run = False, history.first_run

    def reach(self, run: int) -> None:
        """Make the runs from `run` on available."""
        if self._is_read and run >= self._first_run:
            return
        name = self._scale.metric.name
        # Telling a one-off case from a new one, or an outage from a bad run, takes earlier runs.
        may_pool = not all(case.version for case in self.history.cases)
        margin = 2 * ONE_OFF_RUNS if may_pool else int(name == ERRORS.name)
        self._is_read, self._first_run = True, max(min(run, self.history.first_run + margin), 0)
        self.history = history = self.history.reaching_back(self._first_run - margin, name)
        self.columns = columns_of(history)
        seen = history.comparable.get(name, history.observed(name))
        if name == ERRORS.name:
            seen = self._outside_outages(seen)
        self._seen = replace(
            seen, case=self.columns.of(seen), value=self._scale.to_test_scale(seen.value)
        )
        self._runs = np.flatnonzero(np.bincount(seen.run)) + history.first_run

    def runs_between(self, start: int, stop: int) -> Ints:
        self.reach(start)
        return self._runs[slice(*self._runs.searchsorted([start, stop]))]

    def between(self, start: int, stop: int, most_runs: int) -> Cells:
        """The first runs from `start` up to `stop` that have the metric."""
        runs = self.runs_between(start, stop)[:most_runs]
        if len(runs):
            index = runs[0] - self.history.first_run
            runs = runs[: max(_MOST_CELLS // len(self._seen.between(index, index + 1).run), 8)]
        return self.of_runs(runs)

    def of_runs(self, runs: Ints) -> Cells:
        self.reach(int(runs[0]) if len(runs) else self._first_run)
        return self._table(self._seen, runs)

    def attempts(self, cells: Cells, keys: Iterable[str]) -> Cells:
        """Whether each of these cases was tried in each run, even if its result was unknown.

        A case whose id has a value under another key was edited, and counts as not tried.
        """
        first, last = cells.runs[[0, -1]] - self.history.first_run
        errors = self.history.errors.between(first, last + 1)
        results = self._table(replace(errors, case=self.columns.of(errors)), cells.runs)
        never, own, blank = np.zeros(len(cells), bool), dict[str, Bools](), dict[str, Bools]()
        for case, counts in zip(results.cases, results.counts.T, strict=True):
            blank[case.id] = blank.get(case.id, never) | (counts > 0)
        for case, counts in zip(cells.cases, cells.counts.T, strict=True):
            own[case.key], blank[case.id] = counts > 0, blank.get(case.id, never) & (counts == 0)
        cases = tuple(map(TrackedCase.of_key, keys))
        tried = [own.get(case.key, never) | blank.get(case.id, never) for case in cases]
        table = np.reshape(tried, (len(cases), len(cells))).T * 1.0
        return replace(cells, cases=cases, counts=table, sums=table)

    def unknown_ids(self, runs: Ints) -> set[str]:
        """The ids of the cases with an unknown result, from the first of these runs to the last."""
        first, last = runs[[0, -1]] - self.history.first_run
        errors = self.history.errors.between(first, last + 1)
        columns = np.unique(self.columns.of(errors)[errors.value > 0])
        return {self.columns.cases[column].id for column in columns.tolist()}

    def first_graded_run(self, start: int, stop: int) -> int:
        """The first run with a value other than 0 or 1, or else `stop`."""
        self.reach(start)
        first = self.history.first_run
        seen = self._seen.between(start - first, stop - first)
        graded = seen.run[(seen.value != 0) & (seen.value != 1)]
        return int(graded[0]) + first if graded.size else stop

    def may_begin_outage(self, runs: Ints) -> Bools:
        """For unknown results: runs that only the following run tells from an outage's start."""
        if self._scale.metric is not ERRORS:
            return np.zeros(len(runs), bool)
        return self._is_down[runs - self.history.first_run]

    def decided(self, stop: int) -> int:
        """How many of the first `stop` runs can be read without the run after them."""
        if self._scale.metric is not ERRORS or not stop:
            return stop
        self.reach(stop - 1)
        return stop - int(self.may_begin_outage(np.array([stop - 1]))[0])

    def _outside_outages(self, errors: Observations) -> Observations:
        """Two runs in a row that are mostly unknown are an outage, which has its own incident."""
        size = len(self.history.times_s)
        counts = np.bincount(errors.run, minlength=size)
        self._is_down = ratio(np.bincount(errors.run, errors.value, size), counts) > OUTAGE_SHARE
        near = np.pad(self._is_down, 1)
        kept = ~(self._is_down & (near[:-2] | near[2:]))[errors.run]
        return Observations(errors.run[kept], errors.case[kept], errors.value[kept])

    def _table(self, seen: Observations, runs: Ints) -> Cells:
        indexes = runs - self.history.first_run
        seen = seen.between(indexes[0], indexes[-1] + 1) if len(runs) else seen.between(0, 0)
        row = indexes.searchsorted(seen.run)
        wanted = indexes[row] == seen.run
        is_used = np.bincount(seen.case[wanted]) > 0
        used, shape = np.flatnonzero(is_used), (len(runs), int(is_used.sum()))
        cell = row[wanted] * len(used) + (np.cumsum(is_used) - 1)[seen.case[wanted]]
        counts, sums = (
            np.bincount(cell, each, shape[0] * shape[1]).reshape(shape) * 1.0
            for each in (None, seen.value[wanted])
        )
        cases = tuple(self.columns.cases[index] for index in used.tolist())
        return Cells(runs, self.history.times_s[indexes], cases, counts, sums)
