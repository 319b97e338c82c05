"""Checks on JSON in the last reply."""

import json
import re
from dataclasses import replace
from itertools import starmap
from typing import Annotated, NoReturn

from pydantic import Field

from driftd.checks.base import CHECKS, Check, Flag, Graders
from driftd.core import Json, Score, Transcript
from driftd.files import JsonObject, Untyped, value_at

_FENCE = re.compile(
    r"(?P<fence>(?P<mark>[`~])(?P=mark){2,}+)(?:[ \t]*[A-Za-z][^\n`{\[]{0,80}\n|json)?"
    r"(?P<code>.*?)(?P=fence)(?P=mark)*",
    re.DOTALL | re.IGNORECASE,
)


def unfenced(text: str) -> str:
    """The code, if the text is one code fence. Otherwise the text.

    >>> unfenced("````json\\n[1]\\n````"), unfenced("~~~\\n2\\n~~~")
    ('[1]', '2')
    """
    match = _FENCE.fullmatch(text.strip())
    return (match["code"] if match else text).strip()


def parse_json(text: str) -> tuple[Json, str | None]:
    """Return the value and None, or None and the reason why the text is not JSON."""

    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is not a JSON value")

    try:
        return json.loads(text, parse_constant=refuse), None
    except (ValueError, RecursionError) as error:
        return None, f"not JSON: {error}"


def _json_check(wanted: bool, allow_fence: bool) -> Check:
    def check(transcript: Transcript, graders: Graders) -> Score:
        _, problem = parse_json(unfenced(transcript.text) if allow_fence else transcript.text)
        if problem and not allow_fence and transcript.text.lstrip().startswith(("```", "~~~")):
            problem = "wrapped in a code fence"
        return Score.of((problem is None) == wanted, problem or "valid JSON")

    return check


@CHECKS.register("json_valid")
def json_valid(wanted: Flag) -> Check:
    """The reply is JSON, bare or in one code fence."""
    return _json_check(wanted, allow_fence=True)


@CHECKS.register("json_strict")
def json_strict(wanted: Flag) -> Check:
    """The reply is JSON and nothing else."""
    return _json_check(wanted, allow_fence=False)


def same_json(expected: Json, found: Json) -> bool:
    """Equality as JSON has it, where true is not 1."""
    if isinstance(expected, Untyped):
        return any(same_json(reading, found) for reading in expected.readings)
    if isinstance(expected, dict) and isinstance(found, dict):
        pairs = ((each, found[key]) for key, each in expected.items())
        return expected.keys() == found.keys() and all(starmap(same_json, pairs))
    if isinstance(expected, list) and isinstance(found, list):
        return len(expected) == len(found) and all(map(same_json, expected, found))
    return isinstance(expected, bool) == isinstance(found, bool) and bool(expected == found)


def difference(name: str, expected: Json, found: Json) -> str:
    got, wanted = (json.dumps(each, ensure_ascii=False) for each in (found, expected))
    return f"{name} is {got}, expected {wanted}"


@CHECKS.register("json_field")
def json_field(expected: Annotated[JsonObject, Field(min_length=1)]) -> Check:
    """`{path: value}`: the reply is JSON, bare or fenced, with each value at its path (`a.0.b`)."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        reply, problem = parse_json(unfenced(transcript.text))
        if problem:
            return Score.of(False, problem)
        faults = {}
        for path, wanted in expected.items():
            field = f"field `{path}`"
            try:
                if not same_json(wanted, found := value_at(reply, path)):
                    faults[field] = difference(field, wanted, found)
            except LookupError:
                faults[field] = f"{field} is missing"
        score = Score.of(not faults, "; ".join(faults.values()) or "the fields match")
        return replace(score, failed_parts=tuple(faults))

    return check
