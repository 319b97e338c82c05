"""The latest hours in which each metric came from outside. They show when one has stopped."""

from collections import defaultdict
from datetime import datetime

from driftd.store.database import Database
from driftd.store.series import Series

_KEPT_HOURS = 4 * 7 * 24


def note(db: Database, series: Series, first_run_key: int) -> None:
    """Add the hours of the runs from this key on, unless they are weeks before the latest run."""
    if not series.monitored:
        return
    db.change(
        f"""INSERT INTO metric_hours SELECT $1, metric, date_trunc('hour', finished_at) FROM (
            SELECT DISTINCT run, metric FROM measurements
            WHERE series = $1 AND run >= $2 AND metric != 'error'
        ) JOIN runs ON key = run WHERE finished_at > (
            SELECT max(finished_at) - INTERVAL {_KEPT_HOURS} HOUR FROM runs WHERE series = $1
        ) EXCEPT FROM metric_hours WHERE series = $1""",
        series.id,
        first_run_key,
    )
    db.change(
        f"""DELETE FROM metric_hours WHERE rowid IN (SELECT rowid FROM metric_hours WHERE series = ?
        QUALIFY row_number() OVER (PARTITION BY metric ORDER BY hour DESC) > {_KEPT_HOURS})""",
        series.id,
    )


def note_anew(db: Database, series: Series, metrics: list[str]) -> None:
    """After scores have been taken away from these metrics, and given to others."""
    with db.transaction():
        sql = "DELETE FROM metric_hours WHERE series = ? AND list_contains(?, metric)"
        db.change(sql, series.id, metrics)
        note(db, series, 0)


def of_series(db: Database, series: Series) -> dict[str, list[datetime]]:
    hours = defaultdict(list)
    sql = "SELECT metric, hour FROM metric_hours WHERE series = ?"
    for metric, hour in db.rows(sql, series.id):
        hours[metric].append(hour)
    return hours
