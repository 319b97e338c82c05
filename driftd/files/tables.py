"""Read CSV and JSON Lines files as people save them, row by row and with line numbers."""

from __future__ import annotations

import csv
import gzip
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from driftd.core import InputError, Json
from driftd.files.reading import error_in, reading, shown_path, too_large
from driftd.files.values import Unquoted

if TYPE_CHECKING:
    from numpy.typing import NDArray

_DELIMITERS = ",;\t|"
# The header must be within this many lines. Titles and notes may come before it.
_HEADER_LINES = 30
# A table that was copied from a chat may still have code fences around it.
_FENCE = "```"
# A spreadsheet would run a cell that matches this as a formula, so exports put an apostrophe before
# it. Cells that already have apostrophes there match too. Otherwise a reader could not tell the
# added apostrophe from the original ones.
FORMULA_START = r"^'*[-=+@\t\r]"
_MOST_TABLE_BYTES, _MOST_LINES, _LONGEST_LINE = 4000 * 2**20, 100_000_000, 4_000_000

csv.field_size_limit(_LONGEST_LINE)


@dataclass(frozen=True)
class Table:
    """A CSV file whose header has been found, and whose rows are still to be read."""

    header: list[str]
    delimiter: str
    # For each row that is not empty: the line on which it ends, and one cell for each column.
    rows: Iterator[tuple[int, list[str]]]
    # The names in the header, with their own capitals and spaces.
    written_header: list[str]


class NoHeaderError(InputError):
    """No line is the header that was looked for."""

    def __init__(self, message: str, first_cells: list[str]) -> None:
        super().__init__(message)
        self.first_cells = first_cells


def column_name(text: str) -> str:
    return "_".join(text.lower().split())


def without_formula_guard(cell: str) -> str:
    """Remove the apostrophe that an export put before a cell that looks like a formula.

    >>> without_formula_guard("'=1+1"), without_formula_guard("'tis")
    ('=1+1', "'tis")
    """
    return cell[1:] if cell[:1] == "'" and re.match(FORMULA_START, cell) else cell


@contextmanager
def open_text(path: Path, most_bytes: int = _MOST_TABLE_BYTES) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with reading(path):
        if path.stat().st_size > most_bytes:
            raise too_large(path, most_bytes)
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file


def _lines(file: TextIO, path: Path) -> Iterator[str]:
    """Yield the lines, and limit their length and number. A small gzip file can hold a lot."""
    for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE + 1), ""), 1):
        if len(line) > _LONGEST_LINE:
            raise error_in(path, number, f"a line may have {_LONGEST_LINE:,} characters at most")
        if number > _MOST_LINES:
            raise error_in(path, number, f"a file may have {_MOST_LINES:,} lines at most; split it")
        yield line


def read_table(
    file: TextIO, path: Path, is_header: Callable[[list[str]], bool], wanted: str
) -> Table:
    """The header is the first line that `is_header` accepts.

    That line also decides the delimiter.
    """
    lines = _lines(file, path)
    top = list(islice(lines, _HEADER_LINES))
    for number, line in enumerate(top, 1):
        splits = {
            each: next(csv.reader([line[: 2**16]], delimiter=each), []) for each in _DELIMITERS
        }
        for delimiter in sorted(splits, key=lambda each: -len(splits[each])):
            header = [column_name(cell) for cell in splits[delimiter]]
            if not is_header(header):
                continue
            name, times = Counter(filter(None, header)).most_common(1)[0]
            if times > 1:
                raise error_in(path, number, f'two columns are named "{name}"')
            rows = _rows(chain(top[number:], lines), delimiter, header, path, number)
            return Table(header, delimiter, rows, [each.strip() for each in splits[delimiter]])
    first = next((line.strip() for line in top if line.strip()), "")
    found = f'it begins "{first[:80]}"' if first else "the file is empty"
    error = error_in(path, 1, f"expected a header with {wanted}, but {found}")
    raise NoHeaderError(str(error), [column_name(c.strip('"')) for c in re.split("[,;\t|]", first)])


def _rows(
    lines: Iterator[str], delimiter: str, header: list[str], path: Path, above: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    width = max(index for index, name in enumerate(header) if name) + 1
    try:
        for row in reader:
            if len(row) != width or row[0].strip() in ("", _FENCE):
                if "".join(row).strip() in ("", _FENCE):
                    continue
                if len(row) < width or "".join(row[width:]).strip():
                    fix = (
                        "quote values that hold it" if len(row) > width else "is the row cut short?"
                    )
                    problem = f'{len(row)} fields for {width} columns split at "{delimiter}"; {fix}'
                    raise csv.Error(problem)
            yield above + reader.line_num, row[:width]
    except csv.Error as error:
        raise error_in(path, above + reader.line_num, str(error)) from None


def read_json_lines(
    file: TextIO, path: Path, refuse_repeats: bool = False
) -> Iterator[tuple[int, dict[str, Json]]]:
    """Yield each line's number and object. Numbers are kept as the text that was typed."""

    def without_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
        for key, times in Counter(key for key, _ in pairs).most_common(1):
            if times > 1:
                raise error_in(path, number, f'"{key}" is given twice; remove one, or use a list')
        return dict(pairs)

    decoder = json.JSONDecoder(
        parse_float=Unquoted,
        parse_int=Unquoted,
        parse_constant=Unquoted,
        object_pairs_hook=without_repeats if refuse_repeats else None,
    )
    for number, line in enumerate(_lines(file, path), 1):
        if not line.strip() or line.startswith(_FENCE):
            continue
        try:
            row = decoder.decode(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise error_in(path, number, "expected one JSON object on each line")
        named = [(column_name(key), value) for key, value in row.items()]
        yield number, without_repeats(named) if refuse_repeats else dict(named)


def split_tags(tags: str) -> tuple[str, ...]:
    return tuple(tag.strip() for tag in re.split("[,;|]", tags) if tag.strip())


@dataclass(frozen=True)
class Column:
    """A column of text, stored as its distinct values and a code for each row."""

    distinct: list[str]
    # For each row, an index into `distinct`.
    codes: NDArray[Any]


@dataclass(frozen=True)
class Columns:
    """The columns of a scores file, before they are validated."""

    path: Path
    header: list[str]
    text: Mapping[str, Column]
    # The value column, if the file stores it as numbers. It is a masked array, with nulls masked.
    numbers: Any = None
    # Each row's line in the file. Parquet has no lines, so errors give the row number, from 1.
    lines: NDArray[Any] | None = None

    def error(self, row: int, message: str) -> InputError:
        place = f": row {row + 1}" if self.lines is None else f":{self.lines[row]}"
        return InputError(f"{shown_path(self.path)}{place}: {message}")

    def error_about(self, column: str, value: str, message: str) -> InputError:
        """An error at the first row that has this value."""
        found = self.text[column]
        return self.error(int((found.codes == found.distinct.index(value)).argmax()), message)
