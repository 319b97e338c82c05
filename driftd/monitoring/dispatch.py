"""Put alerts in the outbox, and send them from there to their channels."""

import logging
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta
from typing import Protocol

from driftd.alerts import (
    Delivery,
    after_failure,
    blocks_later_alerts,
    channels_for,
    exposed_to,
    first_safety_section,
    has_untried,
    next_retry_at,
    notice,
    plan_announcements,
    served_model_section,
    should_try,
    spent_budget_section,
)
from driftd.channels import Alert, Channel, Section
from driftd.core import Clock, DeliveryError, History, Project, Redactor, Severity, models_of
from driftd.store import Series, Store, served_models

_log = logging.getLogger(__name__)
_WEEK = timedelta(weeks=1)


class Queue(Protocol):
    """Where alerts wait until their channel has taken them."""

    def pending(self) -> list[Delivery]: ...

    def record_failure(self, delivery: Delivery) -> None: ...

    def record_delivery(self, delivery: Delivery, now: datetime) -> None: ...


def announce(
    project: Project, store: Store, now: datetime, busy_targets: Collection[str] = ()
) -> None:
    """Put an alert in the outbox for each pending update of an incident."""
    with store.transaction():
        silences = store.incidents.silences(now)
        plan = plan_announcements(
            project, store.incidents.open_or_unannounced(), silences, busy_targets, now
        )
        store.outbox.add(plan.deliveries)
        store.incidents.save(plan.incidents)


def queue_notice(
    project: Project,
    store: Store,
    key: object,
    section: Section,
    severity: Severity,
    now: datetime,
    monitor: str | None = None,
) -> None:
    """Put a notice in the outbox, for the monitor's channels or else for all of them."""
    # A silence drops only `info` notices. A notice is raised just once, so one that calls for
    # action must not be lost.
    if severity == "info" and any(
        each.covers(monitor or "") for each in store.incidents.silences(now)
    ):
        return
    alert = notice(key, section, severity, now)
    store.outbox.add(Delivery(alert, name) for name in channels_for(project, monitor, severity))


def queue_served_model_notices(
    project: Project, store: Store, series: Series, history: History, since: datetime, now: datetime
) -> None:
    asked_for = {event.at for event in history.events if event.what == "model"}
    for event in history.events:
        if event.what != "served model" or event.at < since or event.at in asked_for:
            continue
        # The end of a mix is no news, so only a model that joins is announced.
        if joined := models_of(event.after) - models_of(event.before):
            exposed = exposed_to(project, "model", series.pair)
            targets = sorted({target for _, target in exposed})
            served = served_models.served_at(store.database, series, event.at)
            section = served_model_section(targets, event, joined, served)
            # A provider that alternates between two models is announced once a week each way.
            key, last_week = (
                ("served model", targets[0], sorted(joined), f"{at:%G-%V}")
                for at in (event.at, event.at - _WEEK)
            )
            # Monitors that see one change on both sides of Sunday midnight share one notice too.
            sent_at = store.outbox.created_at(notice(last_week, section, "info", now).id)
            is_recent = sent_at is not None and event.at - sent_at < _WEEK
            key = last_week if is_recent else key
            queue_notice(project, store, key, section, "info", now, series.suite)


def queue_first_safety_notice(
    project: Project, store: Store, series: Series, since_run: int, now: datetime
) -> None:
    first = next(
        run for run in store.runs.of_series(series, since_run) if run.pass_rate is not None
    )
    if section := first_safety_section(store.runs.load(first.id), project.report.url):
        queue_notice(
            project, store, ("first safety run", first.id), section, "warning", now, series.suite
        )


def queue_budget_notice(project: Project, store: Store, limit: str, now: datetime) -> None:
    section = spent_budget_section(limit)
    queue_notice(project, store, ("budget", now.date(), limit), section, "warning", now)


def deliver(
    store: Store,
    name: str,
    channel: Channel,
    redact: Redactor,
    clock: Clock,
    starting: bool = False,
) -> datetime | None:
    """Send a channel the alerts in the outbox, and store the outcome."""
    retry_at = deliver_from(store.outbox, name, channel, redact, clock, starting)
    store.outbox.store_attempts()
    return retry_at


def deliver_from(
    outbox: Queue,
    name: str,
    channel: Channel,
    redact: Redactor,
    clock: Clock,
    starting: bool = False,
    sending: AbstractContextManager[object] | None = None,
) -> datetime | None:
    """Send a channel the alerts that are due, oldest first. Returns when to retry the rest.

    Threads that send to one channel share the lock `sending`, so a crash repeats at most one alert.
    """
    queue = [delivery for delivery in outbox.pending() if delivery.channel == name]
    queue_has_untried = has_untried(queue)
    waiting: list[Delivery] = []
    for delivery in queue:
        if should_try(delivery, queue_has_untried, channel.destination, starting, clock()):
            with sending or nullcontext():
                error = try_send(channel, delivery.alert, redact)
                if error is None:
                    # Recorded after sending: a crash here repeats an alert instead of losing it.
                    outbox.record_delivery(delivery, clock())
                    _log.info("sent to %s: %s", name, delivery.alert.headline)
                    continue
                delivery = after_failure(delivery, error, channel.destination, clock())
                outbox.record_failure(delivery)
            _log.warning("could not send to %s, and will try again: %s", name, error)
        waiting.append(delivery)
        if blocks_later_alerts(delivery):
            break
    return next_retry_at(waiting, clock())


def try_send(channel: Channel, alert: Alert, redact: Redactor) -> DeliveryError | None:
    """Try once to send an alert. Returns the error, or None if it was sent."""
    try:
        channel.send(alert)
    except DeliveryError as error:
        return error
    except Exception as error:
        # A channel from another package must not be able to stop the outbox.
        return DeliveryError(redact(f"the channel raised {error!r}"))
    return None
