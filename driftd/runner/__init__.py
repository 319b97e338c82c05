"""Run suites on targets, concurrently. Nothing here touches the database."""

from driftd.runner.allowance import Allowance
from driftd.runner.caller import Tally
from driftd.runner.follow_ups import with_failures_retried, with_judge_tested
from driftd.runner.runner import Runner

__all__ = ["Allowance", "Runner", "Tally", "with_failures_retried", "with_judge_tested"]
