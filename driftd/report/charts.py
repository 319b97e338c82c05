"""The geometry of a trend chart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftd.core import History, Incident, from_epoch, metric_named
from driftd.incidents import level_text, moment_text
from driftd.stats import ratio

WIDTH, HEIGHT = 720, 180
_LEAST_SPAN = 0.2


@dataclass(frozen=True)
class Chart:
    label: str
    # An SVG path, broken where a run has no score.
    line: str
    # Left edge and width.
    incidents: list[tuple[float, float]]
    levels: tuple[str, str]
    times: tuple[str, str]


def trend_chart(history: History | None, incidents: Sequence[Incident]) -> Chart | None:
    if history is None or not history.metrics:
        return None
    metric = metric_named("pass" if "pass" in history.metrics else min(history.metrics))
    seen, times = history.metrics[metric.name], history.times_s
    counts = np.bincount(seen.run, minlength=len(times))
    means = ratio(np.bincount(seen.run, seen.value, len(times)), counts)
    high = float(means[counts > 0].max())
    low = min(float(means[counts > 0].min()), high - _LEAST_SPAN * (abs(high) or 1))

    def x(time_s: float) -> float:
        return float(np.clip((time_s - times.min()) / (np.ptp(times) or 1), 0, 1)) * WIDTH

    line = "".join(
        f"{'L' if run and counts[run - 1] else 'M'}{x(times[run]):.1f} "
        f"{(high - means[run]) / (high - low) * HEIGHT:.1f}h0"
        for run in np.flatnonzero(counts)
    )
    spans = [
        (
            x(each.opening.onset.at.timestamp()),
            x(each.ending.at.timestamp()) if each.ending else WIDTH,
        )
        for each in incidents
    ]
    return Chart(
        metric.label,
        line,
        [(left, right - left) for left, right in spans],
        (level_text(metric, high), level_text(metric, low)),
        (moment_text(from_epoch(times.min())), moment_text(from_epoch(times.max()))),
    )
