"""A metric under a policy: the scale on which it is tested, and how large a change has to be."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from driftd.core import ERRORS, Metric, Policy
from driftd.detect.drift import parameters as p
from driftd.stats import Floats

# 1 is a rise and -1 is a fall.
Direction = Literal[1, -1]
DIRECTIONS: tuple[Direction, Direction] = (1, -1)


@dataclass(frozen=True)
class MetricScale:
    """Amounts are tested as logarithms, and other metrics as they are."""

    metric: Metric
    policy: Policy
    # Every value so far has been 0 or 1, so that a case's mean gives its variance.
    is_binary: bool = False

    @property
    def kind(self) -> str:
        return "amount" if self.metric.is_amount else "linear"

    @property
    def noise_kind(self) -> str:
        return "binary" if self.is_binary else self.kind

    @property
    def values(self) -> str:
        return "binary" if self.is_binary else "graded"

    @property
    def bad_directions(self) -> tuple[Direction, ...]:
        if self.metric.worse == "both":
            return DIRECTIONS
        return (1,) if self.metric.worse == "up" else (-1,)

    def to_test_scale(self, values: Floats) -> Floats:
        if self.metric.is_amount:
            return np.log(np.maximum(values, self.metric.smallest))
        return values

    def to_unit(self, level: float) -> float:
        if self.metric.is_amount:
            return float(np.exp(min(level, 700)))
        # Rounding removes what sums of many values leave behind, such as 0.9999999999999998.
        level = round(float(level), 12) + 0.0
        return min(max(level, 0.0), 1.0) if self.is_binary or self.metric.unit == "share" else level

    def size_at(self, level: ArrayLike) -> Floats:
        """What sizes on the test scale are relative to. A number above 1 is its own measure."""
        level = np.asarray(level, dtype=float)
        return np.ones_like(level) if self.metric.is_amount else np.maximum(np.abs(level), 1)

    def large_change(self, level: ArrayLike) -> Floats:
        large = p.LARGE_DISTANCE if self.metric.is_distance else p.LARGE_CHANGE[self.kind]
        return large * self.size_at(level)

    def least_effect(self, level: ArrayLike, one_case: bool = False) -> Floats:
        """The smallest change from `level` that is worth an alert. Both are on the test scale."""
        metric, before = self.metric, np.asarray(level, dtype=float)
        size = self.policy.least_effect.get(metric.name, metric.least_effect)
        factor = p.CASE_EFFECT_FACTOR[self.kind] if one_case else 1
        if metric.is_amount:
            least = np.log1p(np.maximum(size, metric.least_absolute * np.exp(-before)))
            return np.asarray(least * factor)
        return max(size, min(size * factor, 0.5)) * self.size_at(before)

    def least_change(self, level: ArrayLike, direction: ArrayLike) -> Floats:
        """Like `least_effect`, but a rare failure that doubles also matters."""
        least, metric = self.least_effect(level), self.metric
        is_literal = metric.name in self.policy.least_effect or metric is ERRORS
        if is_literal or not self.is_binary or metric.worse == "both":
            return least
        rate = np.where(np.asarray(direction) > 0, level, 1 - np.asarray(level))
        return np.minimum(least, np.maximum(rate, 1e-9))

    def least_for_runs(self, runs: Floats) -> Floats:
        """The smallest change that counts after so few runs.

        A busy server raises a distance for a few runs, by much more than its usual noise. A changed
        model stays changed. So a distance that rose by less than a large change must last longer.
        """
        return self.metric.is_distance * p.LARGE_DISTANCE * np.sqrt(p.STEP_WINDOWS[0] / runs)
