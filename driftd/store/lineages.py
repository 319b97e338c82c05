"""Store what each version of a case continues, and the values of cases whose checks were edited."""

import json
from collections.abc import Mapping, Sequence

from driftd.checks import Lineage, comparable_values, lineage_of
from driftd.core import Case, Result, decode_versioned, encode_versioned
from driftd.store.database import Database
from driftd.store.series import Series

_FORMAT = 1


def add_comparable_values(
    db: Database,
    series: Series,
    run_key: int,
    results: Sequence[Result],
    cases: Mapping[tuple[str, str], int],
) -> None:
    """Call it before the run's results are stored. `cases` has the key of each case and version."""
    keyed = [(cases[each.case, each.version], each) for each in results if each.check_ids]
    if not (series.monitored and keyed):
        return
    _update_lineages(db, series, run_key, dict(keyed))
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
            begun.append([key, encode_versioned(lineage_of(result, key, None, ()), _FORMAT)])
    db.change(
        """UPDATE cases SET lineage = new.row[2]
        FROM (SELECT unnest(from_json(?, '[["TEXT"]]')) AS row) AS new
        WHERE key = new.row[1]::INTEGER""",
        json.dumps(begun),
    )


def _update_lineages(
    db: Database, series: Series, run_key: int, results: Mapping[int, Result]
) -> None:
    """Work out the lineage of each version that is new, or is back because an edit was undone."""
    unchanged = db.rows(
        "SELECT key FROM cases WHERE lineage IS NOT NULL AND key IN (SELECT case_key FROM results"
        " WHERE run = (SELECT max(key) FROM runs WHERE series = ?))",
        series.id,
    )
    if not (changed := results.keys() - {key for (key,) in unchanged}):
        return
    latest: dict[tuple[str, str], tuple[int, Lineage]] = {}
    for key, name, text in db.rows(
        "SELECT key, id, lineage FROM cases JOIN"
        " (SELECT case_key AS key, max(run) AS run FROM results WHERE series = ? GROUP BY ALL)"
        " USING (key) WHERE lineage IS NOT NULL ORDER BY run",
        series.id,
    ):
        lineage = decode_versioned(Lineage, text, _FORMAT)
        latest[name, lineage.input_version] = key, lineage
    failing, rows = _failing_in_incident(db, series), []
    for key in sorted(changed):
        result = results[key]
        last_key, previous = latest.get((result.case, result.input_version), (None, None))
        if last_key != key:
            lineage = lineage_of(result, key, previous, failing.get(result.case, ()))
            rows.append([key, previous and previous.first, encode_versioned(lineage, _FORMAT)])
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
