"""Turn a history into incidents. The daemon, `backtest` and backfill all come here."""

from collections.abc import Sequence
from dataclasses import replace

from driftd.core import (
    LATEST_RUNS,
    Attribution,
    History,
    Level,
    Policy,
    Scope,
    SeriesKey,
    level_now,
    metric_named,
)
from driftd.detect import DetectorState, examine, run_levels
from driftd.incidents import Incident, apply_findings, kind_of


def find_incidents(
    pair: SeriesKey,
    history: History,
    state: DetectorState,
    open_incidents: Sequence[Incident],
    policy: Policy,
) -> tuple[DetectorState, list[Incident]]:
    """Returns the state after the history's last run, and the incidents that opened or changed."""
    state, findings = examine(history, state, policy)
    return state, apply_findings(*pair, open_incidents, findings)


def with_level_now(history: History, incident: Incident) -> Incident:
    """The incident with the level that it has at the history's last run."""
    if incident.ending or not kind_of(incident).has_level:
        return incident
    history = history.reaching_back(history.next_run - LATEST_RUNS, incident.metric)
    shift, found_at = incident.latest.followed, incident.found_at
    runs = run_levels(history, incident.metric, shift.scope)[-LATEST_RUNS:]
    if runs[-1].at <= found_at:
        return incident.as_found()
    since = [run for run in runs if run.at >= incident.latest.onset.at]
    if incident.now and not any(run.count for run in since if run.at > incident.now.at):
        # Measuring again would use fewer and fewer runs, as those with a value leave the latest.
        return replace(incident, now=replace(incident.now, is_current=bool(runs[-1].count)))
    known = Level(shift.after.value, found_at, 1)
    now = level_now(metric_named(incident.metric), since) or replace(known, is_current=False)
    return replace(incident, now=now, worse_case=_worse_case(history, incident, now))


def _worse_case(history: History, incident: Incident, now: Level) -> Attribution | None:
    """The case in a headline may be mended while another one keeps the incident open."""
    shift, metric = incident.latest.followed, metric_named(incident.metric)
    if shift.scope.kind != "case":
        return None
    direction = 1 if shift.after.value > shift.before else -1
    worst, furthest = None, direction * (now.value - shift.before)
    for case in incident.latest.cases:
        if case.name == shift.scope.name:
            continue
        runs = run_levels(history, incident.metric, Scope("case", case.name))
        level = level_now(metric, [run for run in runs if run.at >= incident.latest.onset.at])
        if level and (moved := direction * (level.value - case.before)) > furthest:
            worst, furthest = replace(case, after=level.value), moved
    return worst
