"""Read a scores file's text formats into columns."""

import json
from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from driftd.core import Column, Columns, Json, open_text, read_json_lines, read_table

SCORE_COLUMNS = ("time", "suite", "model", "case", "metric", "value", "repeat", "tags")
REQUIRED = {"time", "value"}


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_text_columns(path: Path) -> Columns:
    with open_text(path) as file:
        if not path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json")):
            table = read_table(file, path, REQUIRED.issubset, '"time" and "value"')
            return _encoded(path, table.header, table.rows)
        keys: dict[str, None] = {}

        def cells(row: dict[str, Json]) -> list[str]:
            keys.update(dict.fromkeys(row))
            return [_as_text(row.get(name)) for name in SCORE_COLUMNS]

        rows = ((line, cells(row)) for line, row in read_json_lines(file, path))
        columns = _encoded(path, list(SCORE_COLUMNS), rows)
    present = {name: column for name, column in columns.text.items() if name in keys}
    return Columns(path, list(keys), present, lines=columns.lines)


def _encoded(path: Path, header: list[str], rows: Iterable[tuple[int, Sequence[str]]]) -> Columns:
    lines = array("i")
    kept = {
        name: (header.index(name), dict[str, int](), array("i"))
        for name in SCORE_COLUMNS
        if name in header
    }
    plan = tuple(kept.values())
    for line, row in rows:
        lines.append(line)
        for index, seen, codes in plan:
            codes.append(seen.setdefault(row[index], len(seen)))
    text = {name: Column(list(seen), np.array(codes)) for name, (_, seen, codes) in kept.items()}
    return Columns(path, header, text, lines=np.array(lines))


def _as_text(value: Json) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    return "" if value is None else str(value) if isinstance(value, str) else json.dumps(value)
