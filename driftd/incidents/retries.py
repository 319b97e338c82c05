"""When to try an undelivered alert again. None is ever given up."""

from dataclasses import replace
from datetime import datetime, timedelta

from driftd.core import Delivery, DeliveryError

_FIRST_WAIT_S = 2
_LONGEST_WAIT_S = 600
_AFTER_REFUSAL = timedelta(hours=6)


def after_failure(
    delivery: Delivery, error: DeliveryError, destination: str, now: datetime
) -> Delivery:
    failed = replace(
        delivery, attempts=delivery.attempts + 1, error=str(error), destination=destination
    )
    if error.is_permanent:
        return replace(failed, wait="refused", next_try_at=now + _AFTER_REFUSAL)
    if error.retry_after_s is not None:
        asked = min(timedelta(seconds=min(max(error.retry_after_s, 1), 1e6)), _AFTER_REFUSAL)
        return replace(failed, wait="asked", next_try_at=now + asked)
    wait_s = min(_FIRST_WAIT_S * 2 ** min(delivery.attempts, 20), _LONGEST_WAIT_S)
    return replace(failed, wait="backoff", next_try_at=now + timedelta(seconds=wait_s))


def is_due(delivery: Delivery, destination: str, starting: bool, now: datetime) -> bool:
    if delivery.next_try_at is None or delivery.destination != destination:
        return True
    longest = timedelta(seconds=_LONGEST_WAIT_S) if delivery.wait == "backoff" else _AFTER_REFUSAL
    # A wait longer than any that is ever set means that the clock has gone back.
    is_waiting = now < delivery.next_try_at <= now + longest
    return not is_waiting or (starting and delivery.wait == "backoff")
