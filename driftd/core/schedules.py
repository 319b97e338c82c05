"""When a monitor runs.

A slot is a scheduled time. Slots do not depend on when driftd was started.
"""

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


@dataclass(frozen=True)
class Schedule:
    """A fixed interval, or a cron line in a time zone."""

    text: str
    # Intervals count from midnight UTC, so `tick` skips no slot if cron starts it a little early or
    # late.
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
        schedule = Schedule(text, None, timezone)
        try:
            if len(schedule.cron_line.split()) != 5:
                raise CronSimError("a cron line has five fields")
            schedule.after(from_epoch(0))
        except (CronSimError, StopIteration) as error:
            wanted = 'expected "every 6h" or a cron line such as "0 3 * * *"'
            raise ValueError(f'{wanted}, got "{text}" ({str(error).lower()})') from None
        return schedule

    @property
    def cron_line(self) -> str:
        """The text stays as the user wrote it, because pages show it.

        >>> daily = Schedule.parse("daily")
        >>> daily.text, daily.cron_line
        ('daily', '0 0 * * *')
        """
        return _ALIASES.get(self.text.lower().lstrip("@"), self.text)

    def after(self, moment: datetime) -> datetime:
        """The first slot after the moment."""
        if self.every:
            return self.latest(moment) + self.every
        slots = CronSim(self.cron_line, moment.astimezone(ZoneInfo(self.timezone)))
        # When daylight saving ends, an hour occurs twice. During the second one, cronsim first
        # returns a slot from the first one, which is already past.
        return next(s for slot in slots if (s := slot.astimezone(UTC)) > moment)

    def latest(self, moment: datetime) -> datetime:
        """The last slot at or before the moment."""
        if self.every:
            return moment - (moment - from_epoch(0)) % self.every
        # Start from a much earlier slot and step forwards, because cronsim handles daylight saving
        # as cron does only in that direction.
        start = (moment - timedelta(hours=3)).astimezone(ZoneInfo(self.timezone))
        slot = next(CronSim(self.cron_line, start, reverse=True)).astimezone(UTC)
        while (following := self.after(slot)) <= moment:
            slot = following
        return slot

    def runs_per_day(self, start: datetime) -> float:
        """The mean number of slots in a day, over four weeks but at most 12,000 slots."""
        if self.every:
            return timedelta(days=1) / self.every
        first = slot = self.after(start)
        for count in range(1, 12_000):  # noqa: B007
            if (slot := self.after(slot)) - first >= timedelta(weeks=4):
                break
        return count / ((slot - first) / timedelta(days=1))
