"""A long history for monitors that have run once."""

from dataclasses import replace

from driftd.core import Policy
from driftd.detect import examine


def invent_history(store, runs, gap_h):
    """Copy each monitor's one run through the past, in the order that a daemon stores them."""
    db, monitors = store.database, len(store.series.all())
    db.change(f"UPDATE runs SET started_at = started_at - to_hours({runs * gap_h}), slot = NULL")
    noise = (
        "CASE WHEN metric = 'pass' THEN (random() < if(case_key % 3 = 0, 0.8, 0.999))::INTEGER"
        " WHEN value > 0 THEN round(value * exp(0.5 * (random() - 0.5)), 6) ELSE 0 END AS value"
    )
    later = f"key + n * {monitors} AS key, id || '-' || n AS id, n AS number"
    changes = {
        "runs": ("key", f"{later}, started_at + to_hours(n * {gap_h}) AS started_at"),
        "results": ("run", f"run + n * {monitors} AS run"),
        "measurements": ("run", f"run + n * {monitors} AS run, {noise}"),
    }
    [(results,)] = db.rows("SELECT count(*) FROM results")
    at_once = max(25_000 // results, 1)
    for first in range(1, runs, at_once):
        for table, (key, columns) in changes.items():
            db.change(
                f"INSERT INTO {table} SELECT one.* REPLACE ({columns})"
                f" FROM (FROM {table} WHERE {key} <= {monitors}) AS one,"
                f" range({first}, {min(first + at_once, runs)}) AS copies(n) ORDER BY {key}"
            )
    db.change(f"UPDATE series SET run_count = {runs}, analysed_count = {runs}, last_slot = NULL")
    # Analysing every past is not what is measured. The monitors are alike, so they all get the
    # state of the first. Their own runs may have had an incident, which is left out with it.
    first, *_ = all_series = store.series.all()
    state = replace(store.series.detector_state(first), next_run=runs - 1)
    state, _ = examine(store.history(first, runs - 1), state, Policy())
    for series in all_series:
        store.series.save_detector_state(series, state)
