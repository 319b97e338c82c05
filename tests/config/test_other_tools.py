"""PromptSeal's and PromptCheck's files keep their meaning, but not those tools' known faults."""

import os

import pytest

from driftd.config.suites import load_suites

PROMPTCHECK = """
name: shop
prompt: "Customer: {{ input }} {{ other }}"
models: [groq/vendor/shop-bot]
judge: groq/grader
tests:
  - name: folded
    input: a
    assert: [{type: equals, value: cancelled.}, {type: regex, value: ^CANCEL}]
  - {name: exact, input: b, assertions: [{type: contains, value: cancelled, ignore_case: false}]}
  - input: An input that is longer than forty characters is cut.
    assert: [{type: llm_rubric, value: Calm}]
"""
PROMPTSEAL = """
version: 1
suite: kettles
defaults:
  provider: local:shop-bot
  repeat: 2
  judge: {{provider: "local:grader", params: {{temperature: 0}}}}
providers:
  local: {{base_url: "{url}", pricing: {{input_per_1k_usd: 1, output_per_1k_usd: 2}}}}
"""


def statuses(outcome):
    [run] = outcome.json["runs"]
    return run["suite"], {result["case"]: result["status"] for result in run["results"]}


@pytest.fixture(autouse=True)
def _canned(model):
    model.respond = lambda r: (
        '{"pass": "false"}' if r.body["model"] == "grader" else " Cancelled.\n"
    )


def test_a_promptcheck_suite_runs_as_it_is(driftd, write, model):
    os.environ.update(GROQ_BASE_URL=model.url)

    assert statuses(driftd("run", write("shop.yaml", PROMPTCHECK), "--json", "-c", 1)) == (
        "shop",
        {"folded": "pass", "exact": "fail", "An input that is longer than forty chara…": "fail"},
    )
    assert model.bodies[0] == {
        "model": "vendor/shop-bot",
        "messages": [{"role": "user", "content": "Customer: a {{ other }}"}],
        "temperature": 0,
        "max_tokens": 512,
    }


def test_a_promptseal_project_runs_without_changes(driftd, write, model):
    write("promptseal.yaml", PROMPTSEAL.format(url=model.url))
    write("cases/a.yaml", "cases: [{id: exact, prompt: a, asserts: [{equals: cancelled.}]}]")
    write(
        "cases/b.yaml",
        """
        cases:
          - {id: folded, prompt: a, asserts: [{contains: CANCEL, max_cost_usd: 0.02}]}
          - {id: dear, prompt: a, asserts: [{type: max_cost_usd, value: 0.019, weight: 3}]}
          - {id: judged, prompt: a, asserts: [{llm_judge: Calm}]}
        """,
    )
    expected = {"exact": "fail", "folded": "pass", "dear": "fail", "judged": "fail"}

    assert statuses(driftd("run", "--json")) == ("kettles", expected)
    assert [body.get("temperature") for body in model.bodies if body["model"] == "grader"] == [0, 0]
    assert [driftd(name).code for name in ("seal", "ci", "diff", "runs")] == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "text", "command", "named"),
    [
        ("s.yaml", PROMPTCHECK.replace("llm_rubric", "similar"), "run s.yaml", '"similar"'),
        ("s.yaml", PROMPTCHECK + "retries: 2\n", "run s.yaml", '"retries"'),
        ("promptseal.yaml", "ci: {alert_webhook: 'https://x.invalid'}", "ci", "ci.alert_webhook"),
    ],
)
def test_what_is_unsupported_is_refused_by_name(driftd, write, name, text, command, named):
    write("cases/a.yaml", "cases: [{id: a, prompt: a, asserts: [not_empty]}]")
    write(name, text)
    outcome = driftd(*command.split())

    assert (outcome.code, named in outcome.err) == (2, True)


def test_a_promptcheck_case_keeps_the_version_that_baselines_and_histories_hold(write):
    write("shop.yaml", PROMPTCHECK)

    assert load_suites(["shop.yaml"])[0].cases[0].version == "1edced236dd0"
