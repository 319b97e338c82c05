"""Format levels, changes and times for people to read."""

from datetime import datetime, timedelta
from math import floor, log10

from driftd.core import Estimate, Level, Metric, Shift


def level_text(metric: Metric, value: float, apart: float | None = None) -> str:
    """Format a level, with enough digits to show a difference of `apart`.

    >>> from driftd.core import metric_named
    >>> [level_text(metric_named("pass"), 0.9984, apart) for apart in (0.08, 0.012, None)]
    ['99.8%', '99.8%', '99.8%']
    >>> level_text(metric_named("pass"), 0.94, 0.08), level_text(metric_named("latency_s"), 1.234)
    ('94%', '1.23 s')
    """
    if metric.unit == "share":
        gap = abs(apart) if apart else 1
        # Show a decimal near 0% and 100%, so that 99.8% is not rounded to 100%.
        is_fine = gap < 0.03 or 0.0005 <= min(value, 1 - value) < 0.01
        return f"{value:.{2 if gap < 0.003 else int(is_fine)}%}"
    is_whole = metric.unit == "count" and abs(value - round(value)) < 1e-6
    number = f"{value:,.0f}" if is_whole else _significant(value)
    return {"seconds": f"{number} s", "usd": f"${number}"}.get(metric.unit, number)


def movement_text(metric: Metric, before: float, after: float) -> str:
    return " -> ".join(level_text(metric, each, after - before) for each in (before, after))


def change_of(metric: Metric, shift: Shift) -> Estimate:
    """The size of a shift: a difference, or for an amount a relative difference."""
    levels = shift.after.value, shift.after.low, shift.after.high
    scale = shift.before if metric.is_amount and shift.before else 1
    return Estimate(*((level - shift.before) / scale for level in levels))


def change_text(metric: Metric, change: Estimate, per: str = "") -> str:
    """
    >>> from driftd.core import metric_named
    >>> change_text(metric_named("pass"), Estimate(-0.081, -0.11, -0.052))
    '-8.1 points (90% interval -11.0 to -5.2)'
    """
    values = change.value, change.low, change.high
    # Adding zero turns a rounded -0.0 into 0.0.
    if metric.is_amount:
        value, low, high = (f"{round(each, 2) + 0:+.0%}" for each in values)
    elif metric.unit == "share":
        value, low, high = (f"{round(100 * each, 1) + 0:+.1f}" for each in values)
        value += " points"
    else:
        value, low, high = (f"{'+' * (each >= 0)}{_significant(each, 2)}" for each in values)
    return f"{value}{per} (90% interval {low} to {high})"


def moment_text(moment: datetime, span: timedelta = timedelta(0)) -> str:
    """A time in UTC, without the hour if it is one end of a long span."""
    day = f"{moment.day} {moment:%b %Y}"
    return day if span >= timedelta(days=3) else f"{day} {moment:%H:%M} UTC"


def day_text(moment: datetime) -> str:
    return moment_text(moment, timedelta.max)


def now_text(metric: Metric, now: Level) -> tuple[str, str]:
    """The level, and the runs that it is from."""
    named = {0: "as of the last run", 1: "in the last run"}
    runs = named.get(now.runs, f"over the last {now.runs} runs")
    return level_text(metric, now.value, 0.01), runs if now.is_current else f"on {day_text(now.at)}"


def _significant(value: float, digits: int = 3) -> str:
    if abs(value) < 1e-9:
        return "0"
    return f"{value:,.{max(digits - 1 - floor(log10(abs(value))), 0)}f}"
