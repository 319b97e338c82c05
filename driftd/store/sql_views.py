"""Run the user's own SQL, on documented views that stay the same when the tables change."""

import threading
from typing import Any

import duckdb

from driftd.core import InputError
from driftd.incidents import KINDS
from driftd.store.database import Database
from driftd.store.waiting import WAITING_SCORES, WITH_OWN_CASE

_OF_RESULT = """
    JOIN {db}.runs r ON r.key = run JOIN {db}.series s ON s.id = r.series
    JOIN {db}.cases c ON c.key = case_key"""
_NAMES = "r.id AS run_id, r.started_at AS time, suite, target AS model, c.id AS case_id, repeat"
_OWN_NAMES = _NAMES.replace("c.id", "coalesce(own_case, c.id)")
# Merging leaves out the keys whose value is null.
_ATTRIBUTES = """json_merge_patch(json_object(),
    json_object('served_model', x.served_model, 'system_fingerprint', x.fingerprint),
    coalesce(x.attributes::JSON, json_object()))"""
# The views are temporary, so each hides the table with the same name. `query` fills in `{db}` and
# `{public_kind}`.
VIEWS = {
    "runs": """
        SELECT r.id AS run_id, started_at AS time, suite, target AS model, monitored, passed,
            failed, unknown, coalesce(pass_share, passed / nullif(passed + failed, 0)) AS pass_rate,
            spent_usd AS cost_usd, served_model, partial
        FROM {db}.runs r JOIN {db}.series s ON s.id = r.series""",
    "results": f"""
        SELECT {_OWN_NAMES}, tags, status, failed_checks, reply, x.error,
            tool_calls::JSON AS tool_calls, {_ATTRIBUTES} AS attributes, trace_id
        FROM {{db}}.results x {_OF_RESULT}""",
    "checks": f"""
        SELECT {_NAMES}, e ->> 'check' AS name, e ->> 'status' AS status, e ->> 'reason' AS reason
        FROM (SELECT *, unnest(json_extract(checks, '$[*]')) AS e FROM {{db}}.results)
        {_OF_RESULT}""",
    "tool_calls": f"""
        SELECT {_NAMES}, place AS position, e ->> 'name' AS tool, e ->> 'arguments' AS arguments
        FROM (
            SELECT *, json_extract(tool_calls, '$[*]') AS calls, unnest(calls) AS e,
                generate_subscripts(calls, 1) AS place FROM {{db}}.results
        ) {_OF_RESULT}""",
    "attributes": f"""
        SELECT {_OWN_NAMES}, name, (given::MAP(TEXT, TEXT))[name] AS value FROM (
            SELECT *, {_ATTRIBUTES} AS given, unnest(json_keys(given)) AS name FROM {{db}}.results x
        ) {_OF_RESULT}""",
    "scores": f"""
        SELECT {_OWN_NAMES}, metric, value FROM {{db}}.measurements {_OF_RESULT} {WITH_OWN_CASE}
        WHERE metric != 'error' OR value = 1
        UNION ALL SELECT NULL, time, suite, target, name, repeat, metric, value
        FROM ({WAITING_SCORES})""",
    "incidents": """
        SELECT i.id AS incident_id, suite, target AS model, {public_kind} AS kind,
            body ->> 'metric' AS metric, opened_at, resolved_at
        FROM {db}.incidents i JOIN {db}.series s ON s.id = i.series""",
    "calls": f"""
        SELECT call ->> 'id' AS call_id, {_NAMES}, call ->> 'prompt_name' AS prompt_name,
            call ->> 'prompt_hash' AS prompt_hash, call ->> 'vars' AS vars,
            call ->> 'system' AS system_prompt, call ->> 'user' AS user_prompt, reply, input_tokens,
            output_tokens, latency_s, cost_usd, call ->> 'stop_reason' AS stop_reason, x.error
        FROM {{db}}.results x {_OF_RESULT} LEFT JOIN (
            SELECT run, case_key, repeat,
                max(value) FILTER (metric = 'output_tokens')::BIGINT AS output_tokens,
                max(value) FILTER (metric = 'latency_s') AS latency_s,
                max(value) FILTER (metric = 'cost_usd') AS cost_usd
            FROM {{db}}.measurements GROUP BY ALL
        ) USING (run, case_key, repeat) WHERE call IS NOT NULL""",
    "evaluations": f"""
        SELECT call ->> 'id' AS call_id, {_NAMES}, e ->> 'name' AS metric, e ->> 'type' AS type,
            (e ->> 'number')::DOUBLE AS value, e ->> 'text' AS text
        FROM (SELECT *, unnest(json_extract(call, '$.evaluations[*]')) AS e FROM {{db}}.results)
        {_OF_RESULT}""",
}
# These settings block access to other files, which even a read-only connection could read and
# write.
_CONFINE = """
    SET TimeZone = 'UTC'; SET temp_directory = ''; SET enable_external_access = false;
    SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true"""


def query(
    db: Database, sql: str, most_rows: int, timeout_s: float
) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Run one SELECT, and return the names of its columns and its rows.

    The daemon cannot use the database while the query runs, which is why it has a timeout.
    """
    with db.session() as connection:
        [(name,)] = connection.execute("SELECT current_database()").fetchall()
        for view, definition in VIEWS.items():
            select = definition.format(db=f"{name}.main", public_kind=_public_kind_sql())
            connection.execute(f"CREATE TEMP VIEW {view} AS {select}")
        connection.execute(_CONFINE)
        timer = threading.Timer(timeout_s, connection.interrupt)
        timer.start()
        try:
            kinds = [statement.type for statement in connection.extract_statements(sql)]
            if kinds != [duckdb.StatementType.SELECT]:
                raise InputError("sql only reads: give it one SELECT, DESCRIBE or SUMMARIZE")
            found = connection.execute(sql)
            return [column[0] for column in found.description], found.fetchmany(most_rows)
        except duckdb.InterruptException:
            raise InputError(f"the query took over {timeout_s:g} s; raise --timeout") from None
        except duckdb.PermissionException:
            raise InputError("sql reads no file and no address, only driftd's history") from None
        except duckdb.Error as error:
            raise InputError(f"{error}\nThe views are: {', '.join(VIEWS)}.") from None
        finally:
            timer.cancel()
            timer.join()


def _public_kind_sql() -> str:
    """An SQL expression that turns an incident's stored kind into its documented name."""
    cases = " ".join(f"WHEN '{name}' THEN '{kind.public_name}'" for name, kind in KINDS.items())
    return f"CASE body ->> 'kind' {cases} END"
