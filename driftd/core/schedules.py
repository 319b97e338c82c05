"""When a monitor runs. A slot is a scheduled moment; it is the same whenever driftd started."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from driftd.core.time import from_epoch, parse_duration

_ALIASES = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
}
_SECOND = timedelta(seconds=1)
# A stored slot further ahead than this was written by a wrong clock, and must not stall a monitor.
_CLOCK_SLACK = timedelta(hours=1)


@dataclass(frozen=True)
class Schedule:
    text: str
    # Intervals count from midnight UTC, so that cron's own jitter cannot make `tick` skip one.
    every: timedelta | None = None
    timezone: str = "UTC"

    @staticmethod
    def parse(text: str, timezone: str = "UTC") -> "Schedule":
        text = " ".join(text.split())
        try:
            ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f'unknown time zone "{timezone}"; use one like Europe/Berlin'
            ) from None
        if text.lower().startswith("every"):
            rest = text[5:].strip()
            every = parse_duration(f"1{rest}" if rest.isalpha() else rest)
            if every < _SECOND or every % _SECOND:
                raise ValueError("an interval is a whole number of seconds; the least is every 1s")
            return Schedule(text, every)
        schedule = Schedule(_ALIASES.get(text.lower().lstrip("@"), text), None, timezone)
        try:
            if len(schedule.text.split()) != 5:
                raise CronSimError("a cron line has five fields")
            schedule.after(from_epoch(0))
        except (CronSimError, StopIteration) as error:
            wanted = 'expected "every 6h" or a cron line such as "0 3 * * *"'
            raise ValueError(f'{wanted}, got "{text}" ({str(error).lower()})') from None
        return schedule

    def after(self, moment: datetime) -> datetime:
        if self.every:
            return self.latest(moment) + self.every
        slots = CronSim(self.text, moment.astimezone(ZoneInfo(self.timezone)))
        # In the hour that autumn repeats, cronsim first offers the slot of its first pass.
        return next(s for slot in slots if (s := slot.astimezone(UTC)) > moment)

    def latest(self, moment: datetime) -> datetime:
        """The last slot at or before the moment."""
        if self.every:
            return moment - (moment - from_epoch(0)) % self.every
        # Forwards from a slot well before, since only that direction follows cron through DST.
        start = (moment - timedelta(hours=3)).astimezone(ZoneInfo(self.timezone))
        slot = next(CronSim(self.text, start, reverse=True)).astimezone(UTC)
        while (following := self.after(slot)) <= moment:
            slot = following
        return slot

    def due(self, last_slot: datetime | None, now: datetime) -> datetime | None:
        """The slot to run now, if any. However many were missed, only the latest is made up."""
        if last_slot is None or last_slot > now + _CLOCK_SLACK or self.after(last_slot) <= now:
            return self.latest(now)
        return None

    def runs_per_day(self, start: datetime) -> float:
        """The mean over four weeks, or over as many slots as settle it."""
        if self.every:
            return timedelta(days=1) / self.every
        first = slot = self.after(start)
        for count in range(1, 12_000):  # noqa: B007
            if (slot := self.after(slot)) - first >= timedelta(weeks=4):
                break
        return count / ((slot - first) / timedelta(days=1))
