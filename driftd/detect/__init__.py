"""Detectors: pure functions from a history to findings. docs/statistics.md has the method."""

from driftd.detect.attributes import AttributedResults, explaining_attribute
from driftd.detect.detector import Detector
from driftd.detect.detectors import (
    DETECTORS,
    DetectorState,
    accept_level,
    examine,
    first_needed_run,
)
from driftd.detect.drift.detector import DRIFT
from driftd.detect.drift.forecast import Effort, Forecast, typical_forecast
from driftd.detect.drift.state import DriftState
from driftd.detect.events import events_between
from driftd.detect.levels import run_levels
from driftd.detect.pooling import pooled
from driftd.detect.rules.safety import SAFETY

__all__ = [
    "DETECTORS",
    "DRIFT",
    "SAFETY",
    "AttributedResults",
    "Detector",
    "DetectorState",
    "DriftState",
    "Effort",
    "Forecast",
    "accept_level",
    "events_between",
    "examine",
    "explaining_attribute",
    "first_needed_run",
    "pooled",
    "run_levels",
    "typical_forecast",
]
