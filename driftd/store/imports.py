"""Add runs that were made elsewhere, at any point of a history."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from driftd.core import Run, ScoreTable, Series, Taken, digest, from_epoch, run_id
from driftd.store.database import Database
from driftd.store.recording import case_keys, insert_results, place_of, run_row
from driftd.store.score_rows import add_score_rows
from driftd.store.series import SeriesTable

# Results travel as one JSON text, which must not outgrow memory.
_RESULTS_AT_ONCE = 5000


class Imports:
    """A run is known by its suite, target and time, so that no import adds one twice."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add_runs(self, runs: Sequence[Run]) -> Taken:
        """The runs are of one series."""
        db = self._db
        with db.transaction():
            series = SeriesTable(db).obtain(runs[0].suite, runs[0].target, runs[0].monitored)
            known = self._stored_times(series)
            fresh = {run.started_at: run for run in runs if run.started_at not in known}
            new = self._with_free_ids([fresh[time] for time in sorted(fresh)], series)
            if not new:
                return Taken(known_runs=len(runs))
            first = self._next_run_key()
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
            return replace(self._fit_in(series, first), known_runs=len(runs) - len(new))

    def add_scores(self, table: ScoreTable, monitored: bool) -> Taken:
        """A run that came from a scores file also takes values that it did not have."""
        db = self._db
        with db.transaction():
            series = SeriesTable(db).obtain(table.suite, table.target, monitored)
            known, first = self._stored_times(series), self._next_run_key()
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
                joined, refused = add_score_rows(db, series, table, *keys, first)
            taken = self._fit_in(series, first) if new else Taken()
            return replace(
                taken,
                known_runs=len(run_keys) - len(new),
                joined_values=joined,
                refused_values=refused,
                changed_past=taken.changed_past or joined > 0,
            )

    def _stored_times(self, series: Series) -> dict[datetime, tuple[int, str]]:
        """A monitor's runs count as the plain suite's too, or its own export would double them."""
        rows = self._db.rows(
            "SELECT started_at, key, runs.id FROM runs JOIN series ON series.id = runs.series"
            " WHERE suite = ? AND target = ? AND (monitored OR NOT ?) ORDER BY monitored DESC",
            series.suite,
            series.target,
            series.monitored,
        )
        return {time: (key, name) for time, key, name in rows}

    def _next_run_key(self) -> int:
        [(key,)] = self._db.rows("SELECT coalesce(max(key), 0) + 1 FROM runs")
        return int(key)

    def _with_free_ids(self, runs: Sequence[Run], series: Series) -> list[Run]:
        """A run keeps the id that its tool gave it, unless another run has that."""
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
        """Imported cases have no version. They go on as the oldest stored case of their id."""
        sql = "SELECT id, min(key) FROM cases WHERE series = ? GROUP BY id"
        keys = {(name, ""): key for name, key in self._db.rows(sql, series.id)}
        new = {(name, ""): each for name, each in tags.items() if (name, "") not in keys}
        return case_keys(self._db, series, new) | keys

    def _fit_in(self, series: Series, first_key: int) -> Taken:
        """Number the new runs by time. The others keep their order, even if a clock jumped."""
        db = self._db
        [(runs, passed, failed, unknown, changed_past)] = db.rows(
            "SELECT count(*), sum(passed), sum(failed), sum(unknown), min(started_at) <"
            " (SELECT max(started_at) FROM runs WHERE series = $1 AND key < $2)"
            " FROM runs WHERE key >= $2",
            series.id,
            first_key,
        )
        db.change(
            """UPDATE runs SET number = placed.number FROM (
                SELECT key, row_number() OVER (ORDER BY at_time, number, key) - 1 AS number FROM (
                    SELECT key, number, max(started_at) OVER (ORDER BY number) AS at_time
                    FROM runs WHERE series = $1 AND key < $2
                    UNION ALL SELECT key, NULL, started_at FROM runs WHERE key >= $2
                )
            ) AS placed WHERE runs.key = placed.key""",
            series.id,
            first_key,
        )
        db.change("UPDATE series SET run_count = run_count + ? WHERE id = ?", runs, series.id)
        # Imported runs teach a case nothing about its scripts, so they use up none of its time.
        db.change("UPDATE cases SET first_run = first_run + ? WHERE series = ?", runs, series.id)
        return Taken(runs, passed, failed, unknown, changed_past=bool(changed_past))


def _id_for(series: Series, time: datetime, salt: int = 0) -> str:
    # A monitor's history may be renamed, and its old name be seeded again.
    monitor = series.id if series.monitored else None
    return run_id(time, digest([series.suite, series.target, monitor, time, salt], 8))
