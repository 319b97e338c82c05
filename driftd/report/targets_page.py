"""A monitor's targets side by side: the same metric of the whole suite, over the same dates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from driftd.core import ERRORS, LATEST_RUNS, QUALITY_METRICS, Metric, from_epoch, plural
from driftd.detect import DRIFT
from driftd.report import labels
from driftd.report.cards import spark_points
from driftd.report.charts import Sparkline, level_axis, sparkline, time_axis
from driftd.report.folder import Rendered, monitor_address
from driftd.report.inputs import MOST_RUNS, SeriesInfo, Site, thinned
from driftd.report.rendering import render
from driftd.report.trends import Trend, to_scale, trend_of
from driftd.stats import Bools, Floats

# Many pairs may be compared, so a difference must be this many standard errors.
_CLEAR_SDS, _LEAST_RUNS = 3, 3
# A target that has missed more runs than this has stopped.
_MISSED_RUNS = 3


@dataclass(frozen=True)
class Side:
    series: SeriesInfo
    level: float | None = None
    runs: int = 0
    # The variance of the level, on the scale on which levels are compared.
    variance: float = np.inf
    # The share of its results that are unknown, if it is large enough to distort the level.
    unknown: float | None = None
    # The time of its last run, if the others went on without it.
    stopped_at: datetime | None = None
    sparkline: Sparkline | None = None


@dataclass(frozen=True)
class TargetsPage:
    site: Site
    all_series: Sequence[SeriesInfo]
    # For each series that has the metric.
    trends: dict[str, Trend]
    # For each of those series, the share of unknown results.
    unknowns: dict[str, Trend]

    def render(self) -> Rendered:
        monitor, targets = self.all_series[0].monitor, [each.target for each in self.all_series]
        values = {"metric": None, "sides": [Side(each) for each in self.all_series]}
        page = render(
            "targets",
            "../",
            site=self.site,
            targets=targets,
            count=plural(len(targets), "target"),
            **(self._comparison() if self.trends else values),
        )
        return Rendered({monitor_address(monitor): page})

    def _comparison(self) -> dict[str, object]:
        known = {name: each.times_s[each.known] for name, each in self.trends.items()}
        metric = next(iter(self.trends.values())).metric
        x = time_axis(min(map(min, known.values())), max(map(max, known.values())))
        points = {name: spark_points(trend) for name, trend in self.trends.items()}
        y = level_axis(metric, [point[1] for own in points.values() for point in own])
        running = _still_running(known)
        start, end = _shared_dates([known[name] for name in running])
        sides = []
        for series in self.all_series:
            side, name = Side(series), series.target
            if name in running:
                side = self._measured(series, start, end)
            elif name in known:
                side = Side(series, stopped_at=from_epoch(known[name].max()))
            line = sparkline(metric, points.get(name, ()), None, (x.start, x.end), y)
            sides.append(replace(side, sparkline=line))
        best, behind = _ranked(metric, sides)
        word = "lower" if metric.worse == "both" else "worse"
        return {
            "metric": metric,
            "sides": sides,
            "axes": (x, y),
            "dates": labels.stretch(start, end) if start <= end else "",
            "verdict": _verdict(sides, best, behind, word),
            "behind": {
                e.series.target: f"{word} than {best.series.target}" for e in behind if best
            },
        }

    def _measured(self, series: SeriesInfo, start: float, end: float) -> Side:
        trend = self.trends[series.target]
        dated: Bools = (trend.times_s >= start) & (trend.times_s <= end)
        levels = to_scale(trend.metric, trend.levels[dated & trend.known])
        variance = levels.var(ddof=1) / len(levels) if len(levels) >= _LEAST_RUNS else np.inf
        share = self.unknowns[series.target].mean(dated) or 0
        many = share if share >= ERRORS.least_effect else None
        return Side(series, trend.mean(dated), len(levels), float(variance), many)


def _still_running(times: Mapping[str, Floats]) -> list[str]:
    """The targets that ran until the last time at which two did.

    One that stopped earlier would hold the comparison of all the others in the past.
    """
    end = sorted(each.max() for each in times.values())[-2:][0]
    return [
        name
        for name, own in times.items()
        if end - own.max() <= _MISSED_RUNS * (np.median(np.diff(own)) if len(own) > 1 else 0) + 60
    ]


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


def _ranked(metric: Metric, sides: Sequence[Side]) -> tuple[Side | None, list[Side]]:
    """The best side and, worst first, those clearly behind it. Sides with few runs take no part."""
    sign = -1 if metric.worse == "up" else 1

    def merit(side: Side) -> float:
        return sign * float(to_scale(metric, np.array(side.level)))

    order = sorted((each for each in sides if each.runs >= _LEAST_RUNS), key=merit)
    if len(order) < 2:
        return None, []
    *others, best = order
    return best, [
        each
        for each in others
        if (gap := merit(best) - merit(each)) >= metric.least_effect
        if gap > _CLEAR_SDS * np.sqrt(best.variance + each.variance)
    ]


def _verdict(sides: Sequence[Side], best: Side | None, behind: Sequence[Side], word: str) -> str:
    if sum(bool(each.runs) for each in sides) < 2:
        return "The targets have no dates in common, so they cannot be compared."
    if not best:
        return f"There are too few runs on the same dates to say whether a target is {word}."
    if not behind:
        return f"No target is clearly {word} than another."
    names = labels.listed([each.series.target for each in behind])
    return f"{names} {'is' if len(behind) == 1 else 'are'} {word} than {best.series.target}."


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
    name, trends, unknowns = next(iter(ranked), "pass"), {}, {}
    for each in running:
        its = counts[each.target]
        runs = thinned(its.run_at(from_epoch(start)), len(its.times_s), its.most_runs)
        if not runs:
            continue
        history = reader.history(each.pair, runs, [name])
        if (trend := trend_of(history, name)).known.any():
            trends[each.target], unknowns[each.target] = trend, trend_of(history, ERRORS.name)
    return TargetsPage(site, all_series, trends, unknowns)
