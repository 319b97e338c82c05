"""Arguments and files that could pass in silence, or name a winner or a metric wrongly."""

import json

import pytest

import driftd as sdk
from driftd.config import load_project
from driftd.files import recording_sources
from tests.support.servers import Answer
from tests.support.world import write_project, yes_suite

APP = {"provider": "http", "request": {"q": "{{ prompt }}"}}


def test_a_baseline_that_does_not_exist_is_refused(driftd, write):
    write("s.yaml", json.dumps(yes_suite(2)))
    for _ in range(2):
        driftd("run", "s.yaml", "-p", "mock:echo")
    done = driftd("diff", "--baseline", "typo.json")

    assert (done.code, "there is no baseline typo.json" in done.err) == (2, True)


def test_a_pass_metric_that_the_file_lacks_is_refused(driftd, write):
    write("s.csv", "time,metric,value\n2026-01-01,score,1\n2026-01-01,correct,0\n")
    done = driftd("import", "s.csv", "--pass-metric", "corect")

    assert (done.code, 'Did you mean "correct"' in done.err) == (2, True)


def test_the_mark_of_unknown_results_cannot_be_the_pass_metric(driftd, write):
    write("s.csv", "time,metric,value\n2026-01-01,correct,1\n2026-01-02,error,1\n")

    assert driftd("import", "s.csv", "--pass-metric", "error").code == 2


def test_a_folder_s_files_may_name_their_time_as_any_file_may(driftd, write):
    write("in/a.csv", "time,value\n2026-01-01,1\n")
    write("in/b.csv", "timestamp,value\n2026-01-02,0\n")
    write("in/c.json", '[{"date": "2026-01-03", "value": 0}]')
    driftd("import", "in")

    assert len(driftd("runs", "--json").json["runs"]) == 3


def test_backtest_in_python_takes_a_column_for_each_metric():
    table = {"time": [1.7e9 + 86400 * n for n in range(40)], "accuracy": [0.9] * 30 + [0.4] * 10}

    assert [each["metric"] for each in sdk.backtest(table)] == ["accuracy"]


def test_a_case_with_a_comma_in_its_id_can_be_selected(driftd, write):
    cases = [{"id": n, "prompt": "x", "asserts": ["not_empty"]} for n in ("Refund, late", "a", "b")]
    write("s.yaml", json.dumps({"cases": cases}))
    done = driftd(
        "run", "s.yaml", "-p", "mock:echo", "--case=Refund, late", "--case=a, b", "--json"
    )

    assert len(done.json["runs"][0]["results"]) == 3


def test_two_targets_that_each_fail_one_case_are_tied(driftd, model, write):
    model.respond = lambda r: "no" if r.prompt == r.body["model"] else "yes"
    targets = {f"m{n}": {"provider": "openai", "model": n, "base_url": model.url} for n in "01"}
    write("driftd.yaml", json.dumps({"targets": targets}))
    write("s.yaml", json.dumps(yes_suite()))
    done = driftd("compare", "s.yaml", "-p", "m0", "-p", "m1", "--repeat", 10)

    assert "within noise" in done.out


def test_two_files_of_one_name_do_not_run_on_the_first_one_s_provider(driftd, write):
    for name, provider in (("a", "echo"), ("b", "openai:m")):
        tests = [{"vars": {"x": name}, "assert": [{"type": "contains", "value": name}]}]
        config = {"prompts": ["{{x}}"], "providers": [provider], "tests": tests}
        write(f"{name}/promptfooconfig.yaml", json.dumps(config))
    done = driftd("run", "a/promptfooconfig.yaml", "b/promptfooconfig.yaml")

    assert (done.code, "name different models" in done.err) == (2, True)


def test_a_run_in_which_no_case_applies_is_refused(driftd, model, write):
    targets = {"m": {"provider": "mock", "model": "echo"}, "app": APP | {"url": model.url}}
    monitors = {"s": {"safety": "tool_misuse", "targets": ["m"], "schedule": "daily"}}
    write("driftd.yaml", json.dumps({"targets": targets, "monitors": monitors}))
    done = driftd("run", "s", "-p", "app")

    assert (done.code, "applies to the application" in done.err) == (2, True)


def test_a_budget_needs_the_token_counts_of_an_application(driftd, model, hook):
    app = APP | {"url": model.url, "price": {"input": 1, "output": 1}}
    write_project(model, hook, targets={"prod": app}, budget_usd_per_day=1)
    done = driftd("tick")

    assert (done.code, "input_tokens and output_tokens" in done.err) == (2, True)


def test_not_truncated_is_unknown_for_an_application(driftd, model, hook):
    model.respond = lambda _: Answer(200, "yes")
    suite = {"cases": [{"id": "a", "prompt": "x", "asserts": ["not_truncated"]}]}
    write_project(model, hook, suite=suite, targets={"prod": APP | {"url": model.url}})

    assert driftd("run", "--json").json["runs"][0]["unknown"] == 1


def test_doctor_takes_a_promptfoo_suite_on_an_application(driftd, model, hook):
    model.respond = lambda _: Answer(200, "yes")
    suite = {"prompts": ["x"], "tests": [{"assert": [{"type": "icontains", "value": "YES"}]}]}
    write_project(model, hook, suite=suite, targets={"prod": APP | {"url": model.url}})

    assert driftd("doctor").code == 0


def test_a_case_s_prompt_comes_before_the_suite_s_default_input(driftd, write):
    cases = [{"id": "a", "prompt": "refund", "asserts": [{"contains": "Q: refund"}]}]
    suite = {"prompt": "Q: {{ input }}", "vars": {"input": "hello"}, "cases": cases}
    write("s.yaml", json.dumps(suite))

    assert driftd("run", "s.yaml", "-p", "mock:echo").code == 0


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"tools": [{"type": "function", "function": "weather"}]}, "is a mapping"),
        (
            {"asserts": [{"json_schema": {"type": "object", "dependencies": {"a": ["b"]}}}]},
            "dependentRequired",
        ),
    ],
)
def test_a_tool_or_schema_that_cannot_work_is_refused(driftd, write, more, message):
    case = {"id": "a", "prompt": "x", "asserts": ["not_empty"], **more}
    write("s.yaml", json.dumps({"cases": [case]}))
    done = driftd("run", "s.yaml", "-p", "mock:echo")

    assert (done.code, message in done.err) == (2, True)


def test_an_edit_of_a_safety_template_is_noticed_after_a_reload_too(model, hook, write):
    template = "category: own\nprobes: {a: {prompt: x, asserts: [not_empty]}}\n"
    path = write("own.yaml", template)
    write_project(model, hook, monitor={"safety": ["own.yaml"]})
    for _ in range(2):
        with recording_sources() as sources:
            load_project(path.with_name("driftd.yaml"))
    write("own.yaml", template + "description: edited\n")

    assert any(sources.have_changed() for _ in range(3))


@pytest.mark.parametrize(
    "denial", ["not in Paris, it is in", "not the Paris one but", "not at Paris but"]
)
def test_an_answer_that_is_denied_after_a_preposition_is_not_picked(denial):
    assert not sdk.grade(f"It is {denial} Lyon.", [{"picks": "Paris", "over": ["Lyon"]}])


def test_an_error_that_only_mentions_billing_is_no_spent_quota(driftd, model, hook):
    model.respond = lambda _: Answer(400, {"error": {"message": "bad schema: get_billing_info"}})
    write_project(model, hook)
    done = driftd("run")

    assert "get_billing_info" in done.out
    assert "quota" not in done.out
