"""A monitor's targets side by side: the same metric of the whole suite, over the same dates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftd.core import LATEST_RUNS, QUALITY_METRICS, Metric, from_epoch, plural
from driftd.detect import DRIFT
from driftd.report import labels
from driftd.report.cards import spark_points
from driftd.report.charts import Axis, Sparkline, level_axis, sparkline, time_axis
from driftd.report.folder import Rendered, monitor_address
from driftd.report.inputs import MOST_RUNS, SeriesInfo, Site, thinned
from driftd.report.rendering import render
from driftd.report.trends import Trend, to_scale, trend_of
from driftd.stats import Bools

# Many pairs may be compared, so a difference must be this many standard errors.
_CLEAR_SDS, _LEAST_RUNS = 3, 3


@dataclass(frozen=True)
class Side:
    series: SeriesInfo
    level: float | None = None
    runs: int = 0
    # The variance of the level, on the scale on which levels are compared.
    variance: float = np.inf
    sparkline: Sparkline | None = None


@dataclass(frozen=True)
class TargetsPage:
    site: Site
    all_series: Sequence[SeriesInfo]
    # For each series that has the metric.
    trends: dict[str, Trend]

    def render(self) -> Rendered:
        trends, monitor = self.trends, self.all_series[0].monitor
        known = [each.times_s[each.known] for each in trends.values()]
        values: dict[str, object] = {"metric": None, "axes": None, "dates": "", "verdict": ""}
        sides = [Side(each) for each in self.all_series]
        if known:
            metric = next(iter(trends.values())).metric
            x = time_axis(min(map(min, known)), max(map(max, known)))
            points = {name: spark_points(trend) for name, trend in trends.items()}
            y = level_axis(metric, [point[1] for own in points.values() for point in own])
            start, end = _shared_dates(known)
            sides = [self._side(each, start, end, x, y) for each in self.all_series]
            dates = labels.stretch(start, end) if start <= end else ""
            values = {
                "metric": metric,
                "axes": (x, y),
                "dates": dates,
                "verdict": _verdict(metric, sides),
            }
        page = render(
            "targets",
            site=self.site,
            sides=sides,
            targets=[each.target for each in self.all_series],
            count=plural(len(sides), "target"),
            **values,  # type: ignore[arg-type]
        )
        return Rendered({monitor_address(monitor): page})

    def _side(self, series: SeriesInfo, start: float, end: float, x: Axis, y: Axis) -> Side:
        if (trend := self.trends.get(series.target)) is None:
            return Side(series)
        runs: Bools = trend.known & (trend.times_s >= start) & (trend.times_s <= end)
        levels = to_scale(trend.metric, trend.levels[runs])
        variance = levels.var(ddof=1) / len(levels) if len(levels) >= _LEAST_RUNS else np.inf
        line = sparkline(trend.metric, spark_points(trend), None, (x.start, x.end), y)
        return Side(series, trend.mean(runs), len(levels), float(variance), line)


def _shared_dates(times: Sequence[np.ndarray]) -> tuple[float, float]:
    """The latest stretch in which all have runs. It is empty if there is none."""
    # The runs of one slot do not start at quite the same moment.
    slack = min(
        (float(np.median(np.diff(each))) / 2 for each in times if len(each) > 1), default=60
    )
    first, end = max(map(min, times)) - slack, min(map(max, times)) + slack
    inside = [each[(each >= first) & (each <= end)] for each in times]
    if not all(map(len, inside)):
        return 1, 0
    return min(float(each[-LATEST_RUNS:][0]) for each in inside), max(map(max, inside))


def _verdict(metric: Metric, sides: Sequence[Side]) -> str:
    sign = -1 if metric.worse == "up" else 1
    levels = {
        place: sign * float(to_scale(metric, np.array(side.level)))
        for place, side in enumerate(sides)
        if side.level is not None
    }
    if len(levels) < 2:
        return "The targets have no dates in common, so they cannot be compared."
    order = sorted(levels, key=levels.__getitem__)
    best = sides[order[-1]]
    behind = [
        sides[place].series.target
        for place in order[:-1]
        if (gap := levels[order[-1]] - levels[place]) >= metric.least_effect
        if gap > _CLEAR_SDS * np.sqrt(best.variance + sides[place].variance)
    ]
    if not behind:
        return (
            f"No target is clearly {'lower' if metric.worse == 'both' else 'worse'} than another."
        )
    verb, word = "is" if len(behind) == 1 else "are", "lower" if metric.worse == "both" else "worse"
    return f"{' and '.join(behind)} {verb} {word} than {best.series.target}."


def load_targets_page(site: Site, all_series: Sequence[SeriesInfo]) -> TargetsPage:
    reader, running = site.reader, [each for each in all_series if each.run_count]
    own = [reader.detector_state(each.pair).of(DRIFT).metrics.keys() for each in running]
    names = {name for each in own for name in each} - {"error"}
    # The metric that most targets have, and among those a measure of quality.
    ranked = sorted(
        names, key=lambda n: (-sum(n in e for e in own), n not in QUALITY_METRICS, n != "pass", n)
    )
    counts = {each.target: reader.run_counts(each.pair) for each in running}
    start = min((each.times_s[-MOST_RUNS:][0] for each in counts.values()), default=0)
    name, trends = next(iter(ranked), "pass"), {}
    for each in running:
        its = counts[each.target]
        runs = thinned(its.run_at(from_epoch(start)), len(its.times_s), its.most_runs)
        if runs and (trend := trend_of(reader.history(each.pair, runs, [name]), name)).known.any():
            trends[each.target] = trend
    return TargetsPage(site, all_series, trends)
