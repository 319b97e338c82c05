"""Carry a feed's history and incidents over when its `pass_metric` is named, changed or removed.

If `pass` started anew instead, a drop that is under way would become its reference.
"""

from dataclasses import replace
from datetime import datetime

from driftd.core import Project
from driftd.monitoring.backfill import backfill
from driftd.store import Series, Store, metric_hours, pass_metric


def with_pass_metric_applied(
    project: Project, store: Store, series: Series, now: datetime
) -> Series:
    """The series, once its history follows the config. Work that a crash cut short is finished."""
    return _relabelled(project, store, series, project.monitors[series.suite].feed.pass_metric, now)


def carry_into_pass(
    project: Project, store: Store, series: Series, name: str, now: datetime
) -> None:
    """For an import that stores this metric as `pass`, where earlier ones did not."""
    stored = metric_hours.of_series(store.database, series)
    if name in stored and "pass" not in stored and not series.pass_metric:
        series = _relabelled(project, store, series, name, now)
        # The config does not name the metric, and must not undo this.
        store.series.set_pass_metric(series, None, is_relabelling=False)


def _relabelled(
    project: Project, store: Store, series: Series, name: str | None, now: datetime
) -> Series:
    if name != series.pass_metric:
        with store.transaction():
            _rename_incidents(store, series, name)
            series = store.series.set_pass_metric(series, name, is_relabelling=series.run_count > 0)
    if not series.is_relabelling:
        return series
    pass_metric.relabel_history(store.database, series)
    with store.transaction():
        backfill(project, store, *series.pair, changed_past=True, now=now)
        return store.series.set_pass_metric(series, name, is_relabelling=False)


def _rename_incidents(store: Store, series: Series, name: str | None) -> None:
    """So the replay finds them again, with their ids and with what people did about them."""
    since = pass_metric.first_relabelled_at(store.database, series)
    incidents = {each.id: each for each in store.incidents.all() if each.pair == series.pair}
    for each in incidents.values():
        if series.pass_metric and each.metric == "pass" and since and each.opened_at >= since:
            incidents[each.id] = replace(each, metric=series.pass_metric)
    # Only one incident of a kind can be open about `pass`. The replay retires a second.
    taken = {each.kind for each in incidents.values() if each.metric == "pass" and not each.ending}
    store.incidents.save(
        replace(each, metric="pass")
        if each.metric == name and (each.ending or each.kind not in taken)
        else each
        for each in incidents.values()
    )
