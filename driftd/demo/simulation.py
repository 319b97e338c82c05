"""Ninety simulated days through the real runner, store, detectors, outbox and report."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import ClassVar

from driftd.channels import CHANNELS, Alert
from driftd.core import ChannelSpec, Monitor, Price, Project, ReportSettings, Schedule, Target
from driftd.demo.help_desk import SimulatedModel, help_desk_suite
from driftd.files import Schema, write_atomically
from driftd.monitoring.dispatch import deliver
from driftd.monitoring.due_and_missed_slots import ScheduledRun
from driftd.monitoring.publish import publish
from driftd.monitoring.runtime import Runtime
from driftd.monitoring.service import MonitorService
from driftd.providers import PROVIDERS

DAYS = 90
DECAY_FROM_DAY = 40
# Analysing runs in small batches gives the same findings as one at a time, and is faster.
_DAYS_PER_ANALYSIS = 2
_CONFIG = """\
# This lets `driftd status`, `show`, `ack` and `serve` read the demo's history. It runs nothing.
data_dir: data
monitors:
  support: {targets: [prod, staging], longest_pause: 3650d}
"""


@dataclass(frozen=True)
class Demo:
    """What the demo produced: when the decay began, the alerts, and the report's path."""

    decay_began: datetime
    alerts: list[Alert]
    report: Path


class _MemoryChannel:
    """A channel that keeps what it is sent."""

    Options: ClassVar[type[Schema]] = Schema
    destination = "inbox"

    def __init__(self, name: str, options: list[Alert], *_: object) -> None:
        self._alerts = options

    def send(self, alert: Alert) -> None:
        self._alerts.append(alert)


def run_demo(folder: Path, today: datetime, on_day: Callable[[], None] = lambda: None) -> Demo:
    schedule = Schedule.parse("daily")
    slots = [schedule.latest(today) - timedelta(days=n) for n in reversed(range(DAYS))]
    now, decay = slots[0], (slots[DECAY_FROM_DAY], slots[-1])

    def clock() -> datetime:
        return now

    models = {
        "prod": SimulatedModel("prod", clock, slots[0], decay),
        "staging": SimulatedModel("staging", clock, slots[0], None),
    }
    PROVIDERS.register("simulated")(lambda target, *_: models[target.name])
    CHANNELS.register("inbox")(_MemoryChannel)
    alerts: list[Alert] = []
    monitor = Monitor("support", help_desk_suite("support"), tuple(models), schedule, ("inbox",))
    project = Project(
        root=folder,
        config_path=None,
        data_dir=folder / "data",
        report=ReportSettings(folder / "reports"),
        targets={
            name: Target(name, "simulated", "simulated-1", concurrency=1, price=Price(2.5, 10))
            for name in models
        },
        monitors={monitor.name: monitor},
        channels={"inbox": ChannelSpec("inbox", "inbox", alerts)},
    )
    service = MonitorService(Runtime(project, clock))
    inbox, redact = service.channels["inbox"], service.runtime.secrets.redact
    with service.store.session(write=True):
        for day, now in enumerate(slots):
            for target in models:
                service.run_monitor(ScheduledRun(monitor, target, now))
            if day % _DAYS_PER_ANALYSIS == 0 or now == slots[-1]:
                service.store_and_analyse()
                service.announce()
                deliver(service.store, "inbox", inbox, redact, clock)
            on_day()
        report = publish(project, service.store, now)
    service.close()
    write_atomically(folder / "driftd.yaml", _CONFIG)
    return Demo(decay[0], alerts, report)
