"""Anthropic's Messages API."""

import re
from collections.abc import Iterator
from itertools import groupby

from driftd.core import (
    CallError,
    Ending,
    Json,
    Message,
    Reply,
    Request,
    Secrets,
    Target,
    Usage,
    text_of,
)
from driftd.net import HttpClient
from driftd.providers.base import PROVIDERS, count_of, name_of, object_of, objects_in
from driftd.providers.chat_completions import price_terms, read_tool_call
from driftd.providers.endpoint import Endpoint, Preset

PRESET = Preset("https://api.anthropic.com", "ANTHROPIC_API_KEY", "x-api-key")
_VERSION = "2026-10-21"
# The current API version rejects these settings with HTTP 400. The previous one accepts them.
_SAMPLING, _VERSION_WITH_SAMPLING = {"temperature", "top_p", "top_k"}, "2023-06-01"
# The API requires a limit, and thinking counts toward it. The vendor's own client allows about
# this many for a reply that is not streamed.
_MAX_TOKENS = 21_000
_RENAMED = {"max_completion_tokens": "max_tokens", "stop": "stop_sequences"}
_SYSTEM_ROLES = ("system", "developer")
_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
    "pause_turn": "unfinished",
    "schema_enforcement_failed": "malformed",
}


class Messages:
    """The provider for Anthropic. It translates requests from OpenAI's shape, which driftd uses."""

    def __init__(self, target: Target, http: HttpClient, secrets: Secrets) -> None:
        self._endpoint, self._model = Endpoint(target, PRESET, http, secrets), target.model
        self._url = self._endpoint.url_of("/messages")
        if "/v1/messages" not in self._url:
            self._url = self._endpoint.url_of("/v1/messages")

    def complete(self, request: Request) -> Reply:
        version = _VERSION_WITH_SAMPLING if _SAMPLING & request.params.keys() else _VERSION
        headers = {"anthropic-version": version, **self._endpoint.headers}
        body = _settings(request) | {"model": self._model, "messages": [*_turns(request)]}
        response = self._endpoint.post(self._url, body, headers)
        return read_message(response.json(), response.elapsed_s)


def _settings(request: Request) -> dict[str, Json]:
    body = {_RENAMED.get(key, key): value for key, value in request.params.items()}
    budget = count_of(object_of(body.get("thinking")).get("budget_tokens")) or 0
    body.setdefault("max_tokens", budget + _MAX_TOKENS)
    if system := [m for m in request.messages if m["role"] in _SYSTEM_ROLES]:
        body["system"] = "\n\n".join(text_of(message.get("content")) for message in system)
    if isinstance(body.get("stop_sequences"), str):
        body["stop_sequences"] = [body["stop_sequences"]]
    if "user" in body:
        body["metadata"] = {"user_id": body.pop("user")}
    if "tools" in body:
        body["tools"] = [_tool(tool) for tool in body["tools"]]
    if "tool_choice" in body:
        body["tool_choice"] = _tool_choice(body["tool_choice"])
    if body.pop("parallel_tool_calls", None) is False and "tools" in body:
        choice = body.get("tool_choice", {"type": "auto"})
        if choice.get("type") != "none":
            body["tool_choice"] = choice | {"disable_parallel_tool_use": True}
    output = _output_format(object_of(body.pop("response_format", None)))
    if (effort := body.pop("reasoning_effort", None)) == "none":
        body.setdefault("thinking", {"type": "disabled"})
    elif effort:
        output["effort"] = "low" if effort == "minimal" else effort
    if output:
        body["output_config"] = output | object_of(body.get("output_config"))
    return body


def _output_format(wanted: dict[str, Json]) -> dict[str, Json]:
    if wanted.get("type", "text") == "text":
        return {}
    if not (schema := object_of(wanted.get("json_schema")).get("schema")):
        raise CallError("rejected", "Anthropic takes a response_format only with a json_schema")
    return {"format": {"type": "json_schema", "schema": schema}}


def _tool(tool: Json) -> Json:
    if not (function := object_of(tool).get("function")):
        return tool
    keys = (key for key in ("name", "description", "strict") if function.get(key) is not None)
    schema = function.get("parameters") or {"type": "object"}
    return {key: function[key] for key in keys} | {"input_schema": schema}


def _tool_choice(choice: Json) -> Json:
    if isinstance(choice, str):
        return {"type": "any" if choice == "required" else choice}
    function = object_of(choice).get("function")
    return {"type": "tool", "name": function.get("name")} if function else choice


def _turns(request: Request) -> Iterator[Json]:
    said = [each for each in enumerate(request.messages) if each[1]["role"] not in _SYSTEM_ROLES]
    for role, group in groupby(said, lambda each: each[1]["role"]):
        if role == "tool":
            # The results of parallel calls belong in one turn.
            yield {"role": "user", "content": [_tool_result(message) for _, message in group]}
        else:
            for index, message in group:
                yield {"role": role, "content": request.verbatim.get(index) or _content(message)}


def _tool_result(message: Message) -> Json:
    result = {"type": "tool_result", "tool_use_id": message.get("tool_call_id")}
    return result | {"content": text_of(message.get("content"))}


def _content(message: Message) -> Json:
    content = message.get("content")
    if not (calls := objects_in(message.get("tool_calls"))):
        return [*map(_part, content)] if isinstance(content, list) else content
    blocks: list[Json] = [{"type": "text", "text": text}] if (text := text_of(content)) else []
    for given in calls:
        call = read_tool_call(given)
        use = {"type": "tool_use", "id": given.get("id"), "name": call.name}
        blocks.append(use | {"input": call.parsed or {}})
    return blocks


def _part(part: Json) -> Json:
    kind = object_of(part).get("type")
    if kind == "image_url":
        return {"type": "image", "source": _source(object_of(part[kind]).get("url", part[kind]))}
    if kind == "file" and (data := object_of(part.get(kind)).get("file_data")):
        return {"type": "document", "source": _source(data)}
    return part


def _source(url: Json) -> Json:
    if data := _DATA_URL.match(str(url)):
        return {"type": "base64", "media_type": data[1], "data": data[2]}
    return {"type": "url", "url": url}


def read_message(body: Json, latency_s: float | None = None) -> Reply:
    body = object_of(body)
    if "content" not in body or not isinstance(body["content"], list | None):
        raise CallError("garbled", "the answer is not a message: it has no content")
    blocks, usage = objects_in(body["content"]), object_of(body.get("usage"))
    calls = [block for block in blocks if str(block.get("type")).endswith("tool_use")]
    read = count_of(usage.get("cache_read_input_tokens")) or 0
    written = count_of(usage.get("cache_creation_input_tokens")) or 0
    fresh = count_of(usage.get("input_tokens"))
    return Reply(
        text=text_of([block for block in blocks if block.get("type") == "text"]),
        reasoning=text_of([block.get("thinking") for block in blocks]),
        tool_calls=tuple(map(read_tool_call, calls)),
        ending=_ENDINGS.get(str(body.get("stop_reason")), "complete"),
        usage=Usage(
            None if fresh is None else fresh + read + written,
            count_of(usage.get("output_tokens")),
            read,
            written,
            count_of(object_of(usage.get("output_tokens_details")).get("thinking_tokens")),
            price_terms(usage),
        ),
        served_model=name_of(body.get("model")),
        latency_s=latency_s,
        stop_reason=name_of(body.get("stop_reason")),
        call_ids=tuple(str(c.get("id") or "") if c["type"] == "tool_use" else None for c in calls),
        verbatim=blocks,
    )


PROVIDERS.register("anthropic")(Messages)
