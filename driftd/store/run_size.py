"""How many results a run has, and how many runs are few enough to handle together."""

from driftd.store.database import Database
from driftd.store.series import Series

RUN_SIZE = "coalesce(size, passed + failed + unknown)"
_RESULTS_AT_ONCE = 40_000


def runs_at_once(db: Database, series: Series) -> int:
    sql = f"SELECT max({RUN_SIZE}) FROM runs WHERE series = ?"
    [(results,)] = db.rows(sql, series.id)
    return max(_RESULTS_AT_ONCE // int(results or 1), 1)
