import logging
import os
import signal
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from driftd.checks import stop_check_processes
from driftd.cli.logs import start_logging
from driftd.cli.options import Config
from driftd.config import find_config, load_project, require_project
from driftd.core import system_clock
from driftd.daemon import Daemon, SystemdNotifier
from driftd.files import depends_on_file, recording_sources
from driftd.monitoring.failed_start import telling_of_failure
from driftd.monitoring.runtime import Runtime
from driftd.monitoring.scheduler_lock import scheduler_lock
from driftd.monitoring.service import MonitorService
from driftd.monitoring.status import project_status


def command(
    config: Config = None,
    check: Annotated[bool, Option("--check", help="Only load the config and the suites.")] = False,
) -> None:
    """Run the monitors on their schedules, until stopped.

    It reloads the config and the suites when they change. SIGTERM or Ctrl-C ends it cleanly.

    Example: driftd daemon --config /etc/driftd/driftd.yaml
    """
    start_logging(logging.INFO, with_times=True)
    if check:
        # Secrets are not checked, because systemd 252 gives no credentials to a reload command.
        require_project(config)
        return
    with ExitStack() as held:
        with telling_of_failure(find_config(config), system_clock), ExitStack() as starting:
            daemon = _load_daemon(config)
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: setattr(daemon, "should_stop", True))
            signal.signal(signal.SIGHUP, lambda *_: setattr(daemon, "should_reload", True))
            starting.enter_context(scheduler_lock(daemon.service.project, "daemon"))
            _serve(daemon)
            held.push(starting.pop_all())
        daemon.run()
    # Exit at once. A thread that is stuck in a DNS lookup or in a user's check would keep Python
    # from exiting normally, and the store does not need to be closed.
    stop_check_processes()
    os._exit(0)


def _load_daemon(config: Path | None) -> Daemon:
    with recording_sources() as sources:
        project = require_project(config)
        depends_on_file(project.root / ".env")
        service = MonitorService(Runtime(project, system_clock))
    path = project.config_path or project.root
    return Daemon(service, sources, lambda: load_project(path), SystemdNotifier(os.environ))


def _serve(daemon: Daemon) -> None:
    project = daemon.service.project
    if not (project.metrics_port or project.listen):
        return
    from driftd.web import PageServer, health_pages

    pages = health_pages(
        lambda: project_status(daemon.service.project, daemon.service.store, system_clock()),
        lambda: daemon.problem,
    )
    if project.metrics_port:
        server = PageServer(project.metrics_port, pages)
        threading.Thread(target=server.serve_forever, name="health", daemon=True).start()
    if project.listen and (intake := daemon.service.intake):
        from driftd.web.listener import Listener

        Listener(project.listen, lambda: daemon.service.intake or intake, pages).start()
