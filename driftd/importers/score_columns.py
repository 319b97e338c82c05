"""Read scores into columns, from CSV, from JSON Lines, or from rows and runs in memory."""

import json
import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from driftd.core import ERRORS, InputError, Json, Run, iso
from driftd.files import (
    Column,
    Columns,
    open_text,
    read_json_lines,
    read_table,
    without_formula_guard,
)
from driftd.importers.layouts import SCORE_COLUMNS, has_time, wanted_columns

REQUIRED = {"time", "value"}
_LINES_PER_REPORT = 10_000


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_text_columns(path: Path, on_progress: Callable[[float], None] = lambda _: None) -> Columns:
    """Read CSV or JSON Lines. `on_progress` is called regularly with the share read so far."""
    with open_text(path) as file:

        def report() -> None:
            # Use the position in the file on disk, so that the share is also right for gzip.
            on_progress(os.lseek(file.fileno(), 0, os.SEEK_CUR) / path.stat().st_size)

        if not _is_json_lines(path):
            table = read_table(file, path, _is_header, '"time" and "value"')
            columns = _dictionary_encoded(path, table.header, table.rows, report)
            text = {
                name: Column([*map(without_formula_guard, each.distinct)], each.codes)
                for name, each in columns.text.items()
            }
            return replace(columns, text=text)
        return columns_of_rows(path, read_json_lines(file, path), report)


def _is_header(names: list[str]) -> bool:
    # A title above the table may be a cell such as "Date", with a date beside it.
    return has_time(names) and any(name[:1].isalpha() and not has_time([name]) for name in names)


def has_score_header(path: Path) -> bool:
    with open_text(path) as file:
        try:
            if _is_json_lines(path):
                return next(read_json_lines(file, path), (0, {}))[1].keys() >= REQUIRED
            read_table(file, path, REQUIRED.issubset, "")
        except InputError:
            return False
    return True


def columns_of_rows(
    path: Path,
    rows: Iterable[tuple[int, Mapping[str, Json]]],
    report: Callable[[], None] = lambda: None,
) -> Columns:
    # The first rows show which columns there are. A later row may still add one of driftd's own.
    rows = iter(rows)
    top = list(islice(rows, 1000))
    keys = {key: None for _, row in top for key in row}
    own = SCORE_COLUMNS if "value" in keys else set(SCORE_COLUMNS) - {"value", "metric"}
    names = wanted_columns(list(dict.fromkeys([*keys, *sorted(own)])))

    def cells(row: Mapping[str, Json]) -> list[str]:
        keys.update(dict.fromkeys(row))
        return [_as_text(row.get(name)) for name in names]

    encoded = ((number, cells(row)) for number, row in chain(top, rows))
    columns = _dictionary_encoded(path, names, encoded, report)
    present = {name: column for name, column in columns.text.items() if name in keys}
    return Columns(path, list(keys), present, lines=columns.lines)


def _is_json_lines(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json"))


def _dictionary_encoded(
    path: Path,
    header: list[str],
    rows: Iterable[tuple[int, Sequence[str]]],
    report: Callable[[], None],
) -> Columns:
    lines = array("i")
    kept = {
        name: (header.index(name), dict[str, int](), array("i")) for name in wanted_columns(header)
    }
    plan = tuple(kept.values())
    for line, row in rows:
        lines.append(line)
        if not line % _LINES_PER_REPORT:
            report()
        for index, seen, codes in plan:
            codes.append(seen.setdefault(row[index], len(seen)))
    text = {name: Column(list(seen), np.array(codes)) for name, (_, seen, codes) in kept.items()}
    return Columns(path, header, text, lines=np.array(lines))


def _as_text(value: Json) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    return "" if value is None else str(value) if isinstance(value, str) else json.dumps(value)


def columns_of(path: Path, runs: Iterable[Run]) -> Columns:
    """Give runs the same columns that a scores file has."""
    return columns_of_rows(path, enumerate(_score_rows(runs), 1))


def _score_rows(runs: Iterable[Run]) -> Iterator[dict[str, Json]]:
    for run in runs:
        names = {"time": iso(run.started_at), "suite": run.suite, "model": run.target}
        for result in run.results:
            cell = names | {"case": result.case, "repeat": result.repeat}
            for metric, value in {**result.metrics, ERRORS.name: int(result.is_error)}.items():
                yield cell | {"metric": metric, "value": value}
