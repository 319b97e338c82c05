"""Bring other layouts of a scores table into driftd's own: one time, and one value in each row."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from driftd.files import Column, Columns, ValueFormatError, read_numbers

SCORE_COLUMNS = (
    "time",
    "suite",
    "model",
    "case",
    "metric",
    "value",
    "repeat",
    "tags",
    "pass_metric",
)
_TIME_COLUMNS = ("time", "timestamp", "datetime", "date")
_CLOCK_TIME = re.compile(r"\s*\d{1,2}:\d\d")
# Numbers in such a column name a row, and measure nothing.
_IDENTIFIER = re.compile(
    r"(?:.*_)?(?:id|index|no|number|run|step|seed|version|build|row)|#|unnamed.*"
)
_MOST_METRIC_COLUMNS = 100


def has_time(header: Collection[str]) -> bool:
    return any(name in header for name in _TIME_COLUMNS)


def wanted_columns(header: Collection[str]) -> list[str]:
    """The columns that have to be read. Without `value`, any other may be a metric's."""
    known = [name for name in header if name in (*SCORE_COLUMNS, *_TIME_COLUMNS)]
    if "value" in header or "metric" in header:
        return known
    others = [n for n in header if n and n not in known and not _IDENTIFIER.fullmatch(n)]
    return known + others[:_MOST_METRIC_COLUMNS]


def as_scores(columns: Columns, kept: Collection[str]) -> Columns:
    """The header that is returned has `time` and `value` in place of what they were made from.

    The `kept` columns describe a row, and are no metrics.
    """
    return _one_value_a_row(_with_one_time(columns), kept)


def _with_one_time(columns: Columns) -> Columns:
    text, used = columns.text, [name for name in _TIME_COLUMNS if name in columns.text][:1]
    if not used:
        return columns
    time = text[used[0]]
    if "date" in text and used == ["time"] and any(map(_CLOCK_TIME.match, time.distinct)):
        date, size = text["date"], len(time.distinct)
        pairs, codes = np.unique(
            date.codes.astype(np.int64) * size + time.codes, return_inverse=True
        )
        # A spreadsheet may add midnight to a date.
        days = [re.sub(r"[ T]0?0:00(:00)?$", "", each.strip()) for each in date.distinct]
        both = [f"{days[pair // size]} {time.distinct[pair % size].strip()}" for pair in pairs]
        time, used = Column(both, codes), ["time", "date"]
    header = ["time", *(name for name in columns.header if name not in used)]
    return replace(columns, header=header, text={**text, "time": time})


def _one_value_a_row(columns: Columns, kept: Collection[str]) -> Columns:
    """Stack a table that has a column for each metric."""
    others = (n for n in columns.text if n not in (*SCORE_COLUMNS, *_TIME_COLUMNS))
    metrics = [n for n in others if n not in kept and _holds_numbers(columns.text[n])]
    if "value" in columns.header or not metrics:
        return columns
    parts = [columns.text[name] for name in metrics]
    size, starts = len(parts[0].codes), np.cumsum([0, *(len(each.distinct) for each in parts)])
    texts, place = np.unique(
        [text for each in parts for text in each.distinct], return_inverse=True
    )
    values = np.concatenate(
        [place[start + each.codes] for start, each in zip(starts, parts, strict=False)]
    )
    text = {
        name: Column(each.distinct, np.tile(each.codes, len(parts)))
        for name, each in columns.text.items()
        if name in (*SCORE_COLUMNS, *kept)
    }
    text["metric"] = Column(metrics, np.repeat(np.arange(len(parts)), size))
    text["value"] = Column(texts.tolist(), values)
    header = [*(name for name in columns.header if name not in metrics), "metric", "value"]
    lines = None if columns.lines is None else np.tile(columns.lines, len(parts))
    return replace(columns, header=header, text=text, lines=lines)


def _holds_numbers(column: Column) -> bool:
    """Whether most of its values are numbers. The others are then reported as mistakes."""
    votes = []
    for code in column.codes[:: max(len(column.codes) // 200, 1)]:
        text = column.distinct[code]
        try:
            votes += [
                True for value in read_numbers([text.replace(",", "")]) if not np.isnan(value)
            ]
        except ValueFormatError:
            votes.append(False)
    return 2 * sum(votes) > len(votes)
