"""The process in which a `python` target's function runs. `python_function.py` starts it."""

import asyncio
import importlib
import importlib.util
import inspect
import os
import pickle
import signal
import sys
import sysconfig
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

from driftd.core import (
    Json,
    Reply,
    ToolCall,
    Transcript,
    Usage,
    as_attributes,
    text_of,
    unknown_name,
)
from driftd.providers.base import count_of, name_of
from driftd.providers.chat_completions import read_tool_call

_KEYS = ("text", "tool_calls", "attributes", "model", "input_tokens", "output_tokens")
_FORMS = "return a text, a dict with `text`, or a transcript"


@dataclass(frozen=True)
class FunctionRequest:
    """What the function is called with."""

    # The last message of the user, and the whole conversation.
    prompt: str
    messages: list[dict[str, Json]]
    vars: dict[str, str]
    # It lasts for the turns of one case, and may hold anything.
    session: dict[str, Any]
    traceparent: str


class _UnusableError(Exception):
    """The function returned something that is not a reply."""


class _Server:
    def __init__(self, answers: IO[bytes]) -> None:
        self._answers, self._function = answers, None
        self.sessions = defaultdict[str, dict[str, Any]](dict)
        # All async calls share one loop, because clients that the code keeps are bound to one.
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def answer(self, number: int, work: Callable[[Any], object], about: object) -> None:
        answer = problem = None
        try:
            answer = work(about)
        except _UnusableError as error:
            problem = str(error)
        except BaseException as error:
            problem = _described(error)
        with suppress(OSError):
            sys.stdout.flush()
            self._answers.write(pickle.dumps((number, answer, problem)))
            self._answers.flush()

    def load(self, call: str) -> dict[str, int]:
        """Load the function. Returns when each file of the user's own code was last changed."""
        place, _, name = call.rpartition(":")
        sys.path.insert(0, str(Path.cwd()))
        if place.endswith(".py"):
            path = Path(place).absolute()
            sys.path.insert(0, str(path.parent))
            spec = importlib.util.spec_from_file_location(path.stem, path)
            assert spec
            assert spec.loader
            module = importlib.util.module_from_spec(spec)
            sys.modules.setdefault(path.stem, module)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(place)
        self._function = attrgetter(name)(module)
        files = (vars(each).get("__file__") for each in [module, *sys.modules.values()] if each)
        own = [Path(each) for each in files if isinstance(each, str) and _is_own(each)]
        own += [Path(module.__file__)] if module.__file__ else []
        return {str(path): path.stat().st_mtime_ns for path in own if path.is_file()}

    def call(self, about: tuple[str, dict[str, Any]]) -> Reply:
        session, given = about
        said = [text_of(m.get("content")) for m in given["messages"] if m["role"] == "user"]
        request = FunctionRequest("".join(said[-1:]), session=self.sessions[session], **given)
        function: Any = self._function
        began = time.monotonic()
        returned = function(request)
        if inspect.isawaitable(returned):
            returned, error = asyncio.run_coroutine_threadsafe(
                _outcome(returned), self._loop
            ).result()
            if error:
                raise error
        return replace(_as_reply(returned), latency_s=time.monotonic() - began)


async def _outcome(pending: Awaitable[object]) -> tuple[object, BaseException | None]:
    try:
        return await pending, None
    except BaseException as error:
        # Otherwise `sys.exit()` would stop the loop for every other call.
        return None, error


def _is_own(file: str) -> bool:
    others = sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]) + os.sep, "<"
    return not (file.startswith(others) or "-packages" in file)


def _described(error: BaseException) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if _is_own(each.filename)]
    where = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{where}: {error}".rstrip(": ")


def _as_reply(returned: object) -> Reply:
    if isinstance(returned, str):
        return Reply(str.__str__(returned), shows_tool_calls=False, shows_ending=False)
    if isinstance(returned, Transcript):
        tokens = (returned.tokens(side) for side in ("input", "output"))
        read, written = (None if each is None else int(each) for each in tokens)
        last = replace(returned.last, tool_calls=returned.tool_calls, cost_usd=returned.cost_usd)
        return replace(last, text=str.__str__(last.text), usage=Usage(read, written))
    if not isinstance(returned, Mapping):
        raise _UnusableError(f"it returned {type(returned).__name__}; {_FORMS}")
    if unknown := [key for key in returned if key not in _KEYS]:
        raise _UnusableError(f"it returned an {unknown_name('key', str(unknown[0]), _KEYS)}")
    text = returned.get("text")
    if not isinstance(text, str | Transcript | None) or not returned.keys() & set(_KEYS[:2]):
        raise _UnusableError(f"its `text` is {type(text).__name__}; {_FORMS}")
    reply = _as_reply(text or "")
    if "tool_calls" in returned:
        calls = tuple(map(_as_tool_call, returned["tool_calls"] or ()))
        reply = replace(reply, tool_calls=calls, shows_tool_calls=True)
    counts = {key: count_of(returned[key]) for key in _KEYS[-2:] if key in returned}
    return replace(
        reply,
        usage=replace(reply.usage, **counts),  # type: ignore[arg-type]
        served_model=name_of(returned.get("model")) or reply.served_model,
        attributes=as_attributes(returned.get("attributes") or {}),
    )


def _as_tool_call(call: Any) -> ToolCall:
    given = call.model_dump() if hasattr(call, "model_dump") else call
    given = vars(given) if isinstance(given, ToolCall) else given
    read = read_tool_call({"name": given} if isinstance(given, str) else dict(given))
    if not read.name:
        raise _UnusableError("one of its `tool_calls` has no name")
    return read


def serve() -> None:
    """Answer driftd's calls, until it closes the pipe."""
    questions, server = os.fdopen(os.dup(0), "rb"), _Server(os.fdopen(os.dup(1), "wb"))
    # Users' code must not read the questions, or print among the answers.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # systemd signals every process of a service, and driftd still needs this one to end its runs.
    signal.signal(signal.SIGTERM, lambda *_: None)
    with suppress(EOFError):
        while True:
            number, what, about = pickle.load(questions)
            if what == "end":
                server.sessions.pop(about, None)
            elif what == "load":
                # Some libraries can be set up only on the main thread.
                server.answer(number, server.load, about)
            else:
                arguments = number, server.call, about
                threading.Thread(target=server.answer, args=arguments, daemon=True).start()
    # Threads that the user's code has started must not keep this process alive.
    os._exit(0)
