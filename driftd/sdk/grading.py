"""A suite's checks on a text or a transcript that driftd did not ask for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from driftd import checks
from driftd.config import checks_in
from driftd.core import CallError, Message, Reply, Score, Status, Transcript
from driftd.sdk.snapshots import Embed

Judge = Callable[[Sequence[Message]], str]


@dataclass(frozen=True)
class Verdict:
    """True only if every check passed, so that it can be asserted."""

    status: Status
    scores: tuple[Score, ...]
    metrics: Mapping[str, float]

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __repr__(self) -> str:
        reasons = (f"; {s.check}: {s.reason}" for s in self.scores if s.status != "pass")
        return f"<{self.status}{''.join(reasons)}>"


@dataclass(frozen=True)
class _Graders:
    judge: Judge | None
    embedder: Embed | None

    def ask_judge(self, messages: Sequence[Message]) -> str:
        if self.judge is None:
            raise CallError("rejected", "pass judge=, a function from chat messages to a reply")
        return self.judge(messages)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if self.embedder is None:
            raise CallError("rejected", "pass embed=, a function from text to a vector")
        return [[float(x) for x in self.embedder(text)] for text in texts]


def grade(
    answer: Transcript | str,
    asserts: Iterable[str | dict[str, Any]] | dict[str, Any],
    *,
    judge: Judge | None = None,
    embed: Embed | None = None,
) -> Verdict:
    """`asserts` is written as in a suite.

    >>> grade("We open at nine.", [{"contains": "nine"}, {"max_length": 80}])
    <pass>
    """
    entries = [asserts] if isinstance(asserts, dict | str) else asserts
    if not (specs := [spec for entry in entries for spec in checks_in(entry)]):
        raise ValueError("there is no check, so nothing could fail")
    transcript = Transcript((), (Reply(answer),)) if isinstance(answer, str) else answer
    graded = checks.grade(specs, transcript, _Graders(judge, embed))
    return Verdict(graded.status, graded.scores, graded.metrics)
