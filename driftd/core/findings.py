"""What detectors conclude. Levels are in the metric's own unit."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from driftd.core.history import Event, TrackedCase
from driftd.core.safety import safety_group
from driftd.core.stored import stored_fields

INTERVAL_LEVEL = 0.9
RUNS_TO_LEARN = 8
MOST_NAMED_CASES = 10


@stored_fields("value low high")
@dataclass(frozen=True)
class Estimate:
    """A value with its 90% interval."""

    value: float
    low: float
    high: float


@stored_fields("kind name")
@dataclass(frozen=True)
class Scope:
    """The cases that a level refers to. Steady cases are those that hardly varied before."""

    kind: Literal["suite", "steady", "tag", "case"] = "suite"
    name: str = ""

    def includes(self, case: TrackedCase) -> bool:
        """Which cases are steady is not kept, so that scope stands for the whole suite here."""
        if self.kind == "case":
            return case.id == self.name
        return self.kind != "tag" or self.name in (*case.tags, safety_group(case.tags))


@stored_fields("scope before after")
@dataclass(frozen=True)
class Shift:
    """How the level of a scope moved."""

    scope: Scope
    before: float
    after: Estimate


@stored_fields("name before after share")
@dataclass(frozen=True)
class Attribution:
    """A case, tag or check, and how much of the change it accounts for."""

    name: str
    before: float
    after: float
    share: float


@stored_fields("at earliest latest")
@dataclass(frozen=True)
class Onset:
    """The first affected run: the best guess, and a 90% range."""

    at: datetime
    earliest: datetime
    latest: datetime


@stored_fields(
    "shift onset suite shape slope_per_week cases tags checks events limit cause averaged_from"
)
@dataclass(frozen=True)
class Explanation:
    """What changed, by how much and since when, and which cases account for it."""

    # The whole suite if its change is clear, otherwise the part in which the change was found.
    shift: Shift
    onset: Onset
    suite: Shift | None = None
    shape: Literal["step", "gradual", "unclear"] = "step"
    slope_per_week: Estimate | None = None
    cases: tuple[Attribution, ...] = ()
    tags: tuple[Attribution, ...] = ()
    checks: tuple[Attribution, ...] = ()
    events: tuple[Event, ...] = ()
    # The floor or ceiling of a breach.
    limit: float | None = None
    # For an outage: the kind of failure, and what the provider said. For drift: "judge", and why.
    cause: tuple[str, str] | None = None
    # The first run in the new levels of `cases` and `tags`, if that is not the onset.
    averaged_from: datetime | None = None

    @property
    def followed(self) -> Shift:
        """The shift whose level can be measured again in later runs."""
        return self.suite if self.shift.scope.kind == "steady" and self.suite else self.shift


def failure_identity(failure: str, message: str) -> str:
    """What stays the same in a failure for as long as it needs the same fix.

    >>> failure_identity("overloaded", "HTTP 503: busy"), failure_identity("rejected", "HTTP 404")
    ('overloaded', 'rejected 404')
    >>> failure_identity("check", "llm_judge: the judge failed: HTTP 401: bad key")
    'judge 401'
    """
    if failure == "check":
        check, _, reason = message.partition(": ")
        if not reason.startswith("the judge "):
            return f"check {check}"
        # Only a failed call has a status. Any other reason may quote the judge's own words.
        failure, message = "judge", reason if reason.startswith("the judge failed") else ""
    status = re.search(r"HTTP ([34]\d\d)", message) if failure in ("rejected", "judge") else None
    return f"{failure} {status[1]}" if status else failure


@dataclass(frozen=True)
class Finding:
    """A detector's report that a problem in one metric began, got worse or ended.

    It is made at one run, from that run and earlier ones only.
    """

    # A key of the table in incidents/kinds.py.
    kind: str
    metric: str
    # `retired` means that the cases which showed the change are no longer run.
    change: Literal["opened", "worsened", "recovered", "retired"]
    run: int
    at: datetime
    explanation: Explanation | None = None
    # For a recovery: the level that the metric came back to.
    level: float | None = None
    # The category of a safety failure. A metric has at most one open incident of each kind and
    # category.
    category: str = ""
