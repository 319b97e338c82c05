"""The daemon's main loop. It only starts work on other threads, so no monitor delays another."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace

import schedule

from driftd.core import Project, SeriesKey, iso, one_line, plural
from driftd.daemon.reloading import Reloader
from driftd.daemon.slot_job import SlotJob
from driftd.daemon.systemd import SystemdNotifier
from driftd.daemon.workers import Workers
from driftd.files import Sources
from driftd.incidents import Problem
from driftd.monitoring.due_and_missed_slots import ScheduledRun, Timetable
from driftd.monitoring.service import MonitorService

_log = logging.getLogger(__name__)
_POLL_S = 0.2
# At shutdown, runs get this long to finish, and then alerts get this long to be sent.
_GRACE_FOR_RUNS_S = 3.0
_GRACE_FOR_ALERTS_S = 6.0
# While the disk is full, finished runs are held in memory. No run starts beyond this many.
_MOST_UNWRITTEN_RUNS = 2000


class Daemon:
    """Starts runs when they are due, takes up a config that has changed, and shuts down cleanly."""

    def __init__(
        self,
        service: MonitorService,
        sources: Sources,
        load: Callable[[], Project],
        notifier: SystemdNotifier,
    ) -> None:
        """`sources` are the files from which the service was loaded."""
        self.service, self._sources, self._load, self._notifier = service, sources, load, notifier
        self._scheduler, self._clock = schedule.Scheduler(), service.runtime.clock
        self._jobs: dict[SeriesKey, SlotJob] = {}
        self._running: dict[SeriesKey, tuple[threading.Thread, MonitorService]] = {}
        self._replaced_services: list[MonitorService] = []
        self._workers: Workers | None = None
        # Plain flags, since signal handlers may not take locks.
        self.should_stop = self.should_reload = False

    @property
    def problem(self) -> str | None:
        """Why the daemon is not healthy, or None if it is. It never waits for the database."""
        if problems := self.service.store.state.read().problems:
            return problems[0].text
        if self._workers is None or self._workers.status is None:
            return "Starting"
        return replace(self._workers.status, problems=()).why_not_working

    @property
    def _activity(self) -> str:
        return f"Watching {plural(len(self.service.project.monitors), 'monitor')}"

    @property
    def _status(self) -> str:
        return f"STATUS={one_line(self.problem or self._activity)}"

    def run(self) -> None:
        # A restart would not fix a lock or a full disk, so the daemon starts in spite of them.
        self._plan(self.service.resume())
        self._notifier.notify("READY=1", status := self._status)
        self._workers = workers = Workers(
            self.service, lambda: {target for _, target in list(self._running)}
        )
        reloader = Reloader(self.service, self._sources, self._load, self._notifier)
        while not self.should_stop:
            if self.should_reload:
                self.should_reload = False
                reloader.request()
            while not reloader.outcomes.empty():
                if loaded := reloader.outcomes.get():
                    self._take_up(*loaded, workers)
                self._notifier.notify("READY=1", status := self._status)
            while not workers.confirmations.empty():
                pair, moment = workers.confirmations.get()
                if pair in self._jobs:
                    self._jobs[pair].confirm_at(moment)
            self._scheduler.run_pending()
            workers.wake_for_scores()
            self._close_replaced_services()
            self._watch_threads(workers)
            if (new_status := self._status) != status:
                self._notifier.notify(status := new_status)
            time.sleep(_POLL_S)
        self._shut_down(workers)

    def _watch_threads(self, workers: Workers) -> None:
        for service in (self.service, *self._replaced_services):
            service.report_stalled_runs()
        if workers.is_stuck:
            self.service.problems.begin(Problem("store", "storing and analysing runs is stuck"))
        else:
            self._notifier.alive()
        workers.send_notices(self.service.store.problem_outbox.pending())

    def _plan(self, timetables: dict[SeriesKey, Timetable]) -> None:
        self._scheduler.clear()
        self._jobs = {}
        for monitor, target in self.service.project.monitor_targets:
            timetable = timetables.get((monitor.name, target), Timetable())
            job = SlotJob(self._scheduler, monitor, target, timetable, self._clock, self._start)
            self._jobs[monitor.name, target] = job
        first = self._scheduler.next_run or self._clock()
        _log.info(
            "%s; the next run is due at %s",
            self._activity.lower(),
            iso(first.replace(microsecond=0)),
        )

    def _start(self, due: ScheduledRun) -> bool:
        if due.pair in self._running or self.service.store.spool.unwritten >= _MOST_UNWRITTEN_RUNS:
            return False
        last_slot = self._jobs[due.pair].timetable.last_slot
        if last_slot and due.slot and due.slot > (missed := due.monitor.schedule.after(last_slot)):
            _log.warning(
                "%s on %s missed its slots from %s; one run makes up for them",
                *due.pair,
                iso(missed),
            )
        thread = threading.Thread(target=self._run_monitor, args=(self.service, due), daemon=True)
        self._running[due.pair] = thread, self.service
        thread.start()
        return True

    def _run_monitor(self, service: MonitorService, due: ScheduledRun) -> None:
        try:
            service.try_to_run(due)
        finally:
            del self._running[due.pair]
            if self._workers:
                self._workers.analyser.wake()

    def _take_up(
        self, service: MonitorService, timetables: dict[SeriesKey, Timetable], workers: Workers
    ) -> None:
        service.spending_limit.budget = service.project.budget
        service.take_over_from(self.service)
        self._replaced_services.append(self.service)
        self.service = service
        service.note_config_in_use()
        workers.replace_service(service)
        _log.info("reloaded the config")
        self._plan(timetables | {pair: job.timetable for pair, job in self._jobs.items()})

    def _close_replaced_services(self) -> None:
        """Close each service that a reload replaced, once its runs have finished."""
        for old in list(self._replaced_services):
            if all(service is not old for _, service in list(self._running.values())):
                self._replaced_services.remove(old)
                old.runner.close()
                old.runtime.model_http.close()

    def _shut_down(self, workers: Workers) -> None:
        self._notifier.notify("STOPPING=1")
        self._join_runs(_GRACE_FOR_RUNS_S)
        for service in (self.service, *self._replaced_services):
            service.abort()
        self._join_runs(1)
        workers.finish(time.monotonic() + _GRACE_FOR_ALERTS_S)
        _log.info("stopped")

    def _join_runs(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread, _ in list(self._running.values()):
            thread.join(max(deadline - time.monotonic(), 0))
