"""The archive: a page for each calendar week and month, in UTC."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from driftd.core import METRICS, PeriodData, RunTotals, SeriesKey, metric_named
from driftd.incidents import Incident, change_summary, ending_text, event_text, is_for_the_worse
from driftd.report import labels
from driftd.report.charts import Sparkline, sparkline
from driftd.report.folder import Rendered
from driftd.report.inputs import Site
from driftd.report.rendering import render

Length = Literal["week", "month"]
# A time, a tone, a series and a text, and the incident that it is about.
_Change = tuple[datetime, str, SeriesKey, str, Incident | None]

LENGTHS: tuple[Length, ...] = ("week", "month")


@dataclass(frozen=True, order=True)
class Period:
    """One calendar week or month."""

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
    def table_address(self) -> str:
        return self.address.replace("archive/", "data/").replace(".html", "-runs.csv")

    @property
    def title(self) -> str:
        if self.length == "month":
            return f"{self.first:%B %Y}"
        return f"Week of {self.first.day} {self.first:%b %Y}"


def period_around(start: datetime, end: datetime) -> Period:
    """The week or month that best matches the time that a digest covers.

    >>> monday = datetime(2027, 1, 11, 9, tzinfo=UTC)
    >>> [period_around(monday - timedelta(days), monday).address for days in (7, 31)]
    ['archive/2027-W01.html', 'archive/2026-12.html']
    """
    middle = (start + (end - start) / 2).astimezone(UTC).date()
    return Period.containing(middle, "week" if end - start < timedelta(days=20) else "month")


@dataclass(frozen=True)
class PeriodRow:
    """One series' totals in a period, as a row of that period's page."""

    pair: SeriesKey
    total: RunTotals
    rate: float | None
    rate_before: float | None
    sparkline: Sparkline | None
    incidents: int


@dataclass(frozen=True)
class PeriodPage:
    """The data for the page of one week or month."""

    site: Site
    period: Period
    incidents: Sequence[Incident]
    data: PeriodData
    # The nearest earlier and later periods that have a page.
    neighbours: tuple[Period | None, Period | None]

    def render(self) -> Rendered:
        # A run may have been stored for a new monitor since the list of pages was drawn up.
        listed = {each.pair for each in self.site.all_series}
        rows = [self._row(pair, days) for pair, days in self.data.totals.items() if pair in listed]
        rows = [row for row in rows if row.total.runs]
        rows.sort(key=lambda row: (-row.incidents, row.pair))
        start, end, total = self.period.start, self.period.end, _summed(r.total for r in rows)
        page = render(
            "period",
            site=self.site,
            period=self.period,
            is_over=end <= self.site.status.at,
            rows=rows,
            total=total,
            rate=total.pass_rate,
            incidents=[each.as_found() for each in self.incidents],
            changes=self._changes(listed),
            moves=[(row.pair, own) for row in rows if (own := self.data.moves.get(row.pair))],
            neighbours=self.neighbours,
            opened=sum(start <= each.opened_at for each in self.incidents),
            ended=sum(bool(each.ending and each.ending.at < end) for each in self.incidents),
        )
        return Rendered({self.period.table_address: self.data.runs_csv, self.period.address: page})

    def _changes(self, listed: Collection[SeriesKey]) -> list[_Change]:
        changes: list[_Change] = [
            (event.at, "quiet", pair, event_text(event).rpartition(" on ")[0], None)
            for pair, events in self.data.events.items()
            for event in (events if pair in listed else ())
        ]
        for incident in self.incidents:
            opened = replace(incident, latest=incident.opening, timeline=incident.timeline[:1])
            for entry in incident.timeline:
                if entry is incident.ending:
                    tone, text = "good", ending_text(incident)
                elif entry.what == "worsened":
                    metric = metric_named(incident.metric)
                    words = "got worse" if is_for_the_worse(incident) else "moved further"
                    tone, text = (
                        "bad",
                        f"{metric.label} {words}, to {labels.level(metric, entry.level)}",
                    )
                elif entry.what == "opened":
                    tone, text = "bad", change_summary(opened.as_found())
                else:
                    continue
                if self.period.start <= entry.at < self.period.end:
                    changes.append((entry.at, tone, incident.pair, text, incident))
        return sorted(changes, key=lambda each: each[0])

    def _row(self, pair: SeriesKey, by_day: Mapping[date, RunTotals]) -> PeriodRow:
        days = self.period.days
        total = _summed(by_day[day] for day in days if day in by_day)
        before = _summed(each for day, each in by_day.items() if day < days[0])
        rates = [by_day.get(day, RunTotals()).pass_rate for day in days]
        points = [(n, r, rates[n - 1] is not None) for n, r in enumerate(rates) if r is not None]
        line = sparkline(METRICS["pass"], points, span=(0, len(days) - 1))
        incidents = sum(each.pair == pair for each in self.incidents)
        return PeriodRow(pair, total, total.pass_rate, before.pass_rate, line, incidents)


def periods_of(days: Collection[date], today: date) -> list[Period]:
    """The periods that have runs, newest first.

    The current and previous week and month are included even without runs, because a digest may
    link to them.
    """
    periods = {Period.containing(day, length) for day in days for length in LENGTHS}
    if periods:
        current = [Period.containing(today, length) for length in LENGTHS]
        periods |= {*current, *(each.previous for each in current if each.first > min(days))}
    return sorted(periods, reverse=True)


def incidents_in(period: Period, incidents: Iterable[Incident]) -> list[Incident]:
    start, end = period.start, period.end
    return [i for i in incidents if i.opened_at < end and (not i.ending or i.ending.at >= start)]


def neighbours_of(period: Period, periods: Sequence[Period]) -> tuple[Period | None, Period | None]:
    alike = [each for each in periods if each.length == period.length]
    earlier, later = [e for e in alike if e < period], [e for e in alike if e > period]
    return max(earlier, default=None), min(later, default=None)


def load_period_page(
    site: Site,
    period: Period,
    incidents: Sequence[Incident],
    neighbours: tuple[Period | None, Period | None],
) -> PeriodPage:
    data = site.reader.period(period.previous.start, period.start, period.end)
    return PeriodPage(site, period, incidents, data, neighbours)


def _summed(totals: Iterable[RunTotals]) -> RunTotals:
    return RunTotals(*map(sum, zip(*(vars(each).values() for each in totals), strict=True)))
