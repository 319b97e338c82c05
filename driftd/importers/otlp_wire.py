"""Decode an OTLP request, in protobuf or JSON, into plain spans and log records."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from driftd.core import Json, TooLargeError

Signal = Literal["logs", "traces"]
MOST_RECORDS, MOST_RECORD_BYTES = 20_000, 2**20
# Attributes, events and other parts. In memory, each takes far more than it does in a request.
_MOST_PARTS = 500_000
_ERROR_STATUS = (2, "STATUS_CODE_ERROR")
_JSON_KEYS = {
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
    "traces": ("resourceSpans", "scopeSpans", "spans"),
}


@dataclass(slots=True)
class Record:
    """A span, a span's event or a log record. Times are nanoseconds, and 0 if they are missing."""

    attributes: dict[str, Json]
    name: str = ""
    time_ns: int = 0
    # When a span ended, or when a log record was observed.
    end_ns: int = 0
    trace_id: str = ""
    span_id: str = ""
    has_failed: bool = False
    events: list["Record"] = field(default_factory=list)


# Records, each with the attributes of its resource.
Records = Iterator[tuple[dict[str, Json], Record]]


def read_records(body: bytes, signal: Signal, is_json: bool) -> Records:
    """Raises ValueError if the body is not such a request, or TooLargeError."""
    try:
        records = _from_json(body, signal) if is_json else _Protobuf().records(body, signal)
        for count, record in enumerate(records, 1):
            if count > MOST_RECORDS:
                raise TooLargeError(f"a request holds at most {MOST_RECORDS:,} records")
            yield record
    except (
        *(DecodeError, ValueError, TypeError, LookupError),
        *(AttributeError, OverflowError, RecursionError),
    ):
        form = "JSON" if is_json else "protobuf"
        raise ValueError(f"the body is not an OTLP {signal} request in {form}") from None


class _Protobuf:
    """Parses one record at a time, since a small request could unfold into millions of them."""

    def __init__(self) -> None:
        self._parts = 0

    def records(self, body: bytes, signal: Signal) -> Records:
        for group in self._fields(memoryview(body), 1):
            given = [self._parsed(Resource, each).attributes for each in self._fields(group, 1)]
            resource = self._attributes(given[-1] if given else [])
            for scope in self._fields(group, 2):
                for each in self._fields(scope, 2):
                    yield resource, self._span(each) if signal == "traces" else self._log(each)

    def _span(self, data: memoryview) -> Record:
        span = self._parsed(Span, data)
        self._count(10 * len(span.events))
        return Record(
            self._attributes(span.attributes),
            span.name,
            span.start_time_unix_nano,
            span.end_time_unix_nano,
            span.trace_id.hex(),
            span.span_id.hex(),
            span.status.code in _ERROR_STATUS,
            [Record(self._attributes(e.attributes), e.name, e.time_unix_nano) for e in span.events],
        )

    def _log(self, data: memoryview) -> Record:
        log = self._parsed(LogRecord, data)
        times = log.time_unix_nano, log.observed_time_unix_nano
        ids = log.trace_id.hex(), log.span_id.hex()
        return Record(self._attributes(log.attributes), log.event_name, *times, *ids)

    def _attributes(self, pairs: Any) -> dict[str, Json]:
        self._count(len(pairs))
        return {each.key: self._value(each.value) for each in pairs}

    def _value(self, value: Any) -> Json:
        kind = value.WhichOneof("value")
        if kind == "array_value":
            self._count(len(value.array_value.values))
            return [*map(self._value, value.array_value.values)]
        if kind == "kvlist_value":
            return self._attributes(value.kvlist_value.values)
        return None if kind in (None, "bytes_value") else getattr(value, kind)

    @staticmethod
    def _parsed(kind: Any, data: memoryview) -> Any:
        if len(data) > MOST_RECORD_BYTES:
            raise TooLargeError(f"a record has at most {MOST_RECORD_BYTES // 2**20} MB")
        return kind.FromString(bytes(data))

    def _fields(self, message: memoryview, number: int) -> Iterator[memoryview]:
        """The nested messages that have this field number. Other fields are skipped."""
        place = 0
        while place < len(message):
            self._count(1)
            tag, place = _varint(message, place)
            if (wire_type := tag & 7) in (0, 2):
                value, place = _varint(message, place)
                size = value if wire_type == 2 else 0
            else:
                size = {1: 8, 5: 4}[wire_type]
            if place + size > len(message) or not tag >> 3:
                raise ValueError
            if tag == number << 3 | 2:
                yield message[place : place + size]
            place += size

    def _count(self, parts: int) -> None:
        self._parts += parts
        if self._parts > _MOST_PARTS:
            raise TooLargeError(f"a request has at most {_MOST_PARTS:,} attributes and other parts")


def _varint(data: memoryview, place: int) -> tuple[int, int]:
    value = 0
    for length in range(10):
        value |= (data[place + length] & 127) << 7 * length
        if data[place + length] < 128:
            return value, place + length + 1
    raise ValueError


def _from_json(body: bytes, signal: Signal) -> Records:
    """OTLP's JSON writes ids in hex, so protobuf's own JSON parser cannot read it."""
    require_few_parts(body)
    groups, scopes, records = _JSON_KEYS[signal]
    request = json.loads(body)
    # Otherwise a request for the wrong address would be answered with 200, and be lost.
    if request != {} and groups not in request:
        raise ValueError
    for group in request.get(groups) or ():
        resource = _json_attributes((group.get("resource") or {}).get("attributes"))
        for scope in group.get(scopes) or ():
            for each in scope.get(records) or ():
                events = [_json_record(event, []) for event in each.get("events") or ()]
                yield resource, _json_record(each, events)


def require_few_parts(text: bytes) -> None:
    """Refuse JSON that would take far more memory once it is parsed."""
    if text.count(b"{") + text.count(b"[") > _MOST_PARTS or text.count(b",") > 3 * _MOST_PARTS:
        raise TooLargeError(f"a request has at most {_MOST_PARTS:,} attributes and other parts")


def _json_record(given: dict[str, Json], events: list[Record]) -> Record:
    return Record(
        _json_attributes(given.get("attributes")),
        str(given.get("eventName") or given.get("name") or ""),
        _nanoseconds(given.get("timeUnixNano") or given.get("startTimeUnixNano")),
        _nanoseconds(given.get("endTimeUnixNano") or given.get("observedTimeUnixNano")),
        (given.get("traceId") or "").lower(),
        (given.get("spanId") or "").lower(),
        (given.get("status") or {}).get("code") in _ERROR_STATUS,
        events,
    )


def _nanoseconds(value: Json) -> int:
    if not 0 <= (number := int(value or 0)) < 2**64:
        raise ValueError
    return number


def _json_attributes(pairs: Iterable[Json] | None) -> dict[str, Json]:
    return {str(each["key"]): _json_value(each.get("value")) for each in pairs or ()}


def _json_value(value: Json) -> Json:
    for kind, content in (value or {}).items():
        if kind == "arrayValue":
            return [*map(_json_value, content.get("values") or ())]
        if kind == "kvlistValue":
            return _json_attributes(content.get("values"))
        # A number may be written as text.
        if read := {"stringValue": str, "boolValue": bool, "intValue": int}.get(kind):
            return read(content)
        if kind == "doubleValue":
            return float(content)
    return None
