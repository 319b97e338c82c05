"""Read cases from a CSV or JSON Lines file that has one case in each row."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from driftd.checks import CHECKS, takes_number
from driftd.config.cases import used_variables
from driftd.config.misplaced_checks import column_problem
from driftd.config.variables import root_of
from driftd.core import MOST_CASES, TOO_MANY_CASES, InputError, short_hash
from driftd.files import (
    Untyped,
    ValueFormatError,
    column_name,
    error_in,
    open_text,
    read_json_lines,
    read_table,
    respelled,
    shown_path,
    split_tags,
)

Row = dict[str, Any]

_MOST_BYTES = 200 * 2**20
_TEXT_KEYS = {"id", "prompt", "system", "description"}
_CASE_KEYS = _TEXT_KEYS | {"tags", "messages", "script", "asserts"}
_CASE_KEYS |= {"params", "tools", "tool_choice", "tool_results", "vars"}


@dataclass(frozen=True)
class CaseRow:
    """One row of a cases file."""

    line: int
    # The case as it would be written in YAML.
    entry: Row
    # The row's values for numeric placeholders, rewritten with a decimal point.
    numbers: dict[str, str]


def read_case_rows(
    path: Path, placeholders: set[str], optional: Collection[str], numeric: Collection[str]
) -> Iterator[CaseRow]:
    """Read each row as a case.

    A column is a variable if a template uses it, or if its name is neither a case key nor a check.
    `optional` holds the placeholders that have a default, and `numeric` those that stand for
    numbers.
    """
    needed = {name for name in placeholders if root_of(name) not in optional}
    variables = {column_name(each): each for name in needed for each in (root_of(name), name)}
    with open_text(path, _MOST_BYTES) as file:
        rows = dict(islice(_rows(file, path, variables), MOST_CASES + 1))
    if len(rows) > MOST_CASES:
        raise error_in(path, max(rows), TOO_MANY_CASES)
    mentioned = {*map(column_name, optional), *_CASE_KEYS, *used_variables([*rows.values()])}
    for column in sorted({name for row in rows.values() for name in row} - variables.keys()):
        cells = [row[column] for row in rows.values() if row.get(column)]
        if takes_number(column):
            for line, text in _numbers(path, rows, column).items():
                rows[line][column] = text
        elif CHECKS.find(column) or column in mentioned:
            continue
        elif cells and (problem := column_problem(column, cells)):
            raise InputError(f"{shown_path(path)}: {problem}")
    numbers = {name: _numbers(path, rows, column_name(name)) for name in numeric}
    for line, row in rows.items():
        own = {name: texts[line] for name, texts in numbers.items() if line in texts}
        yield CaseRow(line, _as_entry(row, variables), own)


def _rows(file: TextIO, path: Path, variables: Collection[str]) -> Iterator[tuple[int, Row]]:
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        yield from read_json_lines(file, path, refuse_repeats=True)
        return
    needed = set(variables) - {"input"} or {"prompt", "input"}
    wanted = " or ".join(f'"{name}"' for name in sorted(needed))
    table = read_table(file, path, lambda header: not needed.isdisjoint(header), wanted)
    for line, cells in table.rows:
        pairs = zip(table.header, cells, strict=False)
        yield line, {name: Untyped(cell.strip()) for name, cell in pairs if name}


def _numbers(path: Path, rows: dict[int, Row], column: str) -> dict[int, str]:
    """Return the column's numbers by line, rewritten with a decimal point.

    The whole column is read at once, because one row may show which decimal mark the others use.
    """
    # Numbers in JSON are Unquoted, a subclass of str. They always use a point, so they are skipped.
    cells = {n: row[column] for n, row in rows.items() if type(row.get(column)) in (str, Untyped)}
    try:
        return dict(zip(cells, respelled([*cells.values()]), strict=True))
    except ValueFormatError as error:
        line = next(line for line, text in cells.items() if text == error.text)
        raise error_in(path, line, f"{column}: {error}") from None


def _as_entry(row: Row, variables: dict[str, str]) -> Row:
    entry: dict[str, Any] = {}
    values, checks = {}, []
    # The columns are sorted, because the order of the checks is part of a case's version.
    for column, cell in sorted(row.items()):
        key = "id" if column == "case" else column
        if column in variables or not (key in _CASE_KEYS or CHECKS.find(key)):
            values[variables.get(column, column)] = cell
        elif cell not in ("", None):
            if key in _CASE_KEYS:
                is_json = isinstance(cell, Untyped) and key not in _TEXT_KEYS
                entry[key] = cell.readings[-1] if is_json and cell[0] in "[{" else cell
            else:
                checks.append({key: Untyped(cell) if type(cell) is str else cell})
    if isinstance(entry.get("tags"), str):
        entry["tags"] = split_tags(entry["tags"])
    if isinstance(given := entry.get("vars", {}), dict):
        entry["vars"] = values | given
    if checks:
        asserts = entry.get("asserts", [])
        entry["asserts"] = [*(asserts if isinstance(asserts, list) else [asserts]), *checks]
    # The default id is a hash of the content, so sorting the table or adding a row renames no case.
    used = {name: value for name, value in values.items() if name in variables.values()}
    entry.setdefault(
        "id", f"row-{short_hash([entry.get('prompt'), entry.get('messages'), used], 8)}"
    )
    return entry
