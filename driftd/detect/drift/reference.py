"""Add runs to a reference, and take them out again.

Each result is compared with the mean of its own case. That reduces a run to one level for each
group of cases, and the tests then read only those levels.
"""

from collections import Counter
from dataclasses import dataclass, fields, replace

import numpy as np

from driftd.core import RUNS_TO_LEARN, TrackedCase
from driftd.detect.drift import parameters as p
from driftd.detect.drift.cells import Cells
from driftd.detect.drift.scale import DIRECTIONS, Direction, MetricScale
from driftd.detect.drift.single_cases import autocorrelation, follow_cases
from driftd.detect.drift.state import CaseTotals, GroupLevels, Reference
from driftd.stats import Bools, Floats, Ints, ratio, running

SUITE = "suite"
_ARRAYS = [each.name for each in fields(CaseTotals) if each.name != "keys"]


@dataclass(frozen=True)
class Moments:
    """Of one result of a group, for each new run, with that run counted in."""

    mean: Floats
    # These two are known only for 0/1 values. `skew` is the third cumulant over the variance.
    variance: Floats
    skew: Floats
    # If its cases differ: the parts of it whose rare value is 1, and whose rare value is 0.
    parts: tuple["Moments", ...] = ()

    def dispersed(self, factor: Floats) -> "Moments":
        """If results come in clusters of this size."""
        parts = tuple(each.dispersed(factor) for each in self.parts)
        return Moments(self.mean, self.variance * factor, self.skew * factor, parts)


@dataclass(frozen=True)
class Extension:
    """A reference with new runs added, and what the tests need to know about those runs."""

    reference: Reference
    moments: dict[str, Moments]
    # The evidence that a single case has changed, by run, case and direction.
    case_evidence: Floats


def refit_size(size: int) -> tuple[int, int]:
    """The number of runs at the last refit of a reference of this size, and at the next one.

    Refits happen at fixed sizes, so that a replay and a run-by-run analysis fit the same runs.

    >>> refit_size(7), refit_size(100), refit_size(5000)
    ((7, 8), (96, 128), (4864, 5120))
    """
    step = min(max(2 ** (size.bit_length() - 2), RUNS_TO_LEARN), p.LONGEST_REFIT_RUNS)
    last = size // step * step
    return max(last, min(size, RUNS_TO_LEARN - 1)), last + step


def fitted_rows(reference: Reference, size: int) -> int:
    """How many of the kept runs the slow estimates use, when the reference has `size` runs."""
    return max(refit_size(size)[0] - reference.earlier_runs, 0)


