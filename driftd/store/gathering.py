"""Gather the results that wait into runs."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from math import inf
from typing import Any

from driftd.core import MOST_IN_A_RUN, Gathered, from_epoch, gathered, run_id, short_hash
from driftd.store import metric_hours, pass_metric
from driftd.store.database import Database
from driftd.store.imports import ImportResult, renumber_runs
from driftd.store.new_runs import case_keys, next_run_key
from driftd.store.series import Series
from driftd.store.verdicts import pass_share_of, status_of

_ROWS_AT_ONCE = 5 * MOST_IN_A_RUN
# Exporters send in batches, so a window stays open for a tenth of its length, within these bounds.
_GRACE_S = (2.0, 60.0)
_APART = timedelta(milliseconds=1)
_OF_ITS_CALL = ("served_model", "trace_id", "prompt", "reply")


def close_windows(db: Database, series: Series, window: timedelta, now: datetime) -> None:
    """Add the runs of the windows that have ended, after all stored runs.

    Detectors never read a run twice, so late results join the next run. If no other result comes
    for a whole window, they are a run by themselves.
    """
    length_s, now_s = window.total_seconds(), now.timestamp()
    closed_s = now_s - min(max(length_s / 10, _GRACE_S[0]), _GRACE_S[1])
    while True:
        with db.transaction():
            [(count, start, end)] = db.rows(
                "SELECT count(*), max(started_at), max(finished_at) FROM runs WHERE series = ?",
                series.id,
            )
            # A run that a wrong clock dated ahead must not make all that follows late.
            start, end = (
                min(each or datetime.min.replace(tzinfo=UTC), now) for each in (start, end)
            )
            times_s = _oldest_times_s(db, series)
            late = int(times_s.searchsorted(end.timestamp()))
            if late == len(times_s) > 0 and _waited_s(db, series, now_s) >= length_s:
                late = 0
            if not (runs := _complete(gathered(times_s, window, closed_s, late))):
                return
            spans = []
            for each in runs:
                start = max(from_epoch(each.start_s), end, start + _APART)
                spans.append((start, max(from_epoch(each.end_s), start)))
            _add_runs(db, series, runs, spans, count)
            sql = "UPDATE series SET run_count = run_count + ?, gathered_at = ? WHERE id = ?"
            db.change(sql, len(runs), now, series.id)


def gather_import(
    db: Database, series: Series, window: timedelta, now: datetime, is_final: bool
) -> ImportResult:
    """Add runs at the times of their results, also in the past. If `is_final`, none is left."""
    with db.transaction():
        first_key = next_run_key(db)
        taken = {at for (at,) in db.rows("SELECT started_at FROM runs WHERE series = ?", series.id)}
        stored, closed_s = len(taken), inf if is_final else now.timestamp()
        while True:
            times_s = _oldest_times_s(db, series)
            found = gathered(times_s, window, closed_s, is_final=is_final)
            if not (runs := _complete(found)):
                break
            spans = []
            for each in runs:
                start = from_epoch(each.start_s)
                start = from_epoch(times_s[each.first]) if start in taken else start
                while start in taken:
                    start += _APART
                taken.add(start)
                spans.append((start, max(from_epoch(each.end_s), start)))
            _add_runs(db, series, runs, spans, 0)
        return renumber_runs(db, series, first_key, now) if len(taken) > stored else ImportResult()


def _oldest_times_s(db: Database, series: Series) -> Any:
    sql = f"SELECT time_s FROM waiting WHERE series = ? ORDER BY 1 LIMIT {_ROWS_AT_ONCE}"
    return db.columns(sql, series.id)[0]


def _complete(runs: Iterable[Gathered]) -> list[Gathered]:
    """Without a last run whose window may have more results than were read."""
    return [each for each in runs if each.stop < _ROWS_AT_ONCE]


def _waited_s(db: Database, series: Series, now_s: float) -> float:
    db.change("UPDATE waiting SET seen_s = ? WHERE series = ? AND seen_s IS NULL", now_s, series.id)
    [(since_s,)] = db.rows("SELECT min(seen_s) FROM waiting WHERE series = ?", series.id)
    return abs(now_s - float(since_s))


def _add_runs(
    db: Database,
    series: Series,
    runs: Sequence[Gathered],
    spans: Sequence[tuple[datetime, datetime]],
    first_number: int,
) -> None:
    first_key = next_run_key(db)
    _pick(db, series, runs, first_key)
    pools = db.rows("SELECT pool, any_value(tags) FROM picked GROUP BY pool")
    keys = case_keys(db, series, {(name, ""): tuple(tags) for name, tags in pools})
    placed = """(SELECT ? AS series, * FROM picked JOIN (
        SELECT unnest(?::TEXT[]) AS pool, unnest(?::INTEGER[]) AS case_key) USING (pool)
        ORDER BY run, repeat)"""
    place = series.id, [name for name, _ in keys], [*keys.values()]
    db.change(
        f"""INSERT INTO results BY NAME SELECT series, run, case_key, repeat, status,
            [] AS failed_checks, error, own_case, served_model, input_tokens, attributes, trace_id,
            prompt AS own_prompt, reply FROM {placed}""",
        *place,
    )
    db.change(
        f"""INSERT INTO measurements SELECT series, run, case_key, repeat,
            unnest(map_keys(metrics) || ['error']),
            unnest(map_values(metrics) || [(error IS NOT NULL)::DOUBLE]) FROM {placed}""",
        *place,
    )
    totals = db.named_rows(
        f"""SELECT run AS key, count(*) AS size, count_if(status = 'pass') AS passed,
            count_if(status = 'fail') AS failed, count(error) AS unknown, mode(error) AS error,
            mode(served_model) AS served_model, {pass_share_of("verdict")} AS pass_share
        FROM picked GROUP BY run ORDER BY run"""
    )
    # A window holds calls of many models and prompts. They are attributes, and no setup of the run.
    shared = dict.fromkeys(("model", "prompt", "parameters", "judge", "models_in_use"), "")
    rows = [
        {
            **row,
            **shared,
            "id": run_id(start, short_hash([series.id, row["key"]], 8)),
            "series": series.id,
            "number": number,
            "started_at": start,
            "finished_at": end,
            "failure": row["error"] and "reported",
            "partial": False,
            "replayed": 0,
            "calls": 0,
        }
        for number, (row, (start, end)) in enumerate(zip(totals, spans, strict=True), first_number)
    ]
    db.insert("runs", rows)
    if series.pass_metric:
        pass_metric.relabel(db, series, first_key, first_key + len(runs) - 1)
    metric_hours.note(db, series, first_key)
    db.change(
        "DELETE FROM waiting AS own USING picked WHERE series = ? AND own.id = picked.id"
        " AND own.time_s = picked.time_s",
        series.id,
    )
    db.change("DROP TABLE picked")


def _pick(db: Database, series: Series, runs: Sequence[Gathered], first_key: int) -> None:
    """Fill the table `picked` with the runs' results, and with what their calls add to them."""
    calls = "(SELECT DISTINCT ON (link) * FROM recent_calls WHERE series = $1 AND link IN ({}))"
    joins = " ".join(
        f"LEFT JOIN {calls.format(f'SELECT {link} FROM oldest')} AS by_{link}"
        f" ON by_{link}.link = own.{link}"
        for link in ("span", "response")
    )
    filled = ", ".join(
        f"coalesce(own.{name}, by_response.{name}, by_span.{name}) AS {name}"
        for name in _OF_ITS_CALL
    )
    parts = ", ".join(
        f"coalesce({t}.attributes, '{{}}')" for t in ("by_span", "by_response", "own")
    )
    db.change(
        f"""CREATE OR REPLACE TEMP TABLE picked AS WITH oldest AS MATERIALIZED (
            SELECT *, row_number() OVER (ORDER BY time_s, id) - 1 AS place FROM (
                FROM waiting WHERE series = $1 ORDER BY time_s, id LIMIT {runs[-1].stop})
        ), starts AS (
            SELECT unnest($2::INTEGER[]) AS first,
                $3 + generate_subscripts($2::INTEGER[], 1) - 1 AS run
        )
        SELECT run, place - first AS repeat, id, own.time_s, pool, tags, metrics, error, own_case,
            input_tokens, metrics['pass'] AS verdict, {status_of("verdict")} AS status, {filled},
            nullif(json_merge_patch({parts})::TEXT, '{{}}') AS attributes
        FROM oldest AS own ASOF JOIN starts ON place >= first {joins}""",
        series.id,
        [each.first for each in runs],
        first_key,
    )
