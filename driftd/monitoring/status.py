"""Read the status of every monitor and channel from the store."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from driftd.alerts import Delivery
from driftd.core import (
    METRICS,
    RUNS_TO_LEARN,
    Level,
    Monitor,
    Project,
    Refusal,
    RunLevel,
    RunSummary,
    level_now,
)
from driftd.incidents import (
    BLIND_SPOTS,
    ChannelStatus,
    Incident,
    MonitorStatus,
    Problem,
    ProjectStatus,
    kind_of,
    level_of,
    state_of,
    worst_first,
)
from driftd.monitoring.blind_spots import blind_spots
from driftd.monitoring.due_and_missed_slots import is_from_wrong_clock
from driftd.monitoring.health import lost_runs, runs_set_aside, subject_of
from driftd.store import Series, Store

_RECENT = timedelta(days=90)
_LOOKED_FOR_ANEW = ("history", "set aside", *BLIND_SPOTS)
# The least and the most that a run may be late before it is overdue. This allows for a slow run,
# and for the wait until cron next starts `tick`.
_GRACE = (timedelta(minutes=15), timedelta(hours=2))


def project_status(project: Project, store: Store, now: datetime) -> ProjectStatus:
    with store.session():
        series, last_runs = store.series.monitored(), store.runs.last_of_monitors()
        incidents, pending = store.incidents.since(now - _RECENT), store.outbox.pending()
        pass_rates, waiting = store.runs.latest_pass_rates(), store.waiting.counts()
        silences, state = store.incidents.silences(now), store.state.read()
        # These are looked for anew, so that they show even while no driftd is running.
        found = [*lost_runs(project, store, state, now), *runs_set_aside(store)]
        found += blind_spots(project, store, series, last_runs, state, now)
    since = {(each.kind, each.subject): each.since for each in state.problems}
    problems = (
        *(each for each in state.problems if each.kind not in _LOOKED_FOR_ANEW),
        *(replace(each, since=since.get((each.kind, each.subject))) for each in found),
    )
    monitors = []
    for monitor, target in project.monitor_targets:
        pair = monitor.name, target
        known, last_run = series.get(pair), last_runs.get(pair)
        if known and known.pass_metric and not any(r.count for r in pass_rates.get(pair, [])):
            # Other metrics do not stand in for the one that the monitor is there for.
            known = replace(known, reference_runs=min(known.reference_runs, 1))
        status = monitor_status(monitor, target, known, last_run, incidents, problems, now)
        status = replace(status, waiting=waiting.get(known.id, 0) if known else 0)
        monitors.append(replace(status, pass_rate=_pass_rate(status, pass_rates.get(pair, []))))
    return ProjectStatus(
        at=now,
        monitors=tuple(monitors),
        incidents=tuple(incidents),
        channels=channel_statuses(project, [*pending, *state.notices]),
        silences=tuple(silences),
        orphans=tuple(sorted(series.keys() - {(each.monitor, each.target) for each in monitors})),
        problems=problems,
        refusals=tuple(each for each in state.refusals if now - each.at < Refusal.SHOWN_FOR),
    )


def monitor_status(
    monitor: Monitor,
    target: str,
    series: Series | None,
    last_run: RunSummary | None,
    incidents: Sequence[Incident],
    problems: Sequence[Problem],
    now: datetime,
) -> MonitorStatus:
    own = [i for i in incidents if i.pair == (monitor.name, target) and not i.ending]
    due, is_overdue, error = now, False, series.analysis_error if series else None
    # Imported runs have no slot, but they too show how long nothing has run.
    last_slot = (series and series.last_slot) or (last_run and last_run.started_at)
    if series and last_slot and not monitor.is_fed:
        if is_from_wrong_clock(last_slot, now):
            # A driftd that is running makes up for this at once.
            is_overdue = True
        else:
            due = monitor.schedule.after(last_slot)
            grace = min(max((monitor.schedule.after(due) - due) / 2, _GRACE[0]), _GRACE[1])
            is_overdue = now > due + grace
            due = min(due, series.confirm_at or due) if series.last_slot else now
    method = series.fingerprint_method if series and monitor.is_fingerprint else None
    if series and method:
        # The run that found the method is the first of the reference, though it has no value.
        series = replace(series, reference_runs=max(series.reference_runs, 1))
    subject = subject_of((monitor.name, target))
    is_blind = any(each.blinds(subject) for each in problems)
    return MonitorStatus(
        monitor=monitor.name,
        target=target,
        state=state_of(own, series, error, is_overdue, is_blind),
        run_count=series.run_count if series else 0,
        runs_to_learn=max(RUNS_TO_LEARN - (series.reference_runs if series else 0), 0),
        last_run=last_run,
        next_run_at=None if monitor.is_fed else due,
        is_overdue=is_overdue,
        open_incidents=tuple(own),
        error=error,
        fingerprint_method=method,
    )


def _pass_rate(status: MonitorStatus, runs: Sequence[RunLevel]) -> Level | None:
    """An incident about the suite's pass rate knows where the present level began."""
    for each in sorted(status.open_incidents, key=worst_first):
        shift = each.latest.followed
        if each.metric == "pass" and kind_of(each).has_level and shift.scope.kind == "suite":
            return level_of(each)
    return level_now(METRICS["pass"], runs)


def channel_statuses(project: Project, pending: Sequence[Delivery]) -> tuple[ChannelStatus, ...]:
    statuses = []
    for name in project.channels:
        own = [each for each in pending if each.channel == name]
        statuses.append(
            ChannelStatus(name, len(own), next((d.error for d in own if d.error), None))
        )
    unconfigured = Counter(each.channel for each in pending if each.channel not in project.channels)
    return (*statuses, *(ChannelStatus(name, count) for name, count in unconfigured.items()))
