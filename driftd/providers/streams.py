"""Read a reply of any of the vendors' APIs, whole or as the events of a stream."""

import json
from collections.abc import Iterable, Sequence

from driftd.core import CallError, Json, Reply, text_of
from driftd.providers.anthropic import read_message
from driftd.providers.base import object_of, objects_in
from driftd.providers.chat_completions import read_completion
from driftd.providers.failures import ModelBehaviourError
from driftd.providers.responses import read_response

_CUT_SHORT = "the stream ended before the reply did"


def read_any_reply(answer: Json, latency_s: float | None = None) -> Reply:
    """`answer` is a chat completion, a response, a message, or the list of a stream's events."""
    body = _joined(objects_in(answer)) if isinstance(answer, list) else object_of(answer)
    is_message = "content" in body and "choices" not in body
    read = read_response if "output" in body else read_message if is_message else read_completion
    try:
        return read(body, latency_s)
    except ModelBehaviourError as error:
        return error.reply


def _joined(events: Sequence[dict[str, Json]]) -> dict[str, Json]:
    """The body that the same request would have got without streaming."""
    kinds = {str(event.get("type")) for event in events}
    if "message_start" in kinds:
        return _joined_message(events)
    if not any(kind.startswith("response.") for kind in kinds):
        return _joined_completion(events)
    if not kinds & {"response.completed", "response.incomplete", "response.failed"}:
        raise CallError("garbled", _CUT_SHORT)
    return next(object_of(e["response"]) for e in reversed(events) if "response" in e)


def _joined_completion(chunks: Sequence[dict[str, Json]]) -> dict[str, Json]:
    whole: dict[str, Json] = {}
    message, finish, pieces = {"content": "", "refusal": ""}, None, []
    for chunk in chunks:
        whole |= {key: chunk[key] for key in ("model", "usage") if chunk.get(key)}
        for choice in (c for c in objects_in(chunk.get("choices")) if not c.get("index")):
            delta, finish = object_of(choice.get("delta")), choice.get("finish_reason") or finish
            for key in message:
                message[key] += text_of(delta.get(key))
            pieces += objects_in(delta.get("tool_calls"))
            if delta.get("function_call"):
                pieces.append({"function": delta["function_call"]})
    if finish is None:
        raise CallError("garbled", _CUT_SHORT)
    calls = {"tool_calls": joined_tool_calls(pieces)}
    return whole | {"choices": [{"finish_reason": finish, "message": {**message, **calls}}]}


def joined_tool_calls(pieces: Iterable[dict[str, Json]]) -> list[dict[str, Json]]:
    """Join the pieces of each call.

    Some servers give every call the index 0, so a new id, or a name after arguments, begins a call.
    """
    calls: list[dict[str, Json]] = []
    latest: dict[str, dict[str, Json]] = {}
    for piece in pieces:
        part, index, its_id = object_of(piece.get("function")), piece.get("index"), piece.get("id")
        call = latest.get(str(index))
        if call and its_id and call["id"]:
            call = next((each for each in calls if each["id"] == its_id), None)
        elif call and part.get("name") and call["function"]["arguments"]:
            call = None
        if call is None:
            calls.append(call := {"id": its_id, "function": {"name": "", "arguments": ""}})
        latest[str(index)], so_far = call, call["function"]
        # Some servers repeat the whole name in every piece.
        if part.get("name") != so_far["name"]:
            so_far["name"] += text_of(part.get("name"))
        arguments = part.get("arguments") or ""
        so_far["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
    return calls


def _joined_message(events: Sequence[dict[str, Json]]) -> dict[str, Json]:
    whole: dict[str, Json] = {}
    blocks: dict[str, dict[str, Json]] = {}
    for event in events:
        kind, delta = event.get("type"), object_of(event.get("delta"))
        if kind == "message_start":
            whole = dict(object_of(event.get("message")))
        elif kind == "content_block_start":
            blocks[str(event.get("index"))] = dict(object_of(event.get("content_block")))
        elif kind == "content_block_delta":
            block = blocks.setdefault(str(event.get("index")), {})
            for key in delta.keys() & {"text", "thinking", "partial_json"}:
                block[key] = text_of(block.get(key)) + text_of(delta[key])
        elif kind == "message_delta":
            usage = object_of(whole.get("usage")) | object_of(event.get("usage"))
            whole |= delta | {"usage": usage}
    if not whole.get("stop_reason"):
        raise CallError("garbled", _CUT_SHORT)
    for block in blocks.values():
        if block.get("partial_json"):
            block["input"] = block.pop("partial_json")
    return whole | {"content": [*blocks.values()]}
