"""Write a finished run to the database, with its cases and results."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from driftd.checks import could_show_caching, with_new_script_sign
from driftd.core import (
    ERRORS,
    Json,
    Result,
    Run,
    Score,
    ToolCall,
    commonest,
    encode,
)
from driftd.store import pass_metric
from driftd.store.database import Database
from driftd.store.lineages import add_comparable_values, update_lineages
from driftd.store.reference_samples import measure_distances
from driftd.store.series import Series, SeriesTable
from driftd.store.served_models import models_in_use


def add_run(db: Database, run: Run) -> None:
    """Store a run in one transaction. A run that is already stored is left as it is."""
    with db.transaction():
        series = SeriesTable(db).get_or_create(run.suite, run.target, run.monitored)
        # The time lets DuckDB skip the ids of nearly all runs.
        if db.rows("SELECT 1 FROM runs WHERE started_at = ? AND id = ?", run.started_at, run.id):
            return
        [(previous,)] = db.rows("SELECT max(key) FROM runs WHERE series = ?", series.id)
        key = next_run_key(db)
        cases = case_keys(db, series, {(r.case, r.version): r.tags for r in run.results})
        update_lineages(db, series, key, run, cases)
        places = [place_of(result, series, key, cases) for result in run.results]
        marked = replace(run, results=tuple(_with_new_scripts(db, series, run.results)))
        results = measure_distances(db, series, marked)
        add_comparable_values(db, series, key, results, cases)
        placed = list(zip(places, results, strict=True))
        replayed = _count_cached_replies(db, previous, run, cases)
        more = {"key": key, "replayed": replayed, "models_in_use": models_in_use(db, series, run)}
        db.insert("runs", [run_row(run, series) | more])
        _update_prompts(db, {cases[r.case, r.version]: r.prompt for r in run.results if r.prompt})
        insert_results(db, placed)
        if series.pass_metric:
            pass_metric.relabel(db, series, key, key)
        if run.fingerprint_method:
            SeriesTable(db).set_fingerprint_method(series, run.fingerprint_method)
        db.change(
            "UPDATE series SET run_count = run_count + 1, confirm_at = NULL,"
            " last_slot = coalesce(?, last_slot) WHERE id = ?",
            run.slot,
            series.id,
        )


def next_run_key(db: Database) -> int:
    [(key,)] = db.rows("SELECT coalesce(max(key), 0) + 1 FROM runs")
    return int(key)


def place_of(
    result: Result, series: Series, run_key: int, cases: Mapping[tuple[str, str], int]
) -> dict[str, Json]:
    """The columns that say which series, run, case and repeat a result belongs to."""
    case_key = cases[result.case, result.version]
    return {"series": series.id, "run": run_key, "case_key": case_key, "repeat": result.repeat}


def insert_results(db: Database, placed: Sequence[tuple[dict[str, Json], Result]]) -> None:
    db.insert("results", [place | _result_row(result) for place, result in placed])
    db.insert(
        "measurements",
        [
            place | {"metric": metric, "value": value}
            for place, result in placed
            for metric, value in [
                *result.metrics.items(),
                (ERRORS.name, int(result.is_error)),
            ]
        ],
    )


def case_keys(
    db: Database, series: Series, tags: dict[tuple[str, str], tuple[str, ...]]
) -> dict[tuple[str, str], int]:
    """The key of each case and version. New cases are added, and stored tags are updated."""
    keys = {}
    versions = {name: version for name, version in tags if version}
    for key, name, version, stored in db.rows(
        # Live traffic leaves millions of cases behind, so only those with these ids are read.
        "SELECT key, id, coalesce(adopted_version, version), tags FROM cases WHERE series = ?"
        " AND id IN (SELECT unnest(from_json(?, '[\"TEXT\"]')))",
        series.id,
        json.dumps([name for name, _ in tags]),
    ):
        if series.monitored and not version and (version := versions.get(name, "")):
            # An imported case adopts the version of this run. Its `version` column stays blank,
            # because the detector state refers to the case by that value.
            sql = "UPDATE cases SET adopted_version = ?, first_run = ? WHERE key = ?"
            db.change(sql, version, series.run_count, key)
        keys[name, version] = key
        if (now := list(tags.get((name, version), stored))) != stored:
            db.change("UPDATE cases SET tags = ? WHERE key = ?", now, key)
    if new := [case for case in tags if case not in keys]:
        [(first,)] = db.rows("SELECT coalesce(max(key), 0) + 1 FROM cases")
        keys |= {case: key for key, case in enumerate(new, first)}
        db.insert(
            "cases",
            [
                {
                    "key": keys[c],
                    "series": series.id,
                    "id": c[0],
                    "version": c[1],
                    "tags": tags[c],
                    "first_run": series.run_count,
                    "scripts": [],
                }
                for c in new
            ],
        )
    return keys


def _update_prompts(db: Database, prompts: Mapping[int, str]) -> None:
    """A prompt is the same in most runs, so only the latest is kept, with its case."""
    if prompts:
        db.change(
            """UPDATE cases SET prompt = new.row[2]
            FROM (SELECT unnest(from_json(?, '[["TEXT"]]')) AS row) AS new
            WHERE key = new.row[1]::INTEGER AND prompt IS DISTINCT FROM new.row[2]""",
            json.dumps([*prompts.items()]),
        )


def run_row(run: Run, series: Series) -> dict[str, Json]:
    failure = commonest([result.failure for result in run.results])
    shares = [r.metrics["pass"] for r in run.results if "pass" in r.metrics and not r.scores]
    return vars(run.setup) | {
        "pass_share": fmean(shares) if set(shares) - {0, 1} else None,
        "id": run.id,
        "series": series.id,
        "number": series.run_count,
        "started_at": run.started_at,
        "finished_at": run.finished_at,
        "slot": run.slot,
        "partial": run.partial,
        "size": len(run.results),
        "passed": run.count("pass"),
        "failed": run.count("fail"),
        "unknown": run.count("unknown"),
        "calls": run.calls,
        "spent_usd": run.spent_usd,
        "served_model": run.served_model,
        "fingerprint": commonest([result.fingerprint for result in run.results]),
        "failure": failure,
        "error": commonest([result.error for result in run.results if result.failure == failure]),
    }


def _result_row(result: Result) -> dict[str, Json]:
    plain = ("status", "reply", "reasoning", "input_tokens", "served_model", "fingerprint", "stamp")
    return {name: getattr(result, name) for name in (*plain, "failure", "error", "trace_id")} | {
        "failed_checks": sorted({name for each in result.scores for name in each.failures}),
        "attributes": json.dumps(result.attributes) if result.attributes else None,
        "call": result.call and encode(result.call),
        "checks": encode(result.scores, tuple[Score, ...]),
        "tool_calls": encode(result.tool_calls, tuple[ToolCall, ...])
        if result.tool_calls
        else None,
    }


def _with_new_scripts(db: Database, series: Series, results: Sequence[Result]) -> list[Result]:
    """Mark replies that use a writing system that is new for their case.

    In a case's first runs, the writing systems that it uses are stored as its usual ones.
    """
    cases: dict[tuple[str, str], tuple[int, int, frozenset[str]]] = {}
    if any(result.scripts for result in results):
        sql = (
            "SELECT id, coalesce(adopted_version, version), key, first_run, scripts"
            " FROM cases WHERE series = ?"
        )
        for name, version, key, first_run, scripts in db.rows(sql, series.id):
            cases[name, version] = key, series.run_count - first_run, frozenset(scripts)
    marked = []
    for result in results:
        key, age, usual = cases.get((result.case, result.version), (0, 0, frozenset()))
        result, learnt = with_new_script_sign(result, usual, age)
        if learnt != usual:
            cases[result.case, result.version] = key, age, learnt
            db.change("UPDATE cases SET scripts = ? WHERE key = ?", sorted(learnt), key)
        marked.append(result)
    return marked


def _count_cached_replies(
    db: Database, previous: int | None, run: Run, cases: Mapping[tuple[str, str], int]
) -> int:
    """How many replies the previous run had too, with the same response id and time."""
    if previous is None or not (results := could_show_caching(run.results)):
        return 0
    before = set(db.rows("SELECT case_key, stamp, reply FROM results WHERE run = ?", previous))
    return sum((cases[r.case, r.version], r.stamp, r.reply) in before for r in results)
