"""What detectors remember between runs, so that none has to read all of history again.

Cases are named by `TrackedCase.key` and runs by their number. Values are on the scale of the
tests: the logarithm for amounts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from driftd.core.findings import Explanation


@dataclass(frozen=True)
class Exclusion:
    """Runs from `start` up to `stop` that are no part of the reference."""

    start: int
    stop: int
    cases: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Departure:
    """One announced change, frozen with what it takes to tell whether it has gone."""

    # 1 if the metric rose, -1 if it fell.
    direction: Literal[1, -1]
    onset_run: int
    found_run: int
    weights: Mapping[str, float]
    # Each case's long-run variance for one result, at the reference level and at the new one.
    variance_before: Mapping[str, float]
    variance_after: Mapping[str, float]
    least_effect: float


@dataclass(frozen=True)
class Episode:
    """A stretch away from the reference: an open incident, or an improvement on trial."""

    # Each case's count and total before the onset.
    reference: Mapping[str, tuple[float, float]]
    departures: tuple[Departure, ...]
    # The first run that may be affected.
    start_run: int
    # Tests for further worsening compare with the runs from here on.
    anchor_run: int
    explanation: Explanation


@dataclass(frozen=True)
class MetricWatch:
    # Reference runs too old to be read one by one: a count and a total per case.
    archive: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    archived_runs: int = 0
    exclusions: tuple[Exclusion, ...] = ()
    # False while every value has been 0 or 1.
    graded: bool = False
    incident: Episode | None = None
    improvement: Episode | None = None
    # How many runs the latest test compared.
    reference_runs: int = 0
    # The latest run is far worse than usual, and the next will tell whether it stands alone.
    awaits_confirmation: bool = False


@dataclass(frozen=True)
class Streak:
    """The state of a rule that counts bad and good runs in a row."""

    is_open: bool = False
    # Runs in a row that speak against the present state.
    length: int = 0
    began_s: float = 0.0
    last_good_level: float | None = None


@dataclass(frozen=True)
class Tripwire:
    """Of one safety category."""

    has_failed: bool = False
    # The cases of an open breach, and the runs in a row that they have all passed since.
    breached_by: tuple[str, ...] = ()
    good_runs: int = 0


@dataclass(frozen=True)
class Watch:
    """The state of all detectors for one monitor and target."""

    next_run: int = 0
    metrics: Mapping[str, MetricWatch] = field(default_factory=dict)
    limits: Mapping[str, Streak] = field(default_factory=dict)
    outage: Streak = Streak()
    tripwires: Mapping[str, Tripwire] = field(default_factory=dict)

    @property
    def reference_runs(self) -> int:
        """Of the pass rate, or where there is none, of the metric that has most."""
        metrics = [self.metrics["pass"]] if "pass" in self.metrics else self.metrics.values()
        return max((each.reference_runs for each in metrics), default=0)

    @property
    def is_improving(self) -> bool:
        return any(
            self.metrics[name].improvement for name in self.metrics.keys() & {"pass", "score"}
        )
