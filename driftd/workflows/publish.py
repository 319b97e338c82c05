"""Write the report."""

import logging
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from driftd.core import Project
from driftd.report import SeriesView, write_report
from driftd.store import Store
from driftd.workflows.status import project_status

if TYPE_CHECKING:
    from driftd.workflows.backtest import Replay

_log = logging.getLogger(__name__)
_SHOWN_RUNS = 400


def publish(project: Project, store: Store, now: datetime) -> Path:
    """Returns the overview's path."""
    with store.session():
        status, series = project_status(project, store, now), store.series.monitored()
        views = []
        for each in status.monitors:
            known = series.get((each.monitor, each.target))
            history = store.history(known, max(known.run_count - _SHOWN_RUNS, 0)) if known else None
            own = [
                i for i in status.incidents if (i.monitor, i.target) == (each.monitor, each.target)
            ]
            views.append(SeriesView(each.monitor, each.target, each.state, history, tuple(own)))
    return write_report(project.report.dir, views, now)


def publish_quietly(project: Project, store: Store, now: datetime) -> None:
    """A report that cannot be written must never hold back an alert."""
    try:
        publish(project, store, now)
    except Exception as error:
        _log.error("the report could not be written: %s", error)


def report_replays(folder: Path, replays: Sequence["Replay"], now: datetime) -> Path:
    views = [SeriesView(e.suite, e.target, e.state, e.history, tuple(e.incidents)) for e in replays]
    return write_report(folder, views, now)
