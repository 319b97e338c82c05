"""Cases and suites: what is sent to a model, and how its reply is checked.

They are plain data, so that a job can be sent to another thread or process.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from driftd.core.text import plural
from driftd.core.values import Json

# A message in the format of OpenAI's chat API. Every provider translates from this format.
Message = Mapping[str, Json]
MOST_CASES = 20_000
TOO_MANY_CASES = f"a suite holds at most {MOST_CASES:,} cases; split it"
_JUDGED_CHECKS = ("llm_judge", "llm_score")
# A history has only the names of failed checks, so this follows a judged one that has a title.
JUDGED_MARK = " (judge)"


@dataclass(frozen=True)
class CheckSpec:
    """One check as a suite declares it: its name, expected value and options."""

    name: str
    value: Json = None
    options: Mapping[str, Json] = field(default_factory=dict)
    negated: bool = False
    # What the user calls it, with `name:`.
    title: str = ""
    # For a check of another tool's, which is not registered and which no driftd suite can name.
    factory: Callable[..., Any] | None = None

    @property
    def label(self) -> str:
        return f"not {self.name}" if self.negated else self.name

    @property
    def identity(self) -> Json:
        """All that decides its verdicts. Versions hash this, so its form must not change."""
        return {key: getattr(self, key) for key in ("name", "value", "options", "negated")}


@dataclass(frozen=True)
class Case:
    """One test: the messages to send, and the checks that the reply must pass."""

    id: str
    messages: tuple[Message, ...]
    checks: tuple[CheckSpec, ...]
    # A hash of the case's own input and checks. It does not cover the suite's prompt.
    version: str = ""
    # Further user turns, each sent after a reply.
    script: tuple[str, ...] = ()
    # Extra fields of the request, including `tools`.
    params: Mapping[str, Json] = field(default_factory=dict)
    vars: Mapping[str, str] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    # For a safety case: the canary in its system prompt. It is set only if a target's own canary
    # can be used in its place.
    planted_canary: str | None = None
    # A hash of its own input alone, and an id for each check that also covers the check's grader.
    input_version: str = ""
    check_ids: tuple[str, ...] = ()
    # By tool: the result that is sent back when the model calls it.
    tool_results: Mapping[str, str] = field(default_factory=dict)
    # By label: the revision of each check that grades this case's stored replies differently.
    revised_checks: Mapping[str, int] = field(default_factory=dict)
    # A fingerprint's prompt is sent without the target's system prompt and request fields, and its
    # answer is not graded.
    is_fingerprint: bool = False


@dataclass(frozen=True)
class Suite:
    """A named set of cases that are run together."""

    name: str
    cases: tuple[Case, ...]
    # Identifies the prompt that all cases share. A change to it is recorded as an event, and the
    # cases keep their history.
    prompt_version: str = ""
    params: Mapping[str, Json] = field(default_factory=dict)
    # Models that the suite file itself names, as PromptCheck's files do.
    models: tuple[str, ...] = ()
    judge: str | None = None
    embedder: str | None = None
    repeats: int = 1
    # The targets that a promptfoo config defines. One that cannot be run has the reason instead.
    targets: Mapping[str, Any] = field(default_factory=dict)
    # Added to its cases' ids where it is merged with other suites, which have the same ids.
    variant: str = ""
    # How many of its checks driftd cannot run, and was told to skip.
    skipped_checks: int = 0
    # What its templates have read from the environment. It is masked like a key.
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def skipped_note(self) -> str | None:
        skipped = f"{self.name}: skipped {plural(self.skipped_checks, 'check')}"
        return f"{skipped} that driftd cannot run" if self.skipped_checks else None


@dataclass(frozen=True)
class RunSpec:
    """What to run: a suite, on one target, some number of times.

    Targets are given by name. A judge or embedder is named only if a check needs it.
    """

    suite: Suite
    target: str
    judge: str | None = None
    embedder: str | None = None
    repeats: int = 1
    # Stop as soon as a case can no longer pass this share of its repeats.
    stop_below: float = 0

    @property
    def size(self) -> int:
        return len(self.suite.cases) * self.repeats

    @property
    def targets_used(self) -> list[str]:
        return [name for name in (self.target, self.judge, self.embedder) if name]


def is_judged(label: str) -> bool:
    """Whether the check with this label asks the judge."""
    return label.removeprefix("not ") in _JUDGED_CHECKS or label.endswith(JUDGED_MARK)
