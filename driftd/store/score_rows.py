"""A scores file's rows into the tables, without a Python object for each."""

from collections.abc import Sequence

from driftd.core import ScoreTable, Series
from driftd.store.database import Database

_CELL = "run, case_key, repeat"


def add_score_rows(
    db: Database,
    series: Series,
    table: ScoreTable,
    run_keys: Sequence[int],
    case_keys: Sequence[int],
    first_new_run: int,
) -> tuple[int, int]:
    """Returns how many values joined runs that were already stored, and how many were refused.

    The keys are in the order of the table's runs and cases. A run whose key is -1 is left out.
    """
    import numpy as np

    runs = np.array(run_keys, np.int32)[table.run]
    arrays = {
        "run": runs,
        "case_key": np.array(case_keys, np.int32)[table.case],
        "repeat": table.repeat,
        "code": table.metric,
        "value": table.value,
    }
    names = list(table.metrics)
    with db.session(write=True) as connection:
        connection.register("arrived", arrays)
        db.change(
            f"CREATE OR REPLACE TEMP TABLE incoming AS SELECT {_CELL},"
            " (?::TEXT[])[code + 1] AS metric, value FROM arrived WHERE run >= 0",
            names,
        )
        connection.unregister("arrived")
        joined = refused = 0
        if ((runs >= 0) & (runs < first_new_run)).any():
            joined, refused = _drop_what_is_stored(db, series, first_new_run)
        if joined or runs.max() >= first_new_run:
            _insert(db, series, table.verdict, joined > 0)
            _count_results(db, series)
        db.change("DROP TABLE incoming")
    return joined, refused


def _drop_what_is_stored(db: Database, series: Series, first_new_run: int) -> tuple[int, int]:
    """What is stored stands: a value is never replaced, and an unknown result takes none."""
    [(refused,)] = db.rows(
        f"""SELECT count(*) FROM incoming AS new WHERE EXISTS (
            FROM measurements AS old WHERE series = ? AND {_same_cell("old", "new")}
                AND old.metric = new.metric AND old.value != new.value)""",
        series.id,
    )
    db.change(
        f"DELETE FROM incoming AS new USING measurements AS old WHERE series = ?"
        f" AND {_same_cell('old', 'new')} AND old.metric = new.metric",
        series.id,
    )
    [(for_unknown,)] = db.rows(
        f"DELETE FROM incoming AS new USING measurements AS old WHERE series = ?"
        f" AND {_same_cell('old', 'new')} AND old.metric = 'error' AND old.value = 1",
        series.id,
    )
    [(joined,)] = db.rows("SELECT count(*) FROM incoming WHERE run < ?", first_new_run)
    return joined, refused + for_unknown


def _insert(db: Database, series: Series, verdict: str | None, has_old_runs: bool) -> None:
    status = "CASE WHEN {0} >= 0.5 THEN 'pass' WHEN {0} < 0.5 THEN 'fail' ELSE 'unknown' END"
    if has_old_runs:
        db.change(
            f"UPDATE results AS old SET status = {status.format('new.value')} FROM incoming AS new"
            f" WHERE series = ? AND {_same_cell('old', 'new')} AND new.metric = ?"
            " AND (new.metric = 'pass' OR status = 'unknown')",
            series.id,
            verdict,
        )
    db.change(
        f"""CREATE OR REPLACE TEMP TABLE cells AS
        SELECT {_CELL}, max(value) FILTER (metric = $2) AS verdict,
            coalesce(max(value) FILTER (metric = 'error'), 0) AS error
        FROM incoming ANTI JOIN (FROM results WHERE series = $1) USING ({_CELL}) GROUP BY ALL""",
        series.id,
        verdict,
    )
    db.change(
        f"INSERT INTO results (series, {_CELL}, status, failed_checks)"
        f" SELECT ?, {_CELL}, {status.format('verdict')}, [] FROM cells ORDER BY {_CELL}",
        series.id,
    )
    db.change(
        f"INSERT INTO measurements SELECT $1, {_CELL}, metric, value FROM incoming"
        f" WHERE metric != 'error' UNION ALL SELECT $1, {_CELL}, 'error', error FROM cells",
        series.id,
    )
    db.change("DROP TABLE cells")


def _count_results(db: Database, series: Series) -> None:
    touched = "series = $1 AND run IN (SELECT run FROM incoming)"
    db.change(
        f"""UPDATE runs SET passed = new.passed, failed = new.failed, unknown = new.unknown,
            pass_share = new.share, spent_usd = new.usd
        FROM (FROM (
            SELECT run, count_if(status = 'pass') AS passed, count_if(status = 'fail') AS failed,
                count_if(status = 'unknown') AS unknown
            FROM results WHERE {touched} GROUP BY run
        ) JOIN (
            SELECT run, CASE WHEN bool_or(metric = 'pass' AND value NOT IN (0, 1))
                    THEN avg(value) FILTER (metric = 'pass') END AS share,
                sum(value) FILTER (metric = 'cost_usd') AS usd
            FROM measurements WHERE {touched} GROUP BY run
        ) USING (run)) AS new WHERE key = new.run""",
        series.id,
    )


def _same_cell(one: str, other: str) -> str:
    return " AND ".join(f"{one}.{column} = {other}.{column}" for column in _CELL.split(", "))
