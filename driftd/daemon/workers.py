"""The daemon's background threads: analysis, the report, the heartbeat and each channel."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from functools import partial
from queue import SimpleQueue

from driftd.alerts import Delivery
from driftd.core import DriftdError, SeriesKey
from driftd.incidents import ProjectStatus
from driftd.monitoring.dispatch import Queue, deliver_from
from driftd.monitoring.maintenance import do_maintenance, send_heartbeat
from driftd.monitoring.publish import publish
from driftd.monitoring.service import MonitorService
from driftd.monitoring.status import project_status

_log = logging.getLogger(__name__)
_RETRY_S = 2.0
_REPEAT_ERROR_S = 600
# The analyser runs this often even without new runs, because silences expire and commands in other
# processes add to the outbox.
_ANALYSIS_INTERVAL_S = 30.0
_SCORES_INTERVAL_S = 2.0
_REPORT_REST_FACTOR, _LONGEST_REPORT_REST_S = 9, 60.0
_MAINTENANCE_S = 600.0
# How long an alert waits for its target's other runs, whose findings may belong in the same alert.
_GROUP_WAIT_S = 60.0
_STUCK_S = 600.0


class Worker:
    """A thread that calls one function whenever it is woken, and retries after an error."""

    def __init__(self, name: str, work: Callable[[], float | None]) -> None:
        """`work` returns the seconds until its next call, or None to wait until it is woken."""
        self.name, self._work = name, work
        self.error: str | None = None
        self._busy_since: float | None = None
        self._logged_at = 0.0
        self._woken, self._ending = threading.Event(), False
        self._thread = threading.Thread(target=self._loop, name=name, daemon=True)
        self._thread.start()

    @property
    def busy_for_s(self) -> float:
        since = self._busy_since
        return 0 if since is None else time.monotonic() - since

    def wake(self) -> None:
        self._woken.set()

    def finish(self) -> None:
        """Do the work once more, and end."""
        self._ending = True
        self.wake()

    def join(self, deadline: float) -> None:
        self._thread.join(max(deadline - time.monotonic(), 0))

    def _loop(self) -> None:
        wait_s, is_last = None, False
        while not is_last:
            self._woken.wait(wait_s)
            self._woken.clear()
            is_last, self._busy_since = self._ending, time.monotonic()
            try:
                wait_s = self._work()
            except Exception as error:
                self._failed(error)
                wait_s = _RETRY_S
            else:
                if self.error:
                    _log.info("%s works again", self.name)
                self.error = None
            self._busy_since = None

    def _failed(self, error: Exception) -> None:
        if self.error is None or time.monotonic() - self._logged_at > _REPEAT_ERROR_S:
            is_expected = isinstance(error, DriftdError | OSError)
            _log.error("%s will try again: %s", self.name, error, exc_info=not is_expected)
            self._logged_at = time.monotonic()
        self.error = str(error) or repr(error)


class Workers:
    """All background threads. The analyser wakes the others when there is work for them."""

    def __init__(self, service: MonitorService, busy_targets: Callable[[], set[str]]) -> None:
        self.service, self._busy_targets = service, busy_targets
        # The times of confirming runs, which the main loop reads.
        self.confirmations: SimpleQueue[tuple[SeriesKey, datetime | None]] = SimpleQueue()
        # The status after the last analysis that succeeded.
        self.status: ProjectStatus | None = None
        self._pending_since: dict[str, float] = {}
        self._maintenance_due = self._report_rests_until = self._woken_at = 0.0
        self._has_unreported_runs = False
        # Notices about problems have their own threads, because the others may be waiting for the
        # database.
        self._senders: dict[tuple[Queue, str], Worker] = {}
        self._starting_senders: set[tuple[Queue, str]] = set()
        self._failing_senders: set[tuple[Queue, str]] = set()
        self._sending: dict[str, threading.Lock] = {}
        self._seen_notices: set[tuple[str, str]] = set()
        self._heartbeat_sender = Worker("heartbeat", self._send_heartbeat)
        self._reporter = Worker("report", self._publish)
        self.analyser = Worker("analysis", self._store_analyse_and_announce)
        self.replace_service(service)

    @property
    def is_stuck(self) -> bool:
        return self.analyser.busy_for_s > _STUCK_S

    def replace_service(self, service: MonitorService) -> None:
        queues: tuple[Queue, ...] = service.store.outbox, service.store.problem_outbox
        keys = {(queue, name) for queue in queues for name in service.channels}
        self._senders = self._senders | {
            key: Worker(f"channel {key[1]}", partial(self._deliver, *key))
            for key in keys - self._senders.keys()
        }
        self.service, self._starting_senders = service, keys
        for worker in (self.analyser, self._reporter, *self._senders.values()):
            worker.wake()

    def send_notices(self, notices: Iterable[Delivery]) -> None:
        """Wake the sender of each notice about a problem that is new."""
        seen, self._seen_notices = self._seen_notices, {(n.alert.id, n.channel) for n in notices}
        self._wake_senders(
            self.service.store.problem_outbox, (n for _, n in self._seen_notices - seen)
        )

    def finish(self, deadline: float) -> None:
        # The analyser may be waiting for a lock, so it gets only half of the time.
        halfway = (time.monotonic() + deadline) / 2
        self.analyser.finish()
        self.analyser.join(halfway)
        rest = [self._reporter, *self._senders.values()]
        for worker in rest:
            worker.finish()
        for worker in (self.analyser, *rest):
            worker.join(deadline)

    def _wake_senders(self, queue: Queue, channels: Iterable[str]) -> None:
        for name in set(channels):
            if sender := self._senders.get((queue, name)):
                sender.wake()

    def _store_analyse_and_announce(self) -> float:
        service, store, clock = self.service, self.service.store, self.service.runtime.clock
        # Read this before storing runs. A run that ends in between is then either stored or still
        # counted as busy.
        busy = self._busy_targets()
        if intake := service.intake:
            intake.has_news = False
            intake.note_refusals()
        try:
            with service.reviewed():
                analysed = service.store_and_analyse()
                for confirmation in analysed.items():
                    self.confirmations.put(confirmation)
                service.announce(self._targets_to_wait_for(busy))
                if is_maintenance_due := time.monotonic() >= self._maintenance_due:
                    do_maintenance(service.project, store, clock())
                    self._maintenance_due = time.monotonic() + _MAINTENANCE_S
                if intake:
                    intake.load_metrics()
                status = project_status(service.project, store, clock())
        except Exception:
            # A database that cannot be written may still hold alerts that can be read.
            self._wake_senders(store.outbox, service.channels)
            raise
        self.status = status = replace(status, problems=store.state.read().problems)
        waiting = [
            each.name for each in status.channels if each.waiting and each.name in service.channels
        ]
        # Windows may close every second, and their pages must not take all the time.
        self._has_unreported_runs |= bool(analysed)
        is_fed = all(service.project.monitors[name].is_fed for name, _ in analysed)
        is_rested = not is_fed or time.monotonic() >= self._report_rests_until
        is_report_due = (self._has_unreported_runs or not status.is_working) and is_rested
        if is_report_due or waiting or is_maintenance_due:
            self._has_unreported_runs = False
            self._reporter.wake()
        self._wake_senders(store.outbox, waiting)
        if analysed and status.is_working:
            self._heartbeat_sender.wake()
        windows = (each.feed.window for each in service.project.monitors.values())
        waits_s = [_ANALYSIS_INTERVAL_S, *(each.total_seconds() for each in windows if each)]
        return 1.0 if self._pending_since else min(waits_s)

    def wake_for_scores(self) -> None:
        """Scores are stored soon after they come, but many requests' scores at once."""
        intake, now = self.service.intake, time.monotonic()
        if intake and intake.has_news and now >= self._woken_at + _SCORES_INTERVAL_S:
            self._woken_at = now
            self.analyser.wake()

    def _targets_to_wait_for(self, busy: set[str]) -> set[str]:
        """The busy targets whose alerts are held back, unless an alert has waited too long."""
        now = time.monotonic()
        waiting = (
            {
                each.target
                for each in self.service.store.incidents.open_or_unannounced()
                if each.pending_update
            }
            if busy
            else set()
        )
        self._pending_since = {target: self._pending_since.get(target, now) for target in waiting}
        is_late = any(now - since > _GROUP_WAIT_S for since in self._pending_since.values())
        if is_late:
            self._pending_since = {}
        return set() if is_late else busy

    def _deliver(self, queue: Queue, name: str) -> float | None:
        service, starting = self.service, (queue, name) in self._starting_senders
        if name not in service.channels:
            return None
        clock, redact = service.runtime.clock, service.runtime.secrets.redact
        channel, sending = service.channels[name], self._sending.setdefault(name, threading.Lock())
        retry_at = deliver_from(queue, name, channel, redact, clock, starting, sending)
        self._starting_senders.discard((queue, name))
        if (retry_at is not None) != ((queue, name) in self._failing_senders):
            # The status must follow at once when a channel begins to fail, or works again.
            self._failing_senders ^= {(queue, name)}
            self.analyser.wake()
        return None if retry_at is None else max((retry_at - clock()).total_seconds(), 0.1)

    def _publish(self) -> None:
        began = time.monotonic()
        publish(self.service.project, self.service.store, self.service.runtime.clock())
        rest_s = min(_REPORT_REST_FACTOR * (time.monotonic() - began), _LONGEST_REPORT_REST_S)
        self._report_rests_until = time.monotonic() + rest_s

    def _send_heartbeat(self) -> None:
        if self.service.heartbeat:
            send_heartbeat(self.service.heartbeat)
