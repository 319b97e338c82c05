"""Scores files that DuckDB handles: export the history in any format, and read Parquet."""

import glob
from collections.abc import Callable, Collection
from pathlib import Path

import duckdb

from driftd.core import InputError, one_line
from driftd.files import FORMULA_START, Column, Columns, column_name, replacing, shown_path
from driftd.store.database import Database, literal
from driftd.store.duckdb_file import SETTINGS
from driftd.store.verdicts import RESULT
from driftd.store.waiting import WAITING_SCORES, WITH_OWN_CASE

_CSV, _JSON = "FORMAT csv, HEADER", "FORMAT json"
_FORMATS = {
    ".csv": f"{_CSV}, COMPRESSION none",
    ".csv.gz": f"{_CSV}, COMPRESSION gzip",
    ".jsonl": f"{_JSON}, COMPRESSION none",
    ".jsonl.gz": f"{_JSON}, COMPRESSION gzip",
    ".parquet": "FORMAT parquet, COMPRESSION zstd",
}
_ROWS = f"""
    WITH chosen AS (
        SELECT key AS run, started_at, suite, target FROM runs JOIN series ON series.id = series
        WHERE suite = coalesce($1, suite) AND target = coalesce($2, target)
        -- A run that was imported, and then again to seed a monitor, is one run.
        QUALIFY monitored = bool_or(monitored) OVER (PARTITION BY suite, target, started_at)
    ), named AS (
        -- A scores file has no versions, so each older version of a case gets its own name.
        SELECT key AS case_key, array_to_string(tags, ',') AS tags,
            CASE WHEN key = max(key) OVER (PARTITION BY series, id) THEN id
                ELSE id || '@' || coalesce(adopted_version, version) END AS name
        FROM cases
    )
    SELECT started_at, suite, target, coalesce(own_case, name) AS name, metric, value, repeat, tags,
        if(metric = 'pass', pass_metric, NULL) AS pass_metric
    FROM measurements JOIN chosen USING (run) JOIN named USING (case_key)
    LEFT JOIN (SELECT {RESULT}, pass_metric FROM results WHERE pass_metric IS NOT NULL)
        USING ({RESULT})
    {WITH_OWN_CASE.format(db="main")} WHERE metric != 'error' OR value = 1
    UNION ALL SELECT time, suite, target, name, metric, value, repeat, tags, NULL
    FROM ({WAITING_SCORES.format(db="main")})
    WHERE suite = coalesce($1, suite) AND target = coalesce($2, target)
"""

# Given the header, these give driftd's name for each column, and the columns to read.
_Rename = Callable[[list[str]], list[str]]
_Wanted = Callable[[list[str]], Collection[str]]
_NUMERIC = ("INT", "DOUBLE", "FLOAT", "DECIMAL", "BOOLEAN")


def export_scores(db: Database, path: Path, suite: str | None, target: str | None) -> int:
    """Write a scores file, and return the number of rows. It is written whole or not at all."""
    options = next((o for end, o in _FORMATS.items() if path.name.lower().endswith(end)), None)
    if options is None:
        raise InputError(f"{shown_path(path)}: the name must end in {', '.join(_FORMATS)}")
    time = "started_at AT TIME ZONE 'UTC'"
    if "parquet" not in options:
        time = "replace(strftime(started_at, '%Y-%m-%dT%H:%M:%S.%fZ'), '.000000', '')"

    def text(column: str) -> str:
        if not options.startswith(_CSV):
            return column
        is_formula = f"regexp_matches({column}, {literal(FORMULA_START)})"
        return f"CASE WHEN {is_formula} THEN '''' || {column} ELSE {column} END"

    # Only a history with a `pass_metric` needs this column.
    sql = """SELECT 1 FROM results JOIN series ON series.id = series
        WHERE suite = coalesce($1, suite) AND target = coalesce($2, target)
        AND results.pass_metric IS NOT NULL LIMIT 1"""
    last = ["tags", "pass_metric"] if db.rows(sql, suite, target) else ["tags"]
    if options.startswith(_CSV):
        options += f", FORCE_QUOTE (suite, model, 'case', metric, {', '.join(last)})"
    with replacing(path) as temporary:
        [(count,)] = db.rows(
            f"""COPY (
                SELECT {time} AS time, {text("suite")} AS suite, {text("target")} AS model,
                    {text("name")} AS "case", {text("metric")} AS metric, value, repeat,
                    {", ".join(f"{text(name)} AS {name}" for name in last)}
                FROM ({_ROWS}) ORDER BY started_at, suite, target, name, repeat, metric
            ) TO {literal(str(temporary))} ({options})""",
            suite,
            target,
        )
    return int(count)


def read_parquet(path: Path, rename: _Rename, wanted: _Wanted, numeric: str) -> Columns:
    """Read the wanted columns as text, and the `numeric` one as numbers if it holds numbers."""
    try:
        with duckdb.connect(config=SETTINGS | {"memory_limit": "2GB"}) as connection:
            return _read(connection, path, rename, wanted, numeric)
    except duckdb.Error as error:
        problem = one_line(str(error), 160)
        raise InputError(f"{shown_path(path)} cannot be read as Parquet: {problem}") from None


def _read(
    connection: duckdb.DuckDBPyConnection,
    path: Path,
    rename: _Rename,
    wanted: _Wanted,
    numeric: str,
) -> Columns:
    # Escape characters such as `*`, which DuckDB would read as wildcards.
    address = literal(glob.escape(str(path.absolute())))
    connection.execute(
        "SET TimeZone = 'UTC'; CREATE VIEW file AS FROM "
        f"read_parquet({address}, hive_partitioning = false)"
    )
    described = connection.execute("DESCRIBE file").fetchall()
    header = rename([column_name(row[0]) for row in described])
    selected, distinct, names = {}, dict[str, list[str]](), wanted(header)
    for name, (original, kind, *_) in zip(header, described, strict=True):
        column = '"' + original.replace('"', '""') + '"'
        if name == numeric and any(word in kind for word in _NUMERIC):
            selected[name] = f"{column}::DOUBLE"
        elif name in names:
            text = f"array_to_string({column}, ',')" if kind.endswith("[]") else f"{column}::TEXT"
            text = f"coalesce({text}, '')"
            values = f"SELECT DISTINCT {text} FROM (SELECT DISTINCT {column} FROM file) ORDER BY 1"
            connection.execute(f"CREATE TYPE values_{len(distinct)} AS ENUM ({values})")
            code = f"enum_code({text}::values_{len(distinct)})"
            distinct[name] = [value for (value,) in connection.execute(values).fetchall()]
            selected[name] = code if distinct[name] else "0"
    if not selected:
        return Columns(path, header, {})
    fields = ", ".join(f"{each} AS c{place}" for place, each in enumerate(selected.values()))
    found = connection.execute(f"SELECT {fields} FROM file").fetchnumpy().values()
    arrays = dict(zip(selected, found, strict=True))
    text_columns = {name: Column(values, arrays[name]) for name, values in distinct.items()}
    return Columns(path, header, text_columns, None if numeric in distinct else arrays.get(numeric))
