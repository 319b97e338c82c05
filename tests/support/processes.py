"""driftd as a real process."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time

import pytest

DRIFTD = [sys.executable, "-m", "driftd"]


def wait_until(condition, seconds=90, every=0.05):
    """Poll until the condition holds. The limit only ends a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(every)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(
            f"{name} is not installed"
        )
    return path


class Process:
    def __init__(self, *arguments, env=None, cwd=None):
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.popen = subprocess.Popen(
            [*DRIFTD, *arguments],
            stdout=self._output,
            stderr=self._output,
            env=os.environ | (env or {}),
            cwd=cwd,
        )

    @property
    def log(self):
        return os.pread(self._output.fileno(), 2**24, 0).decode()

    def wait_for(self, words, times=1):
        wait_until(lambda: self.log.count(words) >= times or self.popen.poll() is not None)
        assert self.log.count(words) >= times, self.log

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        return self.popen.wait(60)

    def close(self):
        self.stop(signal.SIGKILL)
        self._output.close()
