"""Carry a feed's history over when its `pass_metric` is named, changed or removed.

If `pass` started anew instead, a drop that is under way would become its reference.
"""

from dataclasses import replace
from datetime import datetime

from driftd.core import Monitor, Project
from driftd.monitoring.backfill import backfill
from driftd.store import Series, Store, pass_metric


def pass_metric_of(monitor: Monitor, series: Series | None) -> str | None:
    """The one that the config names, or else the one that an import has named."""
    return monitor.feed.pass_metric or (series.imported_pass_metric if series else None)


def with_pass_metric_applied(
    project: Project, store: Store, series: Series, now: datetime
) -> Series:
    """The series, once its history follows the setting. Work that a crash cut short is finished."""
    name = pass_metric_of(project.monitors[series.suite], series)
    if name != series.pass_metric:
        with store.transaction():
            _rename_ended_incidents(store, series, "pass", series.pass_metric)
            series = store.series.set_pass_metric(series, name, is_relabelling=series.run_count > 0)
    if not series.is_relabelling:
        return series
    pass_metric.relabel_history(store.database, series)
    with store.transaction():
        _rename_ended_incidents(store, series, name, "pass")
        backfill(project, store, *series.pair, changed_past=True, now=now)
        return store.series.set_pass_metric(series, name, is_relabelling=False)


def _rename_ended_incidents(store: Store, series: Series, old: str | None, new: str | None) -> None:
    """So the replay finds them again, and a level that was accepted stays accepted.

    An open incident is left for the replay to retire and open anew. Its severity goes with its
    metric, so other channels may have to hear of it.
    """
    if not (old and new):
        return
    store.incidents.save(
        replace(each, metric=new)
        for each in store.incidents.all()
        if each.ending and (each.pair, each.metric) == (series.pair, old)
        if pass_metric.is_relabelled_at(store.database, series, each.opened_at)
    )
