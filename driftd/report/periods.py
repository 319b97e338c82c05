"""Calendar weeks and months, in UTC."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

Length = Literal["week", "month"]
LENGTHS: tuple[Length, ...] = ("week", "month")


@dataclass(frozen=True, order=True)
class Period:
    first: date
    length: Length

    @staticmethod
    def containing(day: date, length: Length) -> "Period":
        return Period(day - timedelta(day.weekday() if length == "week" else day.day - 1), length)

    @property
    def previous(self) -> "Period":
        return Period.containing(self.first - timedelta(1), self.length)

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, time(), UTC)

    @property
    def end(self) -> datetime:
        later = self.first + timedelta(7 if self.length == "week" else 31)
        return Period.containing(later, self.length).start

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(n) for n in range((self.end - self.start).days)]

    @property
    def address(self) -> str:
        return f"archive/{self.first.strftime('%G-W%V' if self.length == 'week' else '%Y-%m')}.html"

    @property
    def title(self) -> str:
        if self.length == "month":
            return f"{self.first:%B %Y}"
        return f"Week of {self.first.day} {self.first:%b %Y}"


def period_around(start: datetime, end: datetime) -> Period:
    """The week or month that best stands for a digest's span.

    >>> monday = datetime(2027, 1, 11, 9, tzinfo=UTC)
    >>> [period_around(monday - timedelta(days), monday).address for days in (7, 31)]
    ['archive/2027-W01.html', 'archive/2026-12.html']
    """
    middle = (start + (end - start) / 2).astimezone(UTC).date()
    return Period.containing(middle, "week" if end - start < timedelta(days=20) else "month")
