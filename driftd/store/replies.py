"""Read the few results of a history whose replies a page or `driftd show` quotes."""

from collections.abc import Collection
from datetime import datetime

from driftd.core import Result
from driftd.store.database import Database
from driftd.store.histories import IN_RANGE
from driftd.store.runs import stored_result
from driftd.store.series import Series

_STEPS = 4
# It follows a table of results, and keeps those of the wanted runs and cases.
_OF_CASES = f"""JOIN (SELECT key AS run, number, started_at FROM runs WHERE {IN_RANGE}) USING (run)
    JOIN (SELECT key AS case_key, id FROM cases WHERE series = $1 AND list_contains($4, id))
    USING (case_key)"""


def examples_of_cases(
    db: Database, series: Series, runs: range, cases: Collection[str]
) -> list[tuple[datetime, Result]]:
    """Each case's last result and last failure, and the last pass before that. Newest first."""
    with db.session():
        among = _among(db, series, runs)
        # One result of each status stands for a run, in which a pool may have thousands.
        chosen = f"""WITH own AS MATERIALIZED (
                FROM (
                    SELECT run, case_key, status, min(repeat) AS repeat FROM results
                    WHERE {among} GROUP BY ALL
                ) {_OF_CASES}
            )
            SELECT id, unnest(arg_max(
                struct_pack(run, case_key, repeat, number, started_at), number
            )) FROM own JOIN (
                SELECT id, max(number) FILTER (status = 'fail') AS failed_at, max(number) AS latest
                FROM own GROUP BY id
            ) USING (id) WHERE status != 'unknown' OR number = latest
            GROUP BY id, status, number <= failed_at"""
        return _with_texts(db, chosen, among, series, runs, cases, "pass")


def results_of_cases(
    db: Database, series: Series, runs: range, cases: Collection[str], metric: str
) -> list[tuple[datetime, Result]]:
    """The results of these cases, newest first, each with its value of the metric.

    Where a case has many results in a run, a few are taken evenly from its lowest to its highest.
    """
    with db.session():
        among = _among(db, series, runs)
        chosen = f"""SELECT * EXCLUDE (value) FROM (
                SELECT run, case_key, repeat, value FROM measurements WHERE {among} AND metric = $5
            ) {_OF_CASES} WINDOW own AS (PARTITION BY run, case_key)
            QUALIFY (row_number() OVER (own ORDER BY value, repeat) - 1) * {_STEPS}
                % greatest(count(*) OVER own - 1, 1) < {_STEPS}"""
        return _with_texts(db, chosen, among, series, runs, cases, metric)


def _among(db: Database, series: Series, runs: range) -> str:
    """A condition with fixed keys, by which DuckDB can skip most of a table."""
    sql = f"SELECT min(key), max(key) FROM runs WHERE {IN_RANGE}"
    [(first, last)] = db.rows(sql, series.id, runs.start, runs.stop)
    return f"series = $1 AND run BETWEEN {first or 0} AND {last or 0}"


def _with_texts(
    db: Database,
    chosen: str,
    among: str,
    series: Series,
    runs: range,
    cases: Collection[str],
    metric: str,
) -> list[tuple[datetime, Result]]:
    """The results are chosen first, so that only their texts are read."""
    rows = db.named_rows(
        f"""WITH chosen AS ({chosen})
        SELECT started_at, chosen.id AS "case", status, tags, checks, tool_calls, error, value,
            reply, coalesce(own_prompt, prompt) AS prompt, attributes, served_model, trace_id
        FROM (FROM results WHERE {among}) JOIN chosen USING (run, case_key, repeat)
        JOIN cases ON cases.key = case_key LEFT JOIN (
            SELECT run, case_key, repeat, value FROM measurements WHERE {among} AND metric = $5
        ) USING (run, case_key, repeat) ORDER BY number DESC, chosen.id, repeat""",
        series.id,
        runs.start,
        runs.stop,
        list(cases),
        metric,
    )
    timed = []
    for row in rows:
        at, value = row.pop("started_at"), row.pop("value")
        timed.append((at, stored_result(row, {} if value is None else {metric: value})))
    return timed