def extended(reference: Reference, cells: Cells, scale: MetricScale) -> Extension:
    known, columns = with_cases(reference.cases, [case.key for case in cells.cases])
    own = _selected(known, columns)
    count, total = own.count + running(cells.counts), own.total + running(cells.sums)
    mean = ratio(total, count)
    lag = autocorrelation(reference.lag_sums[: fitted_rows(reference, reference.size)])
    singles = follow_cases(own, cells, mean[:-1], scale, lag)
    after = replace(singles.totals, count=count[-1], total=total[-1])

    # A case's first results say little, because its mean is still uncertain.
    information = ratio(cells.counts * count[:-1], count[1:])
    excess = information * (cells.means - mean[:-1])
    sums = np.stack([information, excess, cells.counts, cells.counts * mean[1:]])
    cumulants = _cumulants(information, count[1:], mean[1:]) if scale.is_binary else None

    groups, moments, kept = {}, {}, len(reference.runs)
    nothing = GroupLevels(np.zeros(kept), np.zeros(kept))
    for name, (members, has_level) in _members(reference, cells).items():
        weight, above, results, level = sums @ members * has_level
        before = reference.groups.get(name, nothing)
        groups[name] = _with_residuals(before, results, weight, ratio(above, weight))
        moments[name] = Moments(ratio(level, results), 0 * weight, 0 * weight)
        if cumulants is not None:
            moments[name] = _moments(moments[name].mean, weight, cumulants @ members * has_level)
    for direction in scale.bad_directions if scale.is_binary else ():
        # A case that failed last time is left to the single-case test, since failures may stick.
        was_bad = singles.previous_events[..., DIRECTIONS.index(direction)]
        members = is_steady(count[:-1], mean[:-1], direction) & (was_bad == 0)
        name = f"steady:{direction}"
        # Repeats of one case may all be the same reply, so together they count as one result.
        is_pool = np.array([case.is_pool for case in cells.cases])
        counts = np.where(is_pool, cells.counts, cells.counts > 0) * members
        groups[name], moments[name] = _with_rates(
            reference.groups.get(name, nothing),
            counts.sum(axis=1),
            (counts * cells.means).sum(axis=1),
        )
    for name in reference.groups.keys() - groups.keys():
        groups[name] = _appended(reference.groups[name], *np.zeros((2, len(cells))))

    return Extension(
        replace(
            reference,
            next_run=int(cells.runs[-1]) + 1,
            runs=np.r_[reference.runs, cells.runs],
            times_s=np.r_[reference.times_s, cells.times_s],
            cases=_updated(known, columns, after),
            groups=groups,
            lag_sums=np.vstack([reference.lag_sums, singles.lag_sums]),
        ),
        moments,
        singles.evidence,
    )


def _cumulants(information: Floats, count: Floats, mean: Floats) -> Floats:
    """The second and third cumulants of 0/1 values, for each part of `Moments`."""
    variance = information * mean * (1 - mean) * (count / np.maximum(count - 1, 1))
    cumulants = np.stack([variance, variance * (1 - 2 * mean)])
    return np.stack([cumulants * (mean < 0.5), cumulants * (mean >= 0.5)])


def _moments(mean: Floats, weight: Floats, by_part: Floats) -> Moments:
    """`by_part` has the sums of the second and third cumulants, for each part."""
    whole, *parts = (
        Moments(mean, ratio(second, weight), ratio(third, second))
        for second, third in (by_part.sum(axis=0), *by_part)
    )
    return replace(whole, parts=tuple(parts))


def is_steady(count: Floats, mean: Floats, direction: Direction) -> Bools:
    """Whether a 0/1 case has nearly always been at the end that `direction` leads away from."""
    rate = mean if direction > 0 else 1 - mean
    return (count >= p.STEADY_RESULTS) & (rate <= p.STEADY_RATE + 1e-9)


def _members(reference: Reference, cells: Cells) -> dict[str, tuple[Floats, Bools]]:
    """The suite and each tag: its cases, and the runs in which it counts as a group."""
    groups: dict[str, tuple[Floats, Bools]] = {}
    groups[SUITE] = np.ones(len(cells.cases)), np.ones(len(cells), bool)
    # One case is not a group, but a pool stands for many cases.
    sizes = np.array([1 + case.is_pool for case in cells.cases])
    tags = Counter(tag for case in cells.cases for tag in case.tags * (1 + case.is_pool))
    found = []
    for tag in (tag for tag, size in tags.items() if size > 1):
        members = np.array([tag in case.tags for case in cells.cases], float)
        if (has_level := (cells.counts > 0) @ (members * sizes) > 1).any():
            found.append((int(has_level.argmax()), f"tag:{tag}", members, has_level))
    room = p.MOST_TAGS - sum(name.startswith("tag:") for name in reference.groups)
    for _, name, members, has_level in sorted(found, key=lambda each: each[:2]):
        if name in reference.groups or (room := room - 1) >= 0:
            groups[name] = members, has_level
    return groups


