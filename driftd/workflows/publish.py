"""Write the report."""

import logging
from datetime import datetime
from pathlib import Path

from driftd.core import Project
from driftd.report import SeriesView, write_report
from driftd.store import Store
from driftd.workflows.status import project_status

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
