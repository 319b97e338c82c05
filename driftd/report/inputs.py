"""What a report is made from, and which runs and metrics each page reads.

A page reads a limited window of runs, which bounds its size and the time to render it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from math import ceil
from typing import Literal, Protocol

import numpy as np

from driftd.core import (
    QUALITY_METRICS,
    WORDING,
    History,
    Level,
    PeriodData,
    Policy,
    Result,
    RunSummary,
    SeriesKey,
    safety_category,
)
from driftd.detect import DRIFT, DetectorState
from driftd.incidents import Incident, MonitorState, ProjectStatus, Silence, worst_first
from driftd.stats import Floats

TimedResult = tuple[datetime, Result]
Replies = Literal["none", "suites", "all"]

_LEAST_RUNS, MOST_RUNS, _MOST_RESULTS = 40, 360, 400_000
SECONDARY_METRICS = ("latency_s", "cost_usd", "output_tokens", "refused", WORDING)
_LEAST_REFERENCE_RUNS = 60


@dataclass(frozen=True)
class SeriesInfo:
    """What the report knows about one monitor on one target before it reads any history."""

    monitor: str
    target: str
    state: MonitorState
    run_count: int
    incidents: tuple[Incident, ...]
    # Changes whenever the stored history does. If it is None, the pages are always rendered again.
    revision: str | None
    policy: Policy = field(default_factory=Policy)
    schedule: str | None = None
    # It has a history, but is no longer in the config.
    is_retired: bool = False
    pass_rate: Level | None = None
    # The silences that cover it, or one of its open incidents.
    silences: tuple[Silence, ...] = ()
    # For each safety category: what a model does when it fails there.
    categories: Mapping[str, str] = field(default_factory=dict)

    @property
    def pair(self) -> SeriesKey:
        return self.monitor, self.target

    @property
    def open_incidents(self) -> list[Incident]:
        """The open incidents, worst first."""
        return sorted((each for each in self.incidents if not each.ending), key=worst_first)


@dataclass(frozen=True)
class RunCounts:
    """The time, and the passed, evaluated and total results, of every run of a series."""

    times_s: Floats
    passed: Floats
    evaluated: Floats
    results: Floats

    @property
    def most_runs(self) -> int:
        """How many runs a page reads. Of very large runs it reads fewer, to bound its memory."""
        size = max(float(self.results[-MOST_RUNS:].mean()), 1)
        return min(max(int(_MOST_RESULTS / size), _LEAST_RUNS), MOST_RUNS)

    def run_at(self, moment: datetime) -> int:
        """The number of the first run at or after the moment, even if the clock once jumped."""
        # Half a millisecond allows for times that were rounded on their way here.
        return int(np.maximum.accumulate(self.times_s).searchsorted(moment.timestamp() - 5e-4))


@dataclass(frozen=True)
class ReplyPolicy:
    """Which replies a page may show. It also covers checks' reasons, which may quote a reply."""

    replies: Replies = "suites"
    # Older replies are past their retention.
    kept_since: datetime | None = None
    trace_url: str | None = None

    def allows(self, tags: Iterable[str]) -> bool:
        return self.replies == "all" or (self.replies == "suites" and not safety_category(tags))

    def has_expired(self, at: datetime | None) -> bool:
        return bool(at and self.kept_since and at < self.kept_since)


class HistoryReader(Protocol):
    """Where the report reads histories from: the store, or a backtest.

    Pages read on demand, so a page that is up to date costs no query. Runs are given by number.
    """

    def run_counts(self, pair: SeriesKey) -> RunCounts: ...

    def detector_state(self, pair: SeriesKey) -> DetectorState: ...

    def history(self, pair: SeriesKey, runs: range, metrics: Collection[str] | None) -> History: ...

    def summaries(self, pair: SeriesKey, first_run: int) -> Sequence[RunSummary]: ...

    def examples(
        self, pair: SeriesKey, runs: range, cases: Collection[str]
    ) -> Sequence[TimedResult]:
        """Each case's last result and last failure, and the last pass before that. Newest first."""

    def results(
        self, pair: SeriesKey, runs: range, cases: Collection[str], metric: str
    ) -> Sequence[TimedResult]:
        """The results of these cases, newest first, each with its value of the metric."""

    def activity(self) -> Mapping[date, int]:
        """For each day with runs, a number that changes when they do."""

    def period(self, previous: datetime, start: datetime, end: datetime) -> PeriodData:
        """What happened from `start` to `end`, and the totals from `previous` on."""


@dataclass(frozen=True)
class Site:
    """Everything that a whole report is made from."""

    all_series: Sequence[SeriesInfo]
    reader: HistoryReader
    status: ProjectStatus
    is_backtest: bool = False
    reply_policy: ReplyPolicy = ReplyPolicy()
    # A daemon or `tick` is expected to write the report again after the next run.
    expects_updates: bool = False


def monitor_window(run_counts: RunCounts, open_incidents: Sequence[Incident]) -> range:
    """The latest runs, reaching back to before the onset of every open incident."""
    stop = len(run_counts.times_s)
    # Without a pass rate the page has no chart of the whole history, so this window must cover all
    # runs.
    start = stop - run_counts.most_runs if run_counts.evaluated.any() else 0
    starts = (_first_run_to_show(run_counts, each, stop) for each in open_incidents)
    return thinned(min([start, *starts]), stop, run_counts.most_runs)


def incident_window(run_counts: RunCounts, incident: Incident) -> range:
    stop = len(run_counts.times_s)
    if incident.ending:
        stop = min(run_counts.run_at(incident.ending.at) + 1, stop)
    return thinned(_first_run_to_show(run_counts, incident, stop), stop, run_counts.most_runs)


def wanted_metrics(detector_state: DetectorState, incidents: Sequence[Incident]) -> set[str] | None:
    """The metrics to load. None means all of them, for a series with no quality metric."""
    if detector_state.of(DRIFT).metrics.keys().isdisjoint(QUALITY_METRICS):
        return None
    return {*QUALITY_METRICS, *SECONDARY_METRICS, *(each.metric for each in incidents)}


def _first_run_to_show(run_counts: RunCounts, incident: Incident, stop: int) -> int:
    onset = run_counts.run_at(min(incident.opening.onset.earliest, incident.latest.onset.earliest))
    return onset - max(stop - onset, _LEAST_REFERENCE_RUNS)


def thinned(start: int, stop: int, most: int) -> range:
    """Evenly spaced runs that end with the last one."""
    start = max(start, 0)
    step = max(ceil((stop - start) / most), 1)
    # A long step that shares a factor with 24 or 7 could show the same few hours or weekdays every
    # time.
    while step > 4 and (step % 2 == 0 or step % 3 == 0 or step % 7 == 0):
        step += 1
    return range(start + (stop - 1 - start) % step, stop, step)
