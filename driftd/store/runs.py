"""Write finished runs to the database, and read them back."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from datetime import datetime, timedelta
from statistics import fmean
from typing import Any

from driftd.checks import could_show_caching, with_new_script_sign
from driftd.core import (
    ERRORS,
    LATEST_RUNS,
    Call,
    Json,
    Result,
    Run,
    RunLevel,
    RunSummary,
    RunTotals,
    Score,
    SeriesKey,
    Setup,
    ToolCall,
    commonest,
    decode,
    encode,
)
from driftd.store.database import Database
from driftd.store.lineages import add_comparable_values
from driftd.store.long_texts import with_bounded_texts
from driftd.store.reference_samples import measure_distances
from driftd.store.series import Series, SeriesTable
from driftd.store.served_models import models_in_use

_SUMMARY = """
    SELECT runs.id, suite, target, started_at, passed, failed, unknown, partial, served_model,
        spent_usd, monitored, slot, replayed, error, pass_share
    FROM runs JOIN series ON series.id = runs.series
"""
RUN_SIZE = "coalesce(size, passed + failed + unknown)"


class RunsTable:
    """Reads and writes runs and their results."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, run: Run) -> None:
        _add_run(self._db, with_bounded_texts(run))

    def newest(
        self, limit: int, suite: str | None = None, target: str | None = None, id_prefix: str = ""
    ) -> list[RunSummary]:
        sql = f"""{_SUMMARY}
            WHERE suite = coalesce(?, suite) AND target = coalesce(?, target)
                AND starts_with(runs.id, ?)
            ORDER BY started_at DESC, key DESC LIMIT ?"""
        return [RunSummary(*row) for row in self._db.rows(sql, suite, target, id_prefix, limit)]

    def of_series(self, series: Series, first_run: int = 0) -> list[RunSummary]:
        sql = f"{_SUMMARY} WHERE runs.series = ? AND number >= ? ORDER BY number"
        return [RunSummary(*row) for row in self._db.rows(sql, series.id, first_run)]

    def times_s(self, series: Series) -> list[float]:
        """When each run started, in the order of their numbers."""
        sql = "SELECT epoch(started_at) FROM runs WHERE series = ? ORDER BY number"
        return [time_s for (time_s,) in self._db.rows(sql, series.id)]

    def count_after(self, series: Series, moment: datetime) -> int:
        sql = "SELECT count(*) FROM runs WHERE series = ? AND started_at > ?"
        return int(self._db.rows(sql, series.id, moment)[0][0])

    def last_before(self, series: Series, moment: datetime) -> datetime | None:
        sql = "SELECT max(started_at) FROM runs WHERE series = ? AND started_at < ?"
        at: datetime | None = self._db.rows(sql, series.id, moment)[0][0]
        return at

    def times_by_hour(self, series: Series, until: datetime, most: int) -> list[datetime]:
        """For each of the latest hours in which there were runs, the time of the last one."""
        rows = self._db.rows(
            "SELECT max(finished_at) FROM runs WHERE series = ? AND started_at <= ?"
            f" GROUP BY date_trunc('hour', finished_at) ORDER BY 1 DESC LIMIT {most}",
            series.id,
            until,
        )
        return [at for (at,) in rows]

    def never_evaluated(
        self, series: Sequence[Series], runs: int, runs_if_rejected: int
    ) -> dict[int, list[str]]:
        """By series id: the cases that had only errors in each of so many latest runs."""
        if not series:
            return {}
        ids = ", ".join(str(each.id) for each in series)
        latest = (
            "SELECT key AS run, run_count - number AS age FROM runs JOIN series"
            f" ON series.id = runs.series WHERE series.id IN ({ids}) AND age <= {runs}"
        )
        rows = self._db.rows(
            f"""SELECT series, list(id ORDER BY id) FROM (
                SELECT series, id FROM (
                    SELECT cases.series, id, age, bool_and(value = 1) AS is_error,
                        is_error AND bool_and(failure = 'rejected') AS is_rejected
                    FROM results JOIN ({latest}) USING (run) JOIN cases ON cases.key = case_key
                    JOIN (FROM measurements WHERE metric = 'error') USING (run, case_key, repeat)
                    GROUP BY cases.series, id, age
                ) GROUP BY series, id HAVING count(*) FILTER (is_error) = {runs}
                    OR count(*) FILTER (is_rejected AND age <= {runs_if_rejected})
                        = {runs_if_rejected}
            ) GROUP BY series"""
        )
        return dict(rows)

    def last_of_monitors(self) -> dict[SeriesKey, RunSummary]:
        rows = self._db.rows(f"{_SUMMARY} WHERE monitored AND number = run_count - 1")
        return {(row[1], row[2]): RunSummary(*row) for row in rows}

    def latest_pass_rates(self) -> dict[SeriesKey, list[RunLevel]]:
        """Of each monitor's latest runs. After an outage, also of the last ones before it."""
        rows = self._db.rows(
            f"""SELECT suite, target, started_at,
                coalesce(pass_share, passed / nullif(passed + failed, 0), 0), passed + failed
            FROM runs JOIN series ON series.id = runs.series WHERE monitored
            QUALIFY number = run_count - 1 OR number - max(number) FILTER (passed + failed > 0)
                OVER (PARTITION BY series.id) BETWEEN 1 - {LATEST_RUNS} AND 0
            ORDER BY number"""
        )
        levels = defaultdict(list)
        for suite, target, *level in rows:
            levels[suite, target].append(RunLevel(*level))
        return levels

    def costs_per_result(self, series: Series, model: str, latest: int) -> list[float]:
        """The cost per result of each of the `latest` runs that asked for this model."""
        # A fingerprint's results are neither passes nor failures, and each is one call.
        results = "calls" if series.fingerprint_method else "passed + failed"
        rows = self._db.rows(
            f"SELECT spent_usd / ({results}) FROM runs WHERE series = ? AND model = ?"
            f" AND number >= ? AND spent_usd IS NOT NULL AND {results} > 0",
            series.id,
            model,
            series.run_count - latest,
        )
        return [cost for (cost,) in rows]

    def monitors_spending(self, midnight: datetime) -> tuple[int, float]:
        """The calls and dollars of one day. Runs that a wrong clock dated later do not count."""
        [(calls, usd)] = self._db.rows(
            "SELECT coalesce(sum(calls), 0), coalesce(sum(spent_usd), 0) FROM runs"
            " JOIN series ON series.id = runs.series"
            " WHERE monitored AND finished_at >= ? AND finished_at < ?",
            midnight,
            midnight + timedelta(days=1),
        )
        return int(calls), float(usd)

    def monitors_totals(self, start: datetime, end: datetime) -> dict[SeriesKey, RunTotals]:
        rows = self._db.rows(
            "SELECT suite, target, count(*), sum(passed), sum(failed), coalesce(sum(spent_usd), 0)"
            " FROM runs JOIN series ON series.id = runs.series"
            " WHERE monitored AND started_at >= ? AND started_at < ? GROUP BY ALL",
            start,
            end,
        )
        return {(suite, target): RunTotals(*totals) for suite, target, *totals in rows}

    def load(self, run_id: str) -> Run:
        with self._db.session():
            [row] = self._db.named_rows(
                "SELECT key, runs.id, suite, target, started_at, finished_at, monitored, slot,"
                " partial, calls, spent_usd, model, prompt, parameters, judge,"
                " coalesce(revisions, '') AS revisions"
                " FROM runs JOIN series ON series.id = runs.series WHERE runs.id = ?",
                run_id,
            )
            results = self._results(row.pop("key"))
        setup = Setup(**{field.name: row.pop(field.name) for field in fields(Setup)})
        return Run(**row, results=results, setup=setup)

    def last_stored_id(self) -> str | None:
        [(run_id,)] = self._db.rows("SELECT arg_max(id, key) FROM runs")
        return str(run_id) if run_id else None

    def has(self, run_id: str) -> bool:
        return bool(self._db.rows("SELECT 1 FROM runs WHERE id = ?", run_id))

    def pauses(self, longer_than: timedelta, now: datetime) -> list[tuple[datetime, datetime]]:
        """The start and end of each long span in which no run began, newest first."""
        return self._db.rows(
            "SELECT started_at, lead(started_at, 1, ?::TIMESTAMP) OVER (ORDER BY started_at)"
            " AS following FROM runs WHERE started_at <= ?"
            " QUALIFY following - started_at > ? ORDER BY 1 DESC",
            now,
            now,
            longer_than,
        )

    def forget_replies(self, before: datetime) -> None:
        self._db.change(
            "UPDATE results SET reply = NULL, reasoning = NULL, tool_calls = NULL,"
            " own_prompt = NULL WHERE coalesce(reply, own_prompt) IS NOT NULL"
            " AND run IN (SELECT key FROM runs WHERE started_at < ?)",
            before,
        )

    def _results(self, run_key: int) -> tuple[Result, ...]:
        metrics: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
        sql = (
            "SELECT case_key, repeat, metric, value FROM measurements WHERE run = ? AND metric != ?"
        )
        for case_key, repeat, metric, value in self._db.rows(sql, run_key, ERRORS.name):
            metrics[case_key, repeat][metric] = value
        rows = self._db.named_rows(
            'SELECT case_key, id AS "case", status, coalesce(adopted_version, version) AS version,'
            " tags, repeat, checks, reply, reasoning, tool_calls, input_tokens, served_model,"
            " fingerprint, stamp, failure, error, call, attributes, trace_id, prompt"
            " FROM results JOIN cases ON cases.key = case_key WHERE run = ? ORDER BY results.rowid",
            run_key,
        )
        return tuple(
            stored_result(row, metrics[row.pop("case_key"), row["repeat"]]) for row in rows
        )


