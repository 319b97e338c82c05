from typing import Annotated

from typer import Exit, Option

from driftd.cli.options import AsJson, Config
from driftd.cli.output import print_json, print_table
from driftd.config import require_project
from driftd.core import system_clock
from driftd.monitoring.runtime import Runtime
from driftd.workflows.doctor import diagnose_project


def command(
    config: Config = None,
    send_test: Annotated[
        bool, Option("--send-test", help="Send every channel a test alert.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Test the config, the store, every target and every channel.

    A target gets one of the monitors' own cases for each kind of request, such as one with tools.

    Exits 2 if a setting is wrong, and 3 if something did not answer.

    Example: driftd doctor --send-test
    """
    found = list(diagnose_project(Runtime(require_project(config), system_clock), send_test))
    if as_json:
        checks = [{"subject": e.component, "outcome": e.outcome, "detail": e.detail} for e in found]
        print_json({"checks": checks})
    else:
        print_table(("", "", ""), [(each.outcome, each.component, each.detail) for each in found])
    outcomes = {each.outcome for each in found}
    raise Exit(2 if "setup" in outcomes else 3 if "failed" in outcomes else 0)