def _with_residuals(
    group: GroupLevels, results: Floats, information: Floats, residuals: Floats
) -> GroupLevels:
    """Chain each run's residual onto the mean of the levels before it.

    If the same cases run every time, this gives the run means, less a constant. If cases come and
    go, it gives a level that their difficulty does not move.
    """
    runs, weight, level = _totals(group)
    is_first = np.zeros(len(results), bool)
    is_first[(results > 0).argmax()] = not runs and results.any()
    earlier_runs = runs + running(((information > 0) | is_first) * 1.0)[:-1]
    weights = np.where(is_first, results, information * (1 + ratio(1, earlier_runs))).round(9)
    residuals = np.where(is_first, 0, residuals).round(12)
    means = level + running(ratio(residuals * weights, weight + np.cumsum(weights)))[:-1]
    return _appended(group, weights, (means + residuals) * (weights > 0))


def _with_rates(group: GroupLevels, counts: Floats, sums: Floats) -> tuple[GroupLevels, Moments]:
    """Steady cases are alike by definition, so their results are simply pooled."""
    _, weight, level = _totals(group)
    rate = ratio(weight * level + np.cumsum(sums), weight + np.cumsum(counts)).clip(0, 1)
    moments = Moments(rate, rate * (1 - rate), 1 - 2 * rate)
    return _appended(group, counts, ratio(sums, counts)), moments


def _totals(group: GroupLevels) -> tuple[float, float, float]:
    """The number of its runs, their weight and their mean level."""
    totals = group.earlier.including(group.weights, group.levels)
    return totals.runs, totals.weight, totals.level


def _appended(group: GroupLevels, weights: Floats, levels: Floats) -> GroupLevels:
    return replace(group, weights=np.r_[group.weights, weights], levels=np.r_[group.levels, levels])


def trimmed(reference: Reference) -> Reference:
    """At a refit: sum up the oldest runs, and forget cases and groups that are long gone."""
    old = len(reference.runs) - p.KEPT_RUNS
    if old <= 0 or refit_size(reference.size)[0] != reference.size:
        return reference
    groups = {}
    for name, group in reference.groups.items():
        weights, levels = group.weights[:old], group.levels[:old]
        earlier = group.earlier.including(weights, levels)
        # With this share, each doubling of the reference's age adds the same weight.
        settled = group.settled.including(weights, levels, min(old / max(earlier.runs, 1), 1))
        rows = np.vstack([group.hours, np.c_[reference.times_s[:old], weights, levels]])
        if group.weights.any():
            hours, left_out = (_by_hour(each, reference) for each in (rows, group.left_out))
            groups[name] = GroupLevels(
                group.weights[old:], group.levels[old:], earlier, settled, hours, left_out
            )
    cases = reference.cases
    return replace(
        reference,
        runs=reference.runs[old:],
        times_s=reference.times_s[old:],
        earlier_runs=reference.earlier_runs + old,
        cases=_selected(cases, np.flatnonzero(cases.last_run >= reference.runs[0])),
        groups=groups,
        lag_sums=reference.lag_sums[old:],
    )


