"""Custom checks, which a user writes as one decorated function."""

import inspect
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from math import isfinite
from numbers import Real
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Annotated, Any, TypeVar, overload

from pydantic import BeforeValidator

from driftd.checks import deadlines
from driftd.checks.base import CHECKS, Check, Graders
from driftd.checks.deadlines import Breaker, NoAnswerError, ProcessPool, call_in_thread
from driftd.core import InputError, Json, Score, Transcript, metric_named, short_hash
from driftd.files import as_json, error_in, read_text, shown_path

F = TypeVar("F", bound=Callable[..., Any])

_DEADLINE_S = 30.0
_NO_ANSWER = "the check gave no answer"


@dataclass(frozen=True)
class _CustomCheck:
    """A user's function, and how long it may take."""

    function: Callable[..., Any]
    takes_value: bool
    timeout_s: float

    def score(self, transcript: Transcript, value: Json) -> Score:
        arguments = (transcript, value) if self.takes_value else (transcript,)
        return _as_score(self.function.__name__, self.function(*arguments))


_POOLS: dict[Path, ProcessPool] = {}
# The checks of the file that is being loaded, by name.
_LOADING: ContextVar[dict[str, _CustomCheck] | None] = ContextVar("checks", default=None)


@overload
def check(function: F, /) -> F: ...
@overload
def check(*, timeout_s: float) -> Callable[[F], F]: ...
def check(function: Any = None, /, *, timeout_s: float = _DEADLINE_S) -> Any:
    """Make `function(transcript)` or `function(transcript, value)` a check of the same name.

    It returns True or False; None for "could not tell"; a Score, to give a reason; or a number,
    which passes and is watched for drift under the function's name. After `timeout_s` seconds
    without an answer, the check is unknown.
    """
    if not 0 < timeout_s <= 1800:
        raise InputError(f"timeout_s must be above 0 and at most 1800, got {timeout_s}")
    if function is None:
        return partial(check, timeout_s=timeout_s)
    name, takes_value = function.__name__, len(inspect.signature(function).parameters) > 1
    taken = dict(CHECKS.items()).get(name)
    if (taken and taken.__module__ != __name__) or metric_named(name).is_built_in:
        raise InputError(f'"{name}" is the name of a built-in check or metric; rename the function')
    custom = _CustomCheck(function, takes_value, timeout_s)
    if (loading := _LOADING.get()) is None:
        # It belongs to a program that uses driftd, and no other process could load it.
        _register(custom, lambda *given: call_in_thread(partial(custom.score, *given), timeout_s))
    else:
        loading[name] = custom
    return function


def load_custom_checks(path: Path) -> None:
    """Register the checks in a file that the config names. They will run in other processes.

    Nothing is registered unless the whole file loads, and those processes get the text that was
    read here. So a broken edit does not reach a daemon that is running.
    """
    source = read_text(path)
    try:
        found = call_in_thread(partial(_checks_in, path, source), deadlines.LOAD_DEADLINE_S)
    except NoAnswerError as error:
        raise InputError(f"{shown_path(path)} did not load: {error}") from None
    except Exception as error:
        frames = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == str(path)]
        line = frames[-1] if frames else getattr(error, "lineno", 1)
        raise error_in(path, line or 1, f"{type(error).__name__}: {error}") from None
    if old_pool := _POOLS.get(path):
        old_pool.retire()
    pool = _POOLS[path] = ProcessPool(partial(_scorer, path, source))
    for name, custom in found.items():
        _register(custom, partial(_score_in, pool, name, custom.timeout_s))


def is_custom(name: str) -> bool:
    """Whether the check comes from a user's file or from another package."""
    if (factory := CHECKS.find(name)) is None:
        return False
    module = factory.__module__
    return module == __name__ or not module.startswith("driftd.")


def gave_no_answer(score: Score) -> bool:
    """Whether this is the score of a custom check that hung or crashed."""
    return score.status == "unknown" and score.reason.startswith(_NO_ANSWER)


def _register(custom: _CustomCheck, score: Callable[[Transcript, Json], Score]) -> None:
    breaker = Breaker(custom.timeout_s)

    def factory(value: Annotated[Any, BeforeValidator(as_json)]) -> Check:
        def run(transcript: Transcript, graders: Graders) -> Score:
            try:
                return breaker.call(partial(score, transcript, value))
            except NoAnswerError as error:
                return Score.unknown(f"{_NO_ANSWER}: {error}")

        return run

    factory.__doc__ = custom.function.__doc__
    CHECKS.register(custom.function.__name__)(factory)


def _checks_in(path: Path, source: str) -> dict[str, _CustomCheck]:
    module = ModuleType(f"driftd_checks_{short_hash(str(path))}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    found: dict[str, _CustomCheck] = {}
    token = _LOADING.set(found)
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    finally:
        _LOADING.reset(token)
    return found


def _scorer(path: Path, source: str) -> Callable[[str, Transcript, Json], Score]:
    """Runs in each process of the pool."""
    found = _checks_in(path, source)
    return lambda name, transcript, value: found[name].score(transcript, value)


def _score_in(
    pool: ProcessPool, name: str, timeout_s: float, transcript: Transcript, value: Json
) -> Score:
    score: Score = pool.call((name, transcript, value), timeout_s)
    return score


def _as_score(name: str, outcome: object) -> Score:
    if isinstance(outcome, Score):
        is_valid = outcome.status in ("pass", "fail", "unknown") and isfinite(outcome.value or 0)
        value = None if outcome.value is None else float(outcome.value)
        score = Score(
            outcome.status, str(outcome.reason), outcome.metric and str(outcome.metric), value
        )
        return score if is_valid else Score.unknown(f"returned {outcome!r}, which is not usable")
    # The type is compared by name, so that numpy's booleans count too.
    if type(outcome).__name__ == "bool":
        return Score.of(bool(outcome), f"returned {outcome}")
    if isinstance(outcome, Real) and isfinite(outcome):
        return Score("pass", f"returned {float(outcome):g}", name, float(outcome))
    return Score.unknown(f"returned {outcome!r}, not true, false or a number")
