"""The geometry of axes, charts and sparklines.

Everything is drawn in a square of 100 by 100, which the page stretches to fit any width.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from math import ceil, floor, log10

import numpy as np

from driftd.core import DAY_S, RUNS_TO_LEARN, Event, Explanation, Metric, from_epoch, plural
from driftd.incidents import Incident, kind_of, level_text
from driftd.report import labels
from driftd.report.trends import (
    Trend,
    fitted_line,
    fitted_stretches,
    is_straight,
    is_within_0_and_1,
)
from driftd.stats import Bools, Floats

# An axis has a minimum span, so that noise does not fill the chart and look like a large drop.
_LEAST_SPAN_OF_SHARE = 0.2
_LEAST_RELATIVE_SPAN = 0.2
_LEAST_SPAN_OF_AMOUNT = 0.5
_LEAST_SPAN_S = 180
_MOST_TIME_LABELS = 7
_MINUTE_STEPS = (1, 5, 15, 30, 60, 180, 360, 720)
_DAY_STEPS = (1, 2, 4, 7, 14)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 1200, 24000)

Line = list[tuple[float, float]]
# A left edge and a width.
Span = tuple[float, float]
_LEAST_WIDTH = 0.4
_MOST_EVENTS = 24
# In percent of the width. It leaves room for the widest pin on a phone.
_PIN_SPACING = 13

# A time, a level, and whether a line joins it to the point before.
Point = tuple[float, float, bool]


@dataclass(frozen=True)
class Axis:
    """A scale from values to positions in percent, with its labelled ticks."""

    start: float
    end: float
    # A position and its label.
    ticks: tuple[tuple[float, str], ...] = ()

    def at(self, value: float) -> float:
        share = (float(value) - self.start) / (self.end - self.start)
        return round(100 * min(max(0, share), 1), 2)

    def at_each(self, values: Floats) -> list[float]:
        shares = np.clip((values - self.start) / (self.end - self.start), 0, 1)
        # Adding zero turns -0.0 into 0.0.
        positions: list[float] = ((100 * shares).round(2) + 0.0).tolist()
        return positions


def level_axis(metric: Metric, values: Sequence[float], intervals: int = 4) -> Axis:
    """The vertical axis for these values. Position 0 is the top, as in SVG.

    >>> from driftd.core import metric_named
    >>> [label for _, label in level_axis(metric_named("pass"), [0.99, 1.0]).ticks]
    ['80%', '85%', '90%', '95%', '100%']
    """
    low, high = min(values), max(values)
    if metric.unit == "share":
        least = _LEAST_SPAN_OF_SHARE
    elif metric.is_amount:
        least = max(_LEAST_SPAN_OF_AMOUNT * high, metric.least_absolute)
        least = least if least > 1e-9 else 0.01  # A free model still needs a scale.
    else:
        least = _LEAST_RELATIVE_SPAN * max(abs(low), abs(high), 1)
    if high - low < least:
        bottom = (low + high - least) / 2
        bottom = max(bottom, 0) if low >= 0 else bottom
        is_score = metric.unit == "number" and is_within_0_and_1(np.array(values))
        low = min(bottom, 1 - least) if metric.unit == "share" or is_score else bottom
        high = low + least
    rough = (high - low) / intervals * 0.999
    power = 10.0 ** floor(log10(rough))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough * 0.8)
    marks = [n * step for n in range(floor(low / step + 1e-6), ceil(high / step - 1e-6) + 1)]
    axis = Axis(marks[-1], marks[0])
    return Axis(axis.start, axis.end, tuple((axis.at(m), _label(metric, m)) for m in marks))


def time_axis(first_s: float, last_s: float) -> Axis:
    margin = max((last_s - first_s) * 0.012, (_LEAST_SPAN_S - (last_s - first_s)) / 2)
    axis = Axis(first_s - margin, last_s + margin)
    ticks = next(each for each in _time_ticks(axis) if len(each) <= _MOST_TIME_LABELS)
    placed = ((axis.at(at.timestamp()), label) for at, label in ticks)
    return Axis(axis.start, axis.end, tuple(each for each in placed if 3 <= each[0] <= 96))


def _label(metric: Metric, value: float) -> str:
    if metric.unit == "share":
        return level_text(metric, value)
    number = (
        f"{round(value, 11):,.{11 if abs(value) < 1 else 4}f}".rstrip("0").rstrip(".")
        if abs(value) < 1e6
        else f"{value:.4g}"
    )
    return {"seconds": f"{number} s", "usd": f"${number}"}.get(metric.unit, number)


def _time_ticks(axis: Axis) -> Iterator[list[tuple[datetime, str]]]:
    """Candidate sets of ticks at round times, from the finest to the coarsest."""
    for step in (*(60 * each for each in _MINUTE_STEPS), *(DAY_S * each for each in _DAY_STEPS)):
        numbers = range(ceil(axis.start / step), floor(axis.end / step) + 1)
        if len(numbers) <= _MOST_TIME_LABELS:
            moments = (from_epoch(n * step) for n in numbers)
            yield [(m, f"{m:%H:%M}" if m.hour or m.minute else f"{m.day} {m:%b}") for m in moments]
    first, last = (12 * m.year + m.month for m in map(from_epoch, (axis.start, axis.end)))
    for step in _MONTH_STEPS:
        months = (divmod(n, 12) for n in range(first, last) if n % step == 0)
        starts = [datetime(year, month + 1, 1, tzinfo=UTC) for year, month in months]
        yield [(m, f"{m:%Y}" if m.month == 1 else f"{m:%b}") for m in starts]


@dataclass(frozen=True)
class Chart:
    """Everything that the template needs to draw one metric over time."""

    title: str
    # A description for screen readers.
    summary: str
    latest: str
    x: Axis
    y: Axis
    # SVG paths.
    line: str
    dots: str
    intervals: str
    band: str
    fit: str
    limits: str
    slope: str
    incidents: list[Span]
    onsets: list[Span]
    onset_lines: str
    events: list[float]
    # A position, and the numbers by which the page lists the events there.
    pins: list[tuple[float, str]]
    # The tooltips. Each has a left edge, a width and the exact values there.
    tips: list[tuple[float, float, str]]
    is_sparse: bool


@dataclass(frozen=True)
class Annotations:
    """What is drawn on a chart besides its runs."""

    reference: Bools | None = None
    incidents: Sequence[Incident] = ()
    improvement: Explanation | None = None
    events: Sequence[Event] = ()
    limits: Sequence[float] = ()


def marked_events(events: Sequence[Event], x: Axis) -> list[Event]:
    """The latest events that fall on the axis.

    If there are too many, new system fingerprints are dropped first, since providers make many.
    """
    inside = [each for each in events if x.start <= each.at.timestamp() <= x.end]
    inside.sort(key=lambda each: (each.what != "fingerprint", each.at))
    return sorted(inside[-_MOST_EVENTS:], key=lambda each: each.at)


def draw(
    trend: Trend, x: Axis, annotations: Annotations, title: str = "", is_small: bool = False
) -> Chart:
    metric, known = trend.metric, trend.known
    own = [each for each in annotations.incidents if each.metric == metric.name]
    own = [each for each in own if not each.ending or each.ending.at.timestamp() >= x.start]
    fits, slope = _fits(trend, annotations, own, is_small)
    # Single results jump between 0% and 100%, so lines, whiskers and a band would fill the chart.
    is_bare = trend.is_yes_or_no
    is_flat = metric.unit == "share" and not trend.levels.any()
    # The axis fits the typical interval and may cut off others. The wide interval of a run with few
    # results would otherwise flatten the rest of the chart.
    typical = np.median(trend.lows[known]), np.median(trend.highs[known])
    fitted = [level for line in fits for _, level in line if metric.unit != "share"]
    extremes = [trend.levels[known].min(), trend.levels[known].max(), *typical, *annotations.limits]
    y = level_axis(metric, [*map(float, extremes), *fitted], 2 if is_small else 4)
    runs = np.flatnonzero(known).tolist()
    xs = x.at_each(trend.times_s)
    ys, lows, highs = map(y.at_each, (trend.levels, trend.lows, trend.highs))
    joined, latest = trend.joined(), _latest_text(trend, runs[-1])
    title = title or labels.sentence(metric.label)
    # Past incidents show their onset only if there is just one, because many ranges would overlap.
    explanations = [each.latest for each in own if not each.ending or len(own) == 1]
    explanations += [annotations.improvement] if annotations.improvement else []
    return Chart(
        title=title,
        summary=f"{title}, {labels.stretch(trend.times_s.min(), trend.times_s.max())}: from "
        f"{labels.level(metric, float(trend.levels[runs[0]]))} to {latest}",
        latest=latest,
        x=x,
        y=y,
        line="".join(
            f"{'L' if joined[i] else 'M'}{xs[i]:g} {ys[i]:.1f}" for i in runs if not is_bare
        ),
        dots="".join(f"M{xs[i]:g} {ys[i]:.1f}h.01" for i in runs),
        intervals="".join(
            f"M{xs[i]:g} {lows[i]:.1f}V{highs[i]:.1f}"
            for i in np.flatnonzero(known & (trend.lows < trend.highs)).tolist()
            if not (is_flat or is_bare)
        ),
        band="" if is_bare else _band(trend, annotations.reference, x, y),
        fit="".join("M" + "L".join(f"{x.at(t):g} {y.at(v):g}" for t, v in line) for line in fits),
        limits="".join(f"M0 {y.at(each):g}H100" for each in annotations.limits),
        slope=slope,
        incidents=[_span(x, i.opened_at, i.ending.at if i.ending else None) for i in own],
        onsets=[_span(x, each.onset.earliest, each.onset.latest) for each in explanations],
        onset_lines="".join(f"M{x.at(each.onset.at.timestamp()):g} 0V100" for each in explanations),
        events=[x.at(each.at.timestamp()) for each in annotations.events],
        pins=_pins(annotations.events, x),
        tips=_tips(trend, xs),
        is_sparse=len(runs) <= 60 or is_bare,
    )


def _latest_text(trend: Trend, run: int) -> str:
    """A run that was cut short says how few results it has, since its level can be far off."""
    level, count = labels.level(trend.metric, float(trend.levels[run])), int(trend.counts[run])
    is_short = 2 * count < np.median(trend.counts[trend.known])
    return f"{level}, from only {plural(count, 'result')}" if is_short else level


def _span(x: Axis, start: datetime, end: datetime | None) -> Span:
    left, right = x.at(start.timestamp()), x.at(end.timestamp()) if end else 100
    return min(left, 100 - _LEAST_WIDTH), round(max(right - left, _LEAST_WIDTH), 2)


def _band(trend: Trend, reference: Bools | None, x: Axis, y: Axis) -> str:
    """The band that holds nine in ten of the reference runs, as an SVG path."""
    if reference is None or reference.sum() < RUNS_TO_LEARN:
        return ""
    low, high = map(y.at, np.quantile(trend.levels[reference], [0.05, 0.95]))
    left = x.at(trend.times_s[reference].min())
    return f"M{left:g} {high - 0.5:g}H100V{low + 0.5:g}H{left:g}z"


def _fits(
    trend: Trend, annotations: Annotations, own: Sequence[Incident], is_small: bool
) -> tuple[list[Line], str]:
    """Lines through the runs on each side of every change, or else one line and its slope."""
    found = [each for each in own if kind_of(each).is_estimated]
    changes = [each for i in found for each in (i.opening, i.latest)]
    changes += [annotations.improvement] if annotations.improvement else []
    if changes:
        slides = [(i.latest.onset.at, i.found_at) for i in found if i.latest.shape != "step"]
        return fitted_stretches(trend, [each.onset.at for each in changes], slides), ""
    reference = annotations.reference
    # On a small chart, a line that marks no change would only hide the runs.
    if is_small or reference is None or not (fit := fitted_line(trend, reference)):
        return [], ""
    if np.ptp(trend.levels[reference]) == 0:
        return [], ""
    if not is_straight(normal := trend.only(reference)):
        return fitted_stretches(normal, [], []), ""
    return [fit[1]], "{} ({})".format(*labels.change(trend.metric, fit[0], " a week"))


def _pins(events: Sequence[Event], x: Axis) -> list[tuple[float, str]]:
    """Events that are too close to have a pin each share one, such as 2-4."""
    groups: list[list[tuple[float, int]]] = []
    for number, event in enumerate(events, 1):
        at = x.at(event.at.timestamp())
        if not groups or at - groups[-1][0][0] >= _PIN_SPACING:
            groups.append([])
        groups[-1].append((at, number))
    ends = [(group[0][0], dict.fromkeys((group[0][1], group[-1][1]))) for group in groups]
    return [(at, "\N{EN DASH}".join(map(str, numbers))) for at, numbers in ends]


def _tips(trend: Trend, xs: list[float]) -> list[tuple[float, float, str]]:
    order = sorted(range(len(xs)), key=xs.__getitem__)
    # Each run is centred in its span, which is how the script finds where it lies.
    width = round(max(float(np.median(np.diff(sorted(xs)))), 0.3), 2) if len(xs) > 1 else 4
    # Formatting is cached, because a rate takes the same few values again and again.
    level = cache(partial(labels.level, trend.metric))
    rows = np.column_stack([trend.times_s, trend.counts, trend.levels, trend.lows, trend.highs])
    tips = []
    for run, (time_s, count, *levels) in zip(order, rows[order].tolist(), strict=True):
        value, low, high = map(level, levels)
        text = (value if count else "unknown") + (f" ({low} to {high})" if low != high else "")
        when = labels.stretch(time_s, time_s)
        tips.append((round(xs[run] - width / 2, 2), width, f"{when}: {text}"))
    return tips


@dataclass(frozen=True)
class Sparkline:
    """A small line without labels, as SVG paths."""

    line: str
    dots: str
    onset: float | None


def sparkline(
    metric: Metric,
    points: Sequence[Point],
    onset: float | None = None,
    span: tuple[float, float] | None = None,
    y: Axis | None = None,
) -> Sparkline | None:
    """Draw the points as a sparkline, or return None if there are none."""
    if not points:
        return None
    first, last = span or (min(p[0] for p in points), max(p[0] for p in points))
    x = Axis(first, last) if first < last else Axis(first - 1, first + 1)
    y = y or level_axis(metric, [level for _, level, _ in points], 10)
    places = [f"{x.at(time):.3g} {y.at(level):.3g}" for time, level, _ in points]
    line = "".join(
        f"L{place}" if n and points[n][2] else f"M{place}h.01" for n, place in enumerate(places)
    )
    # With few points, each gets a dot. With many, only the last does.
    dots = "".join(f"M{place}h.01" for place in (places if len(places) <= 8 else places[-1:]))
    return Sparkline(line, dots, None if onset is None else x.at(onset))
