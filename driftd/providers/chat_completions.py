"""The form of OpenAI's chat completions, which many other servers also use."""

import json
import re
from dataclasses import replace

from driftd.core import (
    UPSTREAM_HOST,
    CallError,
    Ending,
    Json,
    Message,
    Reply,
    Request,
    ToolCall,
    Usage,
    as_attributes,
    text_of,
)
from driftd.providers.base import count_of, name_of, object_of, objects_in
from driftd.providers.failures import raise_for_behaviour
from driftd.providers.reasoning import split_reasoning

# Vendors add their own finish reasons, such as "content_filter: PROHIBITED_CONTENT".
_ENDINGS: dict[Ending, re.Pattern[str]] = {
    "malformed": re.compile("malformed|function_call_filter|unexpected_tool_call"),
    "blocked": re.compile("filter|safety|prohibited|recitation|blocklist|spii|guardrail|sensitive"),
    "truncated": re.compile("length|max_tokens"),
    "refused": re.compile("refusal"),
}
_FAILED = ("error", "insufficient_system_resource")
# What a server may want back with the results of tool calls.
_SENT_BACK = ("content", "tool_calls", "reasoning_content", "reasoning_details", "extra_content")
# Below this lies only rounding, and the -9999 with which OpenAI marks an unlikely token.
_MOST_LOGPROBS, _LOWEST_LOGPROB = 20, -20
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def chat_messages(request: Request, needs_signatures: bool) -> list[Message]:
    messages = [
        {**message, **object_of(request.verbatim.get(index))}
        for index, message in enumerate(request.messages)
    ]
    for message in messages if needs_signatures else ():
        # Gemini refuses a tool call that it did not sign, unless this stands in for the signature.
        calls = objects_in(message.get("tool_calls"))
        if calls and not any("extra_content" in call for call in calls):
            message["tool_calls"] = [{**call, "extra_content": _NO_SIGNATURE} for call in calls]
    return [*messages]


def read_completion(body: Json, latency_s: float | None = None) -> Reply:
    body = object_of(body)
    choice = next(iter(objects_in(body.get("choices"))), {})
    message, finish = object_of(choice.get("message")), choice.get("finish_reason")
    # A gateway may keep the vendor's own reason beside a plain "error" or "stop".
    reasons = f"{finish} {choice.get('native_finish_reason')}".lower()
    ending: Ending = next(
        (each for each, words in _ENDINGS.items() if words.search(reasons)), "complete"
    )
    raise_for_behaviour(object_of(choice.get("error")))
    if ending == "complete" and (finish in _FAILED or choice.get("error")):
        raise CallError("overloaded", "the provider failed while it was answering")
    content = message.get("content")
    if not (message or ending != "complete") or not isinstance(content, str | list | None):
        raise CallError("garbled", "the answer is not a chat completion: it has no message")
    text, thought = split_reasoning(text_of(content))
    refusal, calls = text_of(message.get("refusal")), objects_in(message.get("tool_calls"))
    verbatim = {key: message[key] for key in _SENT_BACK if message.get(key)}
    if not all(call.get("id") for call in calls):
        del verbatim["tool_calls"]
    if not calls and message.get("function_call"):
        calls = [{"function": message["function_call"]}]
    usage = object_of(body.get("usage"))
    return Reply(
        text=text or refusal,
        reasoning=text_of(message.get("reasoning") or message.get("reasoning_content")) or thought,
        tool_calls=tuple(map(read_tool_call, calls)),
        ending="refused" if refusal else ending,
        usage=replace(_usage(usage), terms=price_terms(body)),
        served_model=name_of(body.get("model")),
        fingerprint=name_of(body.get("system_fingerprint")),
        stamp=f"{body['id']}@{body['created']}" if body.get("id") and body.get("created") else None,
        latency_s=latency_s,
        cost_usd=_billed_usd(usage),
        stop_reason=name_of(finish),
        attributes=as_attributes({UPSTREAM_HOST: name_of(body.get("provider"))}),
        call_ids=tuple(str(call.get("id") or "") for call in calls),
        verbatim=verbatim,
        logprobs=first_logprobs(object_of(choice.get("logprobs")).get("content")),
    )


def first_logprobs(tokens: Json) -> dict[str, float]:
    """The alternatives to the first of a reply's tokens. Both of OpenAI's APIs use this form."""
    alternatives = objects_in(next(iter(objects_in(tokens)), {}).get("top_logprobs"))
    pairs = ((each.get("token"), each.get("logprob")) for each in alternatives[:_MOST_LOGPROBS])
    # Tokens that are parts of a character can have the same text. The likeliest one is first.
    return {
        token[:100]: float(max(value, _LOWEST_LOGPROB))
        for token, value in reversed([*pairs])
        if isinstance(token, str) and isinstance(value, int | float) and value < 1
    }


def read_tool_call(call: dict[str, Json]) -> ToolCall:
    """Read `{name, arguments}`, whether bare or under "function", or a call of a custom tool."""
    inner = object_of(call.get("function") or call.get("custom")) or call
    arguments = next((inner[k] for k in ("arguments", "args", "input") if k in inner), None)
    if call.get("type") in ("custom", "custom_tool_call"):
        # Such a tool takes free text, which is not malformed JSON.
        arguments = {"input": arguments}
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, default=str)
    return ToolCall(str(inner.get("name", "")), arguments)


def price_terms(fields: dict[str, Json]) -> dict[str, str]:
    return as_attributes({key: name_of(fields.get(key)) for key in ("service_tier", "speed")})


def _usage(usage: dict[str, Json]) -> Usage:
    given = object_of(usage.get("prompt_tokens_details"))
    made = object_of(usage.get("completion_tokens_details"))
    read, written = count_of(usage.get("prompt_tokens")), count_of(usage.get("completion_tokens"))
    reasoning = count_of(made.get("reasoning_tokens"))
    # Gemini and some others count reasoning only in the total, and charge for it as output.
    hidden = (count_of(usage.get("total_tokens")) or 0) - (read or 0) - (written or 0)
    if hidden > 0 and read is not None:
        reasoning = reasoning or (None if written is None else hidden)
        written = (written or 0) + hidden
    cached = given.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    return Usage(
        input_tokens=read,
        output_tokens=written,
        cached_tokens=count_of(cached) or 0,
        cache_write_tokens=count_of(given.get("cache_write_tokens")) or 0,
        reasoning_tokens=reasoning,
    )


def _billed_usd(usage: dict[str, Json]) -> float | None:
    """What OpenRouter says that the call cost. With the user's own key, the vendor bills too."""
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        parts.append(object_of(usage.get("cost_details")).get("upstream_inference_cost"))
    amounts = [each for each in parts if isinstance(each, int | float) and 0 <= each < 1e6]
    return float(sum(amounts)) if len(amounts) == len(parts) else None
