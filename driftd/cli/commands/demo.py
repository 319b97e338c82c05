import logging
import shlex
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from driftd.channels import alert_text
from driftd.cli.logs import start_logging
from driftd.cli.output import progress, say
from driftd.core import InputError, system_clock
from driftd.demo import DAYS, DECAY_FROM_DAY, run_demo


def command(
    folder: Annotated[
        Path | None, Option("--dir", help="An empty folder to use. Default: a temporary one.")
    ] = None,
) -> None:
    """See driftd catch a simulated drift. It needs no key or network, and touches no project.

    Example: driftd demo
    """
    if folder and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; the demo needs a folder of its own")
    start_logging(logging.ERROR)
    say(f"Watching a simulated help desk for {DAYS} days, once a day. No real model is called.")
    say(
        'The simulated model "prod" slowly decays from day '
        f'{DECAY_FROM_DAY}; "staging" stays healthy.'
    )
    with progress("days", DAYS) as advance:
        demo = run_demo(
            folder or Path(tempfile.mkdtemp(prefix="driftd-demo-")), system_clock(), advance
        )
    for alert in demo.alerts:
        day = DECAY_FROM_DAY + (alert.created_at - demo.decay_began).days
        title, _, body = alert_text(alert).partition("\n")
        say(f"\nDay {day}. The alert, as Slack, a webhook or email would get it:\n", "dim")
        say(title, "bold")
        say(body)
    say(f"\nReport: {demo.report.absolute()}")
    place = shlex.quote(str(demo.report.absolute().parents[1]))
    say(f"To try the commands above, or `driftd status`: cd {place}")
    say("Next: `driftd init` starts a project of your own.")
