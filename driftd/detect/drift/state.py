"""What the drift detector remembers between runs. Its size does not grow with the history.

Cases are named by `TrackedCase.key` and runs by their number. Values are on the test scale.
"""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from driftd.core import (
    ERRORS,
    FINGERPRINT,
    QUALITY_METRICS,
    WORDING,
    Explanation,
    metric_named,
    stored_fields,
)
from driftd.detect.drift import parameters as p
from driftd.detect.drift.scale import Direction
from driftd.stats import Floats


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()


def _unpacked(text: str) -> bytes:
    try:
        return zlib.decompress(base64.b64decode(text))
    except zlib.error as error:
        raise ValueError(error) from None


# As JSON numbers, the arrays of a large suite would take megabytes and be slow to read.
Array = Annotated[
    Floats,
    PlainValidator(lambda stored: np.frombuffer(_unpacked(stored[1]), "<f8").reshape(stored[0])),
    PlainSerializer(lambda array: [array.shape, _packed(array.astype("<f8").tobytes())]),
]
Keys = Annotated[
    tuple[str, ...],
    PlainValidator(lambda stored: tuple(json.loads(_unpacked(stored)))),
    PlainSerializer(lambda keys: _packed(json.dumps(keys).encode())),
]


@stored_fields("keys count total runs last_run last_deviation steps streak events last_event cusum")
@dataclass(frozen=True, eq=False)
class CaseTotals:
    """Running summaries of each case. The first axis of every array is the case."""

    keys: Keys = ()
    # The number of its results, and their sum.
    count: Array = field(default_factory=lambda: np.zeros(0))
    total: Array = field(default_factory=lambda: np.zeros(0))
    # The number of runs in which it had a result, and the latest of them.
    runs: Array = field(default_factory=lambda: np.zeros(0))
    last_run: Array = field(default_factory=lambda: np.zeros(0))
    # For graded values: its latest distance from its mean, and the sum of the steps between these.
    last_deviation: Array = field(default_factory=lambda: np.zeros(0))
    steps: Array = field(default_factory=lambda: np.zeros(0))
    # What its present streak of like results has added to the cases' autocorrelation.
    streak: Array = field(default_factory=lambda: np.zeros(0))
    # For each direction: the number of its events, whether its latest result was one, and the
    # CUSUM statistic of each alternative. single_cases.py says what an event is.
    events: Array = field(default_factory=lambda: np.zeros((0, 2)))
    last_event: Array = field(default_factory=lambda: np.zeros((0, 2)))
    cusum: Array = field(default_factory=lambda: np.zeros((0, 2, len(p.CASE_ALTERNATIVES))))


@stored_fields("runs weight level")
@dataclass(frozen=True)
class LevelTotals:
    """Several runs of one group: their number, their total weight and their mean level."""

    runs: float = 0.0
    weight: float = 0.0
    level: float = 0.0

    def including(self, weights: Floats, levels: Floats, share: float = 1.0) -> "LevelTotals":
        """With more runs, each of which counts as this share of a run."""
        weight = self.weight + share * float(weights.sum())
        total = self.weight * self.level + share * float(weights @ levels)
        runs = self.runs + share * int((weights > 0).sum())
        return LevelTotals(runs, weight, total / weight if weight else 0.0)


@stored_fields("weights levels earlier settled hours left_out")
@dataclass(frozen=True, eq=False)
class GroupLevels:
    """The level of one group of cases in each kept run. A weight of 0 means that it had none."""

    weights: Array = field(default_factory=lambda: np.zeros(0))
    levels: Array = field(default_factory=lambda: np.zeros(0))
    # The runs that are no longer kept one by one.
    earlier: LevelTotals = LevelTotals()
    # The same runs, as the tests see them. Later ones count less and less, so that a slide that
    # outlasts the kept runs cannot drag its own reference along.
    settled: LevelTotals = LevelTotals()
    # The recent ones of those, by hour: rows of time, weight and mean level.
    hours: Array = field(default_factory=lambda: np.zeros((0, 3)))
    # In the same form, the runs of recent changes that went away again. They may be a cycle.
    left_out: Array = field(default_factory=lambda: np.zeros((0, 3)))


