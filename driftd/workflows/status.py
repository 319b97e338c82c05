"""Where every monitor stands."""

from datetime import datetime, timedelta

from driftd.core import Project, ProjectStatus
from driftd.incidents import channel_statuses, monitor_status
from driftd.store import Store

_RECENT = timedelta(days=90)


def project_status(project: Project, store: Store, now: datetime) -> ProjectStatus:
    with store.session():
        series, last_runs = store.series.monitored(), store.runs.last_of_monitors()
        incidents, pending = store.incidents.since(now - _RECENT), store.outbox.pending()
        silences = store.incidents.silences(now)
    monitors = []
    for monitor, target in project.watched:
        pair = monitor.name, target
        known = series.get(pair)
        monitors.append(monitor_status(monitor, target, known, last_runs.get(pair), incidents, now))
    return ProjectStatus(
        at=now,
        monitors=tuple(monitors),
        incidents=tuple(incidents),
        channels=channel_statuses(project, pending),
        silences=tuple(silences),
        orphans=tuple(sorted(series.keys() - {(each.monitor, each.target) for each in monitors})),
    )
