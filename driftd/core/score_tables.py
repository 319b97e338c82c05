"""Scores on their way into the store, and what became of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from driftd.core.history import TrackedCase

if TYPE_CHECKING:
    from numpy.typing import NDArray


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


@dataclass(frozen=True)
class Taken:
    """What an import did to one history. The counts of results are of the new runs."""

    runs: int = 0
    passed: int = 0
    failed: int = 0
    unknown: int = 0
    known_runs: int = 0
    # Values that joined runs which were already stored, and those that contradicted them.
    joined_values: int = 0
    refused_values: int = 0
    # Something went in before the last stored run, so detectors have to start again.
    changed_past: bool = False
