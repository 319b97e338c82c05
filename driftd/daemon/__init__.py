"""When to act: the loop that runs for ever."""

from driftd.daemon.loop import Daemon
from driftd.daemon.systemd import Supervisor

__all__ = ["Daemon", "Supervisor"]
