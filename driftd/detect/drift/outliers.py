"""Set aside runs that stand alone, so that they neither alert nor spoil the reference."""

from dataclasses import dataclass

import numpy as np
import scipy

from driftd.core import RUNS_TO_LEARN
from driftd.detect.drift import parameters as p
from driftd.detect.drift.cells import Cells
from driftd.detect.drift.scale import MetricScale
from driftd.detect.drift.state import Reference
from driftd.detect.drift.step_and_slope import LevelSeries, Windows
from driftd.stats import Bools, Floats, Ints, ratio, tail_exponent

# The variance of the median of three normal values, over that of one value.
_MEDIAN_OF_THREE = 0.45


@dataclass(frozen=True)
class Outliers:
    """Among the new runs. Places count the kept runs."""

    # Outliers that the next run confirmed. They count, but no alarm is raised at them.
    confirmed: list[int]
    # The first outlier that was not confirmed. It waits if it is the last run that has a level.
    place: int | None = None
    is_bad: bool = False
    is_waiting: bool = False


def find_outliers(suite: LevelSeries, reference: Reference) -> Outliers:
    """`reference` is as it was before the new runs."""
    first = max(int(suite.places.searchsorted(len(reference.runs))), 3)
    rows, levels = np.arange(first, len(suite)), suite.levels
    usual = np.median([levels[rows - back] for back in (1, 2, 3)], axis=0)
    away, confirmed = levels[rows] - usual, list[int]()
    sds = _distances(suite, rows, away)
    for index in np.flatnonzero(sds > p.OUTLIER_SDS).tolist():
        row, side = int(rows[index]), np.sign(away[index])
        place, is_bad = int(suite.places[row]), side in suite.scale.bad_directions
        age = reference.earlier_runs + place
        recent = sum(earlier > age - p.OUTLIER_RUNS for earlier in reference.outliers)
        # A neighbour confirms it by going half as far, or far enough to be an outlier itself.
        near = levels[row - 1 : row + 2 : 2] - usual[index]
        is_far = _distances(suite, np.full(len(near), row), near) > p.OUTLIER_SDS
        confirms = (side * near >= abs(away[index]) / 2) | (is_far & (side * near > 0))
        if confirms[0] or (is_bad and recent >= p.MOST_OUTLIERS):
            continue
        if not confirms.any():
            return Outliers(confirmed, place, is_bad, row == len(suite) - 1)
        confirmed.append(place)
    return Outliers(confirmed)


def _distances(suite: LevelSeries, rows: Ints, away: Floats) -> Floats:
    """In standard deviations of a normal tail. A change below the least effect counts as none."""
    level, least, skew = suite.moments_at(rows)
    weights = suite.weights[rows]
    dispersion = np.maximum(suite.scatter[rows] / least, 1)
    variance = weights * least * (1 + _MEDIAN_OF_THREE * weights / suite.results_per_run(rows))
    jump, share = np.maximum(skew * np.sign(away), 0), weights / suite.weight[rows + 1]
    exponent = away**2 * weights**2 / (2 * variance)
    if suite.scale.is_binary:
        exponent = tail_exponent(np.abs(away) * weights, variance, jump, share)
    matters = np.abs(away) >= suite.scale.least_effect(level)
    return np.where(matters, np.sqrt(2 * exponent / dispersion), 0)


def outlier_chances(
    reference: Reference, size: int, series: LevelSeries, one: Windows, most: int
) -> Floats:
    """The chances that one window holds at least one outlier, at least two, and so on."""
    rate = min(_outlier_rate(reference, size, series, one), 1)
    chances: Floats = scipy.special.bdtrc(np.arange(most), one.stop[0] - one.start[0], rate)
    return chances


def _outlier_rate(reference: Reference, size: int, series: LevelSeries, one: Windows) -> float:
    """The chance that a run is an outlier in this series, by the runs before one window."""
    set_aside = (reference.outlier_count + p.PRIOR_OUTLIERS) / (size + p.PRIOR_OUTLIER_RUNS)
    if series.scale.is_binary:
        return set_aside
    # One stalled call is an outlier in a small group, though the run as a whole is not.
    # Where values hardly vary, a run can lie far out and still be too close to matter.
    start, least = int(one.start[0]), series.scale.least_effect(one.level)
    far = np.maximum(p.OUTLIER_SDS**2 * series.scatter[start], least**2 * series.weights[:start])
    is_far = series.residuals[:start] ** 2 > far
    return set_aside + float(is_far.sum()) / (start + p.PRIOR_OUTLIER_RUNS)


def unsettled_runs(first: Cells, scale: MetricScale) -> Bools:
    """Which of a history's first runs came from a wrong setting or a typo.

    These have no past to be compared with, so they are compared with the runs after them.
    """
    assert len(first) == RUNS_TO_LEARN
    seen = first.counts > 0
    usual = np.nanmedian(np.where(seen, first.means, np.nan), axis=0)
    results = first.counts.sum(axis=1)
    levels = ratio((first.counts * (first.means - usual)).sum(axis=1), results)
    if scale.is_binary:
        # Three standard deviations of the noisiest 0/1 values that there can be.
        least = 3 * np.sqrt(0.25 / np.median(results))
    else:
        least = scale.large_change(usual.mean()) / 2
    far = max(p.OUTLIER_SDS * np.median(np.abs(np.diff(levels))), float(least))

    # The first run has only later neighbours, and the last is judged when its successor arrives.
    near = np.array([np.r_[levels[2], levels[:-2]], levels[1:]])
    is_lone = (np.abs(levels[:-1] - near) > far).all(axis=0)
    is_lone &= np.abs(near[0] - near[1]) < np.abs(levels[:-1] - near).min(axis=0)
    away = levels - np.median(levels[p.LEAST_REFERENCE_RUNS :])
    is_start = np.cumprod((np.abs(away) > far) & np.isin(np.sign(away), scale.bad_directions)) > 0
    # Where both directions are bad, a start that is long enough to be a reference is one.
    if len(scale.bad_directions) > 1 and is_start.sum() > p.LEAST_REFERENCE_RUNS:
        is_start[:] = False
    unsettled: Bools = np.r_[is_lone, False] | is_start
    return unsettled
