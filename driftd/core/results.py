"""The result of running one case once, and the scores that it is made of."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from driftd.core.cases import JUDGED_MARK, is_judged
from driftd.core.fingerprints import FirstToken
from driftd.core.stored import stored_fields
from driftd.core.transcripts import Failure, ToolCall

Status = Literal["pass", "fail", "unknown"]


@stored_fields("status reason metric value check kind failed_parts named_values")
@dataclass(frozen=True)
class Score:
    """One check's verdict. `value` is a number to watch for drift, under the name `metric`."""

    status: Status
    reason: str = ""
    metric: str | None = None
    value: float | None = None
    # The check's title, or else its label. `kind` is the label, if there is a title.
    check: str = ""
    kind: str = ""
    # Of a check that tests several things, such as the fields of an object: those that failed.
    failed_parts: tuple[str, ...] = ()
    # Further numbers to watch, each with its metric.
    named_values: tuple[tuple[str, float], ...] = ()

    @property
    def label(self) -> str:
        return self.kind or self.check

    @property
    def failures(self) -> tuple[str, ...]:
        """The names under which alerts and reports count it, if it failed."""
        if self.status != "fail":
            return ()
        if self.kind:
            return (self.check + JUDGED_MARK * is_judged(self.kind), *self.failed_parts)
        return self.failed_parts or (self.check,)

    @staticmethod
    def of(passed: bool, reason: str) -> "Score":
        return Score("pass" if passed else "fail", reason)

    @staticmethod
    def unknown(reason: str) -> "Score":
        return Score("unknown", reason)


@stored_fields("name type number text")
@dataclass(frozen=True)
class Evaluation:
    """What one of the user's own metrics said about a call in an experiment."""

    name: str
    # `none` means that the metric gave no value, and `error` that it raised an exception.
    type: Literal["bool", "int", "float", "str", "none", "error"]
    number: float | None = None
    text: str | None = None


@stored_fields("id prompt_name prompt_hash system user vars stop_reason evaluations")
@dataclass(frozen=True)
class Call:
    """One model call in an experiment: what was sent, and how it was evaluated."""

    id: str
    prompt_name: str
    # A hash of the templates. `system` and `user` are the texts that were sent.
    prompt_hash: str
    system: str | None
    user: str
    # As JSON, with sorted keys.
    vars: str
    stop_reason: str | None = None
    evaluations: tuple[Evaluation, ...] = ()


@stored_fields(
    "case status version tags repeat scores metrics reply reasoning tool_calls input_tokens "
    "served_model fingerprint stamp failure error scripts is_ungraded call input_version "
    "check_ids attributes trace_id prompt first_token"
)
@dataclass(frozen=True)
class Result:
    """The outcome of running one case once: its status, scores, metrics and reply."""

    case: str
    status: Status
    version: str = ""
    tags: tuple[str, ...] = ()
    repeat: int = 0
    scores: tuple[Score, ...] = ()
    # The values that detectors read. `pass` is absent unless every check could be evaluated.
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
    # The result is unknown only because it has no check that passes or fails. This does not count
    # as an outage.
    is_ungraded: bool = False
    call: Call | None = None
    # The parts of `version`. They tell the store what an edit has left unchanged.
    input_version: str = field(default="", compare=False)
    check_ids: tuple[str, ...] = field(default=(), compare=False)
    # Named facts about the result, other than the served model and the system fingerprint.
    attributes: Mapping[str, str] = field(default_factory=dict)
    trace_id: str | None = None
    # What the user said, in all turns.
    prompt: str | None = field(default=None, compare=False)
    # Only in a fingerprint monitor's run.
    first_token: FirstToken | None = field(default=None, compare=False)

    @property
    def is_error(self) -> bool:
        """Whether it counts towards an outage."""
        return self.status == "unknown" and not self.is_ungraded

    @property
    def reason(self) -> str:
        """Why it did not pass."""
        reasons = [f"{s.check}: {s.reason}" for s in self.scores if s.status == self.status]
        return "" if self.status == "pass" else "; ".join(reasons) or self.error or ""


def numbered(results: Iterable[Result]) -> tuple[Result, ...]:
    """Set each result's `repeat`, by counting the earlier results of the same case."""
    seen, done = Counter[str](), []
    for result in results:
        done.append(replace(result, repeat=seen[result.case]))
        seen[result.case] += 1
    return tuple(done)


def total_cost(results: Iterable[Result]) -> float | None:
    costs = [each.metrics["cost_usd"] for each in results if "cost_usd" in each.metrics]
    return sum(costs) if costs else None
