"""Add runs that were made elsewhere, at any point of a history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from driftd.core import LATEST_TIME_ZONE, Run, ScoreTable, from_epoch, run_id, short_hash
from driftd.store import metric_hours
from driftd.store.database import Database
from driftd.store.new_runs import case_keys, insert_results, next_run_key, place_of, run_row
from driftd.store.series import Series, SeriesTable
from driftd.store.verdicts import RESULT, pass_share_of, same_result, status_of

# Results are inserted as one JSON text, so this limits the memory that it takes.
_RESULTS_AT_ONCE = 5000


@dataclass(frozen=True)
class ImportResult:
    """What an import did to one history. The counts of results are of the new runs."""

    runs: int = 0
    passed: int = 0
    failed: int = 0
    unknown: int = 0
    known_runs: int = 0
    # Values that joined runs which were already stored, and those that contradicted them.
    joined_values: int = 0
    refused_values: int = 0
    # With a window: the scores that were stored before, and those that are in no run yet.
    known_values: int = 0
    waiting: int = 0
    # Data was added before the last stored run, so the detectors must replay the history.
    changed_past: bool = False


class Imports:
    """Adds imported runs to the store.

    A run is identified by its suite, target and time, so importing it again adds nothing.
    """

    def __init__(self, database: Database) -> None:
        self._db = database

    def add_runs(self, runs: Sequence[Run], now: datetime) -> ImportResult:
        """Add whole runs, which must all belong to one series."""
        db = self._db
        with db.transaction():
            series = SeriesTable(db).get_or_create(runs[0].suite, runs[0].target, runs[0].monitored)
            known = self._stored_times(series)
            fresh = {run.started_at: run for run in runs if run.started_at not in known}
            new = self._with_free_ids([fresh[time] for time in sorted(fresh)], series)
            if not new:
                return ImportResult(known_runs=len(runs))
            first = next_run_key(db)
            cases = self._case_keys(series, {r.case: r.tags for run in new for r in run.results})
            rows = [run_row(run, series) | {"key": first + n} for n, run in enumerate(new)]
            db.insert("runs", [row | {"replayed": 0} for row in rows])
            placed = [
                (place_of(result, series, key, cases), result)
                for key, run in enumerate(new, first)
                for result in run.results
            ]
            for start in range(0, len(placed), _RESULTS_AT_ONCE):
                insert_results(db, placed[start : start + _RESULTS_AT_ONCE])
            metric_hours.note(db, series, first)
            return replace(renumber_runs(db, series, first, now), known_runs=len(runs) - len(new))

    def add_scores(self, table: ScoreTable, monitored: bool, now: datetime) -> ImportResult:
        """Add a table of scores. A stored run that came from a scores file gains new values."""
        db = self._db
        with db.transaction():
            series = SeriesTable(db).get_or_create(table.suite, table.target, monitored)
            known, first = self._stored_times(series), next_run_key(db)
            run_keys: list[int] = []
            new: list[dict[str, object]] = []
            for time in map(from_epoch, table.times_s):
                name = _id_for(series, time)
                if time in known:
                    key, stored_name = known[time]
                    run_keys.append(key if stored_name == name else -1)
                    continue
                run_keys.append(first + len(new))
                times = {"started_at": time, "finished_at": time}
                new.append({"key": run_keys[-1], "id": name, **times})
            blank = dict.fromkeys(("model", "prompt", "parameters", "judge"), "")
            shared = blank | {"series": series.id, "partial": False, "replayed": 0, "calls": 0}
            db.insert("runs", [row | shared for row in new])
            joined = refused = 0
            if max(run_keys) >= 0:
                cases = self._case_keys(series, {case.id: case.tags for case in table.cases})
                keys = run_keys, [cases[case.id, ""] for case in table.cases]
                joined, refused = _add_score_rows(db, series, table, *keys, first)
                metric_hours.note(db, series, min(key for key in run_keys if key >= 0))
            result = renumber_runs(db, series, first, now) if new else ImportResult()
            return replace(
                result,
                known_runs=len(run_keys) - len(new),
                joined_values=joined,
                refused_values=refused,
                changed_past=result.changed_past or joined > 0,
            )

    def _stored_times(self, series: Series) -> dict[datetime, tuple[int, str]]:
        """The key and id of each stored run, by its start time.

        For a plain suite this includes the runs of the monitor with the same name. Otherwise,
        importing a monitor's own export would store its runs twice.
        """
        rows = self._db.rows(
            "SELECT started_at, key, runs.id FROM runs JOIN series ON series.id = runs.series"
            " WHERE suite = ? AND target = ? AND (monitored OR NOT ?) ORDER BY monitored DESC",
            series.suite,
            series.target,
            series.monitored,
        )
        return {time: (key, name) for time, key, name in rows}

    def _with_free_ids(self, runs: Sequence[Run], series: Series) -> list[Run]:
        """A run keeps the id that its tool gave it, unless another run already has that id."""
        sql = "SELECT id FROM runs WHERE id IN (SELECT unnest(?::TEXT[]))"
        used = {name for (name,) in self._db.rows(sql, [run.id for run in runs])}
        named = []
        for run in runs:
            name = run.id if run.id and run.id not in used else _id_for(series, run.started_at, 1)
            used.add(name)
            named.append(replace(run, id=name))
        return named

    def _case_keys(
        self, series: Series, tags: Mapping[str, tuple[str, ...]]
    ) -> dict[tuple[str, str], int]:
        """Imported cases have no version, so each continues the oldest stored case of its id."""
        sql = "SELECT id, min(key) FROM cases WHERE series = ? GROUP BY id"
        keys = {(name, ""): key for name, key in self._db.rows(sql, series.id)}
        new = {(name, ""): each for name, each in tags.items() if (name, "") not in keys}
        return case_keys(self._db, series, new) | keys


def renumber_runs(db: Database, series: Series, first_key: int, now: datetime) -> ImportResult:
    """Number the new runs by time. The others keep their order, even if a clock jumped.

    A run that is dated in the future has no say. It would stay the latest, and hide the new ones.
    """
    latest = now + LATEST_TIME_ZONE
    [(runs, passed, failed, unknown, changed_past)] = db.rows(
        "SELECT count(*), sum(passed), sum(failed), sum(unknown), min(started_at) <"
        " (SELECT max(started_at) FROM runs WHERE series = $1 AND key < $2 AND started_at <= $3)"
        " FROM runs WHERE key >= $2",
        series.id,
        first_key,
        latest,
    )
    db.change(
        """UPDATE runs SET number = placed.number FROM (
            SELECT key, row_number() OVER (ORDER BY at_time NULLS FIRST, number, key) - 1 AS number
            FROM (
                SELECT key, number,
                    max(started_at) FILTER (started_at <= $3) OVER (ORDER BY number) AS at_time
                FROM runs WHERE series = $1 AND key < $2
                UNION ALL SELECT key, NULL, started_at FROM runs WHERE key >= $2
            )
        ) AS placed WHERE runs.key = placed.key""",
        series.id,
        first_key,
        latest,
    )
    db.change("UPDATE series SET run_count = run_count + ? WHERE id = ?", runs, series.id)
    # A case learns its usual writing systems in its first runs. Imported runs say nothing about
    # those, so they must not count among the first runs.
    db.change("UPDATE cases SET first_run = first_run + ? WHERE series = ?", runs, series.id)
    return ImportResult(runs, passed, failed, unknown, changed_past=bool(changed_past))


def _id_for(series: Series, time: datetime, salt: int = 0) -> str:
    # The series id keeps run ids unique when a monitor is renamed and runs are then imported under
    # its old name.
    monitor = series.id if series.monitored else None
    return run_id(time, short_hash([series.suite, series.target, monitor, time, salt], 8))


def _add_score_rows(
    db: Database,
    series: Series,
    table: ScoreTable,
    run_keys: Sequence[int],
    case_keys: Sequence[int],
    first_new_run: int,
) -> tuple[int, int]:
    """Returns how many values joined runs that were already stored, and how many were refused.

    The keys are in the order of the table's runs and cases. A run whose key is -1 is left out.
    """
    import numpy as np

    runs = np.array(run_keys, np.int32)[table.run]
    arrays = {
        "run": runs,
        "case_key": np.array(case_keys, np.int32)[table.case],
        "repeat": table.repeat,
        "code": table.metric,
        "value": table.value,
    }
    names = list(table.metrics)
    with db.session(write=True) as connection:
        connection.register("arrived", arrays)
        db.change(
            f"""CREATE OR REPLACE TEMP TABLE incoming AS SELECT {RESULT},
                (?::TEXT[])[code + 1] AS metric, value, NULL::TEXT AS sent_as
            FROM arrived WHERE run >= 0""",
            names,
        )
        connection.unregister("arrived")
        if table.pass_metric:
            # The rule is that of `pass_metric.relabel`. It must be applied before the values are
            # compared with the stored ones.
            db.change(
                f"""UPDATE incoming AS new SET metric = 'pass', sent_as = metric
                WHERE metric = $1 AND NOT EXISTS (FROM incoming AS own
                    WHERE own.metric = 'pass' AND {same_result("own", "new")})
                AND run NOT IN (
                    SELECT run FROM incoming WHERE metric = $1 AND value NOT BETWEEN 0 AND 1)""",
                table.pass_metric,
            )
        joined = refused = 0
        if ((runs >= 0) & (runs < first_new_run)).any():
            joined, refused = _drop_what_is_stored(db, series, first_new_run)
        if joined or runs.max() >= first_new_run:
            _insert(db, series, table, joined > 0)
            _count_results(db, series)
        db.change("DROP TABLE incoming")
    return joined, refused


def _drop_what_is_stored(db: Database, series: Series, first_new_run: int) -> tuple[int, int]:
    """Drop incoming values that are already stored, or that belong to an unknown result.

    A stored value is never replaced. Returns how many values are left to join stored runs, and how
    many were refused.
    """
    [(refused,)] = db.rows(
        f"""SELECT count(*) FROM incoming AS new WHERE EXISTS (
            FROM measurements AS old WHERE series = ? AND {same_result("old", "new")}
                AND old.metric = new.metric AND old.value != new.value)""",
        series.id,
    )
    db.change(
        f"DELETE FROM incoming AS new USING measurements AS old WHERE series = ?"
        f" AND {same_result('old', 'new')} AND old.metric = new.metric",
        series.id,
    )
    [(for_unknown,)] = db.rows(
        f"DELETE FROM incoming AS new USING measurements AS old WHERE series = ?"
        f" AND {same_result('old', 'new')} AND old.metric = 'error' AND old.value = 1",
        series.id,
    )
    [(joined,)] = db.rows("SELECT count(*) FROM incoming WHERE run < ?", first_new_run)
    return joined, refused + for_unknown


def _insert(db: Database, series: Series, table: ScoreTable, has_old_runs: bool) -> None:
    if has_old_runs:
        db.change(
            f"""UPDATE results AS old SET status = {status_of("new.value")}, pass_metric = sent_as
            FROM incoming AS new WHERE series = ? AND {same_result("old", "new")}
                AND new.metric = ? AND (new.metric = 'pass' OR status = 'unknown')""",
            series.id,
            table.verdict,
        )
    db.change(
        f"""CREATE OR REPLACE TEMP TABLE cells AS
        SELECT {RESULT}, max(value) FILTER (metric = $2) AS verdict, max(sent_as) AS sent_as,
            coalesce(max(value) FILTER (metric = 'error'), 0) AS error
        FROM incoming ANTI JOIN (FROM results WHERE series = $1) USING ({RESULT}) GROUP BY ALL""",
        series.id,
        table.verdict,
    )
    db.change(
        f"""INSERT INTO results (series, {RESULT}, status, failed_checks, pass_metric)
        SELECT ?, {RESULT}, {status_of("verdict")}, [], sent_as FROM cells ORDER BY {RESULT}""",
        series.id,
    )
    db.change(
        f"INSERT INTO measurements SELECT $1, {RESULT}, metric, value FROM incoming"
        f" WHERE metric != 'error' UNION ALL SELECT $1, {RESULT}, 'error', error FROM cells",
        series.id,
    )
    db.change("DROP TABLE cells")


def _count_results(db: Database, series: Series) -> None:
    touched = "series = $1 AND run IN (SELECT run FROM incoming)"
    db.change(
        f"""UPDATE runs SET passed = new.passed, failed = new.failed, unknown = new.unknown,
            pass_share = new.share, spent_usd = new.usd
        FROM (FROM (
            SELECT run, count_if(status = 'pass') AS passed, count_if(status = 'fail') AS failed,
                count_if(status = 'unknown') AS unknown
            FROM results WHERE {touched} GROUP BY run
        ) JOIN (
            SELECT run, {pass_share_of()} AS share, sum(value) FILTER (metric = 'cost_usd') AS usd
            FROM measurements WHERE {touched} GROUP BY run
        ) USING (run)) AS new WHERE key = new.run""",
        series.id,
    )
