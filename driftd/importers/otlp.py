"""Read scores and model calls from OpenTelemetry's conventions for generative AI."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from math import nan

from driftd.core import Arrival, Json, arrival_id, one_line
from driftd.files import ValueFormatError, column_name, read_numbers
from driftd.importers.otlp_wire import Record, Signal, read_records

_EVALUATION = "gen_ai.evaluation.result"
# Other operations, such as embeddings, tools and whole agents, take quite different times.
_MODEL_OPERATIONS = (None, "chat", "text_completion", "generate_content")
_LABELS = dict.fromkeys(("correct", "relevant", "good", "ok", "success"), 1.0)
_LABELS |= dict.fromkeys(("incorrect", "not_relevant", "irrelevant", "bad", "failure"), 0.0)
_SIGNS = {
    "truncated": {"length", "max_tokens"},
    "blocked": {"content_filter", "safety"},
    "tool_calls": {"tool_call", "tool_calls", "tool_use", "function_call"},
}
_TOKENS = {
    "output_tokens": "gen_ai.usage.output_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}


def read_otlp(body: bytes, signal: Signal, is_json: bool, now_s: float) -> Iterator[Arrival]:
    """Every evaluation and every span. Other log records say nothing about quality."""
    batch, seen = arrival_id(sha256(body).hexdigest()), Counter[int]()
    for resource, record in read_records(body, signal, is_json):
        found = [_span(resource, record, now_s)] if signal == "traces" else []
        for event in record.events if signal == "traces" else [record]:
            if _EVALUATION in (event.name, event.attributes.get("event.name")):
                found.append(_evaluation(resource, record, event, now_s))
        for each in found:
            # Without the id of a call, only the batch tells two equal scores from one sent twice.
            key = each.id if each.span or each.response else each.id ^ batch
            each.id = arrival_id(key, seen[key]) if seen[key] else key
            seen[key] += 1
            yield each


def _arrival(
    resource: Mapping[str, Json], parent: Record, own: Record, time_ns: int, now_s: float
) -> Arrival:
    given = {**resource, **parent.attributes, **own.attributes}
    target = resource.get("deployment.environment.name") or resource.get("deployment.environment")
    response = given.get("gen_ai.response.id")
    has_span = bool(parent.span_id.strip("0"))
    return Arrival(
        id=0,
        monitor=str(resource.get("service.name") or ""),
        target=str(target) if target else None,
        time_s=time_ns / 1e9 or now_s,
        is_undated=not time_ns,
        error=str(own.attributes.get("error.type") or "") or None,
        served_model=_text(given.get("gen_ai.response.model") or given.get("gen_ai.request.model")),
        attributes=given,
        trace_id=parent.trace_id if re.fullmatch("(?!0*$)[0-9a-f]{32}", parent.trace_id) else None,
        prompt=_said(given.get("gen_ai.input.messages")),
        reply=_said(given.get("gen_ai.output.messages")),
        span=arrival_id(parent.trace_id, parent.span_id) if has_span else None,
        response=arrival_id(response) if response else None,
    )


def _span(resource: Mapping[str, Json], span: Record, now_s: float) -> Arrival:
    arrival, given = _arrival(resource, span, span, span.end_ns, now_s), span.attributes
    arrival.id, arrival.is_call = arrival_id(arrival.span, span.time_ns, span.end_ns), True
    has_model = "gen_ai.request.model" in given or "gen_ai.response.model" in given
    operation = given.get("gen_ai.operation.name")
    if operation not in _MODEL_OPERATIONS or not (has_model or operation):
        arrival.error = None
        return arrival
    if arrival.error or span.has_failed:
        arrival.error = arrival.error or "the call failed"
        return arrival
    if 0 < span.time_ns <= span.end_ns:
        arrival.metrics["latency_s"] = (span.end_ns - span.time_ns) / 1e9
    arrival.input_tokens = _count(given.get("gen_ai.usage.input_tokens"))
    counts = {name: _count(given.get(key)) for name, key in _TOKENS.items()}
    arrival.metrics |= {name: count for name, count in counts.items() if count is not None}
    if reasons := given.get("gen_ai.response.finish_reasons"):
        words = {
            str(each).lower() for each in (reasons if isinstance(reasons, list) else [reasons])
        }
        arrival.metrics |= {name: float(bool(words & own)) for name, own in _SIGNS.items()}
    return arrival


def _evaluation(
    resource: Mapping[str, Json], parent: Record, event: Record, now_s: float
) -> Arrival:
    arrival = _arrival(resource, parent, event, event.time_ns or parent.end_ns, now_s)
    name, value, label = (
        event.attributes.get(f"gen_ai.evaluation.{key}")
        for key in ("name", "score.value", "score.label")
    )
    times = event.time_ns, event.end_ns
    arrival.id = arrival_id(arrival.span, arrival.response, times, name, value, label)
    metric = column_name(_text(name) or "")
    if not metric:
        arrival.fault = "an evaluation has no gen_ai.evaluation.name"
    elif not arrival.error:
        try:
            arrival.metrics[metric] = _score(label if value is None else value)
        except ValueFormatError:
            arrival.metrics[metric] = nan
            arrival.fault = (
                f'the evaluation "{one_line(metric, 60)}" has no number in score.value, and no '
                "label such as pass or fail"
            )
    return arrival


def _score(given: Json) -> float:
    if given is None:
        return nan
    if isinstance(given, float):
        return given
    text = str(given)[:100]
    known = _LABELS.get(column_name(text))
    return read_numbers([text], "point")[0] if known is None else known


def _count(value: Json) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def _text(value: Json) -> str | None:
    return value if isinstance(value, str) and value else None


def _said(messages: Json) -> str | None:
    """The text of the last message. Where attributes cannot nest, messages are sent as JSON."""
    if isinstance(messages, str) and len(messages) < 2**18:
        with suppress(ValueError, RecursionError):
            messages = json.loads(messages)
    with suppress(TypeError, LookupError, AttributeError):
        return "".join(part.get("content") or "" for part in messages[-1]["parts"])
    return _text(messages)
