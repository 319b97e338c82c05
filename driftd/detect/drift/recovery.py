"""Tell when an episode is over, by comparing new runs with its frozen reference."""

from dataclasses import dataclass, replace

import numpy as np

from driftd.core import RUNS_TO_LEARN, TrackedCase
from driftd.detect.drift import parameters as p
from driftd.detect.drift.attribution import CaseChanges
from driftd.detect.drift.cells import Cells
from driftd.detect.drift.cycles import cycle_at
from driftd.detect.drift.state import Departure
from driftd.detect.drift.step_and_slope import LevelSeries
from driftd.stats import Bools, Floats, Ints, last_seen, ratio


@dataclass(frozen=True)
class Recovery:
    """The run at which an episode ended, and the first run that was back at the reference."""

    run: int
    since_run: int


def new_departure(
    series: LevelSeries, changes: CaseChanges, members: Floats, since_onset: Cells
) -> Departure:
    used = np.flatnonzero(members * changes.count)
    count, before, after = changes.count[used], changes.before[used], changes.after[used]
    carried = np.maximum(changes.excess[used] / count, 0) + 1e-12
    stop, onset = np.array([len(series)]), int(series.places[-1]) + 1 - len(since_onset)
    before = before - series.absorbed(onset)
    start = np.clip(series.places.searchsorted([onset]), 1, stop - 1)
    window = series.windows(start, stop, np.zeros(1, bool))
    inflation = float(series.belief(window).expected_inflation[0])
    variance_before = variance_after = float(window.variance[0]) * inflation
    if series.scale.is_binary:
        # A case that failed its first three runs may yet be one that fails half of the time.
        half = (before + after) / 2
        spread = np.maximum(half * (1 - half), after * (1 - after))
        variance_after = max(variance_before, float(ratio(spread @ count, count.sum())) * inflation)
    departure = Departure(
        direction=changes.direction,
        found_run=int(since_onset.runs[-1]),
        keys=tuple(changes.cases[index].key for index in used.tolist()),
        before=before,
        exposure=ratio(carried * count.sum(), carried @ count),
        variance_before=variance_before,
        variance_after=variance_after,
        reference_variance=float(ratio(variance_before, changes.count_before[used].sum())),
        least_effect=float(series.scale.least_effect(changes.level_before(members))),
        cycle=series.cycle,
    )
    departure = followed(departure, since_onset, since_onset)
    _, exposed, excess, *_ = departure.totals[-1]
    return replace(departure, size_at_alarm=float(ratio(excess, exposed)))


def followed(departure: Departure, cells: Cells, attempts: Cells) -> Departure:
    """The departure with these runs added."""
    if not len(cells):
        return departure
    is_member, before, exposure = _by_case(departure, cells)
    usual = before + cycle_at(cells.times_s, departure.cycle)[:, None]
    excess = departure.direction * ((cells.sums - cells.counts * usual) @ is_member)
    exposed = cells.counts @ exposure
    # An intermittent fault varies from run to run far more than single results would.
    level, seen = ratio(excess, exposed), exposed > 1e-3
    first = departure.last_level
    last = last_seen(level, seen, np.array(np.nan if first is None else first))
    steps = np.nan_to_num((level - last[:-1]) ** 2 / 2) * seen
    rows = np.c_[cells.counts @ is_member, exposed, excess, steps, seen]
    totals = np.vstack([departure.totals, departure.totals[-1] + np.cumsum(rows, axis=0)])
    kept = p.RECOVERY_WINDOWS[-1] + len(cells)
    return replace(
        departure,
        runs=np.r_[departure.runs, cells.runs][-kept:],
        totals=totals[-kept - 1 :],
        last_level=None if np.isnan(last[-1]) else float(last[-1]),
        untried_runs=int(_untried_runs(departure, attempts)[-1]),
    )


