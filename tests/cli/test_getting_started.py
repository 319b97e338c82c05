"""`init`, `demo`, `doctor` and `plan`."""

from pathlib import Path

import pytest

from tests.support.servers import Answer
from tests.support.world import write_project


def test_init_writes_a_project_that_runs_and_overwrites_nothing(driftd, write):
    write(".gitignore", "build")
    assert driftd("init").code == 0
    run, fingerprint = driftd("tick", "--json").json["runs"]
    assert (fingerprint["suite"], fingerprint["unknown"]) == ("same-model", 0)

    assert (run["pass_rate"], driftd("tick", "--json").json) == (1, {"runs": []})
    assert [
        driftd(name).code for name in ("status", "doctor", "plan", "history", "runs", "init")
    ] == [0] * 5 + [2]
    assert Path(".gitignore").read_text().split() == ["build", ".driftd/", ".env", "reports/"]


def test_the_demo_alerts_on_the_decaying_model_alone_and_leaves_a_project_be(driftd):
    driftd("init")
    outcome = driftd("demo", "--dir", "demo")

    assert "simulated" in outcome.out
    assert (outcome.out.count("support on prod: pass rate"), "on staging" in outcome.out) == (
        1,
        False,
    )
    assert Path("demo/reports/index.html").is_file()
    assert not Path(".driftd").exists()


def test_doctor_tries_targets_and_channels(driftd, model, hook):
    write_project(model, hook)
    assert (driftd("doctor").code, hook.requests) == (0, [])
    assert driftd("doctor", "--send-test").code == 0
    model.respond = lambda _: Answer(401)

    assert [body["summary"] for body in hook.bodies] == ["A test from driftd"]
    assert driftd("doctor").code == 3


def test_plan_prices_a_month_and_shows_what_more_would_buy(driftd, model, hook):
    write_project(model, hook, target={"price": {"input": 100, "output": 0}})
    driftd("tick")
    now, doubled, *_ = driftd("plan", "--json").json["plans"][0]["options"]

    assert (now["calls_per_month"], now["usd_per_month"]) == (7200, pytest.approx(7.2))
    assert now["drops"]["day"] > now["drops"]["week"] > doubled["drops"]["week"] > 0


def test_plan_counts_and_prices_the_calls_to_the_judge(driftd, model, hook, serve):
    judge = serve(lambda _: '{"reason": "It is.", "pass": true}')
    cases = [
        {"id": f"q{n}", "prompt": f"{n}", "asserts": [{"llm_judge": "Polite"}]} for n in range(12)
    ]
    targets = {
        name: {"provider": "openai", "model": name, "base_url": server.url, "price": price}
        for name, server, price in (
            ("prod", model, {"input": 0, "output": 0}),
            ("grader", judge, {"input": 0, "output": 10}),
        )
    }
    write_project(model, hook, suite={"cases": cases}, targets=targets, judge="grader")
    now = driftd("plan", "--json").json["plans"][0]["options"][0]
    driftd("tick")
    first_run = len(model.requests) + len(judge.requests)
    driftd("tick", "--force")

    second_run = len(model.requests) + len(judge.requests) - first_run
    assert now["calls_per_month"] == 720 * second_run == 720 * (12 + 12 + 10)
    assert now["usd_per_month"] == pytest.approx(720 * 22 * 50 * 10 / 1e6)


def test_plan_counts_the_calls_to_the_embedder(driftd, model, hook, serve):
    vectors = [{"index": n, "embedding": [1, 0]} for n in range(2)]
    embedder = serve(lambda _: Answer(200, {"data": vectors}))
    check = {"similar": "yes", "method": "cosine"}
    cases = [{"id": f"q{n}", "prompt": f"{n}", "asserts": [check]} for n in range(3)]
    targets = {
        name: {"provider": "openai", "model": name, "base_url": server.url}
        for name, server in (("prod", model), ("vectors", embedder))
    }
    write_project(model, hook, suite={"cases": cases}, targets=targets, embedder="vectors")
    now = driftd("plan", "--json").json["plans"][0]["options"][0]
    driftd("tick")

    assert now["calls_per_month"] == 720 * (len(model.requests) + len(embedder.requests)) == 720 * 6


def test_plan_does_not_price_a_model_by_the_runs_of_the_one_before(driftd, model, hook):
    write_project(model, hook, target={"provider": "mock", "model": "echo"})
    driftd("tick")
    write_project(model, hook, target={"price": {"input": 0, "output": 10}})
    [plan] = driftd("plan", "--json").json["plans"]

    assert not plan["is_cost_measured"]
    assert plan["options"][0]["usd_per_month"] == pytest.approx(7200 * 300 * 10 / 1e6)
