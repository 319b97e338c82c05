"""Put alerts in the outbox."""

from collections.abc import Collection
from datetime import datetime

from driftd.core import Delivery, Project, Section, Severity
from driftd.incidents import channels_for, notice, plan_announcements
from driftd.store import Store


def announce(
    project: Project, store: Store, now: datetime, busy_targets: Collection[str] = ()
) -> None:
    with store.transaction():
        silences = store.incidents.silences(now)
        plan = plan_announcements(project, store.incidents.live(), silences, busy_targets, now)
        store.outbox.add(plan.deliveries)
        store.incidents.save(plan.incidents)


def send_notice(
    project: Project,
    store: Store,
    key: object,
    section: Section,
    severity: Severity,
    now: datetime,
    monitor: str | None = None,
) -> None:
    # A notice is raised only once, so a silence drops none that calls for action.
    if severity == "info" and any(
        each.covers(monitor or "") for each in store.incidents.silences(now)
    ):
        return
    alert = notice(key, section, severity, now)
    store.outbox.add(Delivery(alert, name) for name in channels_for(project, monitor, severity))
