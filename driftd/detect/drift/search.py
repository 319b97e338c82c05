"""Feed new runs to a reference until one of the tests raises an alarm.

Many runs are examined at once, but only those up to the first alarm or outlier are kept, and what
is concluded at a run reads no later run. A replay therefore finds what the daemon found.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice

import numpy as np

from driftd.core import RUNS_TO_LEARN
from driftd.detect.drift import parameters as p
from driftd.detect.drift.cells import Cells, MetricHistory
from driftd.detect.drift.outliers import find_outliers, outlier_chances, unsettled_runs
from driftd.detect.drift.reference import (
    SUITE,
    Extension,
    extended,
    fitted_rows,
    refit_size,
    trimmed,
    with_case_restarted,
)
from driftd.detect.drift.scale import DIRECTIONS, Direction, MetricScale
from driftd.detect.drift.single_cases import autocorrelation
from driftd.detect.drift.state import Reference
from driftd.detect.drift.step_and_slope import LevelSeries
from driftd.detect.drift.thresholds import log_weight, run_thresholds, window_log_weight
from driftd.stats import Bools, Floats

# The exact test is slow. At each run it is given this many of the windows whose rough evidence is
# this share of what is needed.
_CHECKED_WINDOWS, _ROUGH_SHARE = 3, 0.7


@dataclass(frozen=True)
class Alarm:
    """The test that crossed its threshold."""

    # The alarm's run, as an index into the runs that were examined together.
    row: int
    # The name of a group, or "case:KEY".
    group: str
    direction: Direction
    # The length of the window in which it was found, and the evidence beyond the threshold.
    runs: int
    margin: float


@dataclass(frozen=True)
class Found:
    """An alarm, with the reference up to and including its run."""

    alarm: Alarm
    extension: Extension


@dataclass(frozen=True)
class Search:
    """The tests of one metric over the new runs of a history."""

    source: MetricHistory
    scale: MetricScale
    # The metric's share of the budget in each run from `first_shared_run` on.
    shares: Floats
    first_shared_run: int
    # If it is set, only single cases are tested, and not those with these keys.
    cases_other_than: frozenset[str] | None = None

    def series(
        self, extension: Extension, name: str, suite: LevelSeries | None = None
    ) -> LevelSeries:
        reference, moments = extension.reference, extension.moments[name]
        first_new = len(reference.runs) - len(moments.mean)
        fitted = fitted_rows(reference, reference.earlier_runs + first_new)
        if name != SUITE and self.scale.is_binary:
            # A part of the suite has too few failures to learn how they cluster, so it is taken
            # to be as overdispersed as the suite clearly is.
            suite = suite or self.series(extension, SUITE)
            factor = suite.clear_dispersion(np.arange(first_new, len(reference.runs)))
            if name.startswith("tag:"):
                lag = autocorrelation(reference.lag_sums[:fitted])
                factor = factor * (1 + lag) / (1 - lag)
            moments = moments.dispersed(factor)
        return LevelSeries(reference.groups[name], reference.times_s, fitted, moments, self.scale)

    def advance(
        self, reference: Reference, first_run: int, stop: int, directions: tuple[Direction, ...]
    ) -> tuple[Reference, Found | None]:
        """Add the runs before `stop`. Alarms in these directions count from `first_run` on."""
        # A metric that was absent for long must not make every run read far into the past.
        oldest = first_run - p.KEPT_RUNS - p.LONGEST_REFIT_RUNS
        reference = replace(reference, next_run=max(reference.next_run, oldest), is_suspect=False)
        if not reference.size:
            reference = self._started(reference, stop)
        while reference.size:
            reference = trimmed(reference)
            # One run more than is due shows whether an outlier at the end stands alone.
            due = refit_size(reference.size)[1] - reference.size
            cells = self.source.between(reference.next_run, stop, due + 1)
            if not len(cells):
                return replace(reference, next_run=max(stop, reference.next_run)), None
            is_end = not len(self.source.runs_between(int(cells.runs[-1]) + 1, stop))
            reference, found, is_waiting = self._examine(
                reference, cells, min(due, len(cells) - (not is_end)), first_run, directions
            )
            if found or (is_waiting and is_end):
                return reference, found
        return reference, None

    def _started(self, empty: Reference, stop: int) -> Reference:
        """A reference begins once there are enough runs to see where the level has settled."""
        runs = self.source.runs_between(empty.next_run, stop)
        while len(runs) >= RUNS_TO_LEARN:
            first = self.source.of_runs(runs[:RUNS_TO_LEARN])
            if not (unsettled := unsettled_runs(first, self.scale)).any():
                started = replace(empty, first_run=int(runs[0]), first_time_s=first.times_s[0])
                return extended(started, first[:-1], self.scale).reference
            runs = np.delete(runs, np.flatnonzero(unsettled))
        return replace(empty, waiting_runs=len(runs))

    def _examine(
        self,
        before: Reference,
        cells: Cells,
        due: int,
        first_run: int,
        directions: tuple[Direction, ...],
    ) -> tuple[Reference, Found | None, bool]:
        """Keep the first `due` runs, or fewer if something happens. Says if the last one waits."""
        whole, kept = extended(before, cells, self.scale), len(before.runs)
        suite = self.series(whole, SUITE)
        outliers = find_outliers(suite, before)
        outlier = None if outliers.place is None else outliers.place - kept
        stop = min(due, len(cells) if outlier is None else outlier)

        is_tested = (cells.runs >= first_run) & (np.arange(len(cells)) < stop)
        is_tested &= ~self.source.may_begin_outage(cells.runs)
        is_tested[np.array(outliers.confirmed, np.int64) - kept] = False
        alarm = self.first_alarm(self._alarms(before, whole, suite, cells, is_tested, directions))
        if alarm:
            stop = alarm.row + 1
        if stop != len(cells):
            whole = extended(before, cells[:stop], self.scale) if stop else whole
        after = whole.reference if stop else before
        if alarm and alarm.direction not in self.scale.bad_directions and alarm.group != SUITE:
            # One case got better. It starts a new record, so that a relapse is seen as one.
            return with_case_restarted(after, alarm.group.removeprefix("case:")), None, False
        if alarm:
            return after, Found(alarm, whole), False
        if outlier != stop or outlier >= due:
            return after, None, False
        if outliers.is_waiting and outlier == len(cells) - 1:
            return replace(after, is_suspect=outliers.is_bad), None, True
        after = replace(after, next_run=int(cells.runs[outlier]) + 1)
        if outliers.is_bad:
            latest = (*after.outliers, after.size)[-p.MOST_OUTLIERS :]
            after = replace(after, outliers=latest, outlier_count=after.outlier_count + 1)
        return after, None, False

    def first_alarm(self, tests: Iterable[Iterator[Alarm]]) -> Alarm | None:
        """Each test gives its alarms in order. At one run, a broad and bad one goes first."""
        bad = self.scale.bad_directions
        return min(
            filter(None, (next(alarms, None) for alarms in tests)),
            key=lambda a: (a.row, a.direction not in bad, a.group != SUITE, -a.margin),
            default=None,
        )

    def _alarms(
        self,
        before: Reference,
        whole: Extension,
        suite: LevelSeries,
        cells: Cells,
        is_tested: Bools,
        directions: tuple[Direction, ...],
    ) -> Iterator[Iterator[Alarm]]:
        if not (is_tested.any() and len(suite)):
            return
        kept, ages = len(before.runs), before.size + np.arange(len(cells)) * 1.0
        rows = np.maximum(suite.places.searchsorted(kept + np.arange(len(cells)), "right") - 1, 0)
        shares = self.shares[np.maximum(cells.runs - self.first_shared_run, 0)]
        thresholds = run_thresholds(self.scale, shares, ages, suite.gap_s[rows])
        thresholds = np.where(is_tested, thresholds, np.inf)

        # One case may settle on another of its answers for weeks, though the model is the same.
        if not self.scale.metric.is_distance:
            yield self._case_alarms(whole, cells, thresholds, directions)
        if self.cases_other_than is not None:
            return
        groups = whole.reference.groups
        tags = [group.weights for name, group in groups.items() if name.startswith("tag:")]
        tag_count = np.maximum((np.cumsum(tags, axis=1) > 0).sum(axis=0)[kept:], 1) if tags else 1
        bad = tuple(each for each in directions if each in self.scale.bad_directions)
        for name in whole.moments:
            if np.ptp(groups[name].levels[groups[name].weights > 0].tolist() or [0]) == 0:
                continue  # As is nearly always true of most signs, such as empty replies.
            kind, _, detail = name.partition(":")
            series = suite if name == SUITE else self.series(whole, name, suite)
            needed = thresholds + np.log(tag_count if kind == "tag" else 1)
            # An improvement matters only as a new reference, and that is the whole suite's.
            sides = {SUITE: directions, "tag": bad}.get(kind, [s for s in bad if str(s) == detail])
            yield self._group_alarms(before, series, name, needed, tuple(sides))

    def _group_alarms(
        self,
        before: Reference,
        series: LevelSeries,
        name: str,
        thresholds: Floats,
        directions: tuple[Direction, ...],
    ) -> Iterator[Alarm]:
        kind, kept, earlier = name.partition(":")[0], len(before.runs), series.earlier_runs
        stops = np.arange(
            max(int(series.places.searchsorted(kept)), RUNS_TO_LEARN - 1 - earlier), len(series)
        )
        stops = stops[np.isfinite(thresholds[series.places[stops] - kept])] + 1
        least_start = max(p.LEAST_REFERENCE_RUNS - earlier, 0)
        steps, ramps = p.WINDOWS[kind]
        lengths = np.array([*steps, *ramps])
        starts = stops[:, None] - lengths
        if earlier and ramps:
            # A slide that began before the kept runs shows as a step of all of them.
            starts[:, len(steps) - 1] = 0
        which, window = np.nonzero(starts >= least_start)
        windows = series.windows(starts[which, window], stops[which], window >= len(steps))

        rows, sides = series.places[windows.stop - 1] - kept, np.sign(windows.excess)
        needed = thresholds[rows] - window_log_weight(
            self.scale, kind, windows.stop - windows.start, windows.is_ramp
        )
        # This bound is cheap, and it rules out nearly every window of a healthy history.
        variance = np.maximum(windows.variance, series.scatter[windows.stop] / 2)
        is_possible = windows.excess**2 / (2 * windows.information * variance) >= needed
        chosen = np.flatnonzero(is_possible & np.isin(sides, directions))
        windows, rows, sides, needed = windows[chosen], rows[chosen], sides[chosen], needed[chosen]
        level = windows.level + series.mean[windows.start] - series.mean[windows.stop]
        exponent = series.exponent(windows)
        matters = np.abs(windows.change) >= self.scale.least_change(level, sides)
        matters &= np.abs(windows.change) >= self.scale.least_for_runs(windows.runs)
        if not (chosen := np.flatnonzero(matters & (exponent >= needed))).size:
            return

        rough = series.belief(windows[chosen], is_rough=True).evidence(exponent[chosen])
        margins = rough - needed[chosen]
        order = np.lexsort((-margins, rows[chosen]))
        for row, indexes in groupby(
            chosen[order[rough[order] >= _ROUGH_SHARE * needed[chosen][order]]], rows.__getitem__
        ):
            for index in islice(indexes, _CHECKED_WINDOWS):
                one = windows[np.array([index])]
                # The window's worst runs may be outliers, as often as this history has had those.
                # So may one run of a short reference, which had no past to be compared with.
                fewer = series.exponent(series.without_worst(one, p.MOST_LEFT_OUT))
                other = series.exponent(series.without_best_before(one))
                evidence = series.belief(one).evidence(np.r_[exponent[index], fewer, other])
                chances = outlier_chances(before, before.size + int(row), series, one, len(fewer))
                chances = np.r_[chances, p.START_OUTLIER_CHANCE]
                bars = np.r_[needed[index], min(thresholds[row], needed[index]) + np.log(chances)]
                if (margin := float((evidence - bars).min())) >= 0:
                    side: Direction = 1 if sides[index] > 0 else -1
                    yield Alarm(int(row), name, side, int(one.stop[0] - one.start[0]), margin)
                    break

    def _case_alarms(
        self, whole: Extension, cells: Cells, thresholds: Floats, directions: tuple[Direction, ...]
    ) -> Iterator[Alarm]:
        cases = (cells.counts > 0).sum(axis=1)
        needed = thresholds + np.log(cases) - log_weight(self.scale, "case")
        # A suite of one case is tested as a suite.
        margins = whole.case_evidence - np.where(cases > 1, needed, np.inf)[:, None, None]
        margins[..., ~np.isin(DIRECTIONS, directions)] = -np.inf
        if self.cases_other_than:
            margins[:, [case.key in self.cases_other_than for case in cells.cases]] = -np.inf
        for row in np.flatnonzero((margins >= 0).any(axis=(1, 2))).tolist():
            column, side = np.unravel_index(margins[row].argmax(), margins[row].shape)
            name, runs = f"case:{cells.cases[column].key}", p.CASE_ONSET_RUNS // 3
            yield Alarm(row, name, DIRECTIONS[side], runs, margins[row].max())
