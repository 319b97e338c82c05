"""The test for a step or a slope: the latest runs of one group against all runs before them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from driftd.detect.drift import parameters as p
from driftd.detect.drift.cycles import cycle_at, fitted_cycle
from driftd.detect.drift.noise import Belief, Setting, belief
from driftd.detect.drift.reference import Moments
from driftd.detect.drift.scale import MetricScale
from driftd.detect.drift.state import GroupLevels
from driftd.stats import CANDIDATES, Bools, Floats, Ints, ratio, running, tail_exponent

# A ramp's weights, spread evenly from 0 to 1, have the second and third moments of a step that is
# 3/4 as high and 16/27 as long.
_RAMP_HEIGHT, _RAMP_LENGTH = 3 / 4, 16 / 27


@dataclass(frozen=True)
class Windows:
    """Several windows of a series. Each is its rows from `start` up to `stop`."""

    start: Ints
    stop: Ints
    is_ramp: Bools
    # The weighted total in the window, less what no change would put there.
    excess: Floats
    # The variance of `excess`, if one result had a variance of 1.
    information: Floats
    # The mean of the results at the window's end, and their least variance and skew.
    level: Floats
    variance: Floats
    skew: Floats

    def __getitem__(self, chosen: Bools | Ints) -> "Windows":
        return Windows(*(getattr(self, each.name)[chosen] for each in fields(self)))

    @property
    def change(self) -> Floats:
        """The fitted change at the window's last run."""
        return ratio(self.excess, self.information)

    @property
    def runs(self) -> Floats:
        """The length of the step that it amounts to."""
        runs: Floats = (self.stop - self.start) * np.where(self.is_ramp, _RAMP_LENGTH, 1)
        return runs


