"""The `python` provider: a team's own function, which runs in a process of its own.

There it cannot crash or stall the daemon, or print among driftd's output. It can be stopped when it
hangs, and loaded again when its code changes. `function_host.py` is the other side of the pipe.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from driftd.core import CallError, InputError, Reply, Request, Secrets, Target, one_line
from driftd.files import shown_path
from driftd.net import HttpClient
from driftd.providers.base import PROVIDERS

_LOAD_DEADLINE_S = 120
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:];"
    "from driftd.providers.function_host import serve; serve()"
)


class PythonFunction:
    """The provider that calls the function. All turns of a case reach the same process."""

    def __init__(self, target: Target, http: HttpClient, secrets: Secrets) -> None:
        self._target, self._call, self._redact = target, target.call or target.model, secrets.redact
        place = self._call.rpartition(":")[0]
        if problem := call_problem(self._call):
            raise InputError(f'target "{target.name}": {problem}')
        if place.endswith(".py") and not (target.folder / place).is_file():
            path = shown_path(target.folder / place)
            raise InputError(f'target "{target.name}": there is no file {path}')
        self._environment = secrets.for_own_code()
        self._lock, self._hosts, self._is_closed = threading.Lock(), list[_Host](), False

    def complete(self, request: Request) -> Reply:
        session = request.session
        if "host" not in session.state:
            session.state["host"] = self._host_for(session.id)
            session.ending.callback(session.state["host"].end_session, session.id)
        given = {
            "messages": [dict(message) for message in request.messages],
            "vars": {**request.vars, **(self._target.request or {})},
            "traceparent": session.traceparent(),
        }
        try:
            reply: Reply = session.state["host"].ask(
                "call", (session.id, given), self._target.timeout_s
            )
        except CallError as error:
            said = one_line(self._redact(f"{self._call}: {error}"), 300)
            raise CallError(error.failure, said) from None
        return reply

    def _host_for(self, session: str) -> "_Host":
        with self._lock:
            if self._is_closed:
                raise CallError("unreachable", "driftd is stopping")
            self._hosts = [each for each in self._hosts if each.is_alive]
            for each in self._hosts[-1:]:
                if each.begin_session(session):
                    return each
            self._hosts.append(host := _Host(self._target.folder, self._environment))
            try:
                host.load(self._call, session)
            except CallError as error:
                host.kill()
                said = one_line(self._redact(f"{self._call} did not load: {error}"), 300)
                raise CallError("rejected", said) from None
            return host

    def close(self) -> None:
        self._is_closed = True
        for host in list(self._hosts):
            host.kill()


def call_problem(call: str) -> str | None:
    if re.fullmatch(r"(.+\.py|\w+(\.\w+)*):\w+(\.\w+)*", call):
        return None
    return 'expected a function such as "bot.py:answer" or "package.module:answer"'


class _Host:
    """One process that has loaded the function, and answers many calls at once."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        # In a session of its own, it can be killed together with the programs that it starts.
        self._popen = popen = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
        self.kill = weakref.finalize(self, _kill, popen)
        self._lock, self._numbers = threading.RLock(), count()
        self._waiting: dict[int, Future[Any]] = {}
        self._sessions: set[str] = set()
        self._sources: Mapping[str, int] = {}
        # A retired process gets no new case, and is killed when its last case ends.
        self._is_retired = False
        self._ended: Future[None] = Future()
        arguments = popen.stdout, self._waiting, self._ended
        threading.Thread(target=_read_answers, args=arguments, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self.kill.alive and not self._ended.done()

    def load(self, call: str, first_session: str) -> None:
        self._sessions.add(first_session)
        self._sources = self.ask("load", call, _LOAD_DEADLINE_S)

    def begin_session(self, session: str) -> bool:
        """False if this process must not take it, because a call hung or the code has changed."""
        with self._lock:
            self._is_retired |= any(_changed_at(p) != at for p, at in self._sources.items())
            if not self._is_retired:
                self._sessions.add(session)
            elif not self._sessions:
                self.kill()
            return not self._is_retired

    def end_session(self, session: str) -> None:
        with self._lock:
            self._sessions.discard(session)
            if self._is_retired and not self._sessions:
                self.kill()
        self._send((None, "end", session))

    def ask(self, what: str, about: object, deadline_s: float) -> Any:
        number = next(self._numbers)
        answer = self._waiting[number] = Future()
        # A process that is stuck may not read its pipe, and only killing it ends that wait.
        timer = threading.Timer(2 * deadline_s + 1, self.kill)
        timer.daemon = True
        timer.start()
        self._send((number, what, about))
        timer.cancel()
        wait([answer, self._ended], deadline_s, "FIRST_COMPLETED")
        del self._waiting[number]
        if answer.done():
            return answer.result()
        if self._ended.done():
            self.kill()
            raise CallError("garbled", "its process ended")
        self._is_retired = True
        raise CallError("timeout", f"no answer within {deadline_s:g} s")

    def _send(self, message: object) -> None:
        assert self._popen.stdin
        with suppress(OSError, ValueError):
            # One write of a buffered file is not mixed with that of another thread.
            self._popen.stdin.write(pickle.dumps(message))
            self._popen.stdin.flush()


def _read_answers(pipe: IO[bytes], waiting: dict[int, Future[Any]], ended: Future[None]) -> None:
    with pipe, suppress(Exception):
        while True:
            number, answer, problem = pickle.load(pipe)
            if (future := waiting.get(number)) and problem:
                future.set_exception(CallError("garbled", problem))
            elif future:
                future.set_result(answer)
    ended.set_result(None)


def _changed_at(path: str) -> int | None:
    with suppress(OSError):
        return Path(path).stat().st_mtime_ns
    return None


def _kill(popen: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        os.killpg(popen.pid, signal.SIGKILL)
    popen.wait()
    with suppress(OSError):
        if popen.stdin:
            popen.stdin.close()


PROVIDERS.register("python")(PythonFunction)
