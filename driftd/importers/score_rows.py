"""Read the rows of a scores file one by one, as they are sent to the daemon."""

import io
import os
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path

from driftd.core import Arrival, InputError, Json, TooLargeError, arrival_id
from driftd.files import ValueFormatError, column_name, read_json_lines, read_numbers, split_tags
from driftd.importers.dates import read_times
from driftd.importers.otlp_wire import MOST_RECORDS, require_few_parts
from driftd.importers.score_columns import as_text


def read_score_rows(body: bytes, only_monitor: str | None, now_s: float) -> Iterator[Arrival]:
    """Raises InputError if the body is not JSON Lines. A row may leave out the only monitor."""
    require_few_parts(body)
    if body.count(b"\n") > MOST_RECORDS:
        raise TooLargeError(f"a request holds at most {MOST_RECORDS:,} lines")
    batch, once = sha256(body).hexdigest(), os.urandom(8)
    text = io.TextIOWrapper(io.BytesIO(body), "utf-8-sig", newline="")
    try:
        for line, row in read_json_lines(text, Path("body")):
            arrival = _arrival(row, only_monitor, now_s)
            # A row without an id is known again only by its batch, and only if it has a time.
            place = (batch, line) if _time_of(row) else (once, line)
            own = as_text(row.get("id"))
            time_s = arrival.time_s if _time_of(row) else None
            arrival.id = arrival_id(
                *((own, time_s, arrival.case, *arrival.metrics) if own else place)
            )
            arrival.line = line
            yield arrival
    except UnicodeDecodeError:
        raise InputError("the body is not UTF-8 text") from None


def _arrival(row: Mapping[str, Json], only_monitor: str | None, now_s: float) -> Arrival:
    def text(key: str) -> str:
        return as_text(row.get(key)).strip()

    nested = row.get("attributes")
    arrival = Arrival(
        id=0,
        monitor=text("suite") or only_monitor or "",
        target=text("model") or None,
        time_s=now_s,
        is_undated=not _time_of(row),
        case=text("case") or None,
        tags=split_tags(text("tags")),
        served_model=text("served_model") or None,
        attributes={**row, **nested} if isinstance(nested, dict) else row,
        trace_id=text("trace_id") or None,
        prompt=text("prompt") or None,
        reply=text("reply") or None,
    )
    if "value" not in row:
        arrival.fault = 'the row has no "value"; write null if the result is unknown'
        return arrival
    # A reason is shown in `status`, so it does not quote what was sent.
    try:
        arrival.fault = "the time cannot be read; write it like 2026-03-04T06:00:00Z"
        arrival.time_s = read_times([_time_of(row)])[0] if _time_of(row) else now_s
        arrival.fault = "the value is not a usable number; write null if the result is unknown"
        [value] = read_numbers([text("value")], "point")
    except ValueFormatError:
        return arrival
    metric = column_name(text("metric")) or "score"
    if metric == "pass":
        metric = column_name(text("pass_metric")) or metric
    arrival.fault, arrival.metrics = None, {metric: value}
    return arrival


def _time_of(row: Mapping[str, Json]) -> str:
    return as_text(row.get("time") or row.get("timestamp"))[:100]
