"""Give users' code a deadline.

Python cannot stop a thread, and one that is stuck in a regular expression or in C code can halt
every other thread. So code that can be loaded from a file runs in processes, which can be killed.
"""

import contextvars
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from queue import Empty, LifoQueue
from typing import Any, TypeVar

T = TypeVar("T")

LOAD_DEADLINE_S = 60.0
_MOST_PROCESSES = 16
# Another process is started only if none becomes free in this time, so quick checks share one.
_WAIT_FOR_FREE_S = 0.1
_FAILURES_BEFORE_PAUSE = 3
# If driftd itself is killed, a process that is stuck ends this long after its deadline.
_ORPHAN_GRACE_S = 5
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; from driftd.checks.deadlines import serve; serve()"
)
_ALL_PROCESSES: weakref.WeakSet["_Process"] = weakref.WeakSet()


class NoAnswerError(Exception):
    """The code ran past its deadline, or its process ended."""


class RaisedError(Exception):
    """Stands for an exception in another process, whose class this process may not have."""

    def __repr__(self) -> str:
        return str(self)


def call_in_thread(function: Callable[[], T], deadline_s: float) -> T:
    """Call the function, and stop waiting for it at the deadline. It cannot be stopped."""
    outcome: Future[T] = Future()

    def call() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)
        except BaseException as error:
            # `sys.exit()` in a user's code must not end driftd.
            outcome.set_exception(RaisedError(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=(call,), daemon=True).start()
    if not wait([outcome], deadline_s).done:
        raise NoAnswerError(f"it was still running after {deadline_s:g} s")
    return outcome.result()


class Breaker:
    """Fails at once, for a while, after several calls in a row gave no answer.

    Otherwise a suite of a thousand cases would wait for a thousand deadlines.
    """

    def __init__(self, pause_s: float) -> None:
        self._pause_s, self._failures, self._paused_until = pause_s, 0, 0.0

    def call(self, function: Callable[[], T]) -> T:
        if time.monotonic() < self._paused_until:
            raise NoAnswerError("it was skipped, because its last calls gave none")
        started = time.monotonic()
        try:
            answer = function()
        except NoAnswerError:
            self._failures += 1
            if self._failures >= _FAILURES_BEFORE_PAUSE:
                # It pauses only as long as the call took, so a quick crash skips no other case.
                now = time.monotonic()
                self._paused_until = now + min(now - started, self._pause_s)
            raise
        self._failures = 0
        return answer


class ProcessPool:
    """Processes that each call `load` once, and then the function that it returned."""

    def __init__(self, load: Callable[[], Callable[..., Any]]) -> None:
        """`load` is sent to each process, so it must be picklable."""
        self._load = load
        self._free: LifoQueue[_Process] = LifoQueue()
        self._starting, self._places = threading.Lock(), threading.Semaphore(_MOST_PROCESSES)
        self._has_started = self._is_retired = False

    def retire(self) -> None:
        """Keep no more idle processes. A late call still gets its answer."""
        self._is_retired = True
        with suppress(Empty):
            while True:
                self._free.get_nowait().kill()

    def call(self, arguments: tuple[object, ...], deadline_s: float) -> Any:
        with self._places:
            process = self._take()
            try:
                return process.ask(arguments, deadline_s)
            finally:
                if self._is_retired:
                    process.kill()
                elif process.is_alive:
                    self._free.put(process)

    def _take(self) -> "_Process":
        with suppress(Empty):
            return self._take_free(0)
        with self._starting:
            with suppress(Empty):
                return self._take_free(_WAIT_FOR_FREE_S * self._has_started)
            self._has_started, process = True, _Process()
            process.ask(self._load, LOAD_DEADLINE_S)
            return process

    def _take_free(self, wait_s: float) -> "_Process":
        while not (process := self._free.get(timeout=wait_s)).is_alive:
            pass
        return process


def stop_check_processes() -> None:
    """Kill them all. Call it before an exit that skips Python's own cleanup."""
    for process in list(_ALL_PROCESSES):
        process.kill()


class _Process:
    """One process that `serve` runs in. It is killed when nothing refers to it any more."""

    def __init__(self) -> None:
        # In a session of its own, it can be killed together with the programs that it starts.
        self._popen = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.kill = weakref.finalize(self, _kill, self._popen)
        _ALL_PROCESSES.add(self)

    @property
    def is_alive(self) -> bool:
        return self.kill.alive and self._popen.poll() is None

    def ask(self, question: object, deadline_s: float) -> Any:
        questions, answers = self._popen.stdin, self._popen.stdout
        assert questions
        assert answers
        timer = threading.Timer(deadline_s, self.kill)
        timer.daemon = True
        timer.start()
        try:
            pickle.dump((question, deadline_s), questions)
            questions.flush()
            answer, raised = pickle.load(answers)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            is_late = not self.kill.alive
            self.kill()
            late = f"it was stopped after {deadline_s:g} s"
            raise NoAnswerError(late if is_late else "its process ended") from None
        finally:
            timer.cancel()
        if raised:
            raise RaisedError(raised)
        return answer


def _kill(popen: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(popen.pid, signal.SIGKILL)
        popen.kill()
    popen.wait()
    for pipe in (popen.stdin, popen.stdout):
        with suppress(OSError):
            if pipe:
                pipe.close()


def serve() -> None:
    """Answer the pool's questions, until its process closes the pipe."""
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Users' code must not read the questions, or print among the answers.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # systemd signals every process of a service, and driftd still needs these to end its runs.
    signal.signal(signal.SIGTERM, lambda *_: None)
    function = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            question, deadline_s = pickle.load(questions)
            faulthandler.dump_traceback_later(deadline_s + _ORPHAN_GRACE_S, exit=True)
            answer = raised = None
            try:
                if function is None:
                    function = question()
                else:
                    answer = function(*question)
            except BaseException as error:
                raised = repr(error)
            faulthandler.cancel_dump_traceback_later()
            sys.stdout.flush()
            pickle.dump((answer, raised), answers)
            answers.flush()
