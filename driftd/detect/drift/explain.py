"""Describe the change that raised an alarm, and freeze the reference from before it."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from driftd.core import (
    DAY_S,
    ERRORS,
    INTERVAL_LEVEL,
    RUNS_TO_LEARN,
    Estimate,
    Event,
    Explanation,
    Onset,
    Scope,
    Shift,
    from_epoch,
)
from driftd.detect.drift import parameters as p
from driftd.detect.drift.attribution import CaseChanges
from driftd.detect.drift.onset import Posterior, change_now, onset_posterior
from driftd.detect.drift.recovery import new_departure
from driftd.detect.drift.reference import (
    SUITE,
    Moments,
    is_steady,
    with_cases,
    without_case_evidence,
    without_latest,
)
from driftd.detect.drift.scale import Direction
from driftd.detect.drift.search import Found, Search
from driftd.detect.drift.state import Episode, GroupLevels, LevelTotals, Reference
from driftd.detect.drift.step_and_slope import LevelSeries
from driftd.stats import Floats, ratio, slope_with_margin

_EVENT_MARGIN_RUNS = 2
_MOST_EVENTS = 5


@dataclass(frozen=True)
class _View:
    """The change as one group of cases shows it."""

    name: str
    series: LevelSeries
    posterior: Posterior
    changes: CaseChanges
    members: Floats


def next_change(
    search: Search, reference: Reference, run: int, stop: int, directions: tuple[Direction, ...]
) -> tuple[Reference, Episode | None]:
    """Add runs to the reference until a change is found that matters, and describe it."""
    while True:
        reference, found = search.advance(reference, run, stop, directions)
        if found is None or (episode := describe(search, found)):
            return reference, episode if found else None
        # The case has moved by too little to matter. It keeps its reference, since it may move on.
        reference = without_case_evidence(reference, found.alarm.group.removeprefix("case:"))


def describe(search: Search, found: Found) -> Episode | None:
    """None if the alarm is about one case that has moved by less than the least effect."""
    return _Describer(search, found).episode()


class _Describer:
    def __init__(self, search: Search, found: Found) -> None:
        self.search, self.scale, self.extension = search, search.scale, found.extension
        self.alarm, self.reference = found.alarm, found.extension.reference
        # The onset may be well before the window that first showed the change.
        kept, reach = len(self.reference.runs), 3 * self.alarm.runs + 3 * RUNS_TO_LEARN
        least = 1 if self.reference.earlier_runs else p.LEAST_REFERENCE_RUNS
        self.first_place = max(kept - reach, least)
        self.offset = max(self.first_place - 3 * RUNS_TO_LEARN, 0)
        self.recent = search.source.of_runs(self.reference.runs[self.offset :].astype(np.int64))
        skipped = search.cases_other_than or ()
        self.counted = np.array([case.key not in skipped for case in self.recent.cases], float)

    def episode(self) -> Episode | None:
        view = self._clearest_view()
        changes, times_s = view.changes, self.reference.times_s
        shift = self._shift(view, view.series, view.members)
        suite = shift
        if view.name != SUITE:
            whole = self.search.series(self.extension, SUITE)
            suite = self._shift(view, whole, np.ones_like(view.members))
        if shift.scope.kind == "case" and self.alarm.group.startswith("case:"):
            [moved] = np.abs(changes.after - changes.before)[view.members > 0]
            if moved < self.scale.least_effect(changes.level_before(view.members), one_case=True):
                return None
        # Steady cases show a change sooner than the suite does, but people think of the suite.
        is_clear = (suite.after.low - suite.before) * (suite.after.high - suite.before) > 0
        if shift.scope.kind == "steady" and is_clear:
            shift = suite
        earliest, onset, latest = view.posterior.onset()
        moments_s, shape = times_s[[onset, earliest, latest]], view.posterior.shape
        if self.reference.earlier_runs and earliest <= 1:
            # It was under way before the kept runs, so only the reference's start bounds it.
            moments_s[1] = self.reference.first_time_s
            shape = "unclear" if shape == "step" else shape
        counted = {case.id for case, each in zip(changes.cases, self.counted, strict=True) if each}
        cases = tuple(case for case in changes.top_cases(view.members) if case.name in counted)
        named = np.isin([case.id for case in changes.cases], [case.name for case in cases])
        explanation = Explanation(
            shift=shift,
            suite=suite,
            onset=Onset(*map(from_epoch, moments_s)),
            shape=shape,
            slope_per_week=self._slope(
                whole if suite is shift and view.name != SUITE else view.series, onset
            ),
            cases=cases,
            tags=changes.top_tags(),
            checks=changes.top_checks(self.search.source, np.maximum(view.members, named)),
            events=self._events_near(earliest, onset, latest),
            cause=self._commonest_error(onset),
        )
        since = self.recent[onset - self.offset :]
        departure = new_departure(view.series, changes, view.members, since)
        frozen = without_latest(self.reference, self.recent[earliest - self.offset :])
        return Episode(explanation, (departure,), frozen, int(self.reference.runs[latest]))

    def _clearest_view(self) -> _View:
        """If the whole suite changed, report the suite. If one case did, report that case."""
        view = self._view(self.alarm.group)
        if view.name.startswith(("case:", "tag:")) and (suite := self._wider_view(view)):
            return suite
        excess = view.changes.excess * view.members
        top = int(excess.argmax())
        is_dominant = excess[top] >= p.DOMINANT_SHARE * excess.sum() > 0
        others = view.members * (np.arange(len(excess)) != top)
        if is_dominant and view.changes.count @ others and not self.recent.cases[top].is_pool:
            alone = view.changes.z(view.members - others)
            if alone >= view.changes.z(view.members) and self.recent.counts[-1, top]:
                return self._view(f"case:{self.recent.cases[top].key}")
        return view

    def _wider_view(self, part: _View) -> _View | None:
        """The suite, if the first case or tag to show a change is one of many that moved."""
        suite, rest = self._view(SUITE), (1 - part.members) * self.counted
        if not all(each.changes.count @ (1 - part.members) for each in (part, suite)):
            return suite
        least = self.scale.least_effect(suite.changes.level_before(rest))
        if abs(change_now(suite.series, suite.posterior, is_selected=False)[1]) < least:
            return None
        # A few cases that break together have a sharp onset, which the suite's noise would blur.
        with_part = replace(suite, posterior=part.posterior, changes=part.changes)
        broad = [
            each
            for each, bar in ((with_part, p.CLEAR_SDS), (suite, p.CLEAR_AT_BEST_ONSET_SDS))
            if each.changes.z(rest) >= bar
            and each.changes.excess @ (part.members - p.DOMINANT_SHARE * self.counted) < 0
        ]
        return max(broad, key=lambda each: each.changes.z(rest), default=None)

    def _view(self, name: str) -> _View:
        kind, _, detail = name.partition(":")
        direction, cases = self.alarm.direction, self.recent.cases
        if kind == "case":
            members = np.array([case.key == detail for case in cases], float)
            series = self._series_of_case(int(members.argmax()))
        else:
            members, series = np.ones(len(cases)), self.search.series(self.extension, name)
        posterior = onset_posterior(series, direction, self.first_place, kind == "case")
        onset = posterior.onset()[1]
        row = onset - self.offset
        earlier = without_latest(self.reference, self.recent[row:]).cases
        changes = CaseChanges(earlier, self.recent, row, direction, self.scale)
        if kind == "tag":
            members = changes.with_tag(detail)
        elif kind == "steady":
            members = is_steady(changes.count_before, changes.before, direction) * 1.0
        return _View(name, series, posterior, changes, members)

    def _series_of_case(self, column: int) -> LevelSeries:
        totals, [place] = with_cases(self.reference.cases, [self.recent.cases[column].key])
        counts, sums = self.recent.counts[:, column], self.recent.sums[:, column]
        runs = max(int(totals.runs[place] - (counts > 0).sum()), 0)
        weight = (totals.count[place] - counts.sum()) * (runs > 0)
        level = float(ratio(totals.total[place] - sums.sum(), weight))
        weights, levels = (
            np.r_[np.zeros(self.offset), each] for each in (counts, ratio(sums, counts))
        )
        mean = ratio([weight * level + sums.sum()], weight + counts.sum())
        moments = Moments(mean, mean * (1 - mean), 1 - 2 * mean)
        earlier = LevelTotals(runs, weight, level)
        group = GroupLevels(weights, levels, earlier, earlier)
        return LevelSeries(group, self.reference.times_s, 0, moments, self.scale)

    def _shift(self, view: _View, series: LevelSeries, members: Floats) -> Shift:
        before = view.changes.level_before(members) - series.absorbed(view.posterior.onset()[1])
        changes = change_now(series, view.posterior, is_selected=series is view.series)
        low, after, high = (self.scale.to_unit(before + change) for change in changes)
        kind, _, detail = (view.name if series is view.series else SUITE).partition(":")
        scopes = {
            "tag": Scope("tag", detail),
            "steady": Scope("steady"),
            "case": Scope("case", self.recent.cases[int(members.argmax())].id),
        }
        return Shift(
            scopes.get(kind, Scope()), self.scale.to_unit(before), Estimate(after, low, high)
        )

    def _slope(self, series: LevelSeries, onset: int) -> Estimate | None:
        """The regression slope from the run before the onset. It is relative for amounts."""
        first = min(int(series.places.searchsorted(onset)) - 1, len(series) - p.SHORTEST_SLIDE)
        rows = slice(max(first, 0), None)
        weeks = (series.times_s[rows] - series.times_s[-1]) / (7 * DAY_S)
        fit = slope_with_margin(weeks, series.levels[rows], series.weights[rows], INTERVAL_LEVEL)
        if fit is None:
            return None
        values = fit[0] + np.array([0, -fit[1], fit[1]])
        if self.scale.metric.is_amount:
            values = np.expm1(np.minimum(values, 50))
        return Estimate(*values.tolist())

    def _events_near(self, earliest: int, onset: int, latest: int) -> tuple[Event, ...]:
        times = self.reference.times_s
        first = times[max(earliest - _EVENT_MARGIN_RUNS, 0)]
        last = times[min(latest + _EVENT_MARGIN_RUNS, len(times) - 1)]
        near = [e for e in self.search.source.history.events if first <= e.at.timestamp() <= last]
        near.sort(key=lambda event: abs(event.at.timestamp() - times[onset]))
        return tuple(sorted(near[:_MOST_EVENTS], key=lambda event: event.at))

    def _commonest_error(self, onset: int) -> tuple[str, str] | None:
        if self.scale.metric is not ERRORS:
            return None
        by_run, runs = self.search.source.history.error_causes, self.reference.runs[onset:]
        causes = [by_run[run] for run in map(int, runs) if run in by_run]
        failures = Counter(failure for failure, _ in causes)
        # Messages often hold a request id, so the kind of failure is counted and not the text.
        return max(reversed(causes), key=lambda cause: failures[cause[0]], default=None)
