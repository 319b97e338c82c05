"""Load the config again when its files change, or on request."""

import logging
from collections.abc import Callable
from queue import SimpleQueue

from driftd.core import InputError, Project, SeriesKey
from driftd.daemon.systemd import SystemdNotifier
from driftd.daemon.workers import Worker
from driftd.files import Sources, depends_on_file, recording_sources
from driftd.monitoring.due_and_missed_slots import Timetable
from driftd.monitoring.problems import config_problem
from driftd.monitoring.runtime import Runtime
from driftd.monitoring.service import MonitorService

_log = logging.getLogger(__name__)
_LOOK_EVERY_S = 1.0

Loaded = tuple[MonitorService, dict[SeriesKey, Timetable]]


class Reloader:
    """Loads on its own thread, because a suite or a user's code may take long to load."""

    def __init__(
        self,
        service: MonitorService,
        sources: Sources,
        load: Callable[[], Project],
        notifier: SystemdNotifier,
    ) -> None:
        self._service, self._sources, self._load, self._notifier = service, sources, load, notifier
        self._is_requested = False
        # The outcome of each reload, for the main loop. It is None for one that failed.
        self.outcomes: SimpleQueue[Loaded | None] = SimpleQueue()
        self._worker = Worker("reload", self._reload_if_needed)
        self._worker.wake()

    def request(self) -> None:
        self._is_requested = True
        self._worker.wake()

    def _reload_if_needed(self) -> float:
        if self._is_requested or self._sources.have_changed():
            self._is_requested = False
            self._notifier.reloading()
            self.outcomes.put(self._reload())
        return _LOOK_EVERY_S

    def _reload(self) -> Loaded | None:
        old = self._service
        try:
            with recording_sources() as self._sources:
                depends_on_file(old.project.root / ".env")
                service = self._successor(old)
        except Exception as error:
            _log.error("the config was not reloaded, so the old one stays in use: %s", error)
            old.problems.begin(config_problem(error))
            return None
        self._service = service
        has_new_pairs = not _pairs(service.project) <= _pairs(old.project)
        return service, service.timetables() if has_new_pairs else {}

    def _successor(self, old: MonitorService) -> MonitorService:
        project = self._load()
        for key in ("data_dir", "metrics_port", "listen"):
            if getattr(project, key) != getattr(old.project, key):
                raise InputError("data_dir, metrics_port and listen change only with a restart")
        service = MonitorService(Runtime(project, old.runtime.clock, old.store), old.spending_limit)
        # Reading the token now makes a missing one a reason to keep the old config.
        _ = service.intake
        return service


def _pairs(project: Project) -> set[SeriesKey]:
    return {(monitor.name, target) for monitor, target in project.monitor_targets}
