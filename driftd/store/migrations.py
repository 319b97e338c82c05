"""The schema. Append only: a migration that has been released is never edited.

Times are naive UTC. There are no keys or indexes: they would make the file five times larger, and
one writer at a time keeps ids unique.
"""

from pathlib import Path

import duckdb

from driftd.core import InputError
from driftd.files import shown_path

MIGRATIONS = (
    """
    -- The history of one suite, or one monitor, on one target.
    CREATE TABLE series (
        id INTEGER, suite TEXT, target TEXT, monitored BOOLEAN,
        run_count INTEGER, analysed_count INTEGER, last_slot TIMESTAMP, confirm_at TIMESTAMP,
        reference_runs INTEGER, is_improving BOOLEAN
    );
    -- What detectors remember, as JSON.
    CREATE TABLE watches (series INTEGER, state TEXT);
    -- Frozen replies for testing the judge, as JSON.
    CREATE TABLE anchors (series INTEGER, body TEXT);
    -- `scripts` are the writing systems that the case used in its first runs.
    CREATE TABLE cases (
        key INTEGER, series INTEGER, id TEXT, version TEXT, tags TEXT[],
        first_run INTEGER, scripts TEXT[]
    );
    CREATE TABLE runs (
        key INTEGER, id TEXT, series INTEGER, number INTEGER,
        started_at TIMESTAMP, finished_at TIMESTAMP, slot TIMESTAMP, partial BOOLEAN,
        passed INTEGER, failed INTEGER, unknown INTEGER, replayed INTEGER,
        calls INTEGER, spent_usd DOUBLE,
        model TEXT, served_model TEXT, fingerprint TEXT, prompt TEXT, parameters TEXT, judge TEXT,
        failure TEXT, error TEXT
    );
    CREATE TABLE results (
        series INTEGER, run INTEGER, case_key INTEGER, repeat INTEGER, status TEXT,
        failed_checks TEXT[], checks TEXT, reply TEXT, reasoning TEXT, tool_calls TEXT,
        input_tokens BIGINT, served_model TEXT, fingerprint TEXT, stamp TEXT,
        failure TEXT, error TEXT
    );
    -- Every number that is watched. Each result also has a row for the metric `error`.
    CREATE TABLE measurements (
        series INTEGER, run INTEGER, case_key INTEGER, repeat INTEGER, metric TEXT, value DOUBLE
    );
    CREATE TABLE incidents (
        id TEXT, series INTEGER, opened_at TIMESTAMP, resolved_at TIMESTAMP,
        has_news BOOLEAN, body TEXT
    );
    CREATE TABLE silences (subject TEXT, until TIMESTAMP);
    CREATE TABLE outbox (
        position INTEGER, alert_id TEXT, channel TEXT, delivered_at TIMESTAMP, body TEXT
    );
    """,
    """
    -- An imported case has no version. It takes that of the first run to use its id.
    ALTER TABLE cases ADD COLUMN adopted_version TEXT;
    -- The mean of `pass`, for an imported run in which it is a share and not a verdict.
    ALTER TABLE runs ADD COLUMN pass_share DOUBLE;
    -- For an experiment's call: what was sent and what the user's metrics said, as JSON.
    ALTER TABLE results ADD COLUMN call TEXT;
    """,
    """
    ALTER TABLE watches RENAME TO detector_states;
    -- Why the series' latest runs could not be analysed.
    ALTER TABLE series ADD COLUMN analysis_error TEXT;
    -- What a version of a case continues, as JSON. If it came from an edit of the checks, the other
    -- two have the first version with its input, and the key of its first run after such an edit.
    ALTER TABLE cases ADD COLUMN lineage TEXT;
    ALTER TABLE cases ADD COLUMN first_key INTEGER;
    ALTER TABLE cases ADD COLUMN edited_run INTEGER;
    -- For cases whose checks were edited: what the checks give, each value with the version whose
    -- history it continues.
    CREATE TABLE comparable_values (
        series INTEGER, run INTEGER, case_key INTEGER, metric TEXT, value DOUBLE
    );
    -- A safety failure is a kind of its own. It used to be a breach with a subject.
    UPDATE incidents SET body = json_merge_patch(body, '{"kind": "safety"}')
    WHERE (body ->> 'subject') != '';
    """,
    """
    -- As JSON: the revisions of the checks, metrics and prices with which the run was made.
    ALTER TABLE runs ADD COLUMN revisions TEXT DEFAULT '';
    -- The models that share the target's requests, including any that this run missed by chance.
    ALTER TABLE runs ADD COLUMN models_in_use TEXT;
    -- As a JSON object.
    ALTER TABLE results ADD COLUMN attributes TEXT;
    ALTER TABLE results ADD COLUMN trace_id TEXT;
    -- What the user said in the case's latest run.
    ALTER TABLE cases ADD COLUMN prompt TEXT;
    -- As JSON: the checks of each case that an upgrade of driftd has restarted.
    CREATE TABLE revised_checks (series INTEGER, body TEXT);
    -- What `wording` or `fingerprint` keeps of a case's first replies. `setup` is a hash of the
    -- model, prompt and parameters that gave them, and `run` is a run's number.
    CREATE TABLE reference_samples (
        series INTEGER, setup TEXT, input TEXT, run INTEGER, sample TEXT
    );
    -- When a window last became a run, whatever the times of its results were.
    ALTER TABLE series ADD COLUMN gathered_at TIMESTAMP;
    -- As JSON: what the endpoint of a fingerprint monitor supports.
    ALTER TABLE series ADD COLUMN fingerprint_method TEXT;
    -- The metric that is stored as `pass`, and whether earlier runs have yet to follow that.
    ALTER TABLE series ADD COLUMN pass_metric TEXT;
    ALTER TABLE series ADD COLUMN is_relabelling BOOLEAN DEFAULT false;
    -- The one that `import --pass-metric` named. It holds while the config names none.
    ALTER TABLE series ADD COLUMN imported_pass_metric TEXT;
    -- The name under which its `pass` was sent, if that is another.
    ALTER TABLE results ADD COLUMN pass_metric TEXT;
    -- The number of its results, where its counts leave some out.
    ALTER TABLE runs ADD COLUMN size INTEGER;
    -- A result that a window gathered belongs to a pool. These are its own case and prompt.
    ALTER TABLE results ADD COLUMN own_case TEXT;
    ALTER TABLE results ADD COLUMN own_prompt TEXT;
    -- Results from outside that are in no run yet. Times are in seconds since 1970. `seen_s` is
    -- when a window first left one waiting.
    CREATE TABLE waiting (
        series INTEGER, seen_s DOUBLE, id BIGINT, time_s DOUBLE, metrics MAP(TEXT, DOUBLE),
        error TEXT, own_case TEXT, pool TEXT, tags TEXT[], served_model TEXT,
        input_tokens BIGINT, attributes TEXT, trace_id TEXT, prompt TEXT, reply TEXT,
        span BIGINT, response BIGINT
    );
    -- The id of every result from outside, so that none is counted twice.
    CREATE TABLE arrived (series INTEGER, time_s DOUBLE, id BIGINT);
    -- The latest spans, for the scores that arrive after them. `link` is a span's or response's id.
    CREATE TABLE recent_calls (
        number BIGINT, series INTEGER, link BIGINT, time_s DOUBLE, served_model TEXT,
        attributes TEXT, trace_id TEXT, prompt TEXT, reply TEXT
    );
    -- DuckDB would compress all monitors' states together, and unpack them all to read one.
    ALTER TABLE detector_states RENAME TO compressed_states;
    CREATE TABLE detector_states (series INTEGER, state TEXT USING COMPRESSION uncompressed);
    INSERT INTO detector_states FROM compressed_states;
    DROP TABLE compressed_states;
    -- The latest hours in which each metric came from outside.
    CREATE TABLE metric_hours (series INTEGER, metric TEXT, hour TIMESTAMP);
    INSERT INTO metric_hours SELECT DISTINCT series, metric, hour FROM measurements JOIN (
        SELECT key AS run, date_trunc('hour', finished_at) AS hour FROM runs
        WHERE model = '' AND series IN (SELECT id FROM series WHERE monitored)
        QUALIFY finished_at > max(finished_at) OVER (PARTITION BY series) - INTERVAL 28 DAY
    ) USING (run) WHERE metric != 'error';
    """,
)


def schema_version(connection: duckdb.DuckDBPyConnection, path: Path) -> int:
    try:
        [(version,)] = connection.execute("SELECT max(version) FROM schema_versions").fetchall()
    except duckdb.CatalogException:
        raise InputError(f"{shown_path(path)} is not a driftd database") from None
    if version > len(MIGRATIONS):
        raise InputError(
            f"{shown_path(path)} was written by a newer driftd (schema {version}; this one knows "
            f"{len(MIGRATIONS)}). It has not been touched. Upgrade driftd to use it."
        )
    return int(version)


def is_outdated(version: int) -> bool:
    return version < len(MIGRATIONS)


def migrate(connection: duckdb.DuckDBPyConnection, version: int, last: int | None = None) -> None:
    for number, script in enumerate(MIGRATIONS[version:last], version + 1):
        connection.execute(
            "BEGIN; CREATE TABLE IF NOT EXISTS schema_versions (version INTEGER);"
            f"{script}; INSERT INTO schema_versions VALUES ({number}); COMMIT"
        )
