"""Find the files to import under a path, and detect the format of each."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from driftd.core import InputError
from driftd.files import reading, shown_path
from driftd.importers import promptcheck, promptfoo, promptseal, promptvault
from driftd.importers.column_names import ColumnNames
from driftd.importers.other_tools import ImportedRuns, open_sqlite, read_json
from driftd.importers.score_columns import has_score_header, is_parquet

Kind = Literal["scores", "promptseal", "promptcheck", "promptvault", "promptfoo"]
_READERS = {
    "promptseal": promptseal.read_promptseal,
    "promptcheck": promptcheck.read_promptcheck,
    "promptvault": promptvault.read_promptvault,
    "promptfoo": promptfoo.read_promptfoo,
}
_SQLITE = b"SQLite format 3\0"
_DATABASES = (".db", ".sqlite", ".sqlite3")
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")
_SUPPORTED_FORMATS = (
    "driftd imports scores files (CSV, JSON Lines, Parquet), PromptSeal's .promptseal, "
    "PromptCheck's history.db, promptvault.db and promptfoo's results.json"
)


class NoHistoryError(InputError):
    """The file may be valid, but it holds no history that driftd can import."""


@dataclass(frozen=True)
class Source:
    """A file or folder to import, and its format."""

    path: Path
    kind: Kind


def find_sources(path: Path, names: ColumnNames) -> tuple[list[Source], list[InputError]]:
    """Return the sources at the path, and an error for each other data file if it is a folder."""
    if not path.exists():
        raise InputError(f"there is no file or folder {shown_path(path)}")
    if not path.is_dir():
        try:
            return [Source(path, _kind_of(path, names))], []
        except NoHistoryError as error:
            raise InputError(f"{error}. {_SUPPORTED_FORMATS}.") from None
    for runs in (path, path / "runs"):
        is_home = ".promptseal" in runs.absolute().parts[-2:] or _is_promptseal_home(runs.parent)
        if runs.absolute().name == "runs" and runs.is_dir() and is_home:
            return [Source(runs, "promptseal")], []
    sources, others = [], []
    if (runs := path / ".promptseal" / "runs").is_dir():
        sources.append(Source(runs, "promptseal"))
    for file in [*path.glob(".promptcheck/history.db"), *sorted(path.glob("[!.]*"))]:
        name = file.name.lower().removesuffix(".gz")
        if file.is_file() and (name.endswith((*_TABLES, *_DATABASES, ".json")) or is_parquet(file)):
            try:
                if name.endswith(_TABLES) and not has_score_header(file, names):
                    raise NoHistoryError(f'{shown_path(file)} has no "time" and "value"')
                sources.append(Source(file, _kind_of(file, names)))
            except InputError as error:
                others.append(error)
    if not sources and all(isinstance(each, NoHistoryError) for each in others):
        raise InputError(f"{shown_path(path)} holds no history. {_SUPPORTED_FORMATS}.")
    return sources, others


def read_runs(source: Source) -> ImportedRuns:
    return _READERS[source.kind](source.path)


def _is_promptseal_home(folder: Path) -> bool:
    """Recognise the folder by its files, because $PROMPTSEAL_HOME may have any name."""
    return any((folder / name).exists() for name in ("baseline.json", "audit.log"))


def _kind_of(path: Path, names: ColumnNames) -> Kind:
    with reading(path), path.open("rb") as file:
        start = file.read(len(_SQLITE))
    if start == _SQLITE:
        return _kind_of_database(path)
    if start[8:12] == b"DUCK":
        fix = "`driftd restore` puts a backup in place, and `driftd export` makes a scores file"
        raise NoHistoryError(f"{shown_path(path)} is a DuckDB database; {fix}")
    if path.suffix.lower() in _DATABASES:
        raise NoHistoryError(f"{shown_path(path)} is not an SQLite database")
    return _kind_of_json(path, names) if path.suffix.lower() == ".json" else "scores"


def _kind_of_database(path: Path) -> Kind:
    with open_sqlite(path) as connection:
        tables = {row[0] for row in connection.execute("SELECT tbl_name FROM sqlite_master")}
        if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise InputError(f"{shown_path(path)} is cut short or damaged: {verdict}")
    if tables >= promptcheck.TABLES:
        return "promptcheck"
    if tables >= promptvault.TABLES:
        return "promptvault"
    raise NoHistoryError(
        f"{shown_path(path)} is an SQLite database, but neither PromptCheck's nor PromptVault's: "
        f"its tables are {', '.join(sorted(tables)[:12]) or 'none'}"
    )


def _kind_of_json(path: Path, names: ColumnNames) -> Kind:
    with suppress(InputError):
        if has_score_header(path, names):
            return "scores"
    if isinstance(data := read_json(path), dict):
        if {"meta", "results"} <= data.keys() or {"run_id", "run"} <= data.keys():
            return "promptseal"
        if isinstance(data.get("results"), dict) and "results" in data["results"]:
            return "promptfoo"
    raise NoHistoryError(f"{shown_path(path)} is JSON, but holds no history")
