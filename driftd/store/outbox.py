"""Alerts on their way to channels."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from driftd.alerts import Delivery
from driftd.core import decode_versioned, encode_versioned
from driftd.store.database import Database
from driftd.store.state_file import Attempt, SavedState, StateFile

_ONE = "alert_id = ? AND channel = ?"
_FORMAT = 1


class Outbox:
    """The stored queue of alerts, with a row for each alert and channel.

    Each attempt is noted in the state file, and stored later. The database may be full or locked
    just then. An alert that was sent would then look unsent, and be sent again.
    """

    def __init__(self, database: Database, state: StateFile) -> None:
        self._db, self._state = database, state

    def add(self, deliveries: Iterable[Delivery]) -> None:
        """An alert that a channel already has, delivered or not, is not added again."""
        with self._db.transaction():
            for each in deliveries:
                self._db.change(
                    "INSERT INTO outbox SELECT (SELECT coalesce(max(position), 0) + 1 FROM outbox),"
                    f" ?, ?, NULL, ? WHERE NOT EXISTS (FROM outbox WHERE {_ONE})",
                    *_key(each),
                    encode_versioned(each, _FORMAT),
                    *_key(each),
                )

    def pending(self) -> list[Delivery]:
        with self._db.session():
            attempts = {_key(each.delivery): each for each in self._state.read().attempts}
            stored = self._undelivered()
        return [
            _after(attempt, each) if attempt else each
            for each in stored
            if not ((attempt := attempts.get(_key(each))) and attempt.delivered_at)
        ]

    def created_at(self, alert_id: str) -> datetime | None:
        """When this alert was first queued for any channel, or None if it never was."""
        sql = "SELECT body FROM outbox WHERE alert_id = ? ORDER BY position LIMIT 1"
        for (body,) in self._db.rows(sql, alert_id):
            return decode_versioned(Delivery, body, _FORMAT).alert.created_at
        return None

    def record_failure(self, delivery: Delivery) -> None:
        self._note(delivery, None)

    def record_delivery(self, delivery: Delivery, now: datetime) -> None:
        self._note(delivery, now)

    def store_attempts(self) -> None:
        """Move the noted attempts into the database. It must not be called in a transaction."""
        if not (attempts := self._state.read().attempts):
            return
        with self._db.transaction():
            stored = {_key(each): each for each in self._undelivered()}
            for attempt in attempts:
                if delivery := stored.get(key := _key(attempt.delivery)):
                    body = encode_versioned(_after(attempt, delivery), _FORMAT)
                    sql = f"UPDATE outbox SET delivered_at = ?, body = ? WHERE {_ONE}"
                    self._db.change(sql, attempt.delivered_at, body, *key)
        self._state.update(
            lambda state: replace(
                state, attempts=tuple(each for each in state.attempts if each not in attempts)
            )
        )

    def _undelivered(self) -> list[Delivery]:
        rows = self._db.rows("SELECT body FROM outbox WHERE delivered_at IS NULL ORDER BY position")
        return [decode_versioned(Delivery, body, _FORMAT) for (body,) in rows]

    def _note(self, delivery: Delivery, delivered_at: datetime | None) -> None:
        # The state file has little room, and the database already has the alert's text.
        alert = replace(delivery.alert, headline="", sections=(), incidents=())
        attempt = Attempt(replace(delivery, alert=alert), delivered_at)

        def noted(state: SavedState) -> SavedState:
            others = (each for each in state.attempts if _key(each.delivery) != _key(delivery))
            return replace(state, attempts=(*others, attempt))

        self._state.update(noted)


class ProblemOutbox:
    """The queue of notices about driftd's own problems. It never uses the database."""

    def __init__(self, state: StateFile) -> None:
        self._state = state

    def pending(self) -> list[Delivery]:
        return list(self._state.read().notices)

    def record_failure(self, delivery: Delivery) -> None:
        def failed(state: SavedState) -> SavedState:
            notices = (delivery if _key(each) == _key(delivery) else each for each in state.notices)
            return replace(state, notices=tuple(notices))

        self._state.update(failed)

    def record_delivery(self, delivery: Delivery, now: datetime) -> None:
        def delivered(state: SavedState) -> SavedState:
            notices = (each for each in state.notices if _key(each) != _key(delivery))
            return replace(state, notices=tuple(notices))

        self._state.update(delivered)


def _after(attempt: Attempt, stored: Delivery) -> Delivery:
    alert = replace(stored.alert, reached=attempt.delivery.alert.reached)
    return replace(attempt.delivery, alert=alert)


def _key(delivery: Delivery) -> tuple[str, str]:
    return delivery.alert.id, delivery.channel