def first_recovery(departures: list[Departure], runs: Ints, least_runs: int) -> Recovery | None:
    """The first of these runs, which are the departures' latest, at which all of them have gone."""
    is_over, since = np.ones(len(runs), bool), np.zeros(len(runs))
    for each in departures:
        stops = np.arange(len(each.runs) - len(runs), len(each.runs)) + 1
        first_later = each.runs.searchsorted(each.found_run, "right")
        lengths = np.minimum(p.RECOVERY_WINDOWS, (stops - first_later)[:, None])
        is_back, clarity = _is_back(each, stops[:, None] - lengths, stops[:, None])
        is_back &= lengths >= max(p.RECOVERY_WINDOWS[0], least_runs)
        best = np.where(is_back, clarity, -np.inf).argmax(axis=1)
        is_over &= is_back.any(axis=1)
        since = np.maximum(since, each.runs[stops - lengths[np.arange(len(runs)), best]])
    if not is_over.any():
        return None
    return Recovery(int(runs[is_over][0]), int(since[is_over][0]))


def first_retirement(departures: tuple[Departure, ...], attempts: Cells) -> int | None:
    """The first run at which the cases that carried one of them have not been tried for long."""
    untried = np.max([_untried_runs(each, attempts) for each in departures], axis=0)
    retired = attempts.runs[untried >= p.RETIRED_AFTER_RUNS]
    return int(retired[0]) if retired.size else None


def has_held(departure: Departure) -> bool:
    """Whether the runs after the alarm show the departure by themselves."""
    first_later = departure.runs.searchsorted(departure.found_run, "right")
    results, exposed, excess, *_ = departure.totals[-1] - departure.totals[first_later]
    error = np.sqrt(results * departure.variance_before)
    return bool(excess > max(p.CLEAR_SDS * error, departure.least_effect / 2 * exposed))


def _is_back(of: Departure, starts: Ints, stops: Ints) -> tuple[Bools, Floats]:
    """Whether each window is back at the reference, and how clearly it has left the change.

    A level is the excess over the exposure of the cases that were evaluated. So results of cases
    that never changed prove nothing, and neither do unknown results.
    """
    results, exposed, excess, _, runs = np.moveaxis(of.totals[stops] - of.totals[starts], -1, 0)
    results_then, exposed_then, excess_then, steps, runs_then = np.moveaxis(
        of.totals[starts], -1, 0
    )
    recent, changed = ratio(excess, exposed), ratio(excess_then, exposed_then)
    doubt = ratio(np.sqrt(results_then * of.variance_after), exposed_then)
    variance = np.maximum(
        ratio(results * of.variance_after, exposed**2), ratio(steps, (runs_then - 1).clip(1) * runs)
    )
    clarity = (changed - doubt - recent) / np.sqrt(variance + 1e-24)
    usual = np.sqrt(ratio(results * of.variance_before, exposed**2) + of.reference_variance)
    near = np.maximum(p.BACK_SDS * usual, p.BACK_EFFECTS * of.least_effect)
    is_near = recent <= np.minimum(near, p.MOST_LEFT * changed)
    # A long episode has had many chances of a lucky streak, so it needs clearer evidence.
    has_left = clarity >= np.sqrt(
        p.LEFT_SDS**2 + 2 * np.log(np.maximum(runs_then / RUNS_TO_LEARN, 1))
    )
    # A change that was barely clear can never be clearly left. It is over all the same, once what
    # remains of it is clearly too small to matter.
    least = min(of.least_effect, of.size_at_alarm)
    has_faded = recent + p.LEFT_SDS * np.sqrt(variance) <= least
    return (runs >= p.RECOVERY_WINDOWS[0]) & (has_left | has_faded) & is_near, clarity


def _untried_runs(departure: Departure, attempts: Cells) -> Floats:
    """After each run: for how many runs in a row most of what carried the change was not tried."""
    exposure = _by_case(departure, attempts)[2]
    is_tried = (attempts.counts > 0) @ exposure > (1 - p.DOMINANT_SHARE) * departure.exposure.sum()
    # Traffic with some tag may pause for a while, but it cannot be taken out of a suite.
    is_tried |= any(map(TrackedCase.is_pool_key, departure.keys))
    rows = np.arange(1.0, len(attempts) + 1)
    return rows - last_seen(rows, is_tried, np.array(-1.0 * departure.untried_runs))[1:]


def _by_case(departure: Departure, cells: Cells) -> tuple[Floats, Floats, Floats]:
    """For each case of the table: whether it is in the departure, its old mean and its exposure."""
    places = {key: place for place, key in enumerate(departure.keys)}
    columns = np.array([places.get(case.key, -1) for case in cells.cases], np.int64)
    before, exposure = (np.r_[each, 0][columns] for each in (departure.before, departure.exposure))
    return (columns >= 0) * 1.0, before, exposure
