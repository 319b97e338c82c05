"""Run suites on targets, concurrently. Nothing here touches the database."""

from driftd.runner.caller import Caller, Spending
from driftd.runner.conversation import converse
from driftd.runner.fingerprinting import (
    HISTOGRAM_CALLS,
    HISTOGRAM_TEMPERATURE,
    LOGPROB_CALLS,
    Fingerprinter,
    TrialFailedError,
    applies_to,
)
from driftd.runner.jobs import Job, TargetGraders
from driftd.runner.rechecks import with_failures_retried, with_judge_tested
from driftd.runner.runner import Runner
from driftd.runner.spending_limit import SpendingLimit

__all__ = [
    "HISTOGRAM_CALLS",
    "HISTOGRAM_TEMPERATURE",
    "LOGPROB_CALLS",
    "Caller",
    "Fingerprinter",
    "Job",
    "Runner",
    "Spending",
    "SpendingLimit",
    "TargetGraders",
    "TrialFailedError",
    "applies_to",
    "converse",
    "with_failures_retried",
    "with_judge_tested",
]
