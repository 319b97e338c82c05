from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from typer import Exit, Option

from driftd.cli.json_output import run_json
from driftd.cli.options import AsJson, Config
from driftd.cli.output import print_json, print_table, say
from driftd.config import require_project
from driftd.core import (
    LEAST_IN_A_RUN,
    METRICS,
    RUNS_TO_LEARN,
    Json,
    iso,
    plural,
    spoken_duration,
    system_clock,
)
from driftd.incidents import (
    MonitorStatus,
    ProjectStatus,
    all_states,
    facts,
    headline,
    incident_json,
    kind_of,
    moment_text,
    now_text,
)
from driftd.monitoring.status import project_status
from driftd.store import Store

_UNTRIED = "not tried yet. They are sent when driftd runs with a channel of that name."


def command(
    config: Config = None,
    check: Annotated[
        bool,
        Option(
            "--check",
            help="Exit 1 if an incident is open. Otherwise exit 3 if a monitor is overdue or "
            "blind, has no data or cannot be analysed, or if a channel is failing or driftd has "
            "another problem.",
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the state of every monitor. It works while the daemon runs, and needs no secret.

    Example: driftd status --check
    """
    project = require_project(config, with_suites=False)
    store = Store(project.data_dir, config_path=project.config_path)
    status = project_status(project, store, system_clock())
    if as_json:
        print_json(_as_json(status))
    else:
        _print(status)
    if check:
        raise Exit(status.exit_code)


def _as_json(status: ProjectStatus) -> Json:
    return {
        "monitors": [
            {
                "name": each.monitor,
                "target": each.target,
                "state": each.state,
                "runs": each.run_count,
                "pass_rate": each.pass_rate
                and asdict(each.pass_rate) | {"at": iso(each.pass_rate.at)},
                "runs_to_learn": each.runs_to_learn,
                "last_run": each.last_run and run_json(each.last_run),
                "next_run_at": each.next_run_at and iso(each.next_run_at),
                "waiting": each.waiting,
                "overdue": each.is_overdue,
                "error": each.error,
                "fingerprint_method": each.fingerprint_method and each.fingerprint_method.kind,
                "warning": each.last_run and each.last_run.cache_warning,
            }
            for each in status.monitors
        ],
        "incidents": [incident_json(each) for each in status.incidents],
        "channels": [vars(each) for each in status.channels],
        "problems": [
            {"kind": each.kind, "text": each.text, "since": each.since and iso(each.since)}
            for each in status.problems
        ],
        "refusals": [asdict(each) | {"at": iso(each.at)} for each in status.refusals],
        "silences": [
            {"subject": each.subject, "until": iso(each.until)} for each in status.silences
        ],
    }


def _print(status: ProjectStatus) -> None:
    monitors = sorted(status.monitors, key=lambda each: all_states().index(each.state))
    header = ("monitor", "target", "state", "pass rate", "runs", "last run", "next run")
    print_table(header, [_row(each, status.at) for each in monitors])
    for each in monitors:
        for incident in each.open_incidents:
            say(
                f"\n{incident.id}  "
                f"{headline(incident)}{' (acknowledged)' * incident.is_acknowledged}",
                "bold",
            )
            print_table(("", ""), facts(incident))
    notes = [each.with_next_step for each in status.problems]
    notes += [note for each in monitors for note in _notes(each)]
    notes += [
        f"Refused {plural(each.count, 'time')}, last on {moment_text(each.at)}: {each.reason}."
        for each in status.refusals
    ]
    notes += [
        f"Channel {c.name} has {plural(c.waiting, 'alert')} waiting: {c.error or _UNTRIED}"
        for c in status.channels
        if c.waiting
    ]
    notes += [
        f"{each.subject} is silenced until {moment_text(each.until)}." for each in status.silences
    ]
    if any(each.is_overdue for each in monitors):
        notes.append(
            "Runs are overdue. Is `driftd daemon`, or the timer for `driftd tick`, running?"
        )
    if notes:
        say("\n" + "\n".join(notes))


def _row(each: MonitorStatus, now: datetime) -> tuple[str, ...]:
    run = each.last_run
    rate = "-"
    if level := each.pass_rate:
        value, when = now_text(METRICS["pass"], level)
        rate = value if level.is_current else f"{value} {when}"
    last = f"{spoken_duration(now - run.started_at)} ago" if run else "never"
    return (
        each.monitor,
        each.target,
        each.state,
        rate,
        str(each.run_count),
        last,
        _next_run(each, now),
    )


def _next_run(each: MonitorStatus, now: datetime) -> str:
    if each.next_run_at is None:
        return "fed from outside"
    if each.next_run_at > now:
        return f"in {spoken_duration(each.next_run_at - now)}"
    return "overdue" if each.is_overdue else "due now"


def _notes(each: MonitorStatus) -> list[str]:
    notes, run = [], each.last_run
    if each.error:
        notes.append(f"its latest runs could not be analysed: {each.error}")
    if each.state == "learning":
        left = plural(each.runs_to_learn, "more run")
        notes.append(
            f"most of its cases are new or were edited, and are learnt in {left}."
            if each.run_count > RUNS_TO_LEARN and not each.fingerprint_method
            else f"still learning; tests begin after {left}."
        )
    if each.waiting:
        needs = "they wait for the end of their window"
        needs = needs if each.waiting >= LEAST_IN_A_RUN else f"a run needs {LEAST_IN_A_RUN}"
        notes.append(f"{plural(each.waiting, 'result')} in no run yet; {needs}.")
    if each.fingerprint_method:
        notes.append(f"{each.fingerprint_method.text}.")
    is_told = any(kind_of(incident).meaning == "outage" for incident in each.open_incidents)
    if run and run.error and not is_told:
        notes.append(f"{plural(run.unknown, 'result')} of the last run unknown: {run.error}")
    return [f"{each.monitor} on {each.target}: {note}" for note in notes]
