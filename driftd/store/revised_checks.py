"""Store which checks an upgrade has restarted, and read the replies that decide it."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from driftd.core import Result, decode_versioned, encode_versioned, stored_fields
from driftd.store.database import Database
from driftd.store.runs import stored_result
from driftd.store.series import Series

_FORMAT = 1
_RECENT_RUNS, _MOST_RESULTS = 200, 20_000


@stored_fields("revisions by_case")
@dataclass(frozen=True)
class RevisedChecks:
    # The revisions that the series' history has been compared with.
    revisions: Mapping[str, int | str]
    # By case id and then by a check's label: the revision at which it was restarted.
    by_case: Mapping[str, Mapping[str, int]] = field(default_factory=dict)


def load(db: Database, series: Series) -> RevisedChecks | None:
    """None if driftd has not made any of the series' runs."""
    for (body,) in db.rows("SELECT body FROM revised_checks WHERE series = ?", series.id):
        return decode_versioned(RevisedChecks, body, _FORMAT)
    sql = "SELECT revisions FROM runs WHERE series = ? AND model != '' ORDER BY number LIMIT 1"
    for (revisions,) in db.rows(sql, series.id):
        return RevisedChecks(json.loads(revisions or "{}"))
    return None


def save(db: Database, series: Series, revised: RevisedChecks) -> None:
    with db.transaction():
        db.change("DELETE FROM revised_checks WHERE series = ?", series.id)
        db.insert(
            "revised_checks", [{"series": series.id, "body": encode_versioned(revised, _FORMAT)}]
        )


def recent_results(db: Database, series: Series) -> dict[tuple[str, str], list[Result]]:
    """By case id and version: its different results in the latest runs that were not outages."""
    [(size,)] = db.rows(
        "SELECT max(passed + failed + unknown) FROM runs WHERE series = ?", series.id
    )
    runs = max(min(_RECENT_RUNS, _MOST_RESULTS // (size or 1)), 8)
    keys = db.rows(
        "SELECT key FROM runs WHERE series = ? AND model != '' AND passed + failed > 0"
        f" ORDER BY number DESC LIMIT {runs}",
        series.id,
    )
    found, seen = defaultdict(list), set()
    for (key,) in keys:
        for row in db.named_rows(
            'SELECT id AS "case", coalesce(adopted_version, version) AS version, status, tags,'
            " checks, reply, left(reasoning, 1) AS reasoning, tool_calls, failure"
            " FROM results JOIN cases ON cases.key = case_key WHERE run = ?",
            key,
        ):
            if (alike := hash(str(row))) not in seen:
                seen.add(alike)
                found[row["case"], row["version"]].append(stored_result(row, {}))
    return found
