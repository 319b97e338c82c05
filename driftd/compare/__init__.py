"""Compare runs with each other and with a baseline. Pure functions."""

from driftd.compare.differences import Difference, difference
from driftd.compare.gate import SEAL_REPEATS, Gated, resampling_budget, suspects, undecided
from driftd.compare.matrix import Matrix, matrix
from driftd.compare.snapshots import (
    Counts,
    Snapshot,
    baseline_text,
    count_results,
    counterpart,
    read_baseline,
)

__all__ = [
    "SEAL_REPEATS",
    "Counts",
    "Difference",
    "Gated",
    "Matrix",
    "Snapshot",
    "baseline_text",
    "count_results",
    "counterpart",
    "difference",
    "matrix",
    "read_baseline",
    "resampling_budget",
    "suspects",
    "undecided",
]
