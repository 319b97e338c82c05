"""Small lines without labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftd.core import Metric
from driftd.report.axes import Axis, level_axis

Point = tuple[float, float, bool]


@dataclass(frozen=True)
class Spark:
    line: str
    dots: str
    onset: float | None


def spark(
    metric: Metric,
    points: Sequence[Point],
    onset: float | None = None,
    span: tuple[float, float] | None = None,
    y: Axis | None = None,
) -> Spark | None:
    """A point is a time, a level, and whether it follows on from the point before."""
    if not points:
        return None
    first, last = span or (min(p[0] for p in points), max(p[0] for p in points))
    x = Axis(first, last) if first < last else Axis(first - 1, first + 1)
    y = y or level_axis(metric, [level for _, level, _ in points], 10)
    places = [f"{x.at(time):.3g} {y.at(level):.3g}" for time, level, _ in points]
    line = "".join(
        f"L{place}" if n and points[n][2] else f"M{place}h.01" for n, place in enumerate(places)
    )
    # A few points are each worth seeing. Of many, the last is.
    dots = "".join(f"M{place}h.01" for place in (places if len(places) <= 8 else places[-1:]))
    return Spark(line, dots, None if onset is None else x.at(onset))
