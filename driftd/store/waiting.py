"""The table in which results from outside wait, until a window gathers them into a run."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from math import isclose
from pathlib import Path

from driftd.core import ERRORS, Arrival
from driftd.store.database import Database, is_store_fault
from driftd.store.inbox import Inbox, as_texts
from driftd.store.series import Series, SeriesTable

_KEPT = {
    "id": "BIGINT",
    "time_s": "DOUBLE",
    "metrics": "MAP(TEXT, DOUBLE)",
    "tags": "TEXT[]",
    **dict.fromkeys(("input_tokens", "span", "response"), "BIGINT"),
    **dict.fromkeys(("error", "own_case", "pool", "served_model", "attributes"), "TEXT"),
    **dict.fromkeys(("trace_id", "prompt", "reply"), "TEXT"),
}
_FLAGS = dict.fromkeys(("is_call", "is_undated"), "BOOLEAN")
_SHAPE = json.dumps([{**_KEPT, "monitor": "TEXT", "target": "TEXT", **_FLAGS}])
# A result without a time of its own gets a later one when it is sent again.
_RETRIED_WITHIN_S = 600
_MOST_RECENT_CALLS = 200_000
# For the SQL views and the export, which fill in `{db}`. The first follows a table of measurements.
WITH_OWN_CASE = """LEFT JOIN (
    SELECT run, case_key, repeat, own_case FROM {db}.results WHERE own_case IS NOT NULL
) USING (run, case_key, repeat)"""
WAITING_SCORES = """
    SELECT make_timestamp(round(time_s * 1e6)::BIGINT) AS time, suite, target,
        coalesce(own_case, pool) AS name, array_to_string(tags, ',') AS tags,
        (row_number() OVER (PARTITION BY series, time_s, name ORDER BY w.id) - 1)::INT AS repeat,
        unnest(if(error IS NULL, map_keys(metrics), ['error'])) AS metric,
        unnest(if(error IS NULL, map_values(metrics), [1])) AS value
    FROM {db}.waiting w JOIN {db}.series s ON s.id = series"""


class Waiting:
    """Adds results that are not stored yet. Adding one again does nothing."""

    def __init__(self, database: Database, inbox: Inbox) -> None:
        self._db, self._inbox = database, inbox

    def take_inbox(self) -> None:
        """A crash between the commit and the removal leaves files that add nothing next time."""
        for paths in self._inbox.batches():
            if not self._try_to_add(paths):
                for path in paths:
                    if not self._try_to_add([path]):
                        self._inbox.set_aside(path)

    def _try_to_add(self, paths: Sequence[Path]) -> bool:
        try:
            self._add(self._inbox.read(paths), monitored=True)
        except Exception as error:
            if is_store_fault(error):
                raise
            return False
        for path in paths:
            path.unlink(missing_ok=True)
        return True

    def add(self, arrivals: Sequence[Arrival], monitored: bool) -> int:
        """Returns how many of them were new."""
        return sum(self._add(text, monitored) for text in as_texts(arrivals))

    def _add(self, rows: str, monitored: bool) -> int:
        db = self._db
        with db.transaction():
            db.change(
                "CREATE OR REPLACE TEMP TABLE incoming AS"
                " SELECT row.* FROM (SELECT unnest(from_json(?, ?)) AS row)",
                rows,
                _SHAPE,
            )
            for monitor, target in db.rows("SELECT DISTINCT monitor, target FROM incoming"):
                SeriesTable(db).get_or_create(monitor, target, monitored)
            # At a high rate, the ids of ten minutes are millions, so they are read only if needed.
            [(first_s, last_s)] = db.rows(
                "SELECT min(time_s - slack_s), max(time_s + slack_s) FROM"
                f" (SELECT time_s, if(is_undated, {_RETRIED_WITHIN_S}, 0) AS slack_s FROM incoming)"
            )
            db.change(
                f"""CREATE OR REPLACE TEMP TABLE fresh AS SELECT new.* FROM (
                    SELECT series.id AS series, incoming.* FROM incoming JOIN series
                    ON suite = monitor AND series.target = incoming.target AND monitored = ?
                    QUALIFY time_s - lag(time_s, 1, -1e9) OVER (
                        PARTITION BY series.id, incoming.id ORDER BY time_s) > {_RETRIED_WITHIN_S}
                ) AS new ANTI JOIN (FROM arrived WHERE time_s BETWEEN ? AND ?) AS old
                ON old.series = new.series AND old.id = new.id
                    AND abs(old.time_s - new.time_s) <= {_RETRIED_WITHIN_S}""",
                monitored,
                first_s,
                last_s,
            )
            is_result = "cardinality(metrics) > 0 OR error IS NOT NULL"
            db.change(f"INSERT INTO arrived SELECT series, time_s, id FROM fresh WHERE {is_result}")
            [(count,)] = db.rows(
                f"INSERT INTO waiting BY NAME SELECT series, {', '.join(_KEPT)}"
                f" FROM fresh WHERE {is_result}",
            )
            self._remember_calls()
            db.change("DROP TABLE incoming; DROP TABLE fresh")
        return int(count)

    def _remember_calls(self) -> None:
        [(last,)] = self._db.rows("SELECT coalesce(max(number), 0) FROM recent_calls")
        [(added,)] = self._db.rows(
            """INSERT INTO recent_calls SELECT ? + row_number() OVER (), * FROM (
                SELECT series, unnest([span, response]) AS link, time_s, served_model, attributes,
                    trace_id, prompt, reply FROM fresh WHERE is_call
            ) WHERE link IS NOT NULL""",
            last,
        )
        if added:
            oldest = last + added - _MOST_RECENT_CALLS
            self._db.change("DELETE FROM recent_calls WHERE number <= ?", oldest)

    def without_stored_runs(self, series: Series, arrivals: Sequence[Arrival]) -> list[Arrival]:
        """Leave out what is stored under other ids, which is known only by its totals.

        That is so for an export, and for a file that was imported before there was a window.
        """

        def group(time_s: float, metric: str) -> tuple[float, str]:
            return round(time_s, 6), "pass" if metric == series.pass_metric else metric

        def group_of(each: Arrival) -> tuple[float, str]:
            return group(each.time_s, next(iter(each.metrics), ERRORS.name))

        groups = defaultdict[tuple[float, str], list[float]](list)
        for each in arrivals:
            groups[group_of(each)].append(next(iter(each.metrics.values()), 1))

        def matching(stored: str) -> set[tuple[float, str]]:
            sql = f"SELECT epoch(time), metric, count(*), sum(value) FROM ({stored}) GROUP BY ALL"
            return {
                key
                for time_s, metric, count, total in self._db.rows(sql)
                if len(values := groups.get(key := group(time_s, metric), [])) == count
                and isclose(sum(values), total)
            }

        starts = self._db.rows(
            "SELECT key, epoch(started_at) FROM runs WHERE series = ?", series.id
        )
        times_s = {time_s for time_s, _ in groups}
        if not (runs := [str(key) for key, time_s in starts if round(time_s, 6) in times_s]):
            return [*arrivals]
        if known := matching(
            "SELECT started_at AS time, metric, value FROM measurements JOIN runs ON key = run"
            f" WHERE run IN ({', '.join(runs)}) AND (metric != 'error' OR value = 1)"
        ):
            known |= matching(f"{WAITING_SCORES.format(db='main')} WHERE series = {series.id}")
        return [each for each in arrivals if group_of(each) not in known]

    def counts(self) -> dict[int, int]:
        """By the id of their series."""
        return dict(self._db.rows("SELECT series, count(*) FROM waiting GROUP BY series"))

    def forget_text(self, before: datetime) -> None:
        for table in ("waiting", "recent_calls"):
            self._db.change(
                f"UPDATE {table} SET prompt = NULL, reply = NULL"
                " WHERE time_s < ? AND coalesce(prompt, reply) IS NOT NULL",
                before.timestamp(),
            )
