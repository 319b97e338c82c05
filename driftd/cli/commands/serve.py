import signal
import tempfile
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from driftd.cli.options import Config
from driftd.cli.output import say, warn
from driftd.config import require_project
from driftd.core import system_clock
from driftd.net import is_loopback
from driftd.web import PageServer, report_pages
from driftd.workflows.serve import live_report


def command(
    config: Config = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8377,
    host: Annotated[
        str, Option(help="The address to listen on. The report has no login.")
    ] = "127.0.0.1",
    show: Annotated[bool, Option("--open", help="Open it in a browser.")] = False,
) -> None:
    """Show the report on this machine, up to date at every load. It changes nothing.

    Example: driftd serve --port 8377 --open
    """
    # Load the config now, so that an error in it ends the command at once.
    require_project(config, with_suites=False)
    # Treat SIGTERM like Ctrl-C, so that the temporary pages are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="driftd-") as name:
        folder = Path(name)
        refresh = live_report(
            lambda: require_project(config, with_suites=False), folder, system_clock
        )
        with PageServer(port, report_pages(folder, refresh), host) as server:
            if not is_loopback(host):
                warn("the report has no login: anyone who reaches this port can read its replies")
            say(f"The report is at {server.url} until Ctrl-C.")
            if show:
                webbrowser.open(server.url)
            server.serve_forever()
