"""Write the report from the store."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path

from driftd.config import category_descriptions
from driftd.core import (
    History,
    Monitor,
    PeriodData,
    Policy,
    Project,
    RunSummary,
    SeriesKey,
    spoken_duration,
)
from driftd.detect import DetectorState, pooled
from driftd.incidents import Incident, state_of
from driftd.monitoring.status import project_status
from driftd.report import (
    ReplyPolicy,
    ReportFolder,
    RunCounts,
    SeriesInfo,
    Site,
    TimedResult,
    write_site,
)
from driftd.store import Series, Store, histories, periods, replies

_log = logging.getLogger(__name__)


def publish(project: Project, store: Store, now: datetime) -> Path:
    """Write the pages that are out of date. Returns the path of the overview."""
    # Lock the folder before reading the store, so that older data never overwrites newer pages.
    with ReportFolder(project.report.dir) as folder, store.database.kept_open():
        return write_site(folder, stored_site(project, store, now))


def publish_quietly(project: Project, store: Store, now: datetime) -> None:
    """Publish, and only log a failure. A broken report must never hold back an alert."""
    try:
        publish(project, store, now)
    except Exception as error:
        _log.error("the report could not be written: %s", error)


def republish(project: Project, store: Store, now: datetime) -> None:
    """Show what a person has just done, if the project has a report."""
    if os.access(project.report.dir / "index.html", os.F_OK):
        publish_quietly(project, store, now)


def stored_site(project: Project, store: Store, now: datetime) -> Site:
    incidents: dict[SeriesKey, list[Incident]] = defaultdict(list)
    with store.session():
        status, stored_series = project_status(project, store, now), store.series.monitored()
        last_runs = store.runs.last_of_monitors()
        for incident in store.incidents.all():
            incidents[incident.monitor, incident.target].append(incident)
    all_series, statuses = [], {(m.monitor, m.target): m for m in status.monitors}
    # Histories that have left the config keep their pages, since old alerts link to them.
    for pair in [*((each.monitor, each.target) for each in status.monitors), *status.orphans]:
        known, monitor = stored_series.get(pair), project.monitors.get(pair[0])
        last, still_open = last_runs.get(pair), [i for i in incidents[pair] if not i.ending]
        own, names = statuses.get(pair), (*pair, *(each.id for each in still_open))
        last_id = last and last.id
        all_series.append(
            SeriesInfo(
                *pair,
                state=own.state if own else state_of(still_open, known),
                run_count=known.run_count if known else 0,
                incidents=tuple(incidents[pair]),
                revision=f"{known and (known.analysed_count, known.pass_metric)} {last_id}",
                policy=monitor.policy if monitor else Policy(),
                schedule=_schedule_text(monitor) if monitor else None,
                is_retired=pair in status.orphans,
                pass_rate=own.pass_rate if own else None,
                silences=tuple(each for each in status.silences if each.covers(*names)),
                categories=category_descriptions(monitor.safety, project.root) if monitor else {},
            )
        )
    kept_since = now - project.keep_replies if project.keep_replies else None
    reply_policy = ReplyPolicy(project.report.replies, kept_since, project.report.trace_url)
    # The demo has no config file, and no daemon will update its report.
    expects_updates = project.config_path is not None
    return Site(
        all_series, StoreReader(store, stored_series), status, False, reply_policy, expects_updates
    )


class StoreReader:
    """The report's HistoryReader for runs that are in the store."""

    def __init__(self, store: Store, series: Mapping[SeriesKey, Series]) -> None:
        self._store, self._db, self._series = store, store.database, series

    def run_counts(self, pair: SeriesKey) -> RunCounts:
        return RunCounts(*histories.run_counts(self._db, self._series[pair]))

    def detector_state(self, pair: SeriesKey) -> DetectorState:
        return self._store.series.detector_state(self._series[pair])

    def history(self, pair: SeriesKey, runs: range, metrics: Collection[str] | None) -> History:
        return pooled(histories.excerpt(self._db, self._series[pair], runs, metrics))

    def summaries(self, pair: SeriesKey, first_run: int) -> Sequence[RunSummary]:
        return self._store.runs.of_series(self._series[pair], first_run)

    def examples(
        self, pair: SeriesKey, runs: range, cases: Collection[str]
    ) -> Sequence[TimedResult]:
        return replies.examples_of_cases(self._db, self._series[pair], runs, cases)

    def results(
        self, pair: SeriesKey, runs: range, cases: Collection[str], metric: str
    ) -> Sequence[TimedResult]:
        return replies.results_of_cases(self._db, self._series[pair], runs, cases, metric)

    def activity(self) -> Mapping[date, int]:
        return periods.activity_by_day(self._db)

    def period(self, previous: datetime, start: datetime, end: datetime) -> PeriodData:
        return periods.period_data(self._db, previous, start, end)


def _schedule_text(monitor: Monitor) -> str:
    if window := monitor.feed.window:
        return f"fed from outside, in windows of {spoken_duration(window)}"
    return "fed from outside" if monitor.is_fed else monitor.schedule.text
