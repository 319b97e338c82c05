"""Vendors' requests and answers, validated against the types of the vendors' own SDKs."""

from collections.abc import Iterator
from functools import cache

from anthropic.types import Message, message_create_params
from openai.types.chat import ChatCompletion, completion_create_params
from openai.types.responses import Response, response_create_params
from pydantic import TypeAdapter

from tests.support.servers import Answer

_REQUESTS = {
    "completions": completion_create_params.CompletionCreateParamsNonStreaming,
    "responses": response_create_params.ResponseCreateParamsNonStreaming,
    "messages": message_create_params.MessageCreateParamsNonStreaming,
}
_adapter = cache(lambda api: TypeAdapter(_REQUESTS[api]))


def api_of(request):
    return request.path.partition("?")[0].rpartition("/")[2]


def validated(request):
    """The request's body. Validation drops unknown keys, so it must leave the body as it was."""
    assert _whole(_adapter(api_of(request)).validate_python(request.body)) == request.body
    return request.body


def _whole(value):
    # The SDKs declare lists as iterables, which pydantic validates only as they are read.
    if isinstance(value, list | Iterator):
        return [*map(_whole, value)]
    return {key: _whole(each) for key, each in value.items()} if isinstance(value, dict) else value


def chat(content=None, finish="stop", usage=None, more=(), **message):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": content, **message},
    }
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15, **(usage or {})}
    body = {"id": "c", "created": 0, "object": "chat.completion", "model": "gpt-6-luna"}
    body |= {"choices": [choice], "usage": usage, **dict(more)}
    ChatCompletion.model_validate(body)
    return Answer(body=body)


def said(text, **more):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    return item | {"content": [part], **more}


def response(*output, **more):
    usage = {"input_tokens": 10, "output_tokens": 7, "total_tokens": 17}
    usage["input_tokens_details"] = {"cached_tokens": 4, "cache_write_tokens": 2}
    usage["output_tokens_details"] = {"reasoning_tokens": 3}
    body = {"id": "r", "created_at": 0, "object": "response", "model": "gpt-6-luna", "tools": []}
    body |= {"parallel_tool_calls": True, "tool_choice": "auto", "status": "completed"}
    body |= {"output": list(output), "usage": usage, **more}
    Response.model_validate(body)
    return Answer(body=body)


def message(*content, stop="end_turn", **usage):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    body = {"id": "m", "type": "message", "role": "assistant", "model": "claude-haiku-5-5"}
    body |= {"content": blocks, "stop_reason": stop}
    body["usage"] = {"input_tokens": 10, "output_tokens": 7, **usage}
    Message.model_validate(body)
    return Answer(body=body)


def error(status, text="No.", **fields):
    return Answer(status, {"error": {"message": text, **fields}})
