import json
import os
from pathlib import Path

import pytest
from scipy.stats import binom, binomtest, fisher_exact

from benchmarks.gate import CASES, trial
from driftd.stats import paired_tails
from tests.support.servers import Answer, completion
from tests.support.world import failing, write_project, yes_suite


def test_an_unchanged_flaky_model_rarely_fails_the_gate_and_costs_at_most_twice_a_run():
    failed, calls = zip(*(trial(seed) for seed in range(60)), strict=True)

    assert sum(failed) <= binom.ppf(0.99, 60, 0.025)
    assert max(calls) <= 2 * CASES


def test_one_broken_case_fails_the_gate():
    assert sum(trial(seed, broken_rate=0)[0] for seed in range(40)) >= 38


def test_the_paired_test_is_mcnemar_s_and_fisher_s():
    pairs = [(0, 1, 1, 1)] * 9 + [(1, 1, 0, 1)] * 2 + [(1, 1, 1, 1), (0, 1, 0, 1)] * 5

    assert paired_tails(pairs)[0] == pytest.approx(binomtest(9, 11, alternative="greater").pvalue)
    assert paired_tails([(1, 10, 5, 7)])[0] == pytest.approx(
        fisher_exact([[5, 2], [1, 9]], "greater").pvalue
    )


@pytest.fixture
def sealed(driftd, model, hook):
    write_project(model, hook)
    assert driftd("seal").code == 0
    return Path("driftd.baseline.json")


def test_a_baseline_is_stable_and_needs_no_history(driftd, sealed):
    first = sealed.read_text()
    driftd("seal")
    Path(".driftd/driftd.duckdb").unlink()

    assert sealed.read_text() == first
    assert len(first.splitlines()) == 14
    assert driftd("ci").code == 0


def test_ci_names_the_broken_case_in_the_step_summary(driftd, model, sealed):
    os.environ["GITHUB_STEP_SUMMARY"] = "summary.md"
    model.respond = lambda request: completion(
        "no" if request.prompt == "3" else "yes", model="<b>|@team"
    )
    outcome = driftd("ci", "--json")
    summary = Path("summary.md").read_text()

    assert (outcome.code, outcome.json["verdict"], outcome.json["cases"][0]["case"]) == (
        1,
        "regression",
        "q3",
    )
    assert '| regressed | q3 | 10/10 | 0/4 | equals: expected "yes" |' in summary
    assert "served model changed: shop-1 -\\> \\<b\\>\\|@\u200bteam" in summary


@pytest.mark.parametrize("dead", [range(10), [3]])
def test_ci_exits_3_when_it_could_not_evaluate(driftd, model, sealed, dead):
    model.respond = lambda request: Answer(503) if int(request.prompt) in dead else "yes"

    assert driftd("ci").code == 3


def test_a_regression_outranks_what_could_not_be_evaluated(driftd, model, sealed):
    model.respond = lambda request: Answer(503) if request.prompt == "9" else failing(1)(request)

    assert driftd("ci").code == 1


def test_an_outage_is_never_sealed(driftd, model, sealed):
    before, model.respond = sealed.read_text(), lambda _: Answer(503)

    assert driftd("seal").code == 3
    assert sealed.read_text() == before


def test_sealing_some_cases_keeps_the_others(driftd, model, sealed):
    model.respond = failing(10)
    driftd("seal", "--case", "q0,q1")
    [entry] = json.loads(sealed.read_text())["baselines"]

    assert [counts["passed"] for counts in entry["cases"].values()] == [0, 0] + [10] * 8


@pytest.mark.parametrize("content", [None, "<<<<<<< HEAD", '{"format": 1, "baselines": [{}]}'])
def test_a_missing_or_damaged_baseline_is_refused_before_any_call(
    driftd, model, hook, write, content
):
    write_project(model, hook)
    if content:
        write("driftd.baseline.json", content)

    assert (driftd("ci").code, model.requests) == (2, [])


@pytest.mark.parametrize(
    ("before", "after", "verdict", "code"),
    [(0, 8, "regression", 1), (8, 0, "improvement", 0), (0, 2, "stable", 0)],
)
def test_diff_tells_a_change_from_noise(driftd, model, hook, before, after, verdict, code):
    write_project(model, hook, suite=yes_suite(20))
    ids = []
    for wrong in (before, after):
        model.respond = failing(wrong)
        ids.append(driftd("run", "--json").json["runs"][0]["id"])
    outcome = driftd("diff", *ids, "--json", "--html", "diff.html")

    assert (outcome.json["verdict"], outcome.code) == (verdict, code)
    assert (outcome.json["before"], outcome.json["after"]) == pytest.approx(
        (1 - before / 20, 1 - after / 20)
    )
    assert outcome.json["p_value"] == pytest.approx(2 * 0.5 ** abs(before - after))
    assert (
        driftd("diff", "--json").json == driftd("diff", "previous", "--json").json == outcome.json
    )
    driftd("run")
    assert driftd("diff", "previous", ids[1], "--json").json == outcome.json
    assert verdict in Path("diff.html").read_text().lower()


@pytest.mark.parametrize(
    ("wrong", "cases", "recommended", "within_noise"),
    [(9, 10, "dear", False), (1, 60, "cheap", True), (1, 10, "dear", True), (5, 5, "dear", True)],
)
def test_compare_recommends_the_cheaper_model_only_if_a_loss_is_ruled_out(
    driftd, model, hook, serve, wrong, cases, recommended, within_noise
):
    targets = {
        name: {
            "provider": "openai",
            "model": name,
            "base_url": server.url,
            "price": {"input": price, "output": price},
        }
        for name, server, price in (("dear", model, 10), ("cheap", serve(failing(wrong)), 1))
    }
    monitor = {"targets": list(targets)}
    write_project(model, hook, targets=targets, monitor=monitor, suite=yes_suite(cases))
    [found] = driftd("compare", "--json").json["comparisons"]

    assert (found["recommended"], found["within_noise"]) == (recommended, within_noise)
    assert "90% interval" in driftd("compare").out
