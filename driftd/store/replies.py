"""Read the few results of a history whose replies a page or `driftd show` quotes."""

from collections.abc import Collection
from datetime import datetime

from driftd.core import Result
from driftd.store.database import Database
from driftd.store.histories import IN_RANGE
from driftd.store.runs import stored_result
from driftd.store.series import Series

_STEPS = 4


def examples_of_cases(
    db: Database, series: Series, runs: range, cases: Collection[str]
) -> list[tuple[datetime, Result]]:
    """Each case's last result and last failure, and the last pass before that. Newest first."""
    choice = """WHERE list_contains($5, id) WINDOW own AS (PARTITION BY id)
        QUALIFY row_number() OVER (PARTITION BY id, status, number <= failed_at
            ORDER BY number DESC, repeat) = 1
        AND (status != 'unknown' OR number = max(number) OVER own)"""
    # One result of each status stands for a run, in which a pool may have thousands.
    firsts = """SELECT run, case_key, status, min(repeat) AS repeat FROM results
        WHERE {among} GROUP BY ALL"""
    return _results(db, series, runs, "pass", firsts, choice, list(cases))


def results_of_cases(
    db: Database, series: Series, runs: range, cases: Collection[str], metric: str
) -> list[tuple[datetime, Result]]:
    """The results of these cases, newest first, each with its value of the metric.

    Where a case has many results in a run, a few are taken evenly from its lowest to its highest.
    """
    choice = f"""JOIN (FROM measurements WHERE {{among}} AND metric = $4)
        USING (run, case_key, repeat) WHERE list_contains($5, id)
        WINDOW own AS (PARTITION BY run, case_key)
        QUALIFY (row_number() OVER (own ORDER BY value, repeat) - 1) * {_STEPS}
            % greatest(count(*) OVER own - 1, 1) < {_STEPS}"""
    return _results(db, series, runs, metric, "FROM results WHERE {among}", choice, list(cases))


def _results(
    db: Database,
    series: Series,
    runs: range,
    metric: str,
    source: str,
    choice: str,
    parameter: object,
) -> list[tuple[datetime, Result]]:
    place = series.id, runs.start, runs.stop
    with db.session():
        [(first, last)] = db.rows(f"SELECT min(key), max(key) FROM runs WHERE {IN_RANGE}", *place)
        among = f"series = $1 AND run BETWEEN {first or 0} AND {last or 0}"
        # The results are chosen first, so that only their texts are read.
        rows = db.named_rows(
            f"""WITH chosen AS (
                SELECT run, case_key, repeat, number, started_at, id FROM (
                    SELECT run, case_key, repeat, number, started_at, id, status,
                        max(number) FILTER (status = 'fail') OVER (PARTITION BY id) AS failed_at
                    FROM ({source.format(among=among)}) JOIN (
                        SELECT key AS run, number, started_at FROM runs WHERE {IN_RANGE}
                    ) USING (run) JOIN cases ON cases.key = case_key
                ) {choice.format(among=among)}
            )
            SELECT started_at, chosen.id AS "case", status, tags, checks, tool_calls, error, value,
                reply, coalesce(own_prompt, prompt) AS prompt, attributes, served_model, trace_id
            FROM (FROM results WHERE {among}) JOIN chosen USING (run, case_key, repeat)
            JOIN cases ON cases.key = case_key LEFT JOIN (
                SELECT run, case_key, repeat, value FROM measurements WHERE {among} AND metric = $4
            ) USING (run, case_key, repeat) ORDER BY number DESC, chosen.id, repeat""",
            *place,
            metric,
            parameter,
        )
    timed = []
    for row in rows:
        at, value = row.pop("started_at"), row.pop("value")
        timed.append((at, stored_result(row, {} if value is None else {metric: value})))
    return timed
