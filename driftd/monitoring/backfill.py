"""Analyse past runs: imported ones, and those whose detector state was lost.

Incidents that are found again keep their ids. Incidents that ended long ago send no alert.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from driftd.core import LATEST_RUNS, Policy, Project, from_epoch, short_hash
from driftd.detect import DetectorState, accept_level, first_needed_run
from driftd.incidents import Incident, TimelineEntry, with_cause_of
from driftd.monitoring.explaining_attribute import with_attribute
from driftd.monitoring.replay import find_incidents, with_level_now
from driftd.store import Series, Store, run_size

_log = logging.getLogger(__name__)
# If a history ended longer ago than this, an incident that is open at its end sends no alert.
_OLDEST_WORTH_ALERTING = timedelta(days=7)


def current_state(project: Project, store: Store, series: Series, now: datetime) -> DetectorState:
    """The stored detector state. If it cannot be read, it is rebuilt by replay."""
    state = store.series.detector_state(series)
    if state.next_run == series.analysed_count:
        return state
    _log.info("rebuilding the detector state of %s on %s from its history", *series.pair)
    monitor = project.monitors.get(series.suite)
    policy = monitor.policy if monitor else Policy()
    return _analyse_up_to(store, series, policy, DetectorState(), series.analysed_count, now)


def backfill(
    project: Project, store: Store, monitor: str, target: str, changed_past: bool, now: datetime
) -> None:
    """Analyse imported runs. If some lie before stored runs, the whole history is replayed."""
    with store.transaction():
        series = store.series.get_or_create(monitor, target, monitored=True)
        state = DetectorState() if changed_past else current_state(project, store, series, now)
        _analyse_up_to(
            store, series, project.monitors[monitor].policy, state, series.run_count, now
        )


def _analyse_up_to(
    store: Store, series: Series, policy: Policy, state: DetectorState, stop: int, now: datetime
) -> DetectorState:
    """Analyse the runs from the state's next one up to `stop`, and store the outcome."""
    stored = [each for each in store.incidents.all() if each.pair == series.pair]
    is_replay = state.next_run == 0
    incidents = {} if is_replay else {each.id: each for each in stored if not each.ending}
    times_s = store.runs.times_s(series)[:stop]
    part = 4 * run_size.runs_at_once(store.database, series)

    def advance(state: DetectorState, stop: int) -> DetectorState:
        # A long history is read in parts, so that memory does not grow with it.
        while state.next_run < stop:
            history = store.history(
                series, first_needed_run(state), min(state.next_run + part, stop)
            )
            still_open = [each for each in incidents.values() if not each.ending]
            state, changed = find_incidents(series.pair, history, state, still_open, policy)
            incidents.update({each.id: each for each in changed})
        return state

    # Where a person accepted a new level, the replay accepts it again at the same run.
    accepted = [(i.ending, i) for i in stored if i.ending and i.ending.what == "accepted"]
    for ending, old in sorted(accepted if is_replay else [], key=lambda each: each[0].at):
        later = (run for run, time_s in enumerate(times_s) if time_s > ending.at.timestamp())
        state = accept_level(advance(state, next(later, stop)), old.kind, old.subject)
        for each in [i for i in incidents.values() if not i.ending and i.key == old.key]:
            incidents[each.id] = replace(each, timeline=(*each.timeline, ending))
    state, found = advance(state, stop), list(incidents.values())

    known = {each.id for each in stored}
    is_stale = now - from_epoch(times_s[-1]) > _OLDEST_WORTH_ALERTING
    store.series.save_detector_state(series, state, series.confirm_at)
    store.incidents.save(
        replace(each, pending_update=None)
        if each.id not in known and (each.ending or is_stale)
        else each
        for each in (_reconciled(stored, found, now) if is_replay else found)
    )
    if still_open := store.incidents.open_in(series):
        latest = store.history(series, max(stop - LATEST_RUNS, 0), stop)
        store.incidents.save(
            with_attribute(store, series, with_level_now(latest, each), at_any_age=True)
            for each in still_open
        )
    return state


def _reconciled(
    stored: Sequence[Incident], replayed: Sequence[Incident], now: datetime
) -> list[Incident]:
    """The incidents to save after a replay. One that is found again keeps its id and timeline."""
    changed = []
    # An open incident of the replay continues the stored open one, whenever each of them began.
    unmatched = {each.key: each for each in stored if not each.ending}
    for new in replayed:
        if new.ending:
            is_known = any(old.key == new.key and _overlap(old, new) for old in stored)
        elif is_known := new.key in unmatched:
            changed.append(with_cause_of(unmatched.pop(new.key), new))
        if not is_known:
            is_clash = any(old.id == new.id for old in stored)
            changed.append(replace(new, id=short_hash([new.id, now], 8)) if is_clash else new)
    # The detectors no longer follow these incidents, so nothing else would ever close them.
    for old in unmatched.values():
        ends = [new.ending for new in replayed if new.key == old.key and _overlap(old, new)]
        ending = (ends and ends[-1]) or TimelineEntry(now, "retired")
        timeline = (*old.timeline, ending)
        changed.append(
            replace(old, timeline=timeline, pending_update="resolved" if old.announced else None)
        )
    return changed


def _overlap(one: Incident, other: Incident) -> bool:
    return all(not a.ending or b.opened_at <= a.ending.at for a, b in ((one, other), (other, one)))
