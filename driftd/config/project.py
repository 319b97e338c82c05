"""Load driftd.yaml."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from driftd.channels import CHANNELS
from driftd.checks import load_custom_checks
from driftd.config.document import Document
from driftd.config.monitors import read_monitor, refuse_limits_on_nothing
from driftd.config.project_schema import ChannelEntry, ProjectFile
from driftd.config.suites import load_suites
from driftd.config.targets import read_price, read_target
from driftd.core import (
    Budget,
    ChannelSpec,
    Digest,
    Listen,
    Monitor,
    Project,
    ReportSettings,
    Schedule,
    Target,
    parse_duration,
    require_known,
)
from driftd.net import is_loopback
from driftd.providers import how_to_price, is_priced
from driftd.safety import adapted_to_target


def load_project(path: Path, with_suites: bool = True) -> Project:
    """Load and validate driftd.yaml.

    Loading without suites is faster, and lets `status` and `ack` work while a suite is broken.
    """
    document, root = Document(path), path.absolute().parent
    file = document.validate(ProjectFile, document.data)
    for index, name in enumerate(file.checks if with_suites else ()):
        with document.errors_at(("checks", index)):
            load_custom_checks(root / name)
    for key in ("judge", "embedder"):
        with document.errors_at((key,)):
            require_known("target", [getattr(file, key)], file.targets)
    with document.errors_at(("keep_replies",)):
        keep_replies = parse_duration(file.keep_replies) if file.keep_replies else None
    # Cached, because several monitors often use the same suite files.
    read_suites = (
        cache(lambda patterns, leave: load_suites(patterns, root, leave)) if with_suites else None
    )
    targets = {name: read_target(document, name, each) for name, each in file.targets.items()}
    project = Project(
        root=root,
        config_path=path.absolute(),
        data_dir=root / Path(file.data_dir).expanduser(),
        report=ReportSettings(
            root / Path(file.report.dir).expanduser(),
            file.report.url,
            file.report.replies,
            file.report.trace_url,
        ),
        targets=targets,
        channels={name: _channel(document, name, each) for name, each in file.channels.items()},
        monitors={
            name: _with_target_suites(
                document, read_monitor(document, file, name, read_suites), targets
            )
            for name in file.monitors
        },
        judge=file.judge,
        embedder=file.embedder,
        prices={model: read_price(entry) for model, entry in file.prices.items()},
        budget=Budget(file.budget_usd_per_day, file.max_calls_per_day),
        digest=_digest(document, file),
        heartbeat_url_env=file.heartbeat_url_env,
        metrics_port=file.metrics_port,
        listen=_listen(document, file),
        allows_promptfoo_python=file.allow_promptfoo_python,
        keep_replies=keep_replies,
    )
    if file.budget_usd_per_day is not None and with_suites:
        _require_prices(document, project)
    for monitor in project.monitors.values() if with_suites else ():
        refuse_limits_on_nothing(document, project, monitor)
    return project


def _with_target_suites(
    document: Document, monitor: Monitor, targets: dict[str, Target]
) -> Monitor:
    if not monitor.has_suite:
        return monitor
    with document.errors_at(("monitors", monitor.name, "safety")):
        suites = {name: adapted_to_target(monitor.suite, targets[name]) for name in monitor.targets}
    return replace(monitor, suites_by_target=suites)


def _channel(document: Document, name: str, entry: ChannelEntry) -> ChannelSpec:
    with document.errors_at(("channels", name, "type")):
        kind = CHANNELS[entry.type]
    options = document.validate(kind.Options, entry.model_extra, ("channels", name))
    return ChannelSpec(name, entry.type, options, entry.min_severity, entry.send_resolved)


def _digest(document: Document, file: ProjectFile) -> Digest | None:
    if file.digest is None:
        return None
    channels = tuple(file.channels if file.digest.channels is None else file.digest.channels)
    with document.errors_at(("digest", "channels")):
        require_known("channel", channels, file.channels)
    with document.errors_at(("digest", "schedule")):
        return Digest(Schedule.parse(file.digest.schedule, file.digest.timezone), channels)


def _listen(document: Document, file: ProjectFile) -> Listen | None:
    if file.listen is None:
        if file.listen_token_env:
            raise document.error(("listen_token_env",), 'nothing listens; add "listen:"')
        return None
    host, _, port = file.listen.rpartition(":")
    if not (re.fullmatch(r"[\w.-]*|\[[\w:.]+]", host) and re.fullmatch(r"[1-9][0-9]{0,4}", port)):
        raise document.error(("listen",), "expected a host and a port, such as 127.0.0.1:4318")
    if int(port) > 65535:
        raise document.error(("listen",), "a port is at most 65535")
    listen = Listen(host.strip("[]") or "127.0.0.1", int(port), file.listen_token_env)
    has_windows = any(each.window for each in file.monitors.values())
    if has_windows and not (listen.token_env or is_loopback(listen.host)):
        fix = 'name the variable that holds one, such as "listen_token_env: DRIFTD_TOKEN"'
        raise document.error(("listen",), f"off loopback, scores need a token; {fix}")
    return listen


def _require_prices(document: Document, project: Project) -> None:
    used = {target for monitor, target in project.monitor_targets if not monitor.is_fed}
    used |= {monitor.judge for monitor in project.monitors.values() if monitor.judge}
    for name in sorted(used):
        if not is_priced(project.targets[name], project.prices):
            raise document.error(
                ("budget_usd_per_day",),
                f'the cost of target "{name}" is unknown, so this budget cannot be enforced. '
                f"Give the target {how_to_price(project.targets[name])}, or cap calls with "
                "max_calls_per_day instead.",
            )
