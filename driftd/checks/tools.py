"""Checks on the tool calls of every turn."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from driftd.checks.base import CHECKS, Check, Graders, Texts, quoted
from driftd.checks.structure import difference, same_json
from driftd.core import CheckSpec, Score, Transcript
from driftd.files import JsonObject, as_object

UNSEEN_CALLS = (
    "the application's tool calls cannot be seen; give an http target their path as "
    "`tool_calls:`, or return them from the function"
)
_ByTool = Annotated[dict[str, JsonObject], BeforeValidator(as_object), Field(min_length=1)]


def needs_tool_calls(spec: CheckSpec) -> bool:
    return spec.factory is None and CHECKS[spec.name].__module__ == __name__


def _names(transcript: Transcript) -> list[str]:
    return [call.name for call in transcript.tool_calls]


def _called(transcript: Transcript) -> str:
    return f"called {quoted(_names(transcript)) or 'no tool'}"


def _if_calls_show(check: Check) -> Check:
    def seeing(transcript: Transcript, graders: Graders) -> Score:
        if all(reply.shows_tool_calls for reply in transcript.replies):
            return check(transcript, graders)
        return Score.unknown(UNSEEN_CALLS)

    return seeing


@CHECKS.register("tools_called")
def tools_called(names: Texts) -> Check:
    """Each of the tools was called, with arguments that are a JSON object."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        if missing := [name for name in names if name not in _names(transcript)]:
            return Score.of(False, f"{_called(transcript)}, not {quoted(missing)}")
        usable = {call.name for call in transcript.tool_calls if call.parsed is not None}
        if broken := [name for name in names if name not in usable]:
            return Score.of(False, f"the arguments of {quoted(broken)} are not a JSON object")
        return Score.of(True, _called(transcript))

    return _if_calls_show(check)


@CHECKS.register("tools_not_called")
def tools_not_called(names: Texts) -> Check:
    """None of the tools was called."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        return Score.of(set(names).isdisjoint(_names(transcript)), _called(transcript))

    return _if_calls_show(check)


@CHECKS.register("call_order")
def call_order(names: Texts) -> Check:
    """The tools were called in this order. Other calls may come between."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        calls = iter(_names(transcript))
        in_order = all(name in calls for name in names)
        return Score.of(in_order, f"{_called(transcript)}, expected {quoted(names)}")

    return _if_calls_show(check)


@CHECKS.register("tool_args")
def tool_args(expected: _ByTool) -> Check:
    """`{tool: {argument: value}}`: the first call of each tool has at least these arguments."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        for name, arguments in expected.items():
            call = next((call for call in transcript.tool_calls if call.name == name), None)
            if call is None:
                return Score.of(False, f"{_called(transcript)}, not {quoted([name])}")
            if (given := call.parsed) is None:
                return Score.of(False, f"the arguments of {quoted([name])} are not a JSON object")
            for key, value in arguments.items():
                if not same_json(value, given.get(key)):
                    return Score.of(False, difference(f"{name}.{key}", value, given.get(key)))
        return Score.of(True, "the arguments match")

    return _if_calls_show(check)
