"""Read other people's tables: give their columns driftd's names."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from driftd.core import InputError
from driftd.files import Column, Columns, ValueFormatError, column_name, read_numbers, split_tags
from driftd.importers.layouts import SCORE_COLUMNS, wanted_columns
from driftd.stats import Ints

# These columns are stored only for a monitor or an import that has a window.
OF_ONE_RESULT = ("id", "trace_id", "served_model", "prompt", "reply")
# Langfuse's page exports names such as `traceId`, and its blob storage `trace_id`.
_LANGFUSE = {"name": "metric", "environment": "model", "traceid": "trace_id", "tracetags": "tags"}
_LANGFUSE |= {"datatype": "data_type", "stringvalue": "string_value", "trace_tags": "tags"}
_LANGFUSE_TYPES = ("data_type", "string_value")
_LIKELY_WORDS = {
    "time": ("time", "date", "_at", "ts"),
    "value": ("score", "val", "rating", "result"),
}


@dataclass(frozen=True)
class ColumnNames:
    """Which columns of a file are read, and under which names."""

    # From driftd's name for a column to the file's name.
    mapping: Mapping[str, str] = field(default_factory=dict)
    # Further columns to read, such as attributes.
    more: Collection[str] = ()

    @staticmethod
    def parse(text: str | None) -> "ColumnNames":
        """
        >>> ColumnNames.parse("time=Created At, value=score").mapping
        {'time': 'created_at', 'value': 'score'}
        """
        mapping, known = dict[str, str](), (*SCORE_COLUMNS, *OF_ONE_RESULT)
        for pair in text.split(",") if text else ():
            own, _, theirs = map(column_name, pair.partition("="))
            if own not in known or not theirs or own in mapping or theirs in mapping.values():
                raise InputError(
                    f'--columns: expected pairs such as time=created_at, but got "{pair.strip()}". '
                    f"Each name comes once, and that on the left is one of: {', '.join(known)}"
                )
            mapping[own] = theirs
        return ColumnNames(mapping)

    def renamed(self, header: list[str]) -> list[str]:
        """A column that has one of the mapped names itself is left out."""
        names = _LANGFUSE if is_langfuse(header) else {}
        names = {theirs: own for theirs, own in names.items() if own not in self.mapping}
        names |= {theirs: own for own, theirs in self.mapping.items()}
        return [
            names.get(name) or (f"{name}_" if name in self.mapping else name) for name in header
        ]

    def wanted(self, header: list[str]) -> list[str]:
        """The columns to read. `header` must already be renamed."""
        is_typed = set(_LANGFUSE_TYPES) <= {*header}
        more = [*self.more, *(*_LANGFUSE_TYPES, *OF_ONE_RESULT) * is_typed]
        return list(dict.fromkeys([*wanted_columns(header), *(n for n in more if n in header)]))

    def require_all(self, columns: Columns, where: str) -> None:
        for own, theirs in self.mapping.items():
            if own not in columns.header:
                has = ", ".join(columns.header[:20])
                raise InputError(f'{where} has no column "{theirs}" for --columns, only: {has}')


def is_langfuse(header: Collection[str]) -> bool:
    plain = {name.replace("_", "") for name in header}
    return plain >= {"timestamp", "name", "value", "traceid", "datatype", "stringvalue"}


def mapping_hint(header: list[str], missing: Collection[str]) -> str:
    """
    >>> mapping_hint(["id", "created_at", "rating"], ["time", "value"])
    '--columns time=created_at,value=rating'
    """
    pairs = (
        f"{own}={next((n for n in header if any(w in n for w in _LIKELY_WORDS[own])), 'NAME')}"
        for own in missing
    )
    return f"--columns {','.join(pairs)}"


def langfuse_scores(columns: Columns) -> tuple[Columns, list[str]] | None:
    """The rows of a Langfuse export that are numbers, and a note on the rest. Else None.

    The `value` of a category or a text means nothing, unless it is a word such as pass or fail.
    """
    if not {*_LANGFUSE_TYPES, "value", "metric"} <= {*columns.header}:
        return None
    kind, label = (columns.text[name] for name in _LANGFUSE_TYPES)
    if (value := columns.text.get("value")) is None:
        numbers, codes = np.unique(np.ma.filled(columns.numbers, np.nan), return_inverse=True)
        value = Column([*map(repr, numbers.tolist())], codes)
    is_number = np.array(
        [each.upper() in ("NUMERIC", "BOOLEAN", "") for each in kind.distinct], bool
    )[kind.codes]
    is_verdict = np.array([*map(_is_verdict, label.distinct)], bool)[label.codes]
    metric = columns.text["metric"]
    left_out = np.unique(metric.codes[~is_number & ~is_verdict])
    rows = np.flatnonzero(is_number | ~np.isin(metric.codes, left_out))
    codes = np.where(is_number, value.codes, label.codes.astype(np.int64) + len(value.distinct))
    text = {**columns.text, "value": Column([*value.distinct, *label.distinct], codes)}
    if tags := text.get("tags"):
        # In CSV, a list is written as JSON.
        plain = (",".join(t.strip('[]"') for t in split_tags(each)) for each in tags.distinct)
        text["tags"] = replace(tags, distinct=[*plain])
    kept = replace(
        columns,
        header=[name for name in columns.header if name in (*SCORE_COLUMNS, "timestamp")],
        text={name: _only(column, rows) for name, column in text.items()},
        numbers=None,
        lines=None if columns.lines is None else columns.lines[rows],
    )
    names = ", ".join(metric.distinct[code] for code in left_out[:10])
    return kept, [f"left out the scores that are categories or text: {names}"] * bool(names)


def _is_verdict(text: str) -> bool:
    try:
        return text.strip().isalpha() and read_numbers([text])[0] in (0, 1)
    except ValueFormatError:
        return False


def _only(column: Column, rows: Ints) -> Column:
    used, codes = np.unique(column.codes[rows], return_inverse=True)
    return Column([column.distinct[each] for each in used], codes)
