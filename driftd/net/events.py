"""Split a streamed response into its events: server-sent events, or lines of JSON."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")


@dataclass(frozen=True)
class StreamEvent:
    data: bytes
    # How many bytes of the body it takes to have this event.
    end: int
    name: bytes = b""


def server_sent_events(body: bytes) -> Iterator[StreamEvent]:
    """The events that have data, except the `[DONE]` with which many servers end.

    >>> [each.data for each in server_sent_events(b"data:  a\\n\\n: ping\\n\\ndata: [DONE]")]
    [b' a']
    """
    data, name, end = list[bytes](), b"", 0
    for line in _LINE.finditer(body.removeprefix(b"\xef\xbb\xbf")):
        field, _, value = line[1].partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
            end = line.end(1)
        elif field == b"event":
            name = value.strip()
        elif not line[1]:
            if data and data != [b"[DONE]"]:
                yield StreamEvent(b"\n".join(data), end, name)
            data, name = [], b""


def json_lines(body: bytes) -> Iterator[StreamEvent]:
    return (StreamEvent(line[1], line.end(1)) for line in _LINE.finditer(body) if line[1].strip())
