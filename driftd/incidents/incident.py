"""What an incident is, and what a silence is."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from driftd.core import AttributeCause, Attribution, Explanation, Level, SeriesKey, stored_fields

Update = Literal["opened", "worsened", "resolved"]
# How a channel heard of a change. `covered`: an alert about another incident had said the same.
# `still open`: the incident was only named, in the alert about the recovery of others.
Manner = Literal["at once", "summary", "covered", "still open"]


@stored_fields("at what level by note")
@dataclass(frozen=True)
class TimelineEntry:
    """One thing that happened to an incident, and the metric's level at that time."""

    at: datetime
    what: Literal["opened", "worsened", "acknowledged", "recovered", "retired", "accepted"]
    level: float | None = None
    # For what a person did: their login name, and the note that they gave.
    by: str = ""
    note: str = ""


@stored_fields("channel at update change manner")
@dataclass(frozen=True)
class Told:
    """The record that one channel has heard of one change in an incident."""

    channel: str
    at: datetime
    update: Update
    # The incident's `change_count` at that time.
    change: int
    manner: Manner


@stored_fields(
    "id kind monitor target metric opening latest timeline announced told attribute now notes"
    " worse_case",
    pending_update="news",
    category="subject",
)
@dataclass(frozen=True)
class Incident:
    """One problem of one monitor on one target, from the finding that opens it to its end."""

    id: str
    # A key of the table in kinds.py.
    kind: str
    monitor: str
    target: str
    metric: str
    # What was known when it opened, and at its latest worsening.
    opening: Explanation
    latest: Explanation
    timeline: tuple[TimelineEntry, ...]
    # The update that has not yet been put in the outbox for every channel.
    pending_update: Update | None = "opened"
    announced: bool = False
    # The category of a safety failure.
    category: str = ""
    told: tuple[Told, ...] = ()
    attribute: AttributeCause | None = None
    # The level of `latest.followed`, once there have been runs since it was found.
    now: Level | None = None
    # Beside `now`: the named case that is furthest off, if it is not the one that is followed.
    worse_case: Attribution | None = None
    # Further lines of its alert, each a label and a text, from what its detector does not read.
    notes: tuple[tuple[str, str], ...] = ()

    @property
    def pair(self) -> SeriesKey:
        return self.monitor, self.target

    @property
    def opened_at(self) -> datetime:
        return self.timeline[0].at

    @property
    def found_at(self) -> datetime:
        """When it opened or last got worse. Its latest figures are from that time."""
        return max(each.at for each in self.timeline if each.what in ("opened", "worsened"))

    @property
    def ending(self) -> TimelineEntry | None:
        last = self.timeline[-1]
        return last if last.what in ("recovered", "retired", "accepted") else None

    @property
    def is_acknowledged(self) -> bool:
        return any(entry.what == "acknowledged" for entry in self.timeline)

    @property
    def key(self) -> tuple[str, str, str]:
        """A monitor and target have at most one open incident with this key."""
        return self.kind, self.metric, self.category

    @property
    def subject(self) -> str:
        """What its detector follows: a safety category, or else the metric."""
        return self.category or self.metric

    @property
    def change_count(self) -> int:
        """How often it has opened, got worse or ended."""
        return sum(entry.what != "acknowledged" for entry in self.timeline)

    def as_found(self) -> "Incident":
        """Without what later runs have added."""
        return replace(self, now=None, worse_case=None)

    def told_to(self, channel: str) -> list[Told]:
        return [t for t in self.told if t.channel == channel and t.manner != "still open"]

    def has_news_for(self, channel: str) -> bool:
        is_told = any(each.change == self.change_count for each in self.told_to(channel))
        return self.pending_update is not None and not is_told

    def after(self, told: Told) -> "Incident":
        return replace(self, told=(*self.told, told), announced=True)


@dataclass(frozen=True)
class Silence:
    """Holds back the alerts about its subject until a given time."""

    # An incident's id, a monitor's or target's name, or "all".
    subject: str
    until: datetime

    def covers(self, *names: str) -> bool:
        return self.subject == "all" or self.subject in names
