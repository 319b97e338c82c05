"""Read the history of a series.

Detectors get it as arrays, from `load_history`. The report uses the other functions to read bounded
parts of a history, however long it has grown.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from driftd.core import (
    ERRORS,
    REGRADED,
    Event,
    History,
    Observations,
    TrackedCase,
)
from driftd.store.database import Database, literal
from driftd.store.run_size import RUN_SIZE, runs_at_once
from driftd.store.series import Series

# An event is a difference from the last run that had a value, which may be before a long outage.
_RUNS_BEFORE_EVENTS = 1024
# A run of driftd's own that has no revisions is from before any was raised.
SETUP_COLUMNS = (
    "model, coalesce(models_in_use, served_model), fingerprint, prompt, parameters, judge,"
    " if(model != '' AND revisions = '', '{}', revisions)"
)

IN_RANGE = "series = $1 AND number >= $2 AND number < $3"


def load_history(
    db: Database,
    series: Series,
    first_run: int = 0,
    stop: int | None = None,
    metric: str | None = None,
) -> History:
    """The runs numbered from `first_run` up to, but not including, `stop`.

    It has every metric, or only the one that is named.
    """
    with db.session():
        rows = db.rows(
            f"SELECT key, started_at, failure, error, {SETUP_COLUMNS} FROM runs"
            f" WHERE {IN_RANGE} ORDER BY number",
            series.id,
            first_run - _RUNS_BEFORE_EVENTS,
            2**31 if stop is None else stop,
        )
        runs = rows[min(first_run, _RUNS_BEFORE_EVENTS) :]
        metrics = None if metric is None else [metric]
        history = _history_of(db, series, runs, metrics, with_checks=metric in (None, "pass"))
    stop = first_run + len(runs)
    return replace(
        history,
        first_run=first_run,
        events=_events_of(rows),
        error_causes={n: (row[2], row[3] or "") for n, row in enumerate(runs, first_run) if row[2]},
        read_earlier=lambda run, name: load_history(db, series, run, stop, name),
    )


def _history_of(
    db: Database,
    series: Series,
    runs: Sequence[tuple[Any, ...]],
    metrics: Collection[str] | None,
    is_thinned: bool = False,
    with_checks: bool = False,
) -> History:
    """The scores of some runs, each given by a row that begins with its key and its time."""
    import numpy as np

    keys = [row[0] for row in runs]
    chosen = "WHERE"
    if metrics is not None:
        chosen += f" metric IN ({', '.join(map(literal, sorted({*metrics, ERRORS.name})))}) AND"
    failures = "unnest(failed_checks), run, case_key, 1.0::DOUBLE FROM results WHERE"
    with db.session():
        batches = _batches(db, series, sorted(keys), is_thinned)
        edited = db.rows(
            "SELECT key, first_key, edited_run FROM cases"
            " WHERE series = ? AND first_key IS NOT NULL ORDER BY key",
            series.id,
        )
        measured, comparable = (
            _by_name(db, f"metric, run, case_key, value FROM {table} {chosen}", read)
            for table, read in (
                ("measurements", batches),
                ("comparable_values", batches if edited else []),
            )
        )
        failed = _by_name(db, failures, batches if with_checks else [])

    # Keys are not always in run order: an imported run can be older than runs with lower keys.
    by_key, sorted_keys = np.argsort(keys), np.sort(keys)
    edited_keys, first_keys, edited_runs = np.array([*edited, (2**31, 0, 0)]).T

    def observations(parts: list[Any]) -> Observations:
        """Its cases are still the keys of the store."""
        run_keys, case_keys, values = map(np.concatenate, zip(*parts, strict=True))
        place = np.minimum(sorted_keys.searchsorted(run_keys), len(keys) - 1)
        rows, run = np.flatnonzero(sorted_keys[place] == run_keys), by_key[place]
        rows = rows[np.argsort(run[rows], kind="stable")]
        return Observations(run[rows], case_keys[rows], values[rows])

    def by_input(seen: Observations) -> Observations:
        """A version that differs only in its checks counts as the first one with its input."""
        place = edited_keys.searchsorted(seen.case)
        is_edited = edited_keys[place] == seen.case
        return replace(seen, case=np.where(is_edited, first_keys[place], seen.case))

    nothing = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    # Every result has a row for `error`.
    errors = by_input(observations(measured.pop(ERRORS.name, [nothing])))
    regraded = observations(comparable.pop(REGRADED, [nothing]))
    for name, parts in comparable.items():
        for part in measured.get(name, ()):
            place = edited_keys.searchsorted(part[1])
            is_replaced = (edited_keys[place] == part[1]) & (part[0] >= edited_runs[place])
            parts.append([each[~is_replaced] for each in part])
    compared = {name: observations(parts) for name, parts in comparable.items()}
    used = np.unique(np.concatenate([each.case for each in (errors, regraded, *compared.values())]))
    # Live traffic leaves millions of cases behind, so only those of these runs are read.
    cases = db.rows(
        "SELECT key, id, version, tags FROM cases"
        " WHERE key IN (SELECT unnest(from_json(?, '[\"INTEGER\"]')))",
        json.dumps(used.tolist()),
    )

    def placed(seen: Observations) -> Observations:
        return replace(seen, case=used.searchsorted(seen.case))

    tracked = {key: TrackedCase(name, version, tuple(tags)) for key, name, version, tags in cases}
    compared = {name: placed(each) for name, each in compared.items()}
    seen = compared | {n: placed(by_input(observations(measured.pop(n)))) for n in [*measured]}
    return History(
        first_run=0,
        times_s=np.array([row[1].timestamp() for row in runs]),
        cases=tuple(tracked[key] for key in used.tolist()),
        errors=placed(errors),
        metrics={name: seen[name] for name in sorted(seen) if seen[name].run.size},
        failed_checks={n: placed(by_input(observations(failed[n]))) for n in sorted(failed)},
        comparable=compared,
        regraded=placed(regraded),
    )


def _batches(db: Database, series: Series, keys: list[int], is_thinned: bool) -> list[str]:
    """Split the runs into SQL conditions, each small enough for DuckDB to group in memory."""
    size, conditions = runs_at_once(db, series), []
    for batch in (keys[start : start + size] for start in range(0, len(keys), size)):
        among = f"series = {series.id} AND run BETWEEN {batch[0]} AND {batch[-1]}"
        # A list is slower to match than a range, so it is used only when most runs are skipped.
        listed = f" AND run IN ({', '.join(map(str, batch))})" if is_thinned else ""
        conditions.append(among + listed)
    return conditions


def _by_name(db: Database, rows: str, batches: Sequence[str]) -> dict[str, list[Any]]:
    """For each name, its batches of run keys, case keys and values.

    They are grouped by DuckDB, since a million strings would be slow to fetch.
    """
    found = defaultdict(list)
    for among in batches:
        columns = db.columns(
            "SELECT name, list(run) AS runs, list(case_key) AS cases, list(value) AS values"
            f" FROM (SELECT {rows} {among}) AS rows (name, run, case_key, value) GROUP BY name"
        )
        for name, *arrays in zip(*columns, strict=True):
            found[name].append(arrays)
    return found


def _events_of(runs: Sequence[tuple[Any, ...]]) -> tuple[Event, ...]:
    """Each row has a run's time in its second column, and ends with the setup columns."""
    from driftd.detect import events_between

    return tuple(events_between((row[1], row[4:]) for row in runs))


