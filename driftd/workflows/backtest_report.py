"""Write the report of a backtest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import numpy as np

from driftd.core import History, Observations, PeriodData, RunSummary, SeriesKey
from driftd.detect import DetectorState, pooled
from driftd.incidents import ProjectStatus
from driftd.monitoring.replay import with_level_now
from driftd.report import (
    ReportFolder,
    RunCounts,
    SeriesInfo,
    Site,
    TimedResult,
    write_site,
)
from driftd.workflows.backtest import Replay


class ReplayReader:
    """The report's HistoryReader for a backtest.

    A replay has only scores. It has no replies, and its report has no weekly or monthly archive.
    """

    def __init__(self, replayed: Mapping[SeriesKey, tuple[History, DetectorState]]) -> None:
        self._replayed = replayed

    def run_counts(self, pair: SeriesKey) -> RunCounts:
        history = self._replayed[pair][0]
        seen, size = history.metrics.get("pass", history.errors.between(0, 0)), history.next_run
        passed, evaluated = (np.bincount(seen.run, each, size) * 1.0 for each in (seen.value, None))
        return RunCounts(history.times_s, passed, evaluated, np.bincount(history.errors.run) * 1.0)

    def detector_state(self, pair: SeriesKey) -> DetectorState:
        return self._replayed[pair][1]

    def history(self, pair: SeriesKey, runs: range, metrics: Collection[str] | None) -> History:
        def part(whole: Observations) -> Observations:
            seen = whole.between(runs.start, runs.stop)
            place, skipped = np.divmod(seen.run - runs.start, runs.step)
            kept = skipped == 0
            return Observations(place[kept], seen.case[kept], seen.value[kept])

        history = self._replayed[pair][0]
        wanted = [name for name in history.metrics if metrics is None or name in metrics]
        parts = {name: part(history.metrics[name]) for name in wanted}
        return replace(
            history,
            first_run=runs.start,
            times_s=history.times_s[runs.start : runs.stop : runs.step],
            metrics={name: seen for name, seen in parts.items() if seen.run.size},
            errors=part(history.errors),
            failed_checks={},
        )

    def summaries(self, pair: SeriesKey, first_run: int) -> Sequence[RunSummary]:
        return ()

    def examples(
        self, pair: SeriesKey, runs: range, cases: Collection[str]
    ) -> Sequence[TimedResult]:
        return ()

    def results(
        self, pair: SeriesKey, runs: range, cases: Collection[str], metric: str
    ) -> Sequence[TimedResult]:
        return ()

    def activity(self) -> Mapping[date, int]:
        return {}

    def period(self, previous: datetime, start: datetime, end: datetime) -> PeriodData:
        return PeriodData()


def report_replays(folder: Path, replays: Sequence[Replay], now: datetime) -> Path:
    all_series = [
        # The revision is None, so every page is rendered again. An earlier backtest may have used
        # another file with the same names and length.
        SeriesInfo(
            e.suite,
            e.target,
            e.state,
            e.history.next_run,
            tuple(with_level_now(e.history, each) for each in e.incidents),
            None,
        )
        for e in replays
    ]
    reader = ReplayReader(
        {(e.suite, e.target): (pooled(e.history), e.detector_state) for e in replays}
    )
    with ReportFolder(folder) as opened:
        return write_site(opened, Site(all_series, reader, ProjectStatus(now, (), ()), True))
