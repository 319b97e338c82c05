import webbrowser
from typing import Annotated

from typer import Option

from driftd.cli.options import Config
from driftd.cli.output import say
from driftd.config import require_project
from driftd.core import system_clock
from driftd.files import shown_path
from driftd.monitoring.publish import publish
from driftd.store import Store


def command(
    config: Config = None,
    show: Annotated[bool, Option("--open", help="Open it in a browser.")] = False,
) -> None:
    """Write the HTML report. The daemon and tick do this after every run.

    Example: driftd report --open
    """
    project = require_project(config, with_suites=False)
    store = Store(project.data_dir, config_path=project.config_path)
    index = publish(project, store, system_clock())
    say(shown_path(index))
    if show:
        webbrowser.open(index.absolute().as_uri())
