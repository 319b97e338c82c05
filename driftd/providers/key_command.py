"""Get a key that expires from a command, such as `gcloud auth print-access-token`."""

import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from driftd.core import CallError, Redactor, one_line

_DEADLINE_S = 60
# A command that failed, or whose new key was rejected too, is not run again for this long.
# Otherwise each case of a suite would run it.
_PAUSE_S = 10


class KeyCommand:
    """Runs the command for the first call, and again when its key is rejected."""

    def __init__(self, command: Sequence[str], folder: Path, redact: Redactor) -> None:
        self._command, self._folder, self._redact = command, folder, redact
        self._lock = threading.Lock()
        self._key: str | None = None
        self._error, self._paused_until = "", 0.0

    def key(self, rejected: str | None = None) -> str:
        """The current key. Calls that had the same one rejected share one run of the command."""
        with self._lock:
            if self._key in (None, rejected) and time.monotonic() >= self._paused_until:
                self._key = self._run()
                if rejected or self._key is None:
                    self._paused_until = time.monotonic() + _PAUSE_S
            if self._key is None:
                raise CallError("key", f"api_key_command {self._error}")
            return self._key

    def confirm(self, key: str) -> None:
        """Note that a key has worked, so that it is replaced as soon as it expires."""
        if key == self._key:
            self._paused_until = 0.0

    def _run(self) -> str | None:
        try:
            done = subprocess.run(
                self._command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_DEADLINE_S,
                text=True,
                errors="replace",
            )
        except OSError as error:
            self._error = f"could not start {self._command[0]}: {error.strerror}"
            return None
        except subprocess.TimeoutExpired:
            self._error = f"gave no key within {_DEADLINE_S} s"
            return None
        # A command that fails may still have printed a key.
        words = done.stdout.split()
        self._redact.add(max(words, key=len, default=""))
        if done.returncode:
            said = one_line(self._redact(done.stderr))
            self._error = f"failed with exit code {done.returncode}: {said}".rstrip(": ")
        elif len(words) != 1 or not words[0].isascii():
            self._error = "must print the key and nothing else"
        else:
            return words[0]
        return None