@stored_fields(
    "next_run first_run first_time_s runs times_s earlier_runs cases groups lag_sums outliers "
    "outlier_count waiting_runs is_suspect"
)
@dataclass(frozen=True, eq=False)
class Reference:
    """The runs that new runs are compared with, as running summaries."""

    # The first run that has been neither added nor set aside.
    next_run: int = 0
    first_run: int = 0
    first_time_s: float = 0.0
    # The numbers and times of the kept runs, and how many came before those.
    runs: Array = field(default_factory=lambda: np.zeros(0))
    times_s: Array = field(default_factory=lambda: np.zeros(0))
    earlier_runs: int = 0
    cases: CaseTotals = field(default_factory=CaseTotals)
    # By "suite", "steady:DIRECTION" or "tag:NAME".
    groups: Mapping[str, GroupLevels] = field(default_factory=dict)
    # For each kept run, the three sums from which the cases' autocorrelation is estimated.
    lag_sums: Array = field(default_factory=lambda: np.zeros((0, 3)))
    # The latest bad outliers that were set aside, by their place among the runs, and all of them.
    outliers: tuple[int, ...] = ()
    outlier_count: int = 0
    # While it is empty: the number of runs that wait until there are enough to start from.
    waiting_runs: int = 0
    # The latest run is a bad outlier, and the next run will show whether it stands alone.
    is_suspect: bool = False

    @property
    def size(self) -> int:
        return self.earlier_runs + len(self.runs)

    @property
    def runs_per_case(self) -> int:
        """How many runs stand behind the typical result of the latest run."""
        cases = self.cases
        if not (latest := cases.last_run == self.runs[-1:].sum()).any():
            return self.waiting_runs
        return int(np.median(cases.runs[latest]))


@stored_fields(
    "direction found_run keys before exposure variance_before variance_after "
    "reference_variance least_effect cycle size_at_alarm runs totals last_level untried_runs"
)
@dataclass(frozen=True, eq=False)
class Departure:
    """One change that was found, with what it takes to tell whether it has gone."""

    direction: Direction
    found_run: int
    # Its cases, their means before it, and how much of it each one carried, around a mean of 1.
    keys: Keys
    before: Array
    exposure: Array
    # The long-run variance of one result before and after it, and the variance of the reference.
    variance_before: float
    variance_after: float
    reference_variance: float
    least_effect: float
    # The known cycle of its cases, so that a good hour is not taken for a recovery.
    cycle: Array
    # The mean excess over the reference from its onset until it was found.
    size_at_alarm: float = 0.0
    # The latest runs since its onset. `totals` has one row more: the running sums before each run
    # of results, exposure, excess over the reference, squared steps between runs, and runs.
    runs: Array = field(default_factory=lambda: np.zeros(0))
    totals: Array = field(default_factory=lambda: np.zeros((1, 5)))
    last_level: float | None = None
    # For how many runs in a row the cases that carried it have not been tried.
    untried_runs: int = 0


@stored_fields("explanation departures reference onset_run is_regraded")
@dataclass(frozen=True, eq=False)
class Episode:
    """A time away from the reference: an open incident, or an improvement on trial."""

    explanation: Explanation
    departures: tuple[Departure, ...]
    # Frozen as it was before the earliest possible onset.
    reference: Reference
    # The first run that is surely at the new level.
    onset_run: int
    # A check that its cases were failing has been removed since, so its end may be no recovery.
    is_regraded: bool = False


@stored_fields("reference is_graded incident improvement recovered_run reference_runs")
@dataclass(frozen=True, eq=False)
class MetricState:
    """What the detector remembers about one metric."""

    # While an incident is open this holds the runs since its onset, to find further changes.
    reference: Reference = field(default_factory=Reference)
    # False while every value has been 0 or 1.
    is_graded: bool = False
    incident: Episode | None = None
    improvement: Episode | None = None
    # The first run that was back to normal after the last incident.
    recovered_run: int | None = None
    reference_runs: int = 0

    @property
    def normal(self) -> Reference:
        """The runs that stand for the normal level."""
        return self.incident.reference if self.incident else self.reference


@stored_fields("metrics")
@dataclass(frozen=True)
class DriftState:
    """What the drift detector remembers, for each metric."""

    metrics: Mapping[str, MetricState] = field(default_factory=dict)

    @property
    def reference_runs(self) -> int:
        """Of the pass rate or, where there is none, of the score that has most."""
        scores = {name: each for name, each in self.metrics.items() if name != ERRORS.name}
        if FINGERPRINT in scores:
            # The first run of its reference has no value.
            return scores[FINGERPRINT].reference_runs + 1
        metrics = [scores["pass"]] if "pass" in scores else scores.values()
        return max((each.reference_runs for each in metrics), default=0)

    @property
    def is_improving(self) -> bool:
        return any(self.metrics[n].improvement for n in self.metrics.keys() & QUALITY_METRICS)

    @property
    def wants_confirming_run(self) -> bool:
        """Whether a score was so far off in the latest run that the next slot is too late."""
        return any(
            each.reference.is_suspect and not each.incident
            for name, each in self.metrics.items()
            if name not in (ERRORS.name, WORDING) and not metric_named(name).is_amount
        )
