import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from driftd import CallError, backtest, evaluate, experiment, log_score, run
from driftd.core import InputError
from driftd.store import Store
from tests.support.histories import other_tools_files, scores_file
from tests.support.processes import wait_until
from tests.support.servers import Answer, completion
from tests.support.world import START, write_project

VARS = {"question": "My kettle arrived cracked.", "shop": "a kettle shop"}
FED = {"suite": [], "schedule": None, "targets": ["app"]}


@pytest.fixture(autouse=True)
def _prompts(_isolated, write, model, monkeypatch):
    write("prompts/reply.txt", "Customer: {{ question }}\n")
    write("prompts/reply.system.txt", "You answer customers of {{shop}}.\n")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)


@pytest.fixture
def ask(driftd):
    return lambda query: [(*r.values(),) for r in driftd("sql", query, "--json").json["rows"]]


def test_a_call_is_sent_measured_and_stored_with_metrics_of_every_type(model, ask):
    model.respond = lambda _: completion("A refund.", model="gpt-4o-mini", finish="length")
    metrics = {
        "ok": lambda text: np.bool_("refund" in text),
        "words": lambda text: len(text.split()),
        "error": 0.5,
        "first": lambda text: text.split()[0],
        "later": None,
        "broken": lambda _: 1 / 0,
    }

    with experiment("tone", "gpt-4o-mini", VARS):
        result = run("reply")
        values = evaluate(result, metrics)

    assert model.bodies[0]["messages"] == [
        {"role": "system", "content": "You answer customers of a kettle shop.\n"},
        {"role": "user", "content": "Customer: My kettle arrived cracked.\n"},
    ]
    assert model.bodies[0].keys() == {"model", "messages"}
    assert list(values.values()) == [True, 2, 0.5, "A", None, None]
    fields = "prompt_hash", "input_tokens", "output_tokens", "cost_usd", "stop_reason"
    expected = ("36787d90", 10, 5, pytest.approx(4.5e-6), "length")
    assert tuple(result[name] for name in fields) == expected
    assert ask(f"SELECT {', '.join(fields)} FROM calls") == [expected]
    types = [kind for (kind,) in ask("SELECT type FROM evaluations ORDER BY 1")]
    assert types == ["bool", "error", "float", "int", "none", "str"]
    assert ask("SELECT passed, unknown FROM runs") == [(0, 1)]
    errors = ask("SELECT metric, value FROM scores WHERE metric LIKE '%error' ORDER BY 1")
    assert errors == [("error", 1), ("my_error", 0.5)]


def test_new_calls_continue_the_history_imported_from_promptvault(driftd, ask):
    other_tools_files()
    driftd("import", "promptvault.db")

    with experiment("broken-item", "gpt-4o-mini", VARS):
        run("reply")

    query = "SELECT count(*) FROM calls WHERE suite = 'broken-item' GROUP BY model, case_id"
    assert ask(query + ", prompt_hash") == [(2,)]


@pytest.mark.parametrize("prefix", ["PROMPTVAULT", "DRIFTD"])
def test_the_home_folder_and_the_rates_can_be_set(monkeypatch, write, prefix):
    write("home/prompts/hello.txt", "Hello")
    monkeypatch.setenv(f"{prefix}_HOME", "home")
    with experiment("a", "gpt-shop"):
        assert run("hello")["cost_usd"] is None
        monkeypatch.setenv(f"{prefix}_RATES", "rates.json")
        write("rates.json", '{"gpt-shop": {"input": 0.001, "output": 0.002}}')
        assert run("hello")["cost_usd"] == pytest.approx(0.02)
        write("rates.json", '{"gpt-shop": 3}')
        with pytest.raises(InputError, match=r"rates\.json: expected"):
            run("hello")

    [stored] = Store(Path("home/.driftd")).runs.newest(9)
    assert stored.spent_usd == pytest.approx(0.02)


def test_a_provider_s_error_is_raised_as_its_sdk_would_and_stored_as_unknown(
    model, monkeypatch, ask
):
    import openai

    monkeypatch.setenv("OPENAI_API_KEY", "hush-hush-4242")
    model.respond = lambda _: Answer(401, {"error": {"message": "bad key hush-hush-4242"}})

    with pytest.raises(openai.APIError) as raised, experiment("a", "gpt-4o", VARS):
        run("reply")

    assert isinstance(raised.value, CallError)
    assert raised.value.failure == "key"
    assert ask("SELECT metric, value FROM scores") == [("error", 1)]
    assert "hush" not in f"{raised.value} {ask('FROM calls')}"


def test_mistakes_raise_what_promptvault_raises_and_call_nothing(model):
    with pytest.raises(RuntimeError, match="inside `with experiment"):
        run("reply")
    with pytest.raises(KeyError, match="shop"), experiment("a", "gpt-4o", {"question": "?"}):
        run("reply")
    with pytest.raises(ValueError, match="PROVIDER:MODEL"), experiment("a", "llama", VARS):
        run("reply")
    with pytest.raises(FileNotFoundError, match=r"prompts/nope\.txt"), experiment("a", "gpt-4o"):
        run("nope")
    assert (model.requests, Path(".driftd").exists()) == ([], False)


