"""Run suites on targets, concurrently. Nothing here touches the database."""

from driftd.runner.caller import Caller, Spending
from driftd.runner.conversation import converse
from driftd.runner.jobs import Job, TargetGraders
from driftd.runner.rechecks import with_failures_retried, with_judge_tested
from driftd.runner.runner import Runner
from driftd.runner.spending_limit import SpendingLimit

__all__ = [
    "Caller",
    "Job",
    "Runner",
    "Spending",
    "SpendingLimit",
    "TargetGraders",
    "converse",
    "with_failures_retried",
    "with_judge_tested",
]
