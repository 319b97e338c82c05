"""Runs, and summaries of them."""

import os
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from driftd.core.fingerprints import FingerprintMethod
from driftd.core.results import Result, Status
from driftd.core.stored import stored_fields

# The name of a monitor or suite, and the name of a target.
SeriesKey = tuple[str, str]
PRICES = "prices"


@stored_fields("model prompt parameters judge revisions")
@dataclass(frozen=True)
class Setup:
    """The model, prompt, parameters and judge of a run. A change between runs is an event."""

    model: str = ""
    prompt: str = ""
    parameters: str = ""
    judge: str = ""
    # As JSON: the revision of each check and metric that is past its first, and that of the prices.
    revisions: str = ""


@stored_fields(
    "id suite target started_at finished_at results setup monitored slot partial calls spent_usd "
    "fingerprint_method"
)
@dataclass(frozen=True)
class Run:
    """The results of running one suite on one target at one time."""

    id: str
    # The monitor's name, for a monitor's run.
    suite: str
    target: str
    started_at: datetime
    finished_at: datetime
    results: tuple[Result, ...]
    setup: Setup = Setup()
    # Only a monitor's runs are analysed for drift.
    monitored: bool = False
    # The scheduled time that this run stands for.
    slot: datetime | None = None
    # It was stopped before every case had run.
    partial: bool = False
    # The number of model calls, including retries and the judge's calls.
    calls: int = 0
    spent_usd: float | None = None
    # Set only if this run learnt something new about what its target supports.
    fingerprint_method: FingerprintMethod | None = None

    def count(self, status: Status) -> int:
        """An answer to a fingerprint's prompt has no verdict, and is not missing one either."""
        return sum(each.status == status and not each.first_token for each in self.results)

    @property
    def served_model(self) -> str | None:
        return commonest([result.served_model for result in self.results])


@dataclass(frozen=True)
class RunSummary:
    """A run's counts and totals, without its results."""

    id: str
    suite: str
    target: str
    started_at: datetime
    passed: int
    failed: int
    unknown: int
    partial: bool = False
    served_model: str | None = None
    spent_usd: float | None = None
    monitored: bool = False
    slot: datetime | None = None
    # How many replies were exact copies of the previous run's, which points to a caching gateway.
    replayed: int = 0
    # The commonest reason for its unknown results.
    error: str | None = None
    # The mean of `pass`, for an imported run whose `pass` values are shares. The counts above
    # cannot express those.
    pass_share: float | None = None

    @staticmethod
    def of(run: Run) -> "RunSummary":
        return RunSummary(
            id=run.id,
            suite=run.suite,
            target=run.target,
            started_at=run.started_at,
            passed=run.count("pass"),
            failed=run.count("fail"),
            unknown=run.count("unknown"),
            partial=run.partial,
            served_model=run.served_model,
            spent_usd=run.spent_usd,
            monitored=run.monitored,
        )

    @property
    def cache_warning(self) -> str | None:
        if 2 * self.replayed <= self.passed + self.failed:
            return None
        return (
            f"{self.replayed} replies repeat the run before, down to their id and time. "
            "A caching gateway is replaying them, which hides drift; turn its cache off."
        )

    @property
    def pass_rate(self) -> float | None:
        if self.pass_share is not None:
            return self.pass_share
        return self.passed / (self.passed + self.failed) if self.passed + self.failed else None


@dataclass(frozen=True)
class RunTotals:
    """The counts and cost of several runs, added up."""

    runs: int = 0
    passed: int = 0
    failed: int = 0
    spent_usd: float = 0.0
    unknown: int = 0

    @property
    def pass_rate(self) -> float | None:
        return self.passed / (self.passed + self.failed) if self.passed + self.failed else None


def run_id(started_at: datetime, suffix: str | None = None) -> str:
    """A run's id: its start time and a suffix, which is random unless one is given."""
    return f"{started_at:%Y%m%d-%H%M%S}-{suffix or os.urandom(4).hex()}"


def commonest(values: list[str | None]) -> str | None:
    counted = Counter(value for value in values if value).most_common(1)
    return counted[0][0] if counted else None
