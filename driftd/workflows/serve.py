"""Keep a private copy of the report current, for `serve` to show."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from driftd.core import Clock, Project
from driftd.monitoring.publish import publish
from driftd.store import Store


def live_report(
    load_project: Callable[[], Project], folder: Path, clock: Clock
) -> Callable[[], None]:
    """Returns the function that refreshes `folder`. It changes none of the project's files."""
    lock = threading.Lock()

    def refresh() -> None:
        with lock:
            # Reload the config, so that a new monitor or stricter `report.replies` applies at once.
            project = load_project()
            private = replace(project, report=replace(project.report, dir=folder))
            publish(private, Store(project.data_dir, config_path=project.config_path), clock())

    return refresh
