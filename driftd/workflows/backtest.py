"""Replay a history as the daemon would have seen it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from driftd.core import History, InputError, Policy
from driftd.detect import DetectorState
from driftd.files import DecimalMark, shown_path
from driftd.importers import (
    ColumnNames,
    DateOrder,
    Scores,
    columns_of,
    find_sources,
    is_parquet,
    read_runs,
    read_text_columns,
)
from driftd.incidents import Incident, State, state_of
from driftd.monitoring.replay import find_incidents
from driftd.store import Store, read_parquet


@dataclass(frozen=True)
class Replay:
    """A replayed history of one suite on one target, with the incidents found in it."""

    suite: str
    target: str
    history: History
    detector_state: DetectorState
    incidents: list[Incident]

    def without_scores(self) -> "Replay":
        """Drop the scores, so that a file with many histories is not held in memory twice."""
        return replace(
            self,
            history=replace(self.history, metrics={}, errors=self.history.errors.between(0, 0)),
        )

    @property
    def state(self) -> State:
        return state_of([each for each in self.incidents if not each.ending], self.detector_state)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a scores file."""

    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    names: ColumnNames = field(default_factory=ColumnNames)
    window: timedelta | None = None
    pass_metric: str | None = None


def read_scores(
    path: Path,
    options: ReadOptions | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Scores:
    """Read a scores file. Another tool's history is converted to the same form."""
    options = options or ReadOptions()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    [source], _ = find_sources(path, names := options.names)
    if source.kind != "scores":
        return Scores(columns_of(path, read_runs(source).runs), window=options.window)
    columns = (
        read_parquet(path, names.renamed, names.wanted, "value")
        if is_parquet(path)
        else read_text_columns(path, names, on_progress)
    )
    names.require_all(columns, shown_path(path))
    return Scores(columns, options.dates, options.decimal, options.window, names.more)


def replay(suite: str, target: str, history: History, policy: Policy) -> Replay:
    return Replay(
        suite,
        target,
        history,
        *find_incidents((suite, target), history, DetectorState(), (), policy),
    )


def replay_scores(scores: Scores, policy: Policy) -> Iterator[Replay]:
    for each in scores.series():
        yield replay(each.suite, each.model, each.history(), policy)


def replay_monitor(store: Store, name: str, policy: Policy) -> Iterator[Replay]:
    series = [each for each in store.series.monitored().values() if each.suite == name]
    if not series:
        raise InputError(f'the monitor "{name}" has not run yet, so there is nothing to replay')
    for each in series:
        yield replay(name, each.target, store.history(each), policy)