def stored_result(row: dict[str, Any], metrics: Mapping[str, float]) -> Result:
    """Build a Result from a row whose columns are named after its fields."""
    call = row.pop("call", None)
    decoded: dict[str, Any] = {
        "tags": tuple(row.pop("tags")),
        "scores": decode(tuple[Score, ...], row.pop("checks") or "[]"),
        "tool_calls": decode(tuple[ToolCall, ...], row.pop("tool_calls") or "[]"),
        "call": call and decode(Call, call),
        "attributes": json.loads(row.pop("attributes", None) or "{}"),
    }
    return Result(**row, **decoded, metrics=metrics)


def _add_run(db: Database, run: Run) -> None:
    """Store a run in one transaction. A run that is already stored is left as it is."""
    with db.transaction():
        series = SeriesTable(db).get_or_create(run.suite, run.target, run.monitored)
        [(key, previous, is_stored)] = db.rows(
            "SELECT coalesce(max(key), 0) + 1, max(key) FILTER (series = ?),"
            " bool_or(id = ?) FROM runs",
            series.id,
            run.id,
        )
        if is_stored:
            return
        cases = case_keys(db, series, {(r.case, r.version): r.tags for r in run.results})
        add_comparable_values(db, series, key, run.results, cases)
        places = [place_of(result, series, key, cases) for result in run.results]
        marked = replace(run, results=tuple(_with_new_scripts(db, series, run.results)))
        results = measure_distances(db, series, marked, previous)
        placed = list(zip(places, results, strict=True))
        replayed = _count_cached_replies(db, previous, run, cases)
        more = {"key": key, "replayed": replayed, "models_in_use": models_in_use(db, series, run)}
        db.insert("runs", [run_row(run, series) | more])
        _update_prompts(db, {cases[r.case, r.version]: r.prompt for r in run.results if r.prompt})
        insert_results(db, placed)
        if run.fingerprint_method:
            SeriesTable(db).set_fingerprint_method(series, run.fingerprint_method)
        db.change(
            "UPDATE series SET run_count = run_count + 1, confirm_at = NULL,"
            " last_slot = coalesce(?, last_slot) WHERE id = ?",
            run.slot,
            series.id,
        )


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