class LevelSeries:
    """The runs in which one group had a level, with known cycles removed.

    `moments` describes the last of the kept runs. Slow estimates use only the first `fitted` of
    them, so that nothing here reads a run that is later than a window's end.
    """

    def __init__(
        self, group: GroupLevels, times_s: Floats, fitted: int, moments: Moments, scale: MetricScale
    ) -> None:
        self.group, self.scale = group, scale
        # The place of each of its rows among the kept runs.
        self.places = places = np.flatnonzero(group.weights > 0)
        self.times_s, self.weights, levels = (
            times_s[places],
            group.weights[places],
            group.levels[places],
        )
        self._fitted = int(places.searchsorted(fitted))
        past = np.vstack([group.hours, np.c_[self.times_s, self.weights, levels][: self._fitted]])
        self.cycle = fitted_cycle(past, group.left_out)
        self.levels = levels - cycle_at(self.times_s, self.cycle)
        # Of all runs before each row: their weight and their mean level.
        settled, self.earlier_runs = group.settled, int(np.ceil(group.settled.runs))
        self.weight = settled.weight + running(self.weights)
        self._total = settled.weight * settled.level + running(self.weights * self.levels)
        self.mean = ratio(self._total, self.weight)
        self._moments, self._first_new = moments, len(times_s) - len(moments.mean)

    def __len__(self) -> int:
        return len(self.places)

    def moments_at(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """The mean, least variance and skew of one result, as known at these rows."""
        new, moments = self.places[rows] - self._first_new, self._moments
        level = moments.mean[new]
        if self.scale.is_binary:
            return level, np.maximum(moments.variance[new], 1e-12), moments.skew[new]
        least = (p.LEAST_NOISE_SHARE * self.scale.least_effect(level)) ** 2
        return level, np.maximum(least * self.results_per_run(rows + 1), 1e-24), 0 * level

    def absorbed(self, place: int) -> float:
        """How far the plain mean of the runs before a place has moved from the settled one."""
        before = self.group.weights[:place], self.group.levels[:place]
        plain, settled = (
            each.including(*before) for each in (self.group.earlier, self.group.settled)
        )
        return plain.level - settled.level

    def results_per_run(self, stops: Ints) -> Floats:
        return self.weight[stops] / (stops + self.earlier_runs)

    def windows(self, starts: Ints, stops: Ints, is_ramp: Bools) -> Windows:
        exposure = squares = self.weight[stops] - self.weight[starts]
        total = self._total[stops] - self._total[starts]
        # A ramp weighs the rows of its window by 1 / length, 2 / length, and so on up to 1.
        by_row, by_square, total_by_row = (each[stops] - each[starts] for each in self._by_row)
        origin, length = starts - 1.0, stops - starts
        lifted = by_row - origin * exposure
        squares = np.where(is_ramp, (by_square - origin * (by_row + lifted)) / length**2, squares)
        exposure = np.where(is_ramp, lifted / length, exposure)
        total = np.where(is_ramp, (total_by_row - origin * total) / length, total)
        excess = total - exposure * self.mean[stops]
        information = np.maximum(squares - exposure**2 / self.weight[stops], 1e-12)
        return Windows(starts, stops, is_ramp, excess, information, *self.moments_at(stops - 1))

    def exponent(self, of: Windows) -> Floats:
        """The evidence if results were independent and of the least variance (z**2 / 2)."""
        variance = of.information * of.variance
        if not self.scale.is_binary:
            return of.excess**2 / (2 * variance)
        share = (self.weight[of.stop] - self.weight[of.start]) / self.weight[of.stop]
        share *= of.runs / (of.stop - of.start)
        # Rare events have a long tail on the side of whichever period is the shorter.
        side = np.sign(of.excess) * np.sign(0.5 - share) * np.where(of.is_ramp, _RAMP_HEIGHT, 1)
        size = np.abs(of.excess)
        exponent = tail_exponent(size, variance, np.maximum(of.skew * side, 0), share)
        # Rare failures and rare passes have opposite skews. These cancel in the sum, but the tail
        # of the sum is at least as long as that of either part.
        new = self.places[of.stop - 1] - self._first_new
        for part in self._moments.parts:
            own = of.information * np.maximum(part.variance[new], 1e-12)
            jump = np.maximum(part.skew[new] * side, 0)
            exponent = np.minimum(exponent, tail_exponent(size, own, jump, share))
        return exponent

    def belief(self, of: Windows, is_rough: bool = False) -> Belief:
        """The noise that the runs show once each window's change has been taken out of them.

        That is what keeps a slide from being learnt as noise. The rough form is much quicker, and
        serves only to rule windows out.
        """
        in_window = (self.weight[of.stop] - self.weight[of.start]) / (of.stop - of.start)
        growth = np.maximum(in_window / self.results_per_run(of.stop), 1)
        sizes = of.runs, of.stop + self.earlier_runs - of.runs, growth
        if_white, efficiency = (of.excess**2 / of.information)[:, None], None
        if is_rough:
            explained = if_white / CANDIDATES.inflation(*sizes)
        else:
            z = np.array([*map(self._fitted_z, of.start, of.stop, of.is_ramp)])
            explained = np.maximum(z * np.sign(of.excess)[:, None], 0) ** 2
            # Shared noise counts for more in a larger run, which the residuals do not show yet.
            grown = CANDIDATES.inflation(*sizes) / CANDIDATES.inflation(*sizes[:2], 0 * growth + 1)
            efficiency = ratio(explained, if_white) / grown
        squares = self.squared_errors[of.stop] - explained
        return belief(self.scale, self.setting(of.stop), squares, efficiency, *sizes)

    def _fitted_z(self, start: int, stop: int, is_ramp: bool) -> Floats:
        """For each candidate: the change over its standard error, by generalised least squares."""
        change = np.arange(1, stop - start + 1) if is_ramp else np.ones(stop - start)
        rows = slice(start, stop)
        # The change shows in the residuals less and less, as the mean before each run takes it in.
        trace = change - running(change * self.weights[rows])[:-1] / self.weight[rows]
        errors = CANDIDATES.prediction_errors(trace * self._root_information[rows])
        return ratio((errors * self._errors[rows]).sum(axis=0), np.sqrt((errors**2).sum(axis=0)))

    def setting(self, stops: Ints) -> Setting:
        level, variance, _ = self.moments_at(stops - 1)
        runs = stops - 1.0 - (self.earlier_runs == 0)
        per_run, gap_s = self.results_per_run(stops), self.gap_s[stops - 1]
        return Setting(variance, self.scatter[stops], level, per_run, gap_s, runs)

    def clear_dispersion(self, places: Ints) -> Floats:
        """At each new place: how much more the runs vary than independent results would.

        It is 1 unless it is clearly more. Otherwise it is the high end of the estimate's interval.
        """
        rows = np.maximum(self.places.searchsorted(places, "right") - 1, 0)
        estimate = ratio(self.scatter[rows + 1], self._moments.variance[places - self._first_new])
        # The scatter of n runs has a relative standard error of about sqrt(3 / n).
        margin = 1 + p.CLEAR_SDS * np.sqrt(3 / (rows + 1))
        return np.where(estimate > margin, estimate * margin, 1)

    def without_worst(self, one: Windows, most: int) -> Windows:
        """One window again, without its worst run, without its two worst runs, and so on."""
        start, stop = int(one.start[0]), int(one.stop[0])
        weights, above = self.weights[start:stop], self.levels[start:stop] - self.mean[start]
        shape = np.arange(1, stop - start + 1) / (stop - start) if one.is_ramp[0] else 0 * above + 1
        worst = np.argsort(-np.sign(one.excess) * weights * shape * above, kind="stable")[:most]
        weight, exposure, squares, total, shaped = (
            each.sum() - np.cumsum(each[worst])
            for each in (weights * f for f in (1, shape, shape**2, above, shape * above))
        )
        weight = weight + self.weight[start]
        excess = np.sign(one.excess) * (shaped - exposure * total / weight)
        same = one[np.zeros(len(worst), np.int64)]
        return Windows(
            same.start + np.minimum(np.arange(len(worst)) + 1, stop - start - 1),
            same.stop,
            same.is_ramp,
            np.sign(one.excess) * np.maximum(excess, 0),
            np.maximum(squares - exposure**2 / weight, 1e-6),
            same.level,
            same.variance,
            same.skew,
        )

    def without_best_before(self, one: Windows) -> Windows:
        """One window again, compared with the runs before it less the most favourable of them."""
        start, stop = int(one.start[0]), int(one.stop[0])
        if not start:
            return one
        pulls = self.weights[:start] * (self.levels[:start] - self.mean[stop])
        best = int((-np.sign(one.excess) * pulls).argmax())
        shape = np.arange(1, stop - start + 1) / (stop - start) if one.is_ramp[0] else 1
        exposure, weight = (self.weights[start:stop] * shape).sum(), self.weight[stop]
        rest = weight - self.weights[best]
        excess = one.excess + exposure * pulls[best] / rest
        information = np.maximum(one.information + exposure**2 * (1 / weight - 1 / rest), 1e-6)
        return replace(one, excess=excess * (excess * one.excess > 0), information=information)

    @cached_property
    def _by_row(self) -> tuple[Floats, Floats, Floats]:
        rows = np.arange(len(self), dtype=float)
        timed = self.weights * rows
        return running(timed), running(timed * rows), running(timed * self.levels)

    @cached_property
    def _root_information(self) -> Floats:
        root: Floats = np.sqrt(self.weights * self.weight[:-1] / self.weight[1:])
        return root

    @cached_property
    def _errors(self) -> Floats:
        return CANDIDATES.prediction_errors(self.residuals)

    @cached_property
    def residuals(self) -> Floats:
        """Each level less the mean before it, scaled to the variance of one result."""
        return (self.levels - self.mean[:-1]) * self._root_information

    @cached_property
    def squared_errors(self) -> Floats:
        """Before each row: the sum of each noise candidate's squared prediction errors."""
        return running(self._errors**2)

    @cached_property
    def scatter(self) -> Floats:
        """Before each row: the variance of one result, from differences between neighbouring runs.

        A slide adds next to nothing to those, and a step or an outlier is clipped.
        """
        sds = np.sqrt(1 / self.weights[1:] + 1 / self.weights[:-1])
        steps = np.abs(np.diff(self.levels)) / sds
        # Results that are mostly equal have a median step of 0, so steps of 0 are left out.
        usual = steps[: max(self._fitted - 1, 0)]
        if (usual > 1e-9).sum() >= p.LEAST_REFERENCE_RUNS:
            steps = np.minimum(steps, p.SCATTER_CLIP * np.median(usual[usual > 1e-9]))
        mean = ratio(running(steps), np.arange(len(self)))
        # For normal noise, the mean absolute value is sqrt(2 / pi) standard deviations.
        return np.concatenate([np.zeros(1), mean**2 * np.pi / 2])

    @cached_property
    def gap_s(self) -> Floats:
        """The recent mean time between runs, as known at each row."""
        rows = np.arange(len(self))
        back = np.maximum(rows - p.CADENCE_RUNS, 0)
        gaps = running(np.maximum(np.diff(self.times_s), 0))
        return np.clip(ratio(gaps - gaps[back], rows - back), 0.01, p.CYCLES[-1][0])
