"""Code that the importers for other tools' files share."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from driftd.core import InputError, Json, Result, Run, Score, storable
from driftd.files import read_text, shown_path

M = TypeVar("M", bound=BaseModel)
_MOST_JSON_BYTES = 500 * 2**20

Text = Annotated[str, BeforeValidator(lambda v: storable(v) if isinstance(v, str) else v)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Time = Annotated[
    datetime, AfterValidator(lambda at: at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC))
]


@dataclass(frozen=True)
class ImportedRuns:
    """The runs that were read from another tool's file or folder."""

    runs: Sequence[Run]
    # Notes for the user on what was left out, or was read in a way that they may not expect.
    notes: Sequence[str] = field(default_factory=list)
    # One message for each file in the folder that could not be read.
    problems: Sequence[str] = field(default_factory=list)


def read_json(path: Path) -> Json:
    try:
        return json.loads(read_text(path, _MOST_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{shown_path(path)} is cut short or is not JSON ({error}); copy or write it again"
        ) from None


def parse_as(model: type[M], data: Json, path: Path, what: str) -> M:
    """Validate the data against the model. `what` names the expected format in the error."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top"
        raise InputError(
            f"{shown_path(path)} is not {what} in a version that driftd reads: "
            f"{place}: {first['msg'].lower()}"
        ) from None


@contextmanager
def open_sqlite(path: Path) -> Iterator[sqlite3.Connection]:
    # If the database has no log beside it, there is nothing to recover. It is then opened as
    # `immutable`, so that SQLite writes nothing into a folder that may be read-only.
    has_log = any(Path(f"{path}-{each}").exists() for each in ("wal", "journal"))
    address = f"{path.absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            # Read all tables in one transaction, in case the other tool is writing.
            connection.execute("BEGIN")
            yield connection
    except sqlite3.Error as error:
        raise InputError(
            f"{shown_path(path)} is cut short or damaged (SQLite says: {error}); copy it again"
        ) from None


def table_rows(
    connection: sqlite3.Connection, table: str, model: type[M], path: Path, tool: str
) -> list[M]:
    rows = connection.execute(f"SELECT * FROM {table} ORDER BY rowid")
    return [parse_as(model, dict(row), path, f"{tool}'s table {table}") for row in rows]


def failed_call(case: str, error: str | None) -> Result:
    return Result(case, "unknown", failure="garbled", error=error or "the call failed")


def graded_result(
    case: str,
    passed: bool,
    scores: Sequence[Score],
    reply: str | None,
    measured: Mapping[str, float | None],
) -> Result:
    """Keep the verdict, unless it is a failure only because a check could not be evaluated."""
    metrics = {name: value for name, value in measured.items() if value is not None}
    result = Result(case, "pass" if passed else "fail", scores=tuple(scores), reply=reply)
    outage = next((score for score in scores if score.status == "unknown"), None)
    if outage is None or passed:
        return replace(result, metrics=metrics | {"pass": float(passed)})
    if any(score.status == "fail" for score in scores):
        return replace(result, metrics=metrics)
    error = f"{outage.check}: {outage.reason}"
    return replace(result, status="unknown", metrics=metrics, failure="check", error=error)
