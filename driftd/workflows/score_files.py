"""Read a scores file of any format, for `import` and `backtest`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from driftd.core import InputError
from driftd.files import DecimalMark, shown_path
from driftd.importers import (
    ColumnNames,
    DateOrder,
    Scores,
    columns_of,
    find_sources,
    is_parquet,
    read_runs,
    read_text_columns,
)
from driftd.store import read_parquet


@dataclass(frozen=True)
class ReadOptions:
    """How to read a scores file."""

    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    names: ColumnNames = field(default_factory=ColumnNames)
    window: timedelta | None = None
    pass_metric: str | None = None


def read_scores(
    path: Path,
    options: ReadOptions | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Scores:
    """Read a scores file. Another tool's history is converted to the same form."""
    options = options or ReadOptions()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    [source], _ = find_sources(path, names := options.names)
    if source.kind != "scores":
        return Scores(columns_of(path, read_runs(source).runs), window=options.window)
    columns = (
        read_parquet(path, names.renamed, names.wanted, "value")
        if is_parquet(path)
        else read_text_columns(path, names, on_progress)
    )
    names.require_all(columns, shown_path(path))
    return Scores(columns, options.dates, options.decimal, options.window, names.more)
