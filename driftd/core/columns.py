"""A large table, with each column as its distinct values, so that each is parsed only once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftd.core.errors import InputError
from driftd.core.files import shown_path

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Column:
    distinct: list[str]
    # For each row, an index into `distinct`.
    codes: NDArray[Any]


@dataclass(frozen=True)
class Columns:
    path: Path
    header: list[str]
    text: Mapping[str, Column]
    # The value column, where the file already holds it as numbers. Nulls are masked.
    numbers: Any = None
    # Each row's line in the file. Parquet has none, and its rows count from 1.
    lines: NDArray[Any] | None = None

    def error(self, row: int, message: str) -> InputError:
        place = f": row {row + 1}" if self.lines is None else f":{self.lines[row]}"
        return InputError(f"{shown_path(self.path)}{place}: {message}")

    def error_about(self, column: str, value: str, message: str) -> InputError:
        """An error at the first row that has this value."""
        found = self.text[column]
        return self.error(int((found.codes == found.distinct.index(value)).argmax()), message)
