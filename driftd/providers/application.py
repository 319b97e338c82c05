"""The `http` provider: a team's own application, through a JSON request template."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from driftd.core import (
    CallError,
    InputError,
    Json,
    Redactor,
    Reply,
    Request,
    Secrets,
    Target,
    ToolCall,
    Usage,
    as_attributes,
    map_texts,
    one_line,
    text_of,
)
from driftd.files import PLACEHOLDER, value_at
from driftd.net import HttpClient, Response, json_lines, server_sent_events
from driftd.providers.base import PROVIDERS, count_of, name_of, object_of
from driftd.providers.chat_completions import read_tool_call
from driftd.providers.endpoint import Endpoint, Preset
from driftd.providers.failures import error_in, raise_for_behaviour
from driftd.providers.streams import joined_tool_calls


class Application:
    """The provider that posts to an application's own endpoint and reads the answer from it."""

    def __init__(self, target: Target, http: HttpClient, secrets: Secrets) -> None:
        if target.request is None:
            raise InputError(
                f'target "{target.name}" needs url, request and answer in driftd.yaml, '
                'such as request: {question: "{{ prompt }}"}'
            )
        self._endpoint, self._target = Endpoint(target, Preset(None, None), http, secrets), target
        self._redact = secrets.redact

    def complete(self, request: Request) -> Reply:
        def said(role: str) -> list[str]:
            return [text_of(m.get("content")) for m in request.messages if m["role"] == role]

        state = request.session.state
        values = {
            "session": request.session.id,
            **request.vars,
            "prompt": "".join(said("user")[-1:]),
            "system": "\n\n".join(said("system")),
            "messages": request.messages,
        }
        values |= {"session": state["id"]} if "id" in state else {}
        url = PLACEHOLDER.sub(lambda m: quote(_as_text(_value(m, values)), ""), self._endpoint.url)
        body = _filled(self._target.request, values)
        response = self._endpoint.post(url, body, self._headers(request, values["session"]))
        state["cookies"] = state.get("cookies", {}) | response.cookies
        answer = _Answer(response, self._redact)
        if (handed_out := answer.last(self._target.paths.get("session"))) is not None:
            state["id"] = handed_out
        return self._reply(answer, response.elapsed_s)

    def _headers(self, request: Request, session: Json) -> dict[str, str]:
        headers = {
            name: PLACEHOLDER.sub(lambda m: str(session) if m[1] == "session" else m[0], value)
            for name, value in self._endpoint.headers.items()
        }
        if cookies := request.session.state.get("cookies"):
            header = next((name for name in headers if name.lower() == "cookie"), "Cookie")
            own = (part.strip().partition("=") for part in headers.get(header, "").split(";"))
            merged = {name: value for name, _, value in own if name} | cookies
            headers[header] = "; ".join(f"{name}={value}" for name, value in merged.items())
        return headers | {"traceparent": request.session.traceparent()}

    def _reply(self, answer: "_Answer", latency_s: float) -> Reply:
        paths, attributes = self._target.paths, self._target.attributes
        text, first_token_s = answer.text(self._target.answer)
        calls = answer.tool_calls(paths["tool_calls"]) if "tool_calls" in paths else None
        tokens = (
            count_of(answer.last(paths.get(f"{side}_tokens"))) for side in ("input", "output")
        )
        return Reply(
            # An application's users see its whole answer, so nothing is set apart as reasoning.
            text,
            tool_calls=calls or (),
            shows_tool_calls=calls is not None,
            shows_ending=False,
            usage=Usage(next(tokens), next(tokens)),
            served_model=name_of(answer.last(paths.get("served_model"))),
            attributes=as_attributes({name: answer.last(at) for name, at in attributes.items()}),
            latency_s=latency_s,
            first_token_s=first_token_s,
        )


