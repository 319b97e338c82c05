"""The state of a monitor and of a whole project at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from driftd.core import RUNS_TO_LEARN, FingerprintMethod, Level, Refusal, RunSummary, SeriesKey
from driftd.incidents.incident import Incident, Silence
from driftd.incidents.kinds import KINDS, kind_of, worst_first
from driftd.incidents.problems import Problem

MonitorState = str


def all_states() -> tuple[MonitorState, ...]:
    """Every state that a monitor can be in, worst first.

    `error` means that driftd failed to analyse the monitor's latest runs, and `blind` that one of
    driftd's problems keeps it from seeing drift there.
    """
    of_incidents = dict.fromkeys(kind.state for kind in KINDS.values())
    return (
        *of_incidents,
        "error",
        "overdue",
        "blind",
        "no data",
        "improving",
        "learning",
        "steady",
    )


class Progress(Protocol):
    """How much the detectors have learnt about a series."""

    @property
    def reference_runs(self) -> int: ...

    @property
    def is_improving(self) -> bool: ...


def state_of(
    open_incidents: Sequence[Incident],
    progress: Progress | None,
    error: str | None = None,
    is_overdue: bool = False,
    is_blind: bool = False,
) -> MonitorState:
    """The one place that decides a monitor's state.

    `steady` is a claim: recent runs were evaluated, and a test could have seen a large drop.
    Every other state says what is wrong or missing.
    """
    if open_incidents:
        return kind_of(min(open_incidents, key=worst_first)).state
    if error:
        return "error"
    if is_overdue:
        return "overdue"
    if is_blind:
        return "blind"
    if progress is None or progress.reference_runs == 0:
        return "no data"
    if progress.reference_runs < RUNS_TO_LEARN:
        return "learning"
    return "improving" if progress.is_improving else "steady"


@dataclass(frozen=True)
class MonitorStatus:
    """The state of one monitor on one target, as `driftd status` shows it."""

    monitor: str
    target: str
    state: MonitorState
    run_count: int = 0
    # How many more runs it needs before it can find drift. An edit can raise that again.
    runs_to_learn: int = 0
    last_run: RunSummary | None = None
    next_run_at: datetime | None = None
    # A run is so late that driftd is probably not running.
    is_overdue: bool = False
    open_incidents: tuple[Incident, ...] = ()
    # Why its latest runs could not be analysed.
    error: str | None = None
    pass_rate: Level | None = None
    fingerprint_method: FingerprintMethod | None = None
    # Results from outside that are in no run yet.
    waiting: int = 0


@dataclass(frozen=True)
class ChannelStatus:
    """How many alerts wait for a channel, and why the last attempt failed."""

    name: str
    waiting: int = 0
    error: str | None = None


@dataclass(frozen=True)
class ProjectStatus:
    """The state of all monitors and channels at one moment."""

    at: datetime
    monitors: tuple[MonitorStatus, ...]
    # The open incidents, and those that ended recently.
    incidents: tuple[Incident, ...]
    channels: tuple[ChannelStatus, ...] = ()
    silences: tuple[Silence, ...] = ()
    # Monitors and targets that have a history but are no longer in the config.
    orphans: tuple[SeriesKey, ...] = ()
    problems: tuple[Problem, ...] = ()
    refusals: tuple[Refusal, ...] = ()

    @property
    def why_not_working(self) -> str | None:
        """The first reason why the lack of an alert would not mean that all is well."""
        reasons = (
            *(each.text for each in self.problems),
            *(f"{m.monitor} on {m.target} cannot be analysed" for m in self.monitors if m.error),
            *(f"{m.monitor} on {m.target} is overdue" for m in self.monitors if m.is_overdue),
            *(f"the channel {each.name} is failing" for each in self.channels if each.error),
        )
        return next(iter(reasons), None)

    @property
    def exit_code(self) -> int:
        """That of `driftd status --check`."""
        has_incident = any(each.open_incidents for each in self.monitors)
        return 1 if has_incident else 3 if self.could_miss_drift else 0

    @property
    def could_miss_drift(self) -> bool:
        return not self.is_working or any(each.state == "no data" for each in self.monitors)

    @property
    def is_working(self) -> bool:
        """Whether runs happen, are analysed and can alert, so that no alert means no problem."""
        return self.why_not_working is None
