"""The form of OpenAI's Responses API. Requests are translated from that of chat completions."""

from collections.abc import Iterator

from driftd.core import CallError, Ending, Json, Message, Reply, Request, Usage, text_of
from driftd.providers.base import count_of, name_of, object_of, objects_in
from driftd.providers.chat_completions import first_logprobs, price_terms, read_tool_call
from driftd.providers.failures import raise_for_behaviour
from driftd.providers.reasoning import split_reasoning

_RENAMED = dict.fromkeys(("max_tokens", "max_completion_tokens"), "max_output_tokens")
# The fields of a chat request that lie inside an object here.
_MOVED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}
_CALLS = ("function_call", "custom_tool_call")


def responses_body(model: str, request: Request) -> Json:
    body: dict[str, Json] = {"store": False}
    body |= {_RENAMED.get(key, key): value for key, value in request.params.items()}
    for key, (outer, inner) in _MOVED.items():
        if key in body:
            body[outer] = {**object_of(body.get(outer)), inner: _flattened(body.pop(key))}
    if "tools" in body:
        body["tools"] = [*map(_tool, body["tools"])]
        # Nothing is stored at the vendor, so a tool loop has to send the reasoning back itself.
        body.setdefault("include", ["reasoning.encrypted_content"])
    if body.pop("logprobs", None):
        body["include"] = [*body.get("include", ()), "message.output_text.logprobs"]
    if "tool_choice" in body:
        body["tool_choice"] = _flattened(body["tool_choice"])
    return body | {"model": model, "input": [*_items(request)]}


def _flattened(value: Json) -> Json:
    """Chat has `{"type": "x", "x": {...}}` where this API has `{"type": "x", ...}`."""
    kind = object_of(value).get("type")
    if not isinstance(kind, str) or not isinstance(value.get(kind), dict):
        return value
    return {
        "type": kind,
        **{key: _flattened(each) if key == "format" else each for key, each in value[kind].items()},
    }


def _tool(tool: Json) -> Json:
    if "function" not in object_of(tool):
        return _flattened(tool)
    # Here a function is strict unless it says otherwise, and in a chat it is not.
    return {"strict": False, "parameters": None, **_flattened({"type": "function", **tool})}


def _items(request: Request) -> Iterator[Json]:
    custom = set()
    for index, message in enumerate(request.messages):
        content = message.get("content")
        if message["role"] == "tool":
            call_id = message.get("tool_call_id")
            kind = "custom_tool_call" if call_id in custom else "function_call"
            yield {"type": f"{kind}_output", "call_id": call_id, "output": text_of(content)}
        elif message["role"] == "assistant":
            items = objects_in(request.verbatim.get(index)) or [*_assistant_items(message)]
            custom |= {i.get("call_id") for i in items if i.get("type") == "custom_tool_call"}
            yield from items
        else:
            parts = [*map(_part, content)] if isinstance(content, list) else content or ""
            yield {"role": message["role"], "content": parts}


def _assistant_items(message: Message) -> Iterator[dict[str, Json]]:
    if text := text_of(message.get("content")):
        yield {"role": "assistant", "content": text}
    for call in objects_in(message.get("tool_calls")):
        if "custom" in call:
            yield {"type": "custom_tool_call", "call_id": call.get("id"), **call["custom"]}
        else:
            yield {"type": "function_call", "call_id": call.get("id"), **vars(read_tool_call(call))}


def _part(part: Json) -> Json:
    kind = object_of(part).get("type")
    if kind == "image_url":
        image = object_of(part[kind]) or {"url": part[kind]}
        detail = image.get("detail", "auto")
        return {"type": "input_image", "image_url": image.get("url"), "detail": detail}
    return {**_flattened(part), "type": f"input_{kind}"} if kind in ("text", "file") else part


def read_response(body: Json, latency_s: float | None = None) -> Reply:
    body = object_of(body)
    raise_for_behaviour(object_of(body.get("error")))
    if body.get("status") in ("failed", "cancelled", "queued", "in_progress"):
        raise CallError("overloaded", f"the response was not finished: it is {body['status']}")
    if not isinstance(body.get("output"), list):
        raise CallError("garbled", "the answer is not a response: it has no output")
    items = objects_in(body["output"])
    messages = [item for item in items if item.get("type") == "message"]
    # What a model says while it works is not its answer.
    messages = [each for each in messages if each.get("phase") != "commentary"] or messages
    parts = [part for each in messages for part in objects_in(each.get("content"))]
    text, thought = split_reasoning(text_of(parts))
    refusal = text_of([part.get("refusal") for part in parts])
    thoughts = (i.get("content") or i.get("summary") for i in items if i.get("type") == "reasoning")
    calls = [item for item in items if str(item.get("type")).endswith("_call")]
    reason = name_of(object_of(body.get("incomplete_details")).get("reason"))
    ending: Ending = "truncated" if reason or body.get("status") == "incomplete" else "complete"
    usage, created = object_of(body.get("usage")), body.get("created_at")
    given = object_of(usage.get("input_tokens_details"))
    return Reply(
        text=text or refusal,
        reasoning="\n".join(filter(None, map(text_of, thoughts))) or thought,
        # A hosted tool, such as web search, has no name, so its type is used.
        tool_calls=tuple(
            read_tool_call({"name": call["type"].removesuffix("_call"), **call}) for call in calls
        ),
        ending="blocked" if reason == "content_filter" else "refused" if refusal else ending,
        usage=Usage(
            count_of(usage.get("input_tokens")),
            count_of(usage.get("output_tokens")),
            count_of(given.get("cached_tokens")) or 0,
            count_of(given.get("cache_write_tokens")) or 0,
            count_of(object_of(usage.get("output_tokens_details")).get("reasoning_tokens")),
            price_terms(body),
        ),
        served_model=name_of(body.get("model")),
        stamp=f"{body['id']}@{created}" if body.get("id") and created else None,
        latency_s=latency_s,
        stop_reason=reason or name_of(body.get("status")),
        call_ids=tuple(
            str(call.get("call_id") or "") if call["type"] in _CALLS else None for call in calls
        ),
        verbatim=items,
        logprobs=first_logprobs(parts[0].get("logprobs") if parts else None),
    )
