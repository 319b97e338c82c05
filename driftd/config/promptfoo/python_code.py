"""Call the Python assertions and providers of a promptfoo config, each in another process."""

import asyncio
import inspect
import json
import math
import re
import runpy
import sys
import textwrap
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from driftd.checks import Check, Graders, NoAnswerError, ProcessPool
from driftd.config.promptfoo.providers import WHOLE_PROMPT
from driftd.core import Json, Score, Transcript, text_of

_DEADLINE_S = 30.0


def python_assertion(assertion: Mapping[str, Json]) -> Check:
    """Its `value` is the code, or its `function` is FILE:NAME."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        prompt = text_of(transcript.messages[-1].get("content")) if transcript.messages else ""
        context = {"prompt": prompt, "config": assertion.get("config"), "vars": assertion["vars"]}
        context["test"] = {"vars": assertion["vars"], "metadata": assertion.get("metadata", {})}
        try:
            score: Score = _pool().call((dict(assertion), transcript.text, context), _DEADLINE_S)
        except NoAnswerError as error:
            return Score.unknown(f"the check gave no answer: {error}")
        return score

    return check


@cache
def _pool() -> ProcessPool:
    return ProcessPool(_scorer)


def _scorer() -> Callable[[Mapping[str, Json], str, Json], Score]:
    return _score


def _score(assertion: Mapping[str, Json], output: str, context: Json) -> Score:
    function = (
        _in_file(assertion["function"]) if "function" in assertion else _inline(assertion["value"])
    )
    try:
        given = _awaited(function(output, context))
    except Exception as error:
        # Such code mostly raises because the reply is not as it should be.
        return Score.of(False, f"the code raised {error!r}")
    if isinstance(given, Mapping):
        verdict = given.get("pass", given.get("pass_"))
        mark, reason = float(given.get("score", bool(verdict))), str(given.get("reason", ""))
    elif isinstance(given, bool | int | float):
        verdict, mark, reason = None, float(given), f"returned {given}"
    else:
        return Score.unknown(f"returned {given!r:.100}, not true, false, a number or a dict")
    if not math.isfinite(mark):
        return Score.unknown(f"returned the score {mark}")
    least = assertion.get("threshold")
    is_enough = mark >= least if least is not None else verdict is not None or mark > 0
    return Score("pass" if is_enough and verdict in (None, True) else "fail", reason, value=mark)


@cache
def _inline(code: str) -> Callable[..., Any]:
    body = code if "\n" in code.strip() or code.startswith("return ") else f"return {code}"
    scope: dict[str, Any] = {"json": json, "math": math, "re": re}
    exec(f"def main(output, context):\n{textwrap.indent(body, '    ')}", scope)
    function: Callable[..., Any] = scope["main"]
    return function


def _in_file(call: str) -> Callable[..., Any]:
    path, _, name = call.rpartition(":")
    function: Callable[..., Any] = _module(path, Path(path).stat().st_mtime_ns)[name]
    return function


@cache
def _module(path: str, changed_ns: int) -> dict[str, Any]:
    sys.path.insert(0, str(Path(path).parent))
    return runpy.run_path(path, run_name=Path(path).stem)


def _awaited(returned: Any) -> Any:
    return asyncio.run(returned) if inspect.iscoroutine(returned) else returned


def answer(request: Any) -> Json:
    """A function for driftd's `python` provider, which calls promptfoo's `call_api`."""
    provider = request.vars.pop("__provider")
    prompt = request.vars.pop(WHOLE_PROMPT)
    options, context = {"config": provider["config"]}, {"vars": request.vars}
    given = _awaited(_in_file(provider["function"])(prompt, options, context))
    if given.get("error"):
        raise RuntimeError(given["error"])
    output, tokens = given["output"], given.get("tokenUsage") or {}
    return {
        "text": output if isinstance(output, str) else json.dumps(output),
        "input_tokens": tokens.get("prompt"),
        "output_tokens": tokens.get("completion"),
    }
