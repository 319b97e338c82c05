"""The scores of one monitor on one target, as detectors read them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from driftd.core.metrics import ERRORS, metric_named
from driftd.core.runs import PRICES
from driftd.core.stored import stored_fields

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# The id of the only case in a history that has just one value for each run.
RUN_MEAN = "all"


@dataclass(frozen=True)
class TrackedCase:
    """One version of a case, whose scores are followed from run to run."""

    id: str
    # The version at which this history began. checks/lineage.py says what an edit restarts.
    version: str = ""
    tags: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.version}:{self.id}"

    @staticmethod
    def of_key(key: str) -> TrackedCase:
        version, _, name = key.partition(":")
        return TrackedCase(name, version)

    @staticmethod
    def pool(tags: tuple[str, ...]) -> TrackedCase:
        """The case that stands for all results with these tags that have no case of their own."""
        return TrackedCase("/".join([RUN_MEAN, *sorted(tags)]), tags=tags)

    @staticmethod
    def is_pool_key(key: str) -> bool:
        return key.partition("/")[0] == f":{RUN_MEAN}"

    @property
    def is_pool(self) -> bool:
        return self.is_pool_key(self.key)


@dataclass(frozen=True)
class Observations:
    """The values of one metric, as parallel arrays sorted by run.

    `run` and `case` are indexes into a History.
    """

    run: NDArray[np.int64]
    case: NDArray[np.int64]
    value: NDArray[np.floating[Any]]

    @staticmethod
    def empty() -> Observations:
        # Commands that analyse nothing start faster without numpy.
        import numpy as np

        return Observations(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))

    def between(self, start: int, stop: int) -> Observations:
        """The observations of the runs from `start` up to, but not including, `stop`."""
        rows = slice(*self.run.searchsorted([start, stop]))
        return Observations(self.run[rows], self.case[rows], self.value[rows])

    def since(self, start: int) -> Observations:
        return self.between(start, 2**62)


@stored_fields("at what before after")
@dataclass(frozen=True)
class Event:
    """A change of setup between one run and the next, such as a new prompt or model.

    A `revision` is a change in how driftd measures. Its `after` lists what was revised.
    """

    at: datetime
    what: Literal[
        "model", "served model", "fingerprint", "prompt", "parameters", "judge", "revision"
    ]
    before: str
    after: str

    def revises(self, metric: str) -> bool:
        """Whether the metric's values from before it cannot be compared with those after it."""
        if self.what in ("model", "prompt", "parameters"):
            # Whoever made this edit expects other replies, so reference replies start anew.
            return metric_named(metric).is_distance
        names = self.after.split(", ") if self.what == "revision" else []
        return metric in names or (metric == "cost_usd" and PRICES in names)


@dataclass(frozen=True, eq=False)
class History:
    """The scores of consecutive runs of one monitor on one target."""

    # Runs are numbered from 0 in the order in which they were stored, so a clock that jumps cannot
    # reorder them. This history holds the runs numbered `first_run` and up.
    first_run: int
    times_s: NDArray[np.floating[Any]]
    cases: tuple[TrackedCase, ...]
    # Unknown results are absent from every metric.
    metrics: Mapping[str, Observations]
    # One for each result: 1 if it is unknown, else 0.
    errors: Observations
    # For each kind of check, the results in which it failed.
    failed_checks: Mapping[str, Observations] = field(default_factory=dict)
    # For the metrics that checks give, if checks were edited: values that can be compared with
    # earlier ones, because each case's values come from the same checks throughout.
    comparable: Mapping[str, Observations] = field(default_factory=dict)
    # At the run in which a case has lost a check that used to fail: its earlier results, graded
    # by the checks that are left. Its new history of `pass` starts from them.
    regraded: Observations = field(default_factory=Observations.empty)
    events: tuple[Event, ...] = ()
    # By run number: the commonest kind of failure in the run, and its message.
    error_causes: Mapping[int, tuple[str, str]] = field(default_factory=dict)

    # Reads this history again from an earlier run on, with one metric. None if it starts at run 0.
    read_earlier: Callable[[int, str], History] | None = None

    def observed(self, metric: str) -> Observations:
        if metric == ERRORS.name:
            return self.errors
        return self.metrics.get(metric, Observations.empty())

    def reaching_back(self, run: int, metric: str) -> History:
        """A history that ends where this one does, and has the metric from `run` on."""
        if max(run, 0) >= self.first_run or self.read_earlier is None:
            return self
        return self.read_earlier(max(run, 0), metric)

    @property
    def next_run(self) -> int:
        return self.first_run + len(self.times_s)


@dataclass(frozen=True)
class ScoreTable:
    """One suite's scores on one model. An unknown result has only a row for `error`."""

    suite: str
    target: str
    times_s: NDArray[Any]
    cases: Sequence[TrackedCase]
    metrics: Sequence[str]
    # Parallel arrays. `run`, `case` and `metric` are indexes into the three lists above.
    run: NDArray[Any]
    case: NDArray[Any]
    repeat: NDArray[Any]
    metric: NDArray[Any]
    value: NDArray[Any]
    # The metric that says whether a result passed, if any does.
    verdict: str | None = "pass"
    # The metric that is stored as `pass`, in each result that has no `pass` of its own.
    pass_metric: str | None = None
