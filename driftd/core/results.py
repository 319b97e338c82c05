"""What a run yields."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from driftd.core.calls import Call
from driftd.core.transcripts import Failure, ToolCall

Status = Literal["pass", "fail", "unknown"]


@dataclass(frozen=True)
class Score:
    """One check's verdict. `value` is a number to watch for drift, under the name `metric`."""

    status: Status
    reason: str = ""
    metric: str | None = None
    value: float | None = None
    check: str = ""

    @staticmethod
    def of(passed: bool, reason: str) -> "Score":
        return Score("pass" if passed else "fail", reason)

    @staticmethod
    def unknown(reason: str) -> "Score":
        return Score("unknown", reason)


@dataclass(frozen=True)
class Result:
    case: str
    status: Status
    version: str = ""
    tags: tuple[str, ...] = ()
    repeat: int = 0
    scores: tuple[Score, ...] = ()
    # What detectors may read. `pass` is absent unless every check could be evaluated.
    metrics: Mapping[str, float] = field(default_factory=dict)
    reply: str | None = None
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    input_tokens: int | None = None
    served_model: str | None = None
    fingerprint: str | None = None
    stamp: str | None = None
    failure: Failure | Literal["check"] | None = None
    error: str | None = None
    # Writing systems in the reply that the case's input does not use. None if there is no reply.
    scripts: tuple[str, ...] | None = None
    # It is unknown only because nothing was asked that passes or fails, which is no outage.
    is_ungraded: bool = False
    call: Call | None = None

    @property
    def reason(self) -> str:
        """Why it did not pass."""
        reasons = [f"{s.check}: {s.reason}" for s in self.scores if s.status == self.status]
        return "" if self.status == "pass" else "; ".join(reasons) or self.error or ""


@dataclass(frozen=True)
class Anchor:
    """A frozen reply, and what the judge first made of it."""

    case: str
    version: str
    reply: str
    tool_calls: tuple[ToolCall, ...]
    scores: tuple[Score, ...]


@dataclass(frozen=True)
class Setup:
    """What was in place for a run. A difference from the run before is an event."""

    model: str = ""
    prompt: str = ""
    parameters: str = ""
    judge: str = ""


@dataclass(frozen=True)
class Run:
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
    # Including retries and the judge's calls.
    calls: int = 0
    spent_usd: float | None = None

    def count(self, status: Status) -> int:
        return sum(result.status == status for result in self.results)

    @property
    def served_model(self) -> str | None:
        return commonest([result.served_model for result in self.results])


@dataclass(frozen=True)
class RunSummary:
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
    # Replies that were the previous run's over again: the mark of a caching gateway.
    replayed: int = 0
    # The commonest reason for its unknown results.
    error: str | None = None
    # For an imported run whose `pass` values are shares, which counts cannot express.
    pass_share: float | None = None

    @staticmethod
    def of(run: Run) -> "RunSummary":
        counts = run.count("pass"), run.count("fail"), run.count("unknown")
        names = run.id, run.suite, run.target
        return RunSummary(
            *names,
            run.started_at,
            *counts,
            run.partial,
            run.served_model,
            run.spent_usd,
            run.monitored,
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
    runs: int = 0
    passed: int = 0
    failed: int = 0
    spent_usd: float = 0.0


def run_id(started_at: datetime, suffix: str) -> str:
    return f"{started_at:%Y%m%d-%H%M%S}-{suffix}"


def commonest(values: list[str | None]) -> str | None:
    counted = Counter(value for value in values if value).most_common(1)
    return counted[0][0] if counted else None
