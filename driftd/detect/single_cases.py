"""The test for one case breaking while the mean stays flat."""

from dataclasses import replace

import numpy as np

from driftd.detect.panel import Panel
from driftd.stats import (
    Bools,
    Contrast,
    Floats,
    Ints,
    burst_limit,
    log_bayes_factor,
    ratio,
    running,
)

_WORTH_A_LOOK_SDS = 3.5
_LEAST_CASE_RESULTS = 5


class SingleCases:
    """Every case is reduced to one event a run: it failed, or its value was far above its own."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        if not panel.binary:
            seen, nothing = (panel.counts > 0) * 1.0, np.zeros(len(panel.cases))
            far = _far_above_usual(panel) * seen
            self.events = replace(
                panel, counts=seen, sums=far, binary=True, archive=(nothing, nothing)
            )
        elif panel.counts.max(initial=0) > 1:
            # However many repeats it has, one run must not be able to convict a case.
            worth = 1 / np.sqrt(np.maximum(panel.counts, 1))
            self.events = replace(panel, counts=panel.counts * worth, sums=panel.sums * worth)
        else:
            self.events = panel

    def _inflation(self, rows: Ints, cases: Ints) -> Floats:
        """The variance inflation of a case that tends to repeat itself, or whose peers do."""
        columns, column = np.unique(cases, return_inverse=True)
        each = self.events.each_run
        residuals = ratio(each.excess[:, columns], np.sqrt(each.information[:, columns]))
        products = running(residuals[1:] * residuals[:-1])[rows - 1, column]
        squares, pooled = running(residuals**2)[rows, column], self.events.stickiness[rows]
        memory = np.clip((products + 8 * pooled) / (squares + 8), pooled, 0.95)
        inflation: Floats = (1 + memory) / (1 - memory)
        return inflation

    def candidates(self, contrast: Contrast, stops: Ints | slice) -> tuple[Ints, Ints]:
        """The comparisons and cases whose `events` contrast deserves the full test."""
        variance = contrast.information * self.events.case_variance[stops]
        rising = contrast.excess * np.abs(contrast.excess) > _WORTH_A_LOOK_SDS**2 * variance + 1e-9
        comparisons, cases = np.nonzero(rising)
        return comparisons, cases

    def evidence(self, starts: Ints, stops: Ints, cases: Ints) -> Floats:
        """The log Bayes factor for a new rate in each window, where the change is big enough."""
        count, total = self.events.totals.count, self.events.totals.sum
        trials_before, events_before = count[starts, cases], total[starts, cases]
        trials, events = count[stops, cases] - trials_before, total[stops, cases] - events_before
        factor = log_bayes_factor(events_before, trials_before, events, trials)
        known = trials_before >= _LEAST_CASE_RESULTS
        matters = known & self._big_enough(starts, stops, cases)
        expected = trials * (events_before + 0.25) / (trials_before + 0.5)
        limit = burst_limit(events - expected, expected, self.events.stickiness[starts])
        return np.where(
            matters, np.minimum(factor / self._inflation(starts, cases), limit), -np.inf
        )

    def _big_enough(self, starts: Ints, stops: Ints, cases: Ints) -> Bools:
        panel, totals = self.panel, self.panel.totals
        before = totals.mean[starts, cases]
        after = ratio(
            totals.sum[stops, cases] - totals.sum[starts, cases],
            totals.count[stops, cases] - totals.count[starts, cases],
        )
        return after - before >= panel.gauge.least_effect(panel.unmirrored(before), one_case=True)


def _far_above_usual(panel: Panel) -> Bools:
    """Which values rose by more than the case's own noise, and more than the run's other cases."""
    seen = (panel.counts > 0) & (panel.totals.count[:-1] > 0)
    usual = panel.totals.mean[:-1]
    rise = (ratio(panel.sums, panel.counts) - usual) * seen
    # Unseen cases sort last, which puts the median of the others at a known place.
    ordered = np.sort(np.where(seen, rise, np.inf), axis=1)
    middle = np.take_along_axis(ordered, np.maximum(seen.sum(axis=1) - 1, 0)[:, None] // 2, 1)
    own = (rise - np.where(np.isfinite(middle), np.maximum(middle, 0), 0)) * seen
    # Steps between neighbours measure noise without taking in a lasting change.
    steps, paired = np.zeros_like(own), np.zeros_like(own)
    paired[1:] = seen[1:] & seen[:-1]
    steps[1:] = np.abs(np.diff(own, axis=0))
    noise = ratio(running(steps * paired), running(paired))[:-1]
    least = panel.gauge.least_effect(panel.unmirrored(usual), one_case=True)
    far: Bools = own > np.maximum(0.75 * least, 1.25 * noise)
    return far
