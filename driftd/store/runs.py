"""The stored runs, and the questions that are asked of them."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import datetime, timedelta
from typing import Any

from driftd.core import (
    ERRORS,
    LATEST_RUNS,
    Call,
    Result,
    Run,
    RunLevel,
    RunSummary,
    RunTotals,
    Score,
    SeriesKey,
    Setup,
    ToolCall,
    decode,
)
from driftd.store.database import Database
from driftd.store.long_texts import with_bounded_texts
from driftd.store.new_runs import add_run
from driftd.store.series import Series

_SUMMARY = """
    SELECT runs.id, suite, target, started_at, passed, failed, unknown, partial, served_model,
        spent_usd, monitored, slot, replayed, error, pass_share
    FROM runs JOIN series ON series.id = runs.series
"""


class RunsTable:
    """Reads and writes runs and their results."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, run: Run) -> None:
        add_run(self._db, with_bounded_texts(run))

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

    def latest_metrics(self, series: Series, runs: int) -> tuple[set[str], int]:
        """The metrics of so many latest runs, and how many of those runs had any answer."""
        sql = "SELECT min(key) FROM runs WHERE series = ? AND number >= ?"
        [(first_key,)] = self._db.rows(sql, series.id, series.run_count - runs)
        [(metrics, answered)] = self._db.rows(
            "SELECT list(DISTINCT metric), count(DISTINCT run) FILTER (metric = ? AND value = 0)"
            " FROM measurements WHERE series = ? AND run >= ?",
            ERRORS.name,
            series.id,
            first_key,
        )
        return set(metrics or ()), min(answered, runs)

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
