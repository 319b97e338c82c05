"""A thread that does one kind of work when it is woken, and never dies of an error."""

import logging
import threading
import time
from collections.abc import Callable

from driftd.core import DriftdError

_log = logging.getLogger(__name__)
_RETRY_S = 2.0
_REPEAT_ERROR_S = 600


class Worker:
    def __init__(self, name: str, work: Callable[[], float | None]) -> None:
        """`work` returns the seconds until it wants to be called again, or None to sleep."""
        self.name, self._work = name, work
        self.error: str | None = None
        self._busy_since: float | None = None
        self._logged_at = 0.0
        self._wanted, self._ending = threading.Event(), False
        self._thread = threading.Thread(target=self._loop, name=name, daemon=True)
        self._thread.start()

    @property
    def busy_for_s(self) -> float:
        since = self._busy_since
        return 0 if since is None else time.monotonic() - since

    def wake(self) -> None:
        self._wanted.set()

    def finish(self) -> None:
        """Do the work once more, and end."""
        self._ending = True
        self.wake()

    def join(self, deadline: float) -> None:
        self._thread.join(max(deadline - time.monotonic(), 0))

    def _loop(self) -> None:
        wait_s, is_last = None, False
        while not is_last:
            self._wanted.wait(wait_s)
            self._wanted.clear()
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
