"""A loaded driftd.yaml: its targets, monitors and channels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal

from driftd.core.cases import RunSpec, Suite
from driftd.core.schedules import Schedule
from driftd.core.values import Json

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
APPLICATIONS = ("http", "python")


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cached_input: float | None = None


@dataclass(frozen=True)
class Target:
    """A model or application that driftd calls, and how to reach it."""

    name: str
    provider: str
    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    system: str | None = None
    params: Mapping[str, Json] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    # Maps a header's name to the name of the secret that is its value.
    headers_env: Mapping[str, str] = field(default_factory=dict)
    timeout_s: float = 120
    retries: int = 2
    concurrency: int = 8
    requests_per_minute: float | None = None
    price: Price | None = None
    # For the `http` provider: the request body, and where in the response the answer is. For the
    # `python` provider, `request` holds further variables.
    request: Json = None
    answer: str | None = None
    # A made-up string that the user has put in the application's own system prompt.
    canary: str | None = None
    # The name of the secret that holds the address, in place of `base_url`.
    url_env: str | None = None
    # Which of OpenAI's two APIs to call. None means the one that the model needs.
    api: Literal["chat", "responses"] | None = None
    api_key_command: tuple[str, ...] = ()
    # For the `http` provider: where in the response other things are, by key and by attribute.
    paths: Mapping[str, str] = field(default_factory=dict)
    attributes: Mapping[str, str] = field(default_factory=dict)
    # For the `python` provider: the function, as FILE:NAME or MODULE:NAME.
    call: str | None = None
    # Commands run in this folder, and a file's name is relative to it.
    folder: Path = Path()

    @property
    def is_application(self) -> bool:
        """Whether it has its own system prompt and tools, and takes no request fields."""
        return self.provider in APPLICATIONS

    @property
    def identity(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def endpoint(self) -> str:
        """Equal for targets that call the same address. It may hold a token, so never show it."""
        return (self.url_env or self.base_url or self.call or self.provider).rstrip("/")


@dataclass(frozen=True)
class Policy:
    """How much evidence, and how large a change, it takes to alert."""

    false_alerts_per_year: float = 0.1
    least_effect: Mapping[str, float] = field(default_factory=dict)
    floors: Mapping[str, float] = field(default_factory=dict)
    ceilings: Mapping[str, float] = field(default_factory=dict)
    ignore: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Feed:
    """How a fed monitor takes in its scores."""

    # None means that each time in a file, and each `log_score`, is a run of its own.
    window: timedelta | None = None
    # The attributes to keep: by the name to show, the name that the sender uses.
    attributes: Mapping[str, str] = field(default_factory=dict)
    # The metric that is stored as `pass`.
    pass_metric: str | None = None
    keeps_text: bool = False


@dataclass(frozen=True)
class Listen:
    """Where the daemon takes scores, and the name of the secret that senders must give."""

    host: str
    port: int
    token_env: str | None = None


@dataclass(frozen=True)
class Monitor:
    """A suite that runs on a schedule against some targets, and is watched for drift."""

    name: str
    suite: Suite
    targets: tuple[str, ...]
    schedule: Schedule
    channels: tuple[str, ...] = ()
    judge: str | None = None
    embedder: str | None = None
    repeats: int = 1
    policy: Policy = field(default_factory=Policy)
    # The suite for each target to which only some of the safety cases apply.
    suites_by_target: Mapping[str, Suite] = field(default_factory=dict)
    # A fed monitor runs nothing itself. It watches scores that are imported or logged under its
    # name.
    is_fed: bool = False
    # How long its scores may fail to arrive. None means that this is learnt from their rhythm.
    longest_pause: timedelta | None = None
    feed: Feed = field(default_factory=Feed)
    # The safety categories and template files, as the config names them.
    safety: tuple[str, ...] = ()
    # It asks driftd's own prompts, to see whether the model is still the same.
    is_fingerprint: bool = False

    @property
    def has_suite(self) -> bool:
        return not (self.is_fed or self.is_fingerprint)

    def run_spec(self, target: str) -> RunSpec:
        return RunSpec(
            self.suites_by_target.get(target, self.suite),
            target,
            self.judge,
            self.embedder,
            self.repeats,
        )


@dataclass(frozen=True)
class ChannelSpec:
    """The configuration of one channel that alerts are sent to."""

    name: str
    type: str
    # The channel type validates these with its own `Options` model.
    options: Json
    min_severity: Severity = "info"
    send_resolved: bool = True


@dataclass(frozen=True)
class Digest:
    """When the periodic summary is sent, and to which channels."""

    schedule: Schedule
    channels: tuple[str, ...]


@dataclass(frozen=True)
class Budget:
    """The daily limits on what monitors may spend. None means no limit."""

    usd_per_day: float | None = None
    calls_per_day: int | None = None


@dataclass(frozen=True)
class ReportSettings:
    """Where the report is written and served, and which replies it shows."""

    dir: Path
    # Where the folder is served, for links in alerts.
    url: str | None = None
    # Which replies the pages show. `suites` leaves out replies to safety cases, because they may
    # hold a leaked prompt.
    replies: Literal["none", "suites", "all"] = "suites"
    # The address of a trace, with {{ trace_id }} in it.
    trace_url: str | None = None


@dataclass(frozen=True)
class Project:
    """Everything that one driftd.yaml configures."""

    # The folder that paths are relative to, and the config file in it, if there is one.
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
    listen: Listen | None = None
    allows_promptfoo_python: bool = False
    keep_replies: timedelta | None = None

    @property
    def monitor_targets(self) -> list[tuple[Monitor, str]]:
        """Every monitor with each of its targets."""
        return [(each, target) for each in self.monitors.values() for target in each.targets]
