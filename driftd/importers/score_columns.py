"""Read scores into columns, from CSV, from JSON Lines, or from rows and runs in memory."""

import json
import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from driftd.core import ERRORS, InputError, Json, Run, iso
from driftd.files import (
    Column,
    Columns,
    NoHeaderError,
    column_name,
    open_text,
    read_json_lines,
    read_table,
    shown_path,
    without_formula_guard,
)
from driftd.importers.column_names import ColumnNames, is_langfuse, mapping_hint
from driftd.importers.layouts import SCORE_COLUMNS, has_time
from driftd.importers.other_tools import read_json

REQUIRED = {"time", "value"}
_WANTED = '"time" and "value"'
_LINES_PER_REPORT = 10_000


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_text_columns(
    path: Path, names: ColumnNames, on_progress: Callable[[float], None] = lambda _: None
) -> Columns:
    """Read CSV, JSON Lines or a JSON array. `on_progress` is called with the share read so far."""
    with open_text(path) as file:

        def report() -> None:
            # Use the position in the file on disk, so that the share is also right for gzip.
            on_progress(os.lseek(file.fileno(), 0, os.SEEK_CUR) / path.stat().st_size)

        if _is_json_lines(path):
            return columns_of_rows(path, _json_rows(file, path), report, names)
        try:
            table = read_table(file, path, lambda cells: _is_header(names.renamed(cells)), _WANTED)
        except NoHeaderError as error:
            hint = mapping_hint(error.first_cells, sorted(REQUIRED))
            raise InputError(f"{error}. If they have other names, add: {hint}") from None
        columns = _dictionary_encoded(path, names.renamed(table.header), table.rows, report, names)
        text = {
            name: Column([*map(without_formula_guard, each.distinct)], each.codes)
            for name, each in columns.text.items()
        }
        return replace(columns, text=text)


def _is_header(names: list[str]) -> bool:
    # A title above the table may be a cell such as "Date", with a date beside it.
    return has_time(names) and any(name[:1].isalpha() and not has_time([name]) for name in names)


def has_score_header(path: Path, names: ColumnNames) -> bool:
    def fits(header: list[str]) -> bool:
        renamed = names.renamed(header)
        return is_langfuse(header) or (has_time(renamed) and "value" in renamed)

    with open_text(path) as file:
        try:
            if _is_json_lines(path):
                return fits([*next(_json_rows(file, path), (0, {}))[1]])
            read_table(file, path, fits, "")
        except InputError:
            return False
    return True


def _json_rows(file: TextIO, path: Path) -> Iterator[tuple[int, dict[str, Json]]]:
    """The rows of an array are numbered as if each had a line."""
    is_array = path.suffix.lower() == ".json" and file.read(1000).lstrip().startswith("[")
    file.seek(0)
    if not is_array:
        yield from read_json_lines(file, path)
        return
    for number, row in enumerate(read_json(path), 1):
        if not isinstance(row, dict):
            raise InputError(f"{shown_path(path)}: item {number} is not a JSON object")
        yield number, {column_name(key): value for key, value in row.items()}


def columns_of_rows(
    path: Path,
    rows: Iterable[tuple[int, Mapping[str, Json]]],
    report: Callable[[], None] = lambda: None,
    names: ColumnNames | None = None,
) -> Columns:
    # The first rows show which columns there are. A later row may still add one of driftd's own.
    rows, names = iter(rows), names or ColumnNames()
    top = list(islice(rows, 1000))
    keys = {key: None for _, row in top for key in row}
    key_of = dict(zip(names.renamed([*keys]), keys, strict=True))
    own = SCORE_COLUMNS if "value" in key_of else set(SCORE_COLUMNS) - {"value", "metric"}
    key_of |= {name: name for name in sorted({*own, *names.more} - {*key_of, *key_of.values()})}
    wanted = names.wanted([*key_of])

    def cells(row: Mapping[str, Json]) -> list[str]:
        keys.update(dict.fromkeys(row))
        return [as_text(row.get(key_of[name])) for name in wanted]

    encoded = ((number, cells(row)) for number, row in chain(top, rows))
    columns = _dictionary_encoded(path, wanted, encoded, report, names)
    present = {name: column for name, column in columns.text.items() if key_of[name] in keys}
    return Columns(path, names.renamed([*keys]), present, lines=columns.lines)


def _is_json_lines(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json"))


def _dictionary_encoded(
    path: Path,
    header: list[str],
    rows: Iterable[tuple[int, Sequence[str]]],
    report: Callable[[], None],
    names: ColumnNames,
) -> Columns:
    lines = array("i")
    kept = {
        name: (header.index(name), dict[str, int](), array("i")) for name in names.wanted(header)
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


def as_text(value: Json) -> str:
    if isinstance(value, list):
        return ",".join(map(as_text, value))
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
