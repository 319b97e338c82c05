"""`ack`, `silence` and `accept`: the commands that act on an incident."""

import getpass
import os
from contextlib import suppress
from datetime import timedelta
from typing import Annotated

from typer import Argument, Option

from driftd.cli.options import Config, IncidentOrMonitor, monitor_names
from driftd.cli.output import say
from driftd.config import require_project
from driftd.core import InputError, Project, one_line, parse_duration, system_clock
from driftd.incidents import headline, kind_of, moment_text
from driftd.store import Store
from driftd.workflows.incident_actions import accept, acknowledge, silence

_Note = Annotated[str, Option("--note", "-m", help="Why, for whoever reads the incident later.")]


def _who() -> str:
    """The person's login name, also when they act as the service's user through sudo."""
    with suppress(KeyError, OSError):
        return one_line(os.environ.get("SUDO_USER") or getpass.getuser(), 60)
    return ""


def ack_command(incident: IncidentOrMonitor, note: _Note = "", config: Config = None) -> None:
    """Acknowledge an incident. This stops its alerts, except the one that says it is resolved.

    Example: driftd ack 3fa2c19b --note "rebuilding the index"
    """
    project = require_project(config, with_suites=False)
    for each in acknowledge(
        Store(project.data_dir), incident, system_clock(), _who(), one_line(note, 1000)
    ):
        say(f"Acknowledged {each.id}: {headline(each)}")
    _update_report(project)


def silence_command(
    subject: Annotated[
        str,
        Argument(
            help='An incident\'s id, a monitor, a target, or "all".', autocompletion=monitor_names
        ),
    ],
    duration: Annotated[str, Option("--for", help="How long, such as 30m, 12h or 7d.")] = "1d",
    end: Annotated[bool, Option("--end", help="End the silence now.")] = False,
    config: Config = None,
) -> None:
    """Hold back alerts for a given time. The monitors keep running.

    When the silence ends, alerts are sent for the incidents that are still open.

    Example: driftd silence support --for 2d
    """
    try:
        span = timedelta(0) if end else parse_duration(duration)
    except ValueError as error:
        raise InputError(f"--for: {error}") from None
    project = require_project(config, with_suites=False)
    made = silence(project, Store(project.data_dir), subject, system_clock() + span)
    say(
        f"{made.subject} is no longer silenced."
        if end
        else f"{made.subject} is silenced until {moment_text(made.until)}."
    )
    _update_report(project)


def accept_command(incident: IncidentOrMonitor, note: _Note = "", config: Config = None) -> None:
    """Close an incident and treat the new level as normal. Later runs are compared with it.

    Example: driftd accept 3fa2c19b
    """
    project = require_project(config, with_suites=False)
    for each in accept(
        project, Store(project.data_dir), incident, system_clock(), _who(), one_line(note, 1000)
    ):
        say(f"Closed {each.id}: {headline(each)}")
        if remark := kind_of(each).words.accept_note:
            say(remark)
    _update_report(project)


def _update_report(project: Project) -> None:
    from driftd.monitoring.publish import republish

    republish(project, Store(project.data_dir, config_path=project.config_path), system_clock())