def _by_hour(rows: Floats, reference: Reference) -> Floats:
    """Of rows of time, weight and level: the recent ones, added up by hour."""
    rows = rows[(rows[:, 0] > reference.times_s[-1] - p.HOURLY_TOTALS_S) & (rows[:, 1] > 0)]
    hours, hour = np.unique(rows[:, 0] // 3600 * 3600, return_inverse=True)
    weight, total = (np.bincount(hour, each) for each in (rows[:, 1], rows[:, 1] * rows[:, 2]))
    by_hour: Floats = np.c_[hours, weight, ratio(total, weight)]
    return by_hour


def with_left_out(reference: Reference, cells: Cells, scale: MetricScale) -> Reference:
    """Note the levels of runs that stay out of the reference, for the fit of cycles alone."""
    whole, groups, new = extended(reference, cells, scale).reference, {}, slice(-len(cells), None)
    for name, group in reference.groups.items():
        later = whole.groups[name]
        rows = np.c_[cells.times_s, later.weights[new], later.levels[new]]
        groups[name] = replace(group, left_out=_by_hour(np.vstack([group.left_out, rows]), whole))
    return replace(reference, groups=groups)


def without_latest(reference: Reference, latest: Cells) -> Reference:
    """The reference as it was before these runs, which must be its latest."""
    known, columns = with_cases(reference.cases, [case.key for case in latest.cases])
    own, stop = _selected(known, columns), len(reference.runs) - len(latest)
    # A case that was restarted within these runs has nothing from before them.
    count = np.maximum(own.count - latest.counts.sum(axis=0), 0)
    runs = np.maximum(own.runs - (latest.counts > 0).sum(axis=0), 0)
    before = replace(
        own,
        count=count,
        total=(own.total - latest.sums.sum(axis=0)) * (count > 0),
        runs=runs,
        last_run=np.minimum(own.last_run, reference.runs[stop - 1]),
        events=np.minimum(own.events, runs[:, None]),
        streak=0 * own.streak,
        last_event=0 * own.last_event,
    )
    cases = _updated(known, columns, before)
    return replace(
        reference,
        runs=reference.runs[:stop],
        times_s=reference.times_s[:stop],
        cases=replace(cases, cusum=0 * cases.cusum),
        groups={
            name: replace(group, weights=group.weights[:stop], levels=group.levels[:stop])
            for name, group in reference.groups.items()
        },
        lag_sums=reference.lag_sums[:stop],
        is_suspect=False,
    )


def with_case_restarted(reference: Reference, key: str) -> Reference:
    kept = np.flatnonzero([each != key for each in reference.cases.keys])
    return replace(reference, cases=_selected(reference.cases, kept))


def with_case_totals(
    reference: Reference, cases: list[TrackedCase], count: Floats, total: Floats
) -> Reference:
    """Give new versions of cases a record, as if they had been in the reference's runs."""
    known = reference.cases
    # It had as many results in a run as its earlier versions.
    repeats = {
        TrackedCase.of_key(key).id: count / runs
        for key, count, runs in zip(known.keys, known.count, known.runs, strict=True)
        if runs
    }
    known, columns = with_cases(known, [each.key for each in cases])
    totals = replace(
        _selected(known, columns),
        count=count,
        total=total,
        runs=np.round(count / [repeats.get(each.id, 1) for each in cases]),
        last_run=np.full(len(cases), reference.runs[-1]),
    )
    return replace(reference, cases=_updated(known, columns, totals))


def without_case_evidence(reference: Reference, key: str) -> Reference:
    cases = reference.cases
    is_other = np.array([each != key for each in cases.keys])[:, None, None]
    return replace(reference, cases=replace(cases, cusum=cases.cusum * is_other))


def with_cases(totals: CaseTotals, keys: list[str]) -> tuple[CaseTotals, Ints]:
    """The totals with empty entries for the keys that are new, and the place of every key."""
    places = {key: place for place, key in enumerate(totals.keys)}
    columns = np.array([places.setdefault(key, len(places)) for key in keys], np.int64)
    if added := len(places) - len(totals.keys):
        arrays = {name: getattr(totals, name) for name in _ARRAYS}
        padded = {
            n: np.concatenate([a, np.zeros((added, *a.shape[1:]))]) for n, a in arrays.items()
        }
        totals = CaseTotals(tuple(places), **padded)
    return totals, columns


def _selected(totals: CaseTotals, columns: Ints) -> CaseTotals:
    keys = tuple(totals.keys[column] for column in columns.tolist())
    return CaseTotals(keys, **{name: getattr(totals, name)[columns] for name in _ARRAYS})


def _updated(totals: CaseTotals, columns: Ints, part: CaseTotals) -> CaseTotals:
    arrays = {name: getattr(totals, name).copy() for name in _ARRAYS}
    for name, array in arrays.items():
        array[columns] = getattr(part, name)
    return CaseTotals(totals.keys, **arrays)
