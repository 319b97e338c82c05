"""Incidents, and the alerts that tell of them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from driftd.core.findings import Explanation, Kind
from driftd.core.values import Json

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
News = Literal["opened", "worsened", "resolved"]


@dataclass(frozen=True)
class Moment:
    at: datetime
    what: Literal["opened", "worsened", "acknowledged", "recovered", "retired", "accepted"]
    level: float | None = None


@dataclass(frozen=True)
class Incident:
    id: str
    kind: Kind
    monitor: str
    target: str
    metric: str
    # What was known when it opened, and at its latest worsening.
    opening: Explanation
    latest: Explanation
    timeline: tuple[Moment, ...]
    # The change that channels have yet to be told of.
    news: News | None = "opened"
    announced: bool = False
    subject: str = ""

    @property
    def opened_at(self) -> datetime:
        return self.timeline[0].at

    @property
    def ending(self) -> Moment | None:
        last = self.timeline[-1]
        return last if last.what in ("recovered", "retired", "accepted") else None

    @property
    def is_acknowledged(self) -> bool:
        return any(moment.what == "acknowledged" for moment in self.timeline)

    @property
    def severity(self) -> Severity:
        is_quality = self.metric in ("pass", "score")
        return "critical" if is_quality or self.kind != "drift" else "warning"


@dataclass(frozen=True)
class Silence:
    # An incident's id, a monitor's or target's name, or "all".
    subject: str
    until: datetime

    def covers(self, *names: str) -> bool:
        return self.subject == "all" or self.subject in names


@dataclass(frozen=True)
class Section:
    """One incident, or one notice, in plain text. Channels add their own markup around it."""

    title: str
    # A label and its text.
    facts: tuple[tuple[str, str], ...] = ()
    link: str | None = None
    commands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Alert:
    # The same on every attempt to deliver it.
    id: str
    created_at: datetime
    type: Literal["opened", "worsened", "resolved", "notice"]
    severity: Severity
    headline: str
    sections: tuple[Section, ...]
    # As `status --json` shows them.
    incidents: tuple[Json, ...] = ()


class DeliveryError(Exception):
    """An alert did not arrive. The message holds no secret."""

    def __init__(
        self, message: str, is_permanent: bool = False, retry_after_s: float | None = None
    ) -> None:
        super().__init__(message)
        self.is_permanent, self.retry_after_s = is_permanent, retry_after_s


@dataclass(frozen=True)
class Delivery:
    """An alert on its way to one channel."""

    alert: Alert
    channel: str
    attempts: int = 0
    next_try_at: datetime | None = None
    error: str | None = None
    # `asked`: the channel named the time. `refused`: it said that a retry would not help.
    wait: Literal["backoff", "asked", "refused"] = "backoff"
    # A digest of where the last attempt went, to notice that the address has been mended.
    destination: str | None = None
