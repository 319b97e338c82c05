"""Detectors: pure functions from a history to findings. docs/statistics.md has the method."""

from driftd.detect.archive import first_needed_run
from driftd.detect.examine import accept_level, examine, wants_confirming_run
from driftd.detect.forecast import Effort, Forecast, assumed_history

__all__ = [
    "Effort",
    "Forecast",
    "accept_level",
    "assumed_history",
    "examine",
    "first_needed_run",
    "wants_confirming_run",
]
