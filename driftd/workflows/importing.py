"""Import history, one file at a time."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from driftd.config import Keyring
from driftd.core import (
    ERRORS,
    LATEST_TIME_ZONE,
    Arrival,
    Feed,
    InputError,
    Monitor,
    Policy,
    Project,
    Redactor,
    Run,
    ScoreTable,
    SeriesKey,
    Setup,
    iso,
    plural,
    require_known,
)
from driftd.files import column_name, shown_path
from driftd.importers import (
    OF_ONE_RESULT,
    Admission,
    NoHistoryError,
    Source,
    find_sources,
    read_runs,
    with_verdicts,
)
from driftd.incidents import MonitorState, state_of
from driftd.monitoring.backfill import backfill
from driftd.monitoring.pass_metric import pass_metric_of, with_pass_metric_applied
from driftd.store import ImportResult, Store, gathering
from driftd.workflows.backtest import replay
from driftd.workflows.destinations import Destination, ImportScope, destinations
from driftd.workflows.score_files import ReadOptions, read_scores

# For the progress bar: reading takes this share of a file's time, and storing takes the rest.
_READING_SHARE = 0.6


@dataclass(frozen=True)
class _Stream:
    """Results that a window gathers into runs."""

    arrivals: list[Arrival]
    window: timedelta
    # No monitor will gather those that are left over.
    is_final: bool
    # The metric among them that is stored as `pass`.
    pass_metric: str | None


_History = ScoreTable | list[Run] | _Stream


@dataclass(frozen=True)
class Imported:
    """What was imported from one file."""

    source: Source
    # The key is the suite, the target, and whether a monitor watches them.
    results: dict[tuple[str, str, bool], ImportResult]
    notes: list[str]


@dataclass
class Importer:
    """Imports files into the store, and collects the problems that it meets."""

    project: Project
    store: Store
    scope: ImportScope
    read_options: ReadOptions
    now: datetime
    # Files that could not be imported, and those that held no history.
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def sources(self, paths: Sequence[Path]) -> list[Source]:
        sources = []
        for path in paths:
            try:
                found, others = find_sources(path, self.read_options.names)
            except InputError as error:
                self.problems.append(str(error))
                continue
            sources += found
            for each in others:
                has_no_history = isinstance(each, NoHistoryError)
                (self.skipped if has_no_history else self.problems).append(str(each))
        return sources

    def import_file(self, source: Source, on_progress: Callable[[float], None]) -> Imported | None:
        """Import all of a file or none of it. The whole file is read before anything is stored."""
        notes: list[str] = []
        try:
            histories = self._read(source, notes, lambda share: on_progress(share * _READING_SHARE))
        except InputError as error:
            self.problems.append(str(error))
            return None
        results = dict(self._store(histories, on_progress)) if histories else {}
        if joined := sum(each.joined_values for each in results.values()):
            notes.append(f"{plural(joined, 'value')} joined runs that were already stored")
        if refused := sum(each.refused_values for each in results.values()):
            notes.append(f"left out {plural(refused, 'value')} at odds with what is stored")
        if known := sum(each.known_values for each in results.values()):
            notes.append(f"{plural(known, 'score')} had been stored before")
        if waiting := sum(each.waiting for each in results.values()):
            notes.append(f"{plural(waiting, 'score')} will join a later run")
        return Imported(source, results, list(dict.fromkeys(notes)))

    def state(
        self, suite: str, target: str, monitored: bool, most_results: float
    ) -> MonitorState | None:
        """The state at the end of a history, or None if it is too long to analyse now."""
        with self.store.session():
            known = {(s.suite, s.target, s.monitored): s for s in self.store.series.all()}
            series = known[suite, target, monitored]
            if not series.run_count:
                series = known.get((suite, target, True), series)
            if series.monitored:
                return state_of(self.store.incidents.open_in(series), series, series.analysis_error)
            runs = self.store.runs.of_series(series)
            if not runs or sum(r.passed + r.failed + r.unknown for r in runs) > most_results:
                return None
            history = self.store.history(series)
        return replay(suite, target, history, Policy()).state

    def _read(
        self, source: Source, notes: list[str], on_progress: Callable[[float], None]
    ) -> list[tuple[Destination, _History]]:
        # Runs are analysed in order of time, so one in the future would stay the latest for long.
        latest = self.now + LATEST_TIME_ZONE
        histories = (
            self._read_scores(source, latest, notes, on_progress)
            if source.kind == "scores"
            else self._read_runs(source, latest, notes)
        )
        with _about(source):
            for to, history in histories:
                notes += _seeding_notes(to, history)
        return histories

    def _read_runs(
        self, source: Source, latest: datetime, notes: list[str]
    ) -> list[tuple[Destination, _History]]:
        reading, by_series = read_runs(source), defaultdict(list)
        notes += reading.notes
        self.problems += reading.problems
        for run in reading.runs:
            if run.started_at > latest:
                problem = f"a run is dated {iso(run.started_at)}, which is in the future"
                raise InputError(f"{shown_path(source.path)}: {problem}; correct or remove it")
            by_series[run.suite, run.target].append(run)
        return [
            (to, by_series[pair]) for pair, to in self._routes(source, by_series, notes).items()
        ]

    def _read_scores(
        self,
        source: Source,
        latest: datetime,
        notes: list[str],
        on_progress: Callable[[float], None],
    ) -> list[tuple[Destination, _History]]:
        options, histories = self._with_columns_for_windows(), list[tuple[Destination, _History]]()
        scores = read_scores(source.path, options, on_progress)
        scores.refuse_times_after(latest)
        scored = [name for name in scores.metric_names if name != ERRORS.name]
        require_known("metric in the file", filter(None, [self._option]), scored)
        rows = scores.rows_by_series()
        routes, kept = self._routes(source, rows, notes), set[str]()
        exported = {
            pair: scores.restore_sent_names(rows[pair])
            for pair, to in routes.items()
            if to.monitor and to.monitor.is_fed
        }
        with _about(source):
            names = {
                pair: self._pass_names(to, scores.metric_names, exported.get(pair))
                for pair, to in routes.items()
            }
        for pair, to in list(routes.items()):
            feed = to.monitor.feed if to.monitor else Feed()
            if window := feed.window or scores.window:
                renamed, pass_metric = names[pair]
                checked = None if exported.get(pair) else pass_metric
                admission = Admission(replace(feed, pass_metric=checked), self._redactor())
                arrivals = [*scores.arrivals(rows[pair], (to.suite, to.target), admission, renamed)]
                stream = _Stream(arrivals, window, not feed.window, pass_metric)
                histories.append((routes.pop(pair), stream))
                kept |= {*OF_ONE_RESULT, *map(column_name, feed.attributes.values())}
                notes += admission.notes
        for each in scores.series(routes):
            pair = each.suite, each.model
            table, note = with_verdicts(each.table(), *names[pair], bool(exported.get(pair)))
            histories.append((routes[pair], table))
            notes += filter(None, [note])
        notes[:0] = scores.notes(kept)
        return histories

    @property
    def _option(self) -> str | None:
        """The metric that `--pass-metric` names."""
        return column_name(self.read_options.pass_metric or "") or None

    def _pass_names(
        self, to: Destination, metrics: Collection[str], exported: str | None
    ) -> tuple[str | None, str | None]:
        """The file's metric that is read as `pass`, and the `pass_metric` of its feed.

        A feed's scores keep the names that they were sent under. The setting may be misspelt, so no
        other score is given its name. `exported` is the setting that an export was written under.
        """
        if not (to.monitor and to.monitor.is_fed):
            return self._option, None
        series = self.store.series.monitored().get((to.suite, to.target))
        known = pass_metric_of(to.monitor, series)
        if known is None:
            return None, self._option or (None if series and series.run_count else exported)
        if self._option in (None, known):
            return None, known
        if to.monitor.feed.pass_metric:
            fix = "change it in driftd.yaml, or leave out --pass-metric"
            raise InputError(f'the `pass_metric` of "{to.suite}" is "{known}"; {fix}')
        # A file that lacks the remembered metric is from a tool that has renamed it.
        return (None, self._option) if known in metrics else (self._option, known)

    def _redactor(self) -> Redactor:
        keyring, listen = Keyring(self.project.root, os.environ), self.project.listen
        keyring.mask_all(listen.token_env if listen else None)
        return keyring.redact

    def _with_columns_for_windows(self) -> ReadOptions:
        """A file is read before its monitors are known, so it is read with what any may keep."""
        options = self.read_options
        feeds = [each.feed for each in self.project.monitors.values() if each.feed.window]
        more = {column_name(key) for feed in feeds for key in feed.attributes.values()}
        if feeds or options.window:
            keeps_text = any(feed.keeps_text for feed in feeds)
            more |= {
                name for name in OF_ONE_RESULT if keeps_text or name not in ("prompt", "reply")
            }
        return replace(options, names=replace(options.names, more=more))

    def _routes(
        self, source: Source, found: Collection[SeriesKey], notes: list[str]
    ) -> dict[SeriesKey, Destination]:
        with _about(source):
            routes = destinations(self.project, self.scope, found)
        notes += [f"left out {s} on {m}" for s, m in found if (s, m) not in routes]
        return routes

    def _store(
        self,
        histories: Sequence[tuple[Destination, _History]],
        on_progress: Callable[[float], None],
    ) -> list[tuple[tuple[str, str, bool], ImportResult]]:
        store, done = self.store, []
        with store.session(write=True):
            # Store spooled runs first. Otherwise they would follow imported runs, even newer ones.
            store.store_spooled_runs()
            for to, history in histories:
                if to.monitor and not isinstance(history, list):
                    self._apply_pass_metric(to.monitor, to.target, history.pass_metric)
            with store.transaction():
                for to, history in histories:
                    results = self._add(history, to)
                    if to.monitor and (results.runs or results.joined_values):
                        backfill(
                            self.project, store, to.suite, to.target, results.changed_past, self.now
                        )
                    done.append(((to.suite, to.target, to.monitor is not None), results))
                    on_progress(_READING_SHARE + (1 - _READING_SHARE) * len(done) / len(histories))
        return done

    def _apply_pass_metric(self, monitor: Monitor, target: str, name: str | None) -> None:
        """Earlier and later scores need the same `pass` as this file, or the history splits."""
        series = self.store.series.get_or_create(monitor.name, target, monitored=True)
        if name and not monitor.feed.pass_metric:
            series = self.store.series.set_imported_pass_metric(series, name)
        with_pass_metric_applied(self.project, self.store, series, self.now)

    def _add(self, history: _History, to: Destination) -> ImportResult:
        monitored = to.monitor is not None
        if isinstance(history, _Stream):
            return self._gather(history, to)
        if isinstance(history, ScoreTable):
            table = replace(history, suite=to.suite, target=to.target)
            return self.store.imports.add_scores(table, monitored, self.now)
        runs = [replace(r, suite=to.suite, target=to.target, monitored=monitored) for r in history]
        if to.monitor and not to.monitor.is_fed:
            # Another tool names the model and prompt differently, which would look like a change.
            runs = [replace(run, setup=Setup()) for run in runs]
        return self.store.imports.add_runs(runs, self.now)

    def _gather(self, stream: _Stream, to: Destination) -> ImportResult:
        store, monitored = self.store, to.monitor is not None
        series = store.series.get_or_create(to.suite, to.target, monitored)
        new = store.waiting.without_stored_runs(series, stream.arrivals)
        added = store.waiting.add(new, monitored)
        result = gathering.gather_import(
            store.database, series, stream.window, self.now, stream.is_final
        )
        known = sum(each.is_result for each in stream.arrivals) - added
        return replace(result, known_values=known, waiting=store.waiting.counts().get(series.id, 0))


@contextmanager
def _about(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{shown_path(source.path)}: {error}") from None


def _case_ids(history: ScoreTable | list[Run]) -> set[str]:
    if isinstance(history, ScoreTable):
        return {case.id for case in history.cases}
    return {result.case for run in history for result in run.results}


def _seeding_notes(to: Destination, history: _History) -> Iterator[str]:
    if to.monitor is None or to.monitor.is_fed:
        return
    if isinstance(history, _Stream) or to.monitor.is_fingerprint:
        raise InputError(f'"{to.suite}" runs cases of its own; use a monitor that has "window:"')
    imported = _case_ids(history)
    own = [case.id for case in to.monitor.run_spec(to.target).suite.cases]
    if not (shared := sum(name in imported for name in own)):
        raise InputError(
            f'none of its cases (such as "{min(imported, default="")}") is one of the monitor\'s '
            f'(such as "{own[0]}"), so it would teach the monitor nothing; give them the same ids'
        )
    yield f"it has history for {shared} of the {plural(len(own), 'case')} of {to.suite}"
