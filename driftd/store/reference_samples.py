"""The reference replies from which `wording` and `fingerprint` are measured."""

from collections.abc import Sequence

from driftd.core import FirstToken, Result, Run, decode, short_hash
from driftd.distances import CaseReference, metric_of, reference_keys, with_distances
from driftd.store.database import Database
from driftd.store.series import Series


def measure_distances(db: Database, series: Series, run: Run) -> Sequence[Result]:
    """The run's results with their distances. Those of a case's first runs join its reference."""
    # A run without parameters was only a fingerprint's trial, and says nothing about the setup.
    if not (series.monitored and run.setup.parameters and (metric := metric_of(run.results))):
        return run.results
    setup = short_hash([metric, run.setup.model, run.setup.prompt, run.setup.parameters])
    rows = db.rows(
        "SELECT setup, input, count(DISTINCT run), list(sample ORDER BY rowid)"
        " FROM reference_samples WHERE series = ? GROUP BY ALL",
        series.id,
    )
    if rows and rows[0][0] != setup:
        forget(db, series)
    references = {key: CaseReference(*kept) for own, key, *kept in rows if own == setup}
    results, joining = with_distances(run.results, metric, references)
    place = {"series": series.id, "setup": setup, "run": series.run_count}
    db.insert(
        "reference_samples",
        [place | {"input": key, "sample": each} for key, new in joining.items() for each in new],
    )
    return results


def forget_case(db: Database, series: Series, result: Result) -> None:
    sql = "DELETE FROM reference_samples WHERE series = ? AND ends_with(input, ?)"
    db.change(sql, series.id, reference_keys(result)[0])


def forget(db: Database, series: Series) -> None:
    """The next runs become the reference."""
    db.change("DELETE FROM reference_samples WHERE series = ?", series.id)


def input_token_changes(db: Database, series: Series) -> list[int]:
    """For each answer in a fingerprint's last run: how many input tokens it has gained."""
    rows = db.rows(
        """SELECT input_tokens, list(sample) FROM results JOIN cases ON cases.key = case_key
        JOIN reference_samples AS kept
            ON kept.series = results.series AND input = version || ':' || id
        WHERE results.run = (SELECT max(key) FROM runs WHERE series = ?) AND input_tokens > 0
        GROUP BY case_key, repeat, input_tokens""",
        series.id,
    )
    changes = []
    for now, samples in rows:
        counts = {decode(FirstToken, each).input_tokens for each in samples}
        changes.append(min((now - count for count in counts if count), key=abs, default=0))
    return changes
