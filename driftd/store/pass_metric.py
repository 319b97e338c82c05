"""Store the scores of a feed's `pass_metric` as `pass`, in a way that can be undone.

Each such result keeps the name that its score was sent under. So a change of `pass_metric` gives
the history that the new setting would have given from the start.
"""

from datetime import datetime

from driftd.store import metric_hours
from driftd.store.database import Database
from driftd.store.run_size import RUN_SIZE, runs_at_once
from driftd.store.series import Series
from driftd.store.verdicts import RESULT, pass_share_of, same_result, status_of

_OF_RUNS = "series = $1 AND run BETWEEN $2 AND $3"


def relabel(db: Database, series: Series, first_key: int, last_key: int) -> None:
    """Make the runs with these keys follow the series' `pass_metric`. Doing it again is harmless.

    A result that has a `pass` of its own keeps it. If a run has a score that is not from 0 to 1,
    the metric is on another scale there, and all its scores in that run keep their name.
    """
    runs = series.id, first_key, last_key
    with db.transaction():
        db.change(
            f"""CREATE OR REPLACE TEMP TABLE relabelled AS WITH sent AS (
                SELECT {RESULT}, pass_metric AS old, value,
                    if(metric = 'pass', coalesce(pass_metric, metric), metric) AS name,
                    bool_and(value BETWEEN 0 AND 1) OVER (PARTITION BY run) AS is_share
                FROM (FROM measurements WHERE {_OF_RUNS} AND metric IN ('pass', $4))
                JOIN (FROM results WHERE {_OF_RUNS}) USING ({RESULT})
            ) SELECT {RESULT}, old, max(value) FILTER (name = 'pass') AS own,
                coalesce(own, max(value) FILTER (name = $4 AND is_share)) AS verdict,
                if(own IS NULL AND verdict IS NOT NULL, $4, NULL) AS new
            FROM sent GROUP BY {RESULT}, old HAVING new IS DISTINCT FROM old""",
            *runs,
            series.pass_metric,
        )
        changed = f"""FROM relabelled AS changed WHERE series = $1
            AND stored.run BETWEEN $2 AND $3 AND {same_result("stored", "changed")}"""
        db.change(
            f"""UPDATE measurements AS stored SET metric = if(metric = 'pass', old, 'pass')
            {changed} AND metric IN ('pass', new)""",
            *runs,
        )
        db.change(
            f"""UPDATE results AS stored SET pass_metric = new, status = {status_of("verdict")}
            {changed}""",
            *runs,
        )
        db.change(
            f"""UPDATE runs SET size = {RUN_SIZE}, passed = passes, failed = fails,
                unknown = errors, pass_share = share
            FROM (
                SELECT run, count(*) FILTER (metric = 'pass' AND value >= 0.5) AS passes,
                    count(*) FILTER (metric = 'pass' AND value < 0.5) AS fails,
                    count(*) FILTER (metric = 'error' AND value = 1) AS errors,
                    {pass_share_of()} AS share
                FROM measurements WHERE {_OF_RUNS} AND run IN (SELECT run FROM relabelled)
                GROUP BY run
            ) WHERE key = run""",
            *runs,
        )
        db.change("DROP TABLE relabelled")


def relabel_history(db: Database, series: Series) -> None:
    """In many transactions, since DuckDB holds the changes of one in memory."""
    sql = "SELECT key FROM runs WHERE series = ? ORDER BY key"
    keys, size = [key for (key,) in db.rows(sql, series.id)], runs_at_once(db, series)
    for batch in (keys[start : start + size] for start in range(0, len(keys), size)):
        relabel(db, series, batch[0], batch[-1])
    metric_hours.note_anew(db, series, ["pass", series.pass_metric or "pass"])


def is_relabelled_at(db: Database, series: Series, moment: datetime) -> bool:
    """Whether the run that began nearest to the moment got its `pass` under another name."""
    sql = """SELECT 1 FROM results WHERE pass_metric IS NOT NULL AND run = (
        SELECT arg_min(key, abs(epoch(started_at) - ?)) FROM runs WHERE series = ?) LIMIT 1"""
    return bool(db.rows(sql, moment.timestamp(), series.id))
