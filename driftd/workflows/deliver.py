"""Empty the outbox, at least once."""

import logging
from datetime import datetime

from driftd.channels import Channel
from driftd.core import Alert, Clock, Delivery, DeliveryError, Redactor
from driftd.incidents import after_failure, is_due
from driftd.store import Store

_log = logging.getLogger(__name__)


def deliver(
    store: Store,
    name: str,
    channel: Channel,
    redact: Redactor,
    clock: Clock,
    starting: bool = False,
) -> datetime | None:
    """Send one channel what is due, oldest first. Returns when to try what is left."""
    queue = [delivery for delivery in store.outbox.pending() if delivery.channel == name]
    # An all-clear must not overtake its alert, so what was refused is tried before anything new.
    has_new = any(delivery.attempts == 0 for delivery in queue)
    waiting: list[Delivery] = []
    for delivery in queue:
        is_refused = delivery.wait == "refused"
        if is_due(delivery, channel.destination, starting, clock()) or (is_refused and has_new):
            error = attempt(channel, delivery.alert, redact)
            if error is None:
                # Recorded after sending: a crash here repeats an alert instead of losing it.
                store.outbox.record_delivery(delivery, clock())
                _log.info("sent to %s: %s", name, delivery.alert.headline)
                continue
            delivery = after_failure(delivery, error, channel.destination, clock())
            store.outbox.record_failure(delivery)
            _log.warning("could not send to %s, and will try again: %s", name, error)
        waiting.append(delivery)
        # A refusal may be of this one message, which must not then block all others.
        if delivery.wait != "refused":
            break
    return min((delivery.next_try_at or clock() for delivery in waiting), default=None)


def attempt(channel: Channel, alert: Alert, redact: Redactor) -> DeliveryError | None:
    try:
        channel.send(alert)
    except DeliveryError as error:
        return error
    except Exception as error:
        # A channel from another package must not be able to stop the outbox.
        return DeliveryError(redact(f"the channel raised {error!r}"))
    return None
