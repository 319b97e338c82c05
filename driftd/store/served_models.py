"""Read how many replies each model has served."""

from collections import Counter
from datetime import datetime

from driftd.core import Run, mix_text, models_of, still_in_use
from driftd.store.database import Database
from driftd.store.series import Series

_RECENT_RUNS = 200


def models_in_use(db: Database, series: Series, run: Run) -> str | None:
    """The mix of models as of this run, which is not yet stored."""
    new = Counter(result.served_model for result in run.results if result.served_model)
    if not new:
        return None
    [(before, first_key)] = db.rows(
        "SELECT arg_max(coalesce(models_in_use, served_model), number), min(key) FROM runs"
        " WHERE series = ? AND number >= ? AND served_model IS NOT NULL",
        series.id,
        series.run_count - _RECENT_RUNS,
    )
    if models_of(before or "") <= new.keys():
        return mix_text(new)
    recent = _counts(db, series, "run >= $2", first_key)
    return mix_text(still_in_use(models_of(before), [*recent, new]))


def served_at(db: Database, series: Series, at: datetime) -> Counter[str]:
    """The replies by model of the run that started at this time."""
    among = "run IN (SELECT key FROM runs WHERE series = $1 AND started_at = $2)"
    return sum(_counts(db, series, among, at), Counter())


def _counts(db: Database, series: Series, among: str, parameter: object) -> list[Counter[str]]:
    rows = db.rows(
        "SELECT histogram(served_model) FROM results"
        f" WHERE series = $1 AND {among} AND served_model IS NOT NULL GROUP BY run ORDER BY run",
        series.id,
        parameter,
    )
    return [Counter(counts) for (counts,) in rows]
