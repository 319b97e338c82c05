"""Store what each version of a case continues, and the values of cases whose checks were edited."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from driftd.checks import Lineage, by_check, comparable_values, lineage_of, regraded
from driftd.core import REGRADED, Case, Result, Run, decode_versioned, encode_versioned
from driftd.store import reference_samples
from driftd.store.database import Database
from driftd.store.series import Series

_FORMAT = 1
_RECENT_RUNS = 100


def add_comparable_values(
    db: Database,
    series: Series,
    run_key: int,
    results: Sequence[Result],
    cases: Mapping[tuple[str, str], int],
) -> None:
    """`cases` has the key of each case and version."""
    if not (keyed := _keyed(series, results, cases)):
        return
    sql = "SELECT key, lineage FROM cases WHERE series = ? AND first_key IS NOT NULL"
    edited = {
        key: decode_versioned(Lineage, text, _FORMAT) for key, text in db.rows(sql, series.id)
    }
    db.insert(
        "comparable_values",
        [
            {"series": series.id, "run": run_key, "case_key": since, "metric": name, "value": value}
            for key, result in keyed
            if key in edited
            for since, name, value in comparable_values(result, edited[key])
        ],
    )


def _keyed(
    series: Series, results: Sequence[Result], cases: Mapping[tuple[str, str], int]
) -> list[tuple[int, Result]]:
    return [(cases[r.case, r.version], r) for r in results if r.check_ids and series.monitored]


def begin_lineages(db: Database, series: Series, cases: Sequence[Case]) -> None:
    """Give a lineage to these versions, if they were stored before driftd kept any."""
    sql = "SELECT id, coalesce(adopted_version, version), key FROM cases WHERE series = ?"
    rows = db.rows(f"{sql} AND lineage IS NULL", series.id)
    keys, begun = {(name, version): key for name, version, key in rows}, []
    for case in cases:
        if key := keys.get((case.id, case.version)):
            result = Result(
                case.id, "unknown", input_version=case.input_version, check_ids=case.check_ids
            )
            begun.append([key, encode_versioned(lineage_of(result, key, None), _FORMAT)])
    db.change(
        """UPDATE cases SET lineage = new.row[2]
        FROM (SELECT unnest(from_json(?, '[["TEXT"]]')) AS row) AS new
        WHERE key = new.row[1]::INTEGER""",
        json.dumps(begun),
    )


def update_lineages(
    db: Database,
    series: Series,
    run_key: int,
    run: Run,
    cases: Mapping[tuple[str, str], int],
) -> None:
    """Work out the lineage of each version that is new, or is back because an edit was undone.

    Call it before the run's results are measured and stored.
    """
    if not (results := dict(_keyed(series, run.results, cases))):
        return
    unchanged = db.rows(
        "SELECT key FROM cases WHERE lineage IS NOT NULL AND key IN (SELECT case_key FROM results"
        " WHERE run = (SELECT max(key) FROM runs WHERE series = ?))",
        series.id,
    )
    if not (changed := results.keys() - {key for (key,) in unchanged}):
        return
    latest: dict[tuple[str, str], tuple[int, Lineage]] = {}
    lineages: dict[int, Lineage] = {}
    for key, name, text in db.rows(
        "SELECT key, id, lineage FROM cases JOIN"
        " (SELECT case_key AS key, max(run) AS run FROM results WHERE series = ? GROUP BY ALL)"
        " USING (key) WHERE lineage IS NOT NULL ORDER BY run",
        series.id,
    ):
        lineages[key] = lineage = decode_versioned(Lineage, text, _FORMAT)
        latest[name, lineage.input_version] = key, lineage
    failing, rows, values = _failing_in_incident(db, series), [], []
    failed = _failed_lately(db, series)
    earlier = cache(lambda: _earlier_statuses(db, series, lineages))
    for key in sorted(changed):
        result = results[key]
        last_key, previous = latest.get((result.case, result.input_version), (None, None))
        if last_key == key:
            continue
        lineage = lineage_of(result, key, previous, result.case in failed)
        if previous and result.case in failed:
            reference_samples.forget_case(db, series, result)
        if previous and {*lineage.pass_checks} < {*previous.pass_checks}:
            statuses, in_incident = earlier()[previous.first], failing.get(result.case, ())
            if (verdicts := regraded(lineage, previous, statuses, in_incident)) is not None:
                lineage = replace(lineage, pass_since=key)
                values += [{"case_key": key, "value": each} for each in verdicts]
        rows.append([key, previous and previous.first, encode_versioned(lineage, _FORMAT)])
    place = {"series": series.id, "run": run_key, "metric": REGRADED}
    db.insert("comparable_values", [place | each for each in values])
    # A case also keeps the writing systems that it has learnt.
    db.change(
        """UPDATE cases SET lineage = new.lineage, first_key = new.first,
            edited_run = if(new.first IS NULL, NULL, coalesce(cases.edited_run, ?)),
            first_run = origin.first_run, scripts = origin.scripts
        FROM (
            SELECT row[1]::INTEGER AS key, row[2]::INTEGER AS first, row[3] AS lineage
            FROM (SELECT unnest(from_json(?, '[["TEXT"]]')) AS row)
        ) AS new JOIN cases AS origin ON origin.key = coalesce(new.first, new.key)
        WHERE cases.key = new.key""",
        run_key,
        json.dumps(rows),
    )


def _earlier_statuses(
    db: Database, series: Series, lineages: Mapping[int, Lineage]
) -> dict[int, list[dict[str, str]]]:
    """The statuses by check id of the latest results in the reference, for each case's input.

    Runs before the end of an earlier incident may be at another level, and so are those since the
    onset of an open one.
    """
    rows = db.rows(
        f"""SELECT case_key, checks ->> '$[*].status' AS statuses, count(*) FROM results
        WHERE series = $1 AND checks IS NOT NULL AND run IN (
            SELECT key FROM runs WHERE series = $1 AND NOT EXISTS (
                FROM incidents WHERE series = $1 AND (body ->> 'metric') = 'pass'
                    AND (body ->> 'kind') = 'drift' AND coalesce(
                        resolved_at > started_at,
                        (body ->> '$.opening.onset.earliest')::TIMESTAMP <= started_at
                    )
            ) ORDER BY number DESC LIMIT {_RECENT_RUNS}
        ) GROUP BY ALL ORDER BY ALL""",
        series.id,
    )
    found = defaultdict[int, list[dict[str, str]]](list)
    for key, statuses, count in rows:
        if own := lineages.get(key):
            found[own.first] += [dict(by_check(own.check_ids, statuses))] * count
    return found


def _failed_lately(db: Database, series: Series) -> set[str]:
    rows = db.rows(
        """SELECT DISTINCT id FROM results JOIN cases ON key = case_key
        WHERE results.series = $1 AND status = 'fail'
            AND run IN (SELECT key FROM runs WHERE series = $1 AND number >= $2)""",
        series.id,
        series.run_count - _RECENT_RUNS,
    )
    return {name for (name,) in rows}


def _failing_in_incident(db: Database, series: Series) -> dict[str, list[str]]:
    """By case id: the labels of the checks that it has failed while a drop in `pass` is open."""
    return dict(
        db.rows(
            """SELECT id, list(DISTINCT coalesce(nullif(score ->> 'kind', ''), score ->> 'check'))
            FROM (SELECT run, case_key, unnest(json_extract(checks, '$[*]')) AS score FROM results
                WHERE series = $1 AND status = 'fail')
            JOIN cases ON cases.key = case_key WHERE (score ->> 'status') = 'fail' AND run IN (
                SELECT key FROM runs WHERE series = $1 AND started_at >= (
                    SELECT min(opened_at) FROM incidents WHERE series = $1
                        AND resolved_at IS NULL AND (body ->> 'metric') = 'pass'
                )
            ) GROUP BY id""",
            series.id,
        )
    )
