"""Store a script's runs, from any thread and beside the daemon."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from driftd.core import Project, Run
from driftd.store import Store
from driftd.workflows.destinations import fed_monitor
from driftd.workflows.run import keep

# The run is safe in the spool by then, so a script need not wait long for the database.
_PATIENCE_S = 2


def store_run(project: Project, run: Run) -> None:
    monitored = fed_monitor(project, run.suite, run.target) is not None
    keep(_store(project.data_dir), [replace(run, monitored=monitored)])


@cache
def _store(data_dir: Path) -> Store:
    return Store(data_dir, _PATIENCE_S)
