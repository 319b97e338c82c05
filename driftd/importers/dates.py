"""Parse dates as people write them.

All dates in a column must use the same order of day, month and year. A column that could be read in
more than one order is refused.
"""

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from math import nan
from typing import Literal

from dateutil import parser

from driftd.core import DAY_S
from driftd.files import ValueFormatError

DateOrder = Literal["dmy", "mdy", "ymd"]

_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)[ ,T]*(.*)")
_SPREADSHEET_EPOCH_S = -25_569 * DAY_S


def read_times(texts: Sequence[str], date_order: DateOrder | None = None) -> list[float]:
    """Parse a column into seconds since 1970. A time without a zone is UTC."""
    numeric = {text: match for text in texts if (match := _NUMERIC_DATE.fullmatch(text.strip()))}
    date_order = date_order or _date_order(numeric)
    times = []
    for text in texts:
        try:
            seconds = _seconds(
                _reordered(numeric[text], date_order) if text in numeric else text.strip()
            )
        except (ValueError, OverflowError, Warning):
            seconds = nan
        if not 0 <= seconds < 2**33:
            raise ValueFormatError(
                text, f'"{text:.60}" is not a time; write it like 2026-03-04T06:00:00Z'
            )
        times.append(seconds)
    return times


def _date_order(dates: dict[str, re.Match[str]]) -> DateOrder:
    first, middle, last = ({int(m[group]) for m in dates.values()} for group in (1, 3, 4))
    date_orders: list[DateOrder] = []
    if max(middle, default=0) <= 12:
        date_orders.append("dmy")
    # Dates that are written with dots never put the month first.
    if max(first, default=0) <= 12 and not all(m[2] == "." for m in dates.values()):
        date_orders.append("mdy")
    # If the last part varies more than the first, it may be the day and the first the year.
    if max(last, default=99) <= 31 and max(middle) <= 12 and len(last) > len(first):
        date_orders.append("ymd")
    interpretations = {tuple(_reordered(m, each) for m in dates.values()) for each in date_orders}
    if len(interpretations) > 1:
        text = next(t for t, m in dates.items() if len({_reordered(m, o) for o in date_orders}) > 1)
        options = " or ".join(f"--dates {each}" for each in date_orders)
        raise ValueFormatError(
            text, f'the date "{text}" is ambiguous; say which it is with {options}'
        )
    return date_orders[0] if date_orders else "dmy"


def _reordered(date: re.Match[str], date_order: DateOrder) -> str:
    part = dict(zip(date_order, (int(date[1]), int(date[3]), int(date[4])), strict=True))
    year = part["y"] + 2000 * (part["y"] < 100)
    month = part["m"] if part["m"] <= 12 else 0  # Or dateutil would swap it with the day.
    return f"{year:04}-{month:02}-{part['d']:02} {date[5]}".strip()


def _seconds(text: str) -> float:
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return round(_SPREADSHEET_EPOCH_S + float(text.replace(",", ".")) * DAY_S)
    if unix := re.fullmatch(r"\d{10}((?:\d{3}){0,3})(\.\d+)?", text):
        # Seconds, or else milliseconds, microseconds or nanoseconds.
        return float(text) / 10.0 ** len(unix[1])
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_loosely(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _parse_loosely(text: str) -> datetime:
    # After the offset, JavaScript prints the zone's name, and Go its abbreviation and a stopwatch.
    text = re.sub(
        r"(?<=[+-]\d{4}) (?:\(.*\)|(?:[A-Za-z]{1,5}|[+-]\d{2,4})(?: m=[+-][\d.]+)?)$", "", text
    )
    # Java adds the zone's name in brackets.
    text = re.sub(r"\[[\w/+-]+\]$", "", text)
    # dateutil reads `GMT+2` as POSIX does, two hours west.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    with warnings.catch_warnings():
        # An abbreviation such as CST names several zones, and dateutil only warns.
        warnings.simplefilter("error")
        # dateutil also fills in missing parts. Parsing with two different defaults reveals that.
        one, other = (
            parser.parse(text, default=datetime(y, m, m, tzinfo=UTC))
            for y, m in ((2004, 1), (2008, 3))
        )
    if one != other:
        raise ValueError
    return one