def run_counts(db: Database, series: Series) -> list[Any]:
    """Arrays with an entry for each run: time in seconds, passes, evaluated and all results."""
    return db.columns(
        "SELECT epoch(started_at), passed::DOUBLE AS passes, (passed + failed)::DOUBLE AS evaluated"
        f", {RUN_SIZE} AS results FROM runs WHERE series = ? ORDER BY number",
        series.id,
    )


def excerpt(db: Database, series: Series, runs: range, metrics: Collection[str] | None) -> History:
    """The history of the runs with these numbers, which may skip runs.

    It has the events of the whole range, including those of the skipped runs.
    """
    with db.session():
        rows_in_range = db.rows(
            "SELECT key, started_at, (number - $2) % $4 = 0 AS is_chosen, "
            f"NULL, {SETUP_COLUMNS} FROM runs"
            f" WHERE {IN_RANGE} QUALIFY is_chosen"
            f" OR [{SETUP_COLUMNS}] IS DISTINCT FROM lag([{SETUP_COLUMNS}])"
            " OVER (ORDER BY number) ORDER BY number",
            series.id,
            runs.start,
            runs.stop,
            runs.step,
        )
        chosen = [row for row in rows_in_range if row[2]]
        history = _history_of(db, series, chosen, metrics, is_thinned=runs.step > 1)
    return replace(history, first_run=runs.start, events=_events_of(rows_in_range))