class _Answer:
    """A response as a list of events. One that is not streamed is a single event."""

    def __init__(self, response: Response, redact: Redactor) -> None:
        self._response, kind = response, response.content_type.get_content_type()
        is_sse = kind == "text/event-stream" or re.match(rb"\s*(data|event):.*\n", response.body)
        is_lines = kind.endswith(("ndjson", "jsonl", "json-lines", "jsonlines"))
        self._is_stream = bool(is_sse or is_lines)
        # For each event: its text, its JSON, and the bytes that it took to have it.
        self._events = [] if self._is_stream else [(response.text, response.json(), 0)]
        split = server_sent_events if is_sse else json_lines
        for event in split(response.body) if self._is_stream else ():
            text, data = response.decoded(event.data), None
            with suppress(ValueError, RecursionError):
                data = json.loads(text)
            error = error_in(data)
            if error or event.name == b"error" or object_of(data).get("type") == "error":
                raise_for_behaviour(error)
                said = one_line(redact(str(error.get("message") or text)), 300)
                raise CallError("overloaded", f"the stream reported an error: {said}")
            self._events.append((text, data, event.end))

    def _at(self, path: str) -> Iterator[tuple[Json, int]]:
        """Of the paths in `a || b`, the first that holds something is taken, as in JavaScript."""
        *preferred, last = (each.strip() for each in path.split("||"))
        for _, data, end in self._events:
            chosen = next((each for each in preferred if _holds_value(data, each)), last)
            with suppress(LookupError):
                yield value_at(data, chosen), end

    def last(self, path: str | None) -> Json:
        found = [value for value, _ in self._at(path) if value is not None] if path else []
        return found[-1] if found else None

    def text(self, path: str | None) -> tuple[str, float | None]:
        """The text, and for a stream the time at which its first piece arrived."""
        if path:
            pieces = [("" if v is None else _as_text(v), end) for v, end in self._at(path)]
            if not pieces:
                raise CallError("garbled", f'the answer has nothing at "{path}"')
        elif self._is_stream:
            if any(isinstance(data, dict) for _, data, _ in self._events):
                raise CallError("garbled", 'the events are JSON; give the path as "answer:"')
            pieces = [(d if isinstance(d, str) else text, end) for text, d, end in self._events]
        else:
            pieces = [(self._response.text, 0)]
        first, arrivals = next((end for text, end in pieces if text), 0), self._response.arrivals
        first_s = arrivals[bisect_left(arrivals, (first, 0.0))][1] if first else None
        return "".join(text for text, _ in pieces), first_s

    def tool_calls(self, path: str) -> tuple[ToolCall, ...] | None:
        """None if it cannot be told which tools were called."""
        found = [value for value, _ in self._at(path)]
        if not found:
            # Many applications leave the field out when they call nothing. But if calls are
            # elsewhere in the answer, the path is wrong.
            return None if any(_holds_calls(data) for _, data, _ in self._events) else ()
        given = [c for each in found if each for c in (each if isinstance(each, list) else [each])]
        calls = [{"name": each} if isinstance(each, str) else object_of(each) for each in given]
        if self._is_stream and any("index" in call for call in calls):
            calls = joined_tool_calls(calls)
        read = tuple(map(read_tool_call, calls))
        return read if all(call.name for call in read) else None


def _holds_value(data: Json, path: str) -> bool:
    with suppress(LookupError):
        return value_at(data, path) not in (None, "", 0)
    return False


def _holds_calls(value: Json, key: str = "") -> bool:
    if isinstance(value, dict):
        is_call = "name" in value and bool({"arguments", "args", "input"} & value.keys())
        return is_call or any(_holds_calls(each, name) for name, each in value.items())
    if isinstance(value, list) and value:
        return bool(re.search("(?i)tool|call|action", key)) or any(map(_holds_calls, value))
    return False


def _value(match: re.Match[str], values: dict[str, Json]) -> Json:
    """`{{ name | json }}` stands for the data that the variable holds as JSON."""
    name = match[1].removesuffix(" | json")
    if name not in values:
        raise CallError("rejected", f'the request template needs the variable "{name}"')
    if name == match[1] or not isinstance(values[name], str):
        return values[name]
    try:
        return json.loads(values[name])
    except (ValueError, RecursionError):
        raise CallError("rejected", f'the variable "{name}" does not hold JSON') from None


def _filled(template: Json, values: dict[str, Json]) -> Json:
    """Put values into the already parsed template, so that no text can escape its JSON string."""

    def fill_text(text: str) -> Json:
        if whole := PLACEHOLDER.fullmatch(text):
            return _value(whole, values)
        return PLACEHOLDER.sub(lambda match: _as_text(_value(match, values)), text)

    return map_texts(template, fill_text)


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


PROVIDERS.register("http")(Application)
