"""Problems: the ways in which driftd itself can fail to do its job."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from driftd.core import stored_fields

# The ways in which one monitor can run without any error, and still see nothing.
BlindSpot = Literal["feed", "metric", "cases", "all fail", "cache", "fingerprint", "limit"]
ProblemKind = Literal[
    "store", "history", "set aside", "config", "run", "check", "channel", BlindSpot
]
BLIND_SPOTS: tuple[BlindSpot, ...] = get_args(BlindSpot)


@dataclass(frozen=True)
class ProblemWording:
    """What a person is told when a kind of problem begins and ends."""

    began: str
    next_step: str
    ended: str


_WORDING: dict[ProblemKind, ProblemWording] = {
    "store": ProblemWording(
        "driftd cannot use its database, so drift would go unseen",
        "Monitors still run, and driftd keeps trying to store and analyse their runs.",
        "driftd can use its database again",
    ),
    "history": ProblemWording(
        "driftd's database has lost stored runs, so drift could go unseen",
        "Put the file back, or `driftd restore` a backup. To go on without those runs, use "
        "`driftd restore --keep-current`.",
        "driftd has a history to compare with again",
    ),
    "set aside": ProblemWording(
        "driftd could not store a run and has set it aside, so drift could go unseen",
        "Other runs are still stored. Delete the file, or rename it to .json to try it again.",
        "driftd has no more runs set aside",
    ),
    "config": ProblemWording(
        "driftd cannot load its config or a suite",
        "Fix the file. Until then a running daemon keeps the old config, and `tick` runs nothing.",
        "driftd has loaded its config and suites again",
    ),
    "run": ProblemWording(
        "driftd cannot finish a monitor's run, so drift would go unseen",
        "Other monitors still run. The log has the details.",
        "driftd finishes its runs again",
    ),
    "check": ProblemWording(
        "a custom check gives driftd no answer, so drift could go unseen",
        "Its results are unknown until it answers. Fix it, or give it a longer `timeout_s`.",
        "custom checks answer driftd again",
    ),
    "channel": ProblemWording(
        "driftd cannot send alerts to one of its channels",
        "The alerts wait, and driftd keeps trying. `driftd status` lists them.",
        "driftd can send alerts to all its channels again",
    ),
    "feed": ProblemWording(
        "scores are not arriving, so drift would go unseen",
        "Look at the job that sends them. If such pauses are normal, set `longest_pause`.",
        "scores are arriving again",
    ),
    "metric": ProblemWording(
        "the scores of a metric are not arriving, so drift in it would go unseen",
        "Look at the evaluator that sends them.",
        "the scores of that metric are arriving again",
    ),
    "cases": ProblemWording(
        "some cases are never evaluated, so drift in them would go unseen",
        "`driftd run` shows their errors. Fix those cases, or take them out of the monitor.",
        "the cases that were never evaluated are fixed or gone",
    ),
    "all fail": ProblemWording(
        "every result fails, so no drop could be seen",
        "`driftd run` shows the reasons. Either the product is broken or a check is wrong.",
        "some results pass again",
    ),
    "cache": ProblemWording(
        "a cache is replaying old replies, so drift would go unseen",
        "Turn off the gateway's cache for driftd's calls.",
        "replies are fresh again",
    ),
    "fingerprint": ProblemWording(
        "no fingerprint can be taken, so a new model could go unseen",
        "Only its input token counts are watched, if it gives any. Watch it with a suite instead.",
        "a fingerprint can be taken again",
    ),
    "limit": ProblemWording(
        "a floor or ceiling gets no values, so it could not be crossed",
        "Check the metric's name against those in the report, or remove the limit.",
        "the floors and ceilings have values again",
    ),
}


@stored_fields("kind cause subject detail since is_announced")
@dataclass(frozen=True)
class Problem:
    """One reason why the lack of an alert would not mean that all is well."""

    kind: ProblemKind
    # This goes to channels, so it holds no secret or reply. The only error that it may quote is a
    # channel's, after masking.
    cause: str
    # What it is about, for a kind of which there can be several at once.
    subject: str = ""
    # The error's own message. It is shown only on this machine.
    detail: str = ""
    since: datetime | None = None
    # False if an incident tells of the same thing, so that no notice is needed.
    is_announced: bool = True

    def blinds(self, subject: str) -> bool:
        """Whether it takes away the evidence that this monitor and target are steady."""
        return self.kind in ("store", "history", "set aside") or self.subject == subject

    @property
    def wording(self) -> ProblemWording:
        return _WORDING[self.kind]

    @property
    def text(self) -> str:
        return f"{self.wording.began}: {self.detail or self.cause}"

    @property
    def with_next_step(self) -> str:
        return f"{self.text.rstrip('.')}. {self.wording.next_step}"
