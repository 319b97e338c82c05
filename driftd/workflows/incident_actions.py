"""What a person can do about an incident."""

from dataclasses import replace
from datetime import datetime

from driftd.core import InputError, Project, metric_named
from driftd.incidents import Incident, Silence, accepted, acknowledged
from driftd.monitoring.dispatch import announce
from driftd.store import Store, reference_samples


def acknowledge(
    store: Store, id_or_monitor: str, now: datetime, by: str = "", note: str = ""
) -> list[Incident]:
    with store.transaction():
        incidents = [
            acknowledged(each, now, by, note) for each in _open_incidents(store, id_or_monitor)
        ]
        store.incidents.save(incidents)
    return incidents


def accept(
    project: Project, store: Store, id_or_monitor: str, now: datetime, by: str = "", note: str = ""
) -> list[Incident]:
    from driftd.detect import accept_level
    from driftd.monitoring.backfill import current_state

    with store.transaction():
        incidents = [
            accepted(each, now, by, note) for each in _open_incidents(store, id_or_monitor)
        ]
        for each in incidents:
            series = store.series.monitored()[each.monitor, each.target]
            detector_state = accept_level(
                current_state(project, store, series, now), each.kind, each.subject
            )
            store.series.save_detector_state(series, detector_state, series.confirm_at)
            if each.kind == "drift" and metric_named(each.metric).is_distance:
                reference_samples.forget(store.database, series)
            if method := series.fingerprint_method:
                # Other prompts may suit the new model, and it may support more.
                store.series.set_fingerprint_method(series, replace(method, settings=""))
        store.incidents.save(incidents)
        announce(project, store, now)
    return incidents


def silence(project: Project, store: Store, subject: str, until: datetime) -> Silence:
    with store.transaction():
        if subject not in ("all", *project.monitors, *project.targets):
            [subject] = {each.id for each in _open_incidents(store, subject)}
        store.incidents.silence(Silence(subject, until))
    return Silence(subject, until)


def _open_incidents(store: Store, id_or_monitor: str) -> list[Incident]:
    incidents = named_incidents(store, id_or_monitor)
    if incidents[0].ending:
        raise InputError(f"incident {incidents[0].id} has already ended")
    return incidents


def named_incidents(store: Store, id_or_monitor: str) -> list[Incident]:
    """The open incidents of the monitor with this name, or the one whose id starts with it."""
    everything = store.incidents.all()
    current = [each for each in everything if not each.ending]
    if of_monitor := [each for each in current if each.monitor == id_or_monitor]:
        return of_monitor
    named = [each for each in everything if id_or_monitor and each.id.startswith(id_or_monitor)]
    if len(named) > 1:
        raise InputError(f'several incidents begin with "{id_or_monitor}"; give the whole id')
    if not named:
        ids = ", ".join(f"{each.id} ({each.monitor})" for each in current[:20])
        hint = f"Open now: {ids}." if ids else "None is open."
        raise InputError(f'no open incident has the id or monitor "{id_or_monitor}". {hint}')
    return named
