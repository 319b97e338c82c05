"""Bring a recorded request of any vendor's API into the form of a chat completion's."""

import json
from collections.abc import Iterator, Mapping

from driftd.core import CallError, Json, text_of
from driftd.providers import object_of, objects_in

_RENAMED = {"max_output_tokens": "max_tokens", "stop_sequences": "stop"}


def as_chat_request(given: Mapping[str, Json]) -> dict[str, Json]:
    if given.get("previous_response_id") or given.get("conversation"):
        raise CallError("garbled", "its earlier turns are stored at the vendor")
    request = {_RENAMED.get(key, key): value for key, value in given.items()}
    system = text_of(request.get("system") or request.get("instructions"))
    turns = request.get("messages", request.get("input"))
    turns = [{"role": "user", "content": turns}] if isinstance(turns, str) else objects_in(turns)
    messages: list[Json] = [{"role": "system", "content": system}] if system and turns else []
    for message in (each for turn in turns for each in _messages(turn)):
        # The Responses API has an item for each call, where a chat has them in one message.
        if (
            message.keys() == {"role", "tool_calls"}
            and messages
            and messages[-1]["role"] == "assistant"
        ):
            calls = [*messages[-1].get("tool_calls", ()), *message["tool_calls"]]
            message = {**messages.pop(), "tool_calls": calls}
        messages.append(message)
    output, text = object_of(request.get("output_config")), object_of(request.get("text"))
    translated = {
        "messages": messages,
        "tools": [*map(_tool, objects_in(request.get("tools")))] or None,
        "tool_choice": _tool_choice(request.get("tool_choice")),
        "reasoning_effort": (object_of(request.get("reasoning")) or output).get("effort"),
        "response_format": _format(object_of((text or output).get("format"))),
    }
    return request | {key: value for key, value in translated.items() if value is not None}


def _messages(turn: dict[str, Json]) -> Iterator[dict[str, Json]]:
    kind, blocks = turn.get("type"), objects_in(turn.get("content"))
    if kind == "function_call":
        yield {"role": "assistant", "tool_calls": [_call(turn.get("call_id"), turn)]}
    elif kind == "function_call_output":
        yield _result(turn.get("call_id"), turn.get("output"))
    elif "role" in turn:
        results = [each for each in blocks if each.get("type") == "tool_result"]
        yield from (_result(each.get("tool_use_id"), each.get("content")) for each in results)
        calls = [_call(each.get("id"), each) for each in blocks if each.get("type") == "tool_use"]
        unsaid = ("tool_result", "tool_use", "thinking", "redacted_thinking")
        said = [each for each in blocks if each.get("type") not in unsaid]
        if len(said) == len(blocks):
            yield turn
        elif said or calls:
            yield {"role": turn["role"], "content": said, "tool_calls": calls}


def _call(call_id: Json, call: dict[str, Json]) -> Json:
    arguments = call.get("arguments") or json.dumps(call.get("input", {}))
    function = {"name": call.get("name"), "arguments": arguments}
    return {"id": call_id, "type": "function", "function": function}


def _result(call_id: Json, content: Json) -> dict[str, Json]:
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def _tool(tool: dict[str, Json]) -> Json:
    if "function" in tool or not ("input_schema" in tool or tool.get("type") == "function"):
        return tool
    named = {key: tool[key] for key in ("name", "description", "strict") if tool.get(key)}
    parameters = tool.get("input_schema") or tool.get("parameters") or {"type": "object"}
    return {"type": "function", "function": named | {"parameters": parameters}}


def _tool_choice(choice: Json) -> Json:
    if name := object_of(choice).get("name"):
        return {"type": "function", "function": {"name": name}}
    words = {"any": "required", "auto": "auto", "none": "none"}
    return words.get(str(object_of(choice).get("type")), choice)


def _format(wanted: dict[str, Json]) -> Json:
    if "schema" not in wanted:
        return wanted or None
    schema = {key: value for key, value in wanted.items() if key != "type"}
    return {"type": "json_schema", "json_schema": {"name": "reply", **schema}}
