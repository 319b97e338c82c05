"""Read a series as the arrays that detectors take."""

from collections.abc import Iterator
from typing import Any

from driftd.core import ERRORS, Event, History, Observations, Series, TrackedCase
from driftd.store.database import Database

# Providers rotate among a few fingerprints, so one is news only if it has not been seen lately.
_FINGERPRINT_MEMORY_RUNS = 50


def load_history(db: Database, series: Series, first_run: int = 0) -> History:
    import numpy as np

    with db.session():
        runs = db.rows(
            "SELECT key, started_at, failure, error,"
            " model, served_model, fingerprint, prompt, parameters, judge"
            " FROM runs WHERE series = ? AND number >= ? ORDER BY number",
            series.id,
            first_run,
        )
        keys = np.array([row[0] for row in runs], dtype=np.int64)
        among = series.id, int(keys.min(initial=2**31 - 1))
        measured = _named_rows(db, "metric", "value", "measurements", among)
        failed = _named_rows(db, "unnest(failed_checks)", "1.0::DOUBLE", "results", among)
        cases = db.rows(
            "SELECT key, id, version, tags FROM cases WHERE series = ? ORDER BY key", series.id
        )
    used = np.unique(
        np.concatenate(
            [np.zeros(0, np.int64), *(np.unique(case) for _, case, _ in measured.values())]
        )
    )
    # Runs imported into the past have later keys than those that they precede.
    by_key = np.argsort(keys)

    def observations(run_keys: Any, case_keys: Any, values: Any) -> Observations:
        run = by_key[np.minimum(np.searchsorted(keys[by_key], run_keys), len(keys) - 1)]
        rows = np.flatnonzero(keys[run] == run_keys)
        rows = rows[np.argsort(run[rows], kind="stable")]
        return Observations(run[rows], np.searchsorted(used, case_keys[rows]), values[rows])

    metrics = {name: observations(*columns) for name, columns in measured.items()}
    nothing = Observations(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    errors, in_use = metrics.pop(ERRORS.name, nothing), set(used.tolist())
    return History(
        first_run=first_run,
        times_s=np.array([row[1].timestamp() for row in runs]),
        cases=tuple(
            TrackedCase(name, version, tuple(tags))
            for key, name, version, tags in cases
            if key in in_use
        ),
        metrics=metrics,
        errors=errors,
        failed_checks={name: observations(*columns) for name, columns in failed.items()},
        events=tuple(events_of(runs)),
        error_causes={n: (row[2], row[3] or "") for n, row in enumerate(runs, first_run) if row[2]},
    )


def _named_rows(
    db: Database, name: str, value: str, table: str, among: tuple[int, int]
) -> dict[str, tuple[Any, Any, Any]]:
    """Runs, cases and values by name. Names travel as numbers: a million strings would be slow."""
    rows = (
        f"(SELECT run, case_key, {name} AS name, {value} AS value FROM {table} "
        "WHERE series = ? AND run >= ?)"
    )
    names = [each for (each,) in db.rows(f"SELECT DISTINCT name FROM {rows} ORDER BY name", *among)]
    if not names:
        return {}
    sql = f"SELECT list_position(?, name) AS which, run, case_key, value FROM {rows}"
    which, run, case, values = db.columns(sql, names, *among)
    chosen = {each: which == number for number, each in enumerate(names, 1)}
    return {each: (run[rows], case[rows], values[rows]) for each, rows in chosen.items()}


def events_of(runs: list[tuple[Any, ...]]) -> Iterator[Event]:
    kinds: Any = ("model", "served model", "fingerprint", "prompt", "parameters", "judge")
    latest: dict[str, str] = {}
    last_seen: dict[str, int] = {}
    for number, (_, at, _, _, *values) in enumerate(runs):
        for what, value in zip(kinds, values, strict=True):
            if not value:
                continue
            is_new = latest.setdefault(what, value) != value
            if what == "fingerprint":
                is_new &= number - last_seen.get(value, -(2**31)) > _FINGERPRINT_MEMORY_RUNS
                last_seen[value] = number
            if is_new:
                yield Event(at, what, latest[what], value)
            latest[what] = value
