"""A loaded driftd.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal

from driftd.core.cases import Order, Suite
from driftd.core.findings import Policy
from driftd.core.incidents import Severity
from driftd.core.schedules import Schedule
from driftd.core.targets import Price, Target
from driftd.core.values import Json


@dataclass(frozen=True)
class Monitor:
    name: str
    suite: Suite
    targets: tuple[str, ...]
    schedule: Schedule
    channels: tuple[str, ...] = ()
    judge: str | None = None
    embedder: str | None = None
    repeats: int = 1
    policy: Policy = field(default_factory=Policy)
    # By target, where not every safety case applies to it.
    fitted_suites: Mapping[str, Suite] = field(default_factory=dict)
    # It runs nothing, and watches scores that are imported or logged under its name.
    is_fed: bool = False

    def order(self, target: str) -> Order:
        return Order(
            self.fitted_suites.get(target, self.suite),
            target,
            self.judge,
            self.embedder,
            self.repeats,
        )


@dataclass(frozen=True)
class ChannelSpec:
    name: str
    type: str
    # Validated by that type's own model.
    options: Json
    min_severity: Severity = "info"
    send_resolved: bool = True


@dataclass(frozen=True)
class Digest:
    schedule: Schedule
    channels: tuple[str, ...]


@dataclass(frozen=True)
class Budget:
    usd_per_day: float | None = None
    calls_per_day: int | None = None


@dataclass(frozen=True)
class ReportSettings:
    dir: Path
    # Where the folder is served, for links in alerts.
    url: str | None = None
    # Whose reply text the pages show. A reply to a safety case may hold a leaked prompt.
    replies: Literal["none", "suites", "all"] = "suites"


@dataclass(frozen=True)
class Project:
    # The folder that paths are relative to, and the file there, if there is one.
    root: Path
    config_path: Path | None
    data_dir: Path
    report: ReportSettings
    targets: Mapping[str, Target] = field(default_factory=dict)
    monitors: Mapping[str, Monitor] = field(default_factory=dict)
    channels: Mapping[str, ChannelSpec] = field(default_factory=dict)
    judge: str | None = None
    embedder: str | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
    budget: Budget = Budget()
    digest: Digest | None = None
    heartbeat_url_env: str | None = None
    metrics_port: int | None = None
    keep_replies: timedelta | None = None

    @property
    def watched(self) -> list[tuple[Monitor, str]]:
        """Every monitor with each of its targets."""
        return [(each, target) for each in self.monitors.values() for target in each.targets]
