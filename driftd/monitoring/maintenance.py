"""Periodic work that does not depend on runs: retention, the digest and the heartbeat."""

import logging
from datetime import datetime, timedelta

from driftd.alerts import Delivery, digest_section, notice
from driftd.channels import SecretUrl
from driftd.core import DeliveryError, Project
from driftd.monitoring.status import project_status
from driftd.report import period_around
from driftd.store import Store

_log = logging.getLogger(__name__)
# A run may begin this long after its slot, since `tick` should run at least hourly.
_LATENESS = timedelta(hours=1)
_PAUSE_OF_A_FEED = timedelta(days=1)


def do_maintenance(project: Project, store: Store, now: datetime) -> None:
    if project.keep_replies:
        before = _start_of_retention(project, store, project.keep_replies, now)
        store.runs.forget_replies(before)
        store.waiting.forget_text(before)
    if project.digest:
        _queue_digest(project, store, now)


def send_heartbeat(heartbeat: SecretUrl) -> None:
    try:
        heartbeat.send("GET")
    except DeliveryError as error:
        _log.warning("the heartbeat failed: %s", error)


def _start_of_retention(project: Project, store: Store, keep: timedelta, now: datetime) -> datetime:
    """The moment that lies `keep` before now, counting only time that the runs bear out.

    A pause between runs that the schedules do not explain may be a jump of the clock. Only its
    expected part counts, so a wrong clock cannot make every reply look old.
    """
    start = now - keep
    schedules = {m.schedule.text: m.schedule for m in project.monitors.values() if not m.is_fed}
    for began, ended in store.runs.pauses(_LATENESS, now):
        if ended <= start:
            break
        slots = (schedule.after(began) for schedule in schedules.values())
        expected_end = min(slots, default=began + _PAUSE_OF_A_FEED) + _LATENESS
        start -= max(ended - expected_end, timedelta(0))
    return start


def _queue_digest(project: Project, store: Store, now: datetime) -> None:
    assert project.digest
    schedule = project.digest.schedule
    end = schedule.latest(now)
    start = schedule.latest(end - timedelta(seconds=1))
    with store.transaction():
        totals = store.runs.monitors_totals(start, end)
        # A project that began after the digest was due has nothing to sum up.
        if store.runs.monitors_totals(end - timedelta(days=3650), end):
            status = project_status(project, store, now)
            url = project.report.url
            link = url and f"{url.rstrip('/')}/{period_around(start, end).address}"
            section = digest_section(status, totals, (start, end), link)
            alert = notice(("digest", end), section, "info", now)
            store.outbox.add(Delivery(alert, name) for name in project.digest.channels)
