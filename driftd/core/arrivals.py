"""Results that arrive one by one from outside, before a window has gathered them into a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import ClassVar

from driftd.core.stored import stored_fields
from driftd.core.values import Json


@dataclass(slots=True)
class Arrival:
    """One score, or the measurements of one model call."""

    # The same whenever it is sent again.
    id: int
    monitor: str
    # None stands for the monitor's only target.
    target: str | None
    time_s: float
    metrics: dict[str, float] = field(default_factory=dict)
    # Why the result is unknown, if it is.
    error: str | None = None
    case: str | None = None
    tags: tuple[str, ...] = ()
    served_model: str | None = None
    input_tokens: int | None = None
    # All that its sender said about it, until the monitor has chosen what to keep.
    attributes: Mapping[str, Json] = field(default_factory=dict)
    trace_id: str | None = None
    prompt: str | None = None
    reply: str | None = None
    # The ids of a span and of a response. A score takes what it lacks from the call that has one.
    span: int | None = None
    response: int | None = None
    is_call: bool = False
    # It came without a time, so it gets a later one if it is sent again.
    is_undated: bool = False
    # Why it cannot be stored, if its reader has found a reason.
    fault: str | None = None
    # Its line, in a file or a request that has lines.
    line: int | None = None

    @property
    def is_result(self) -> bool:
        """False for a span that has only attributes, for the scores that belong to it."""
        return bool(self.metrics or self.error)


@stored_fields("reason count at")
@dataclass(frozen=True)
class Refusal:
    """How often scores or requests were refused for one reason, and when that last happened."""

    SHOWN_FOR: ClassVar[timedelta] = timedelta(days=1)

    reason: str
    count: int
    at: datetime


def arrival_id(*parts: object) -> int:
    """A signed 64-bit hash of texts, numbers and bytes. Ids are stored, so it must not change."""
    return int.from_bytes(blake2b(ascii(parts).encode(), digest_size=8).digest(), signed=True)
