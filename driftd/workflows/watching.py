"""What `daemon`, `tick` and `demo` share: run a monitor, and act on what it finds."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime

from driftd.core import InputError, Monitor, Result, Run, Section, shown_path
from driftd.runner import Allowance
from driftd.workflows.analyse import analyse_new_runs
from driftd.workflows.announce import announce, send_notice
from driftd.workflows.services import Services

_log = logging.getLogger(__name__)
Pair = tuple[str, str]


@dataclass(frozen=True)
class Timetable:
    """For one monitor and target."""

    last_slot: datetime | None = None
    confirm_at: datetime | None = None


@dataclass(frozen=True)
class Turn:
    monitor: Monitor
    target: str
    # None for a confirming run.
    slot: datetime | None

    @property
    def pair(self) -> Pair:
        return self.monitor.name, self.target


def due_turn(monitor: Monitor, target: str, timetable: Timetable, now: datetime) -> Turn | None:
    slot = monitor.schedule.due(timetable.last_slot, now)
    is_confirming = timetable.confirm_at is not None and timetable.confirm_at <= now
    return Turn(monitor, target, slot) if slot or is_confirming else None


class Watcher:
    """Making one finds every missing secret, before any call is paid for."""

    def __init__(self, services: Services, allowance: Allowance | None = None) -> None:
        self.services, self.project, self.store = services, services.project, services.store
        if not self.project.monitors:
            where = shown_path(self.project.config_path or self.project.root)
            raise InputError(f'{where} has no monitors; add one under "monitors:"')
        self.channels = {name: services.channel(name) for name in self.project.channels}
        self.heartbeat = services.heartbeat()
        self.allowance = allowance or Allowance(self.project.budget, services.clock)
        orders = [monitor.order(target) for monitor, target in self.project.watched]
        self.runner = services.runner(orders, self.allowance)

    def resume(self) -> dict[Pair, Timetable]:
        """Take up where the last process stopped, and say where that was."""
        midnight = self.services.clock().replace(hour=0, minute=0, second=0, microsecond=0)
        with self.store.session(write=True):
            self.take_in()
            self.allowance.resume(*self.store.runs.monitors_spending(midnight))
            known = self.store.series.monitored()
        return {pair: Timetable(each.last_slot, each.confirm_at) for pair, each in known.items()}

    def observe(
        self, turn: Turn, on_result: Callable[[Result], None] = lambda _: None
    ) -> Run | None:
        """Run a monitor and spool the run. This waits for no lock on the database."""
        run = self.runner.run(turn.monitor.order(turn.target), on_result)
        if not run.results:
            return None
        # A run cut short by shutdown leaves its slot to be run whole after the restart.
        slot = None if run.partial and not self.allowance.exhausted() else turn.slot
        run = replace(run, monitored=True, slot=slot)
        self.store.spool.put(run)
        counts = (run.count(status) for status in ("pass", "fail", "unknown"))
        error = next((f" ({result.error})" for result in run.results if result.error), "")
        partial = ", stopped early" * run.partial
        _log.info(
            "%s on %s: %d passed, %d failed, %d unknown%s%s", *turn.pair, *counts, error, partial
        )
        return run

    def take_in(self) -> dict[Pair, datetime | None]:
        """Store and analyse finished runs. Returns when each of their monitors wants confirming."""
        with self.store.session(write=True):
            self.store.take_in_spool()
            return analyse_new_runs(self.project, self.store, self.services.clock())

    def announce(self, busy_targets: Collection[str] = ()) -> None:
        now = self.services.clock()
        with self.store.transaction():
            announce(self.project, self.store, now, busy_targets)
            if limit := self.allowance.exhausted():
                facts = (
                    ("Next", "Monitors pause until midnight UTC. Raise the limit to go on sooner."),
                )
                section = Section(f"driftd has stopped calling models: {limit} is used up", facts)
                send_notice(
                    self.project, self.store, ("budget", now.date(), limit), section, "warning", now
                )

    def abort(self) -> None:
        """End runs under way at once. They keep the results that they have."""
        self.runner.stop()
        self.services.model_http.abort()

    def close(self) -> None:
        self.abort()
        self.runner.close()
        self.services.close()
