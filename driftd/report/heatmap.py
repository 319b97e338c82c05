"""A heat map of cases by runs. The cases that account for most of the change come first."""

from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from driftd.core import History, Metric, metric_named
from driftd.report import labels
from driftd.report.trends import from_scale, to_scale
from driftd.stats import Bools, Floats, ratio

_MOST_COLUMNS = 90
_SHADES = 4
# An amount gets the darkest shade at this many times its usual level.
_DARKEST_FACTOR = 3


@dataclass(frozen=True)
class HeatRow:
    """One case: its levels before and after, its share of the change, and its cells."""

    case: str
    before: str
    after: str
    share: float | None
    # Each cell has its first column, width, shade (from 0) and exact value. Runs with unknown
    # results have no cell.
    cells: list[tuple[int, int, int, str]]


@dataclass(frozen=True)
class HeatMap:
    """Everything that the template needs to draw a heat map."""

    metric: Metric
    rows: list[HeatRow]
    cases: int
    columns: int
    is_pooled: bool
    ends: tuple[str, str]
    # Where the later period begins, as a percentage of the width.
    split: float | None


def heat_map(
    history: History, name: str, reference: Bools, later: Bools, most_rows: int
) -> HeatMap | None:
    """The `later` runs are compared with those of the reference that precede them."""
    metric, seen, times = metric_named(name), history.observed(name), history.times_s
    present = np.unique(seen.case)
    if not len(present):
        return None
    values, cases = to_scale(metric, seen.value.astype(float)), len(history.cases)
    columns = min(len(times), _MOST_COLUMNS)
    column = np.arange(len(times)) * columns // len(times)

    def by_case(place: Floats, width: int) -> tuple[Floats, Floats]:
        cell = seen.case * width + place[seen.run].astype(int)
        counts, sums = (np.bincount(cell, w, cases * width) * 1.0 for w in (None, values))
        return counts.reshape(cases, width), ratio(sums, counts).reshape(cases, width)

    # Period 2 holds the runs of earlier incidents, which take no part in the comparison.
    period = np.where(later, 1.0, np.where(reference, 0.0, 2.0))
    (sizes, levels), (counts, means) = by_case(period, 3), by_case(column * 1.0, columns)
    moved = (levels[:, 1] - levels[:, 0]) * sizes[:, 1] * (sizes[:, 0] > 0)
    sign = {"down": -1, "up": 1}.get(metric.worse, 1 if moved.sum() >= 0 else -1)
    worse = np.maximum(sign * moved, 0).round(9)
    usual = np.where(sizes[:, 0] > 0, levels[:, 0], levels[:, 1])
    shades = _shades(metric, means, usual, sign, counts > 0)
    # Among cases that did not get worse, those that vary come before those that always fail.
    variability = np.abs(np.diff(shades, axis=1)).sum(axis=1) + shades.any(axis=1)
    order = sorted(present, key=lambda c: (-worse[c], -variability[c], history.cases[c].id))
    edges = [*np.searchsorted(column, range(columns)).tolist(), len(times)]
    spans = [(float(times[a]), float(times[b - 1])) for a, b in pairwise(edges)]

    def texts(means: Floats, counts: Floats) -> list[str]:
        pairs = zip(from_scale(metric, means).tolist(), counts.tolist(), strict=True)
        return [labels.level(metric, mean if count else None, None) for mean, count in pairs]

    rows = []
    for case in order[:most_rows]:
        cells = _merged(texts(means[case], counts[case]), shades[case].tolist(), spans)
        before, after = texts(levels[case, :2], sizes[case, :2])
        share = float(worse[case] / worse.sum()) if worse[case] else None
        rows.append(HeatRow(history.cases[case].id, before, after, share, cells))
    return HeatMap(
        metric,
        rows,
        len(present),
        columns,
        columns < len(times),
        (labels.stretch(times[0], times[0]), labels.stretch(times[-1], times[-1])),
        round(100 * int(later.argmax()) / len(times), 2) if later.any() else None,
    )


def _shades(metric: Metric, means: Floats, usual: Floats, sign: int, known: Bools) -> Floats:
    if metric.unit == "share":
        badness = 1 - means if sign < 0 else means
    else:
        away = sign * (means - usual[:, None]) * known
        darkest = np.log(_DARKEST_FACTOR) if metric.is_amount else np.abs(away).max() or 1
        # Ordinary scatter stays blank, or every cell would have a shade.
        badness = away / darkest * (away / darkest > 0.15)
    shades: Floats = np.ceil(np.clip(badness - 1e-9, 0, 1) * _SHADES) * known
    return shades


def _merged(
    texts: list[str], shades: list[float], spans: list[tuple[float, float]]
) -> list[tuple[int, int, int, str]]:
    """Join equal neighbouring cells into one, which keeps the map of a healthy suite small."""
    cells = []
    for (text, shade), group in groupby(range(len(texts)), lambda i: (texts[i], shades[i])):
        first, *rest = group
        if text != labels.NOTHING:
            when = labels.stretch(spans[first][0], spans[first + len(rest)][1])
            cells.append((first, 1 + len(rest), int(shade), f"{when}: {text}"))
    return cells
