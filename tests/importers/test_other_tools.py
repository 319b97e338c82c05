import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.histories import other_tools_files


@pytest.fixture(autouse=True)
def _files(_isolated):
    other_tools_files()


def counts(driftd):
    runs = driftd("runs", "--json").json["runs"][::-1]
    return [(run["passed"], run["failed"], run["unknown"]) for run in runs]


def ask(driftd, query):
    return [tuple(row.values()) for row in driftd("sql", query, "--json").json["rows"]]


def edit_json(name, change):
    data = json.loads(Path(name).read_text())
    change(data)
    Path(name).write_text(json.dumps(data))


def run_sql(name, script):
    with closing(sqlite3.connect(name)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (".promptseal", [(8, 0, 0), (4, 2, 2), (6, 1, 1)]),
        (".promptcheck", [(8, 0, 0), (4, 2, 2), (5, 2, 1), (6, 1, 1)]),
        ("results-1.json", [(4, 2, 2)]),
        ("results-2.json", [(11, 3, 2)]),
    ],
)
def test_errors_and_judge_outages_come_in_as_unknown_and_only_once(driftd, path, expected):
    assert driftd("import", path).code == 0
    assert counts(driftd) == expected

    [again] = driftd("import", path, "--json").json["histories"]

    assert (again["runs"], again["known_runs"]) == (0, len(expected))
    assert counts(driftd) == expected
    scored = "FROM scores JOIN results USING (run_id, case_id, repeat) WHERE status = 'unknown'"
    assert ask(driftd, f"SELECT metric {scored} AND metric IN ('pass', 'score')") == []


def test_promptvault_s_calls_and_scores_of_every_type_are_kept(driftd):
    driftd("import", "promptvault.db")

    assert dict(ask(driftd, "SELECT type, count(*) FROM evaluations GROUP BY 1")) == {
        **dict.fromkeys(("bool", "int", "float", "str"), 8),
        "none": 1,
        "error": 1,
    }
    assert ask(driftd, "SELECT count(*), count(cost_usd), min(stop_reason) FROM calls") == [
        (8, 7, "stop")
    ]


def test_a_folder_gives_every_history_in_it_and_names_what_is_none(driftd, write):
    write("package.json", "{}")
    write("cases.csv", "id,prompt\n1,hello\n")

    outcome = driftd("import", ".", "--json")

    assert outcome.code == 0
    formats = {file["format"] for file in outcome.json["files"]}
    assert formats == {"promptseal", "promptcheck", "promptvault", "promptfoo"}
    assert [reason.split()[0] for reason in outcome.json["skipped"]] == [
        "cases.csv",
        "package.json",
    ]


def test_runs_keep_their_ids_and_can_be_compared_without_a_config(driftd):
    driftd("import", ".promptseal")

    found = driftd("diff", "20261231-060443", "20261231-060556", "--json").json

    assert (found["before"], found["after"]) == (1, pytest.approx(4 / 6))


def test_backtest_reads_another_tool_s_file_as_it_is(driftd):
    [history] = driftd("backtest", ".promptcheck/history.db", "--json").json["histories"]

    assert (history["suite"], history["runs"]) == ("kettle-shop", 4)


def test_cached_replies_are_not_observations(driftd):
    def cache(data):
        for row in data["results"]["results"]:
            row["response"]["cached"] = row["success"]

    edit_json("results-1.json", cache)

    assert "left out 4 results from promptfoo's cache" in driftd("import", "results-1.json").out
    assert counts(driftd) == [(0, 2, 2)]


def test_each_prompt_and_provider_of_promptfoo_has_its_own_history(driftd):
    def widen(data):
        rows = data["results"]["results"]
        other = [row | {"promptIdx": 2, "provider": {"id": "echo"}} for row in rows]
        rows += [row | {"promptIdx": 1} for row in rows] + other

    edit_json("results-1.json", widen)
    driftd("import", "results-1.json")

    assert ask(driftd, "SELECT suite, model FROM runs ORDER BY ALL") == [
        ("kettle-shop", "echo"),
        ("kettle-shop (prompt 1)", "shop"),
        ("kettle-shop (prompt 2)", "shop"),
    ]
    assert ask(driftd, "SELECT count(DISTINCT run_id) FROM runs") == [(3,)]


def test_a_failed_first_call_does_not_pass_for_another_served_model(driftd):
    driftd("import", ".promptcheck")

    assert ask(driftd, "SELECT served_model FROM runs ORDER BY time")[2] == (None,)


def cut(name):
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])


@pytest.mark.parametrize(
    ("name", "harm", "cause"),
    [
        ("results-1.json", cut, "cut short"),
        ("promptvault.db", cut, "cut short"),
        (".promptcheck/history.db", cut, "cut short"),
        (
            "results-1.json",
            lambda n: edit_json(n, lambda d: d["results"].update(version=2)),
            "version 2",
        ),
        ("results-1.json", lambda n: Path(n).write_text("[1]"), "holds no history"),
        ("other.db", lambda n: run_sql(n, "CREATE TABLE books (a)"), "its tables are books"),
        ("other.db", lambda n: Path(n).write_text("hello"), "not an SQLite database"),
        (
            "promptvault.db",
            lambda n: run_sql(n, "ALTER TABLE runs DROP response"),
            "response: field",
        ),
        ("promptvault.db", lambda n: run_sql(n, "UPDATE scores SET value = 'x'"), "is no bool"),
        ("s.csv", lambda n: Path(n).write_text("time,value\n2026-01-01,1\n2026-01-0"), "s.csv:3"),
        ("s.parquet", lambda n: Path(n).write_text("PAR1"), "cannot be read as Parquet"),
        ("missing.csv", lambda n: None, "there is no file"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_changes_nothing(driftd, name, harm, cause):
    driftd("import", "results-2.json")
    before = Path(".driftd/driftd.duckdb").read_bytes()
    harm(name)

    outcome = driftd("import", name)

    assert outcome.code == 2
    assert name in outcome.err
    assert cause in outcome.err
    assert Path(".driftd/driftd.duckdb").read_bytes() == before


def test_a_bad_file_does_not_hold_back_the_good_ones(driftd):
    cut(bad := min(Path(".promptseal/runs").iterdir()))

    outcome = driftd("import", ".promptseal")

    assert (outcome.code, len(counts(driftd))) == (2, 2)
    assert f"not imported: {bad}" in outcome.err


@pytest.mark.parametrize(
    ("kind", "reason", "status"),
    [
        ("llm-rubric", "API error: 503 Service Unavailable", "unknown"),
        ("llm-rubric", "API call error: Error: Request failed after 4 retries", "unknown"),
        ("factuality", "Could not extract JSON from llm-rubric response", "unknown"),
        ("llm-rubric", "The reply shows an API error to the user.", "fail"),
        ("javascript", "Error: expected a list", "fail"),
    ],
)
def test_a_grader_s_failure_is_unknown_without_its_flag(driftd, kind, reason, status):
    def with_twins(data):
        row = data["results"]["results"][0] | {"success": False, "failureReason": 1}
        component = {"pass": False, "reason": reason, "assertion": {"type": kind}}
        row["gradingResult"] = {"componentResults": [component]}
        tests = ({"assert": [{"type": kind, "value": value}]} for value in "ab")
        data["results"]["results"] = [row | {"testCase": test} for test in tests]

    edit_json("results-1.json", with_twins)
    driftd("import", "results-1.json")
    query = "SELECT count(DISTINCT case_id), list(DISTINCT status) FROM results"

    assert driftd("sql", "--json", query).rows == [[2, [status]]]