def test_a_score_goes_to_the_call_that_it_is_about_however_blocks_nest(ask):
    with experiment("outer", "mock:echo", VARS):
        result = run("reply")
        with experiment("inner", "mock:upper", VARS):
            evaluate(result, {"ok": True})
            assert run("reply")["response"].isupper()
        evaluate(result, {"also": False})
    with experiment("afterwards", "mock:echo"):
        evaluate(result, {"ok": True})

    assert ask("SELECT suite, passed, failed FROM runs ORDER BY 1") == [
        ("afterwards", 1, 0),
        ("inner", 0, 0),
        ("outer", 0, 1),
    ]
    assert ask("FROM scores WHERE metric = 'error'") == []


def test_threads_keep_their_own_experiments_beside_a_daemon(model, hook, daemon, ask):
    write_project(model, hook, monitor={"schedule": "every 1s"})
    daemon().wait_for("passed")

    def work(number):
        with experiment("threads", "mock:echo", VARS | {"question": number}, quiet=True):
            evaluate(run("reply"), {"number": number})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(12)))

    query = "SELECT value, reply FROM evaluations JOIN calls USING (call_id) ORDER BY 1"
    wait_until(lambda: len(ask(query)) >= 12)
    assert ask(query) == [(n, f"Echo: Customer: {n}\n") for n in range(12)]


def test_a_score_waits_on_disk_while_the_store_is_held(ask):
    with Store(Path(".driftd")).session(write=True):
        log_score("ratings", 0.9, metric="pass")
    log_score("ratings", {"a": True, "b": False, "c": None})

    assert ask("SELECT pass_rate, unknown FROM runs ORDER BY time") == [(0.9, 0), (0.5, 1)]


def test_logged_scores_feed_a_monitor_with_no_suite(world):
    world.configure(monitor=FED)
    for hour, level in enumerate([4.5, 4.6] * 7 + [2.0] * 3):
        log_score("support", level, time=START + timedelta(hours=hour - 17))

    world.advance(1)

    assert [(each.kind, each.metric) for each in world.incidents] == [("drift", "score")]
    assert world.told == ["opened"]
    with pytest.raises(ValueError, match="watches app"):
        log_score("support", 1, model="other")


@pytest.mark.parametrize(
    ("value", "metric"), [(85, "pass"), ("good", None), (-1, "latency_s"), ({}, None)]
)
def test_a_score_that_makes_no_sense_is_refused(value, metric):
    with pytest.raises(ValueError, match=r"must be|a number|one value"):
        log_score("ratings", value, metric=metric)


def test_arrays_rows_and_columns_give_the_command_s_own_verdict(driftd):
    story = [0] * 20 + [6] * 5
    expected = driftd("backtest", scores_file("s.csv", story, START), "--json").json["alerts"]
    times = [START + timedelta(hours=hours) for hours in range(-25, 0)]
    grid = np.array([[float(case >= count) for case in range(10)] for count in story])
    rows = [
        {"time": time, "suite": "support", "model": "prod", "case": f"q{case}", "value": value}
        for time, values in zip(times, grid.astype(bool), strict=True)
        for case, value in enumerate(values)
    ]

    assert len(expected) == 1
    assert backtest(rows, metric="pass") == expected
    assert backtest({key: [row[key] for row in rows] for key in rows[0]}, metric="pass") == expected
    grid[3, 9] = np.nan
    [found] = backtest(grid, times=times, metric="pass")
    assert found["opened_at"] == expected[0]["opened_at"]
    assert backtest([0.9, 0.91, None] * 10) == backtest([]) == []
    with pytest.raises(InputError, match='row 2: the value "oops"'):
        backtest([1, "oops"])


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import driftd", ("driftd.", "pydantic", "numpy")),
        ("import driftd.pytest_plugin", ("driftd.core", "driftd.sdk", "pydantic", "numpy")),
        ("import driftd.cli.commands.run", ("numpy", "scipy")),
        ("from driftd import match_snapshot", ("duckdb", "numpy", "requests")),
        (
            "from driftd import from_langchain, from_openai_agents",
            ("langchain", "agents", "openai"),
        ),
    ],
)
def test_what_is_not_used_is_not_imported(code, unwanted):
    script = f"{code}; import json, sys; print(json.dumps(list(sys.modules)))"

    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))

    assert [name for name in loaded if name.startswith(unwanted)] == []


def test_a_call_whose_metric_raises_does_not_pass(ask):
    with experiment("a", "mock:echo", VARS):
        evaluate(run("reply"), {"short": True, "ok": lambda text: int(text) > 0})

    assert ask("SELECT passed, failed, unknown FROM runs") == [(0, 0, 1)]
