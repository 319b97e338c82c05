"""Look for the problems that raise no error, and for the end of those that did."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from driftd.alerts import Delivery
from driftd.core import RUNS_TO_LEARN, Project, RunTotals, SeriesKey
from driftd.files import shown_path
from driftd.incidents import BLIND_SPOTS, Problem, name_text, series_text
from driftd.monitoring.blind_spots import awaited_feeds, blind_spots
from driftd.monitoring.problems import Problems
from driftd.store import DAMAGED, SavedState, Store

# A disk that was full must have much more room than one that was not. Otherwise a nearly full disk
# would be announced as broken and as repaired by turns.
_ROOM_BYTES, _ROOM_TO_RECOVER_BYTES = 4096, 2**20
# With the waits between attempts, this many take about half a minute.
_ATTEMPTS_OF_A_FAILING_CHANNEL = 5


def review(project: Project, store: Store, problems: Problems, now: datetime) -> None:
    """Bring the problems up to date, after runs were stored. Raises if the store does not work."""
    with store.session(write=True):
        lost = lost_runs(project, store, store.state.read(), now)
        if not lost:
            newest = store.runs.last_stored_id()
            store.state.update(lambda state: replace(state, newest_run=newest))
        problems.replace_all("history", lost)
        problems.replace_all("set aside", runs_set_aside(store))
        subjects = {subject_of((each.name, target)) for each, target in project.monitor_targets}
        problems.forget_removed_monitors(subjects)
        _review_blind_spots(project, store, problems, now)
        store.outbox.store_attempts()
        pending = [*store.outbox.pending(), *store.problem_outbox.pending()]
        problems.replace_all("channel", _failing_channels(project, pending))
        _prove_store_works(store, problems.of("store"))
    problems.end("store")


def _review_blind_spots(project: Project, store: Store, problems: Problems, now: datetime) -> None:
    series, last_runs = store.series.monitored(), store.runs.last_of_monitors()
    state = store.state.read()
    awaited = {
        subject: min(state.awaited_since.get(subject, now), now)
        for subject in awaited_feeds(project, last_runs)
    }
    store.state.update(lambda old: replace(old, awaited_since=awaited))
    blind = blind_spots(project, store, series, last_runs, state, now)
    for kind in BLIND_SPOTS:
        problems.replace_all(kind, [each for each in blind if each.kind == kind])


def subject_of(pair: SeriesKey) -> str:
    return series_text(*pair)


def lost_runs(project: Project, store: Store, state: SavedState, now: datetime) -> list[Problem]:
    """A problem, if the database lacks a run that it once had.

    That is so after it is deleted or replaced by an older copy, and after DuckDB has silently
    skipped a damaged part of its log. It lasts until the run is back, or until every monitor has
    had enough new runs for a new reference.
    """
    if state.newest_run is None or store.runs.has(state.newest_run):
        return []
    since = next((each.since for each in state.problems if each.kind == "history"), None)
    if since and _has_relearnt(project, store, since, now):
        return []
    cause = f"{shown_path(store.database.path)} was deleted, replaced or damaged"
    return [Problem("history", cause, since=since)]


def runs_set_aside(store: Store) -> list[Problem]:
    if not (files := [*store.spool.files_set_aside(), *store.inbox.files_set_aside()]):
        return []
    more = f", and {len(files) - 1:,} more" * (len(files) > 1)
    return [Problem("set aside", f"the run in {shown_path(files[0])} cannot be stored{more}")]


def _has_relearnt(project: Project, store: Store, since: datetime, now: datetime) -> bool:
    new = store.runs.monitors_totals(since, now + timedelta(seconds=1))
    return all(
        new.get((monitor.name, target), RunTotals()).runs >= RUNS_TO_LEARN
        for monitor, target in project.monitor_targets
    )


def _failing_channels(project: Project, pending: Iterable[Delivery]) -> list[Problem]:
    errors = {
        each.channel: each.error
        for each in pending
        if each.channel in project.channels
        if each.wait == "refused" or each.attempts >= _ATTEMPTS_OF_A_FAILING_CHANNEL
    }
    return [
        Problem("channel", f"{name_text(name)}: {error}", name) for name, error in errors.items()
    ]


def _prove_store_works(store: Store, known: list[Problem]) -> None:
    """With nothing to store, work succeeds even on a full disk, so that alone proves nothing."""
    store.prove_room(_ROOM_TO_RECOVER_BYTES if known else _ROOM_BYTES)
    if any(each.cause == DAMAGED for each in known):
        store.database.prove_readable()
    if known:
        store.database.prove_writable()
