"""What the store knows about a stretch of time, for the page of a week or a month."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from driftd.core.history import Event
from driftd.core.runs import RunTotals, SeriesKey


@dataclass(frozen=True)
class Move:
    """The level of a metric, or of one case's pass rate, just before a period and at its end."""

    metric: str
    case: str | None
    before: float
    after: float


@dataclass(frozen=True)
class PeriodData:
    totals: Mapping[SeriesKey, Mapping[date, RunTotals]] = field(default_factory=dict)
    events: Mapping[SeriesKey, Sequence[Event]] = field(default_factory=dict)
    # The clearest come first.
    moves: Mapping[SeriesKey, Sequence[Move]] = field(default_factory=dict)
    # A line of CSV for each run, under a header.
    runs_csv: str = ""
