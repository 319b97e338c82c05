"""A check, a placeholder or a limit either does what it says, or loading fails."""

import json

import pytest

from driftd.checks import FunctionGraders, grade
from driftd.config import load_project
from driftd.config.suites import load_suites
from driftd.core import InputError, Reply, ToolCall, Transcript

SHARED = "asserts: [not_empty]\n"


@pytest.fixture
def load(write):
    def load(suite, table=None, name="t.csv"):
        if table is not None:
            write(name, table)
            suite += f"\ncases_file: {name}"
        write("s.yaml", suite)
        return load_suites(["s.yaml"])[0].cases

    return load


def verdict(case, reply):
    reply = Reply(reply) if isinstance(reply, str) else reply
    return grade(case.checks, Transcript(case.messages, (reply,)), FunctionGraders()).status


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("assert", "contains: x"),
        ("__expected", "x"),
        ("__expected2", "icontains: x"),
        ("Expected Answer", "x"),
        ("must_contain", "x"),
        ("contains 2", "x"),
        ("not-contains", "x"),
        ("not_regex", "x"),
        ("checks", "json_valid"),
        ("grading", "not-contains: x"),
    ],
)
def test_a_column_of_checks_that_nothing_reads_is_refused(load, column, cell):
    with pytest.raises(InputError, match=r"t\.csv: no template uses the column"):
        load(SHARED, f"prompt,{column}\nHi,{cell}\n")


def test_other_columns_are_left_alone(load):
    table = "prompt,notes,order_number,check_in,expected\nHi,From March,7,Monday,x\n"

    assert len(load(SHARED + "vars: {expected: none}", table)) == 1


@pytest.mark.parametrize(
    "case",
    [
        {"prompt": "Hi", "assert": [{"type": "contains", "value": "x"}]},
        {"prompt": "Hi", "vars": {"asserts": [{"contains": "x"}]}},
        {"prompt": "Hi", "vars": {"assertions": [{"contains": "x"}]}},
        {"prompt": "Hi", "vars": {"contains": "x"}},
        {"prompt": "Hi", "params": {"asserts": [{"contains": "x"}]}},
        {"prompt": "Hi", "params": {"max_length": 5}},
        {"prompt": "Hi", "tools": [{"function": {"name": "a"}, "asserts": ["json_valid"]}]},
        {"messages": [{"role": "user", "content": "Hi", "asserts": ["json_valid"]}]},
    ],
)
def test_a_misplaced_check_is_refused_in_yaml_and_in_json_lines(load, case):
    with pytest.raises(InputError, match=r"s\.yaml:2"):
        load(SHARED + f"cases: [{json.dumps({'id': 'a', **case})}]")
    with pytest.raises(InputError, match=r"t\.jsonl"):
        load(SHARED, json.dumps(case), "t.jsonl")


def test_checks_that_no_case_would_get_are_refused(load, write):
    write("base.yaml", "cases: [{id: a, prompt: Hi, asserts: [not_empty]}]")
    with pytest.raises(InputError, match="would never run"):
        load("extends: base.yaml\nasserts: [json_valid]")
    with pytest.raises(InputError, match='"asserts" under "params"'):
        load("params: {asserts: [json_valid]}\ncases: [{id: a, prompt: Hi, asserts: [not_empty]}]")
    with pytest.raises(InputError, match='"contains" is given twice'):
        load("", '{"prompt": "Hi", "contains": "a", "Contains": "b"}', "t.jsonl")


@pytest.mark.parametrize(
    ("suite", "table", "name"),
    [
        ("", 'prompt,not_contains\nHi,"[""refund"",""voucher""]"', "t.csv"),
        ("", "prompt;not_contains\nHi;['refund', 'voucher']", "t.csv"),
        ("", 'prompt,asserts\nHi,"[{""not_contains"": [""refund"", ""voucher""]}]"', "t.csv"),
        ("asserts: [not_contains: '{{ w }}']", "prompt;w\nHi;['refund', 'voucher']", "t.csv"),
        ("asserts: [not_contains: '{{ w }}']", '{"prompt": "Hi", "w": ["voucher", 7]}', "t.jsonl"),
        ("asserts: [not: {contains_any: '{{w}}'}]", '{"prompt": "a", "w": ["voucher"]}', "t.jsonl"),
        (
            "cases: [{id: a, prompt: Hi, vars: {w: [voucher]}, asserts: [not_contains: '{{w}}']}]",
            None,
            "",
        ),
    ],
)
def test_a_list_stays_a_list(load, suite, table, name):
    [case] = load(suite, table, name)

    assert (verdict(case, "Have a voucher."), verdict(case, "Sorry.")) == ("fail", "pass")


def test_brackets_that_are_no_list(load):
    [case] = load("", "prompt,contains\nHi,[1]")
    assert (verdict(case, "See [1]."), verdict(case, "See 1.")) == ("pass", "fail")
    with pytest.raises(InputError, match=r"t\.csv:2: not_contains: .* may be a list or one text"):
        load("", "prompt;not_contains\nHi;[refund, voucher]")


@pytest.mark.parametrize(
    ("placeholder", "table", "name"),
    [
        ("user question", "User Question\nAda", "t.csv"),
        ("Question (EN)", "Question (EN)\nAda", "t.csv"),
        ("2nd", "2nd\nAda", "t.csv"),
        ("guest.name", "guest.name\nAda", "t.csv"),
        ("guest.name", '{"guest": {"name": "Ada"}}', "t.jsonl"),
        ("guests[0].name", '{"guests": [{"name": "Ada"}]}', "t.jsonl"),
    ],
)
def test_a_placeholder_is_filled(load, placeholder, table, name):
    [case] = load(SHARED + f"prompt: Hi {{{{ {placeholder} }}}}!", table, name)

    assert case.messages[0]["content"] == "Hi Ada!"


@pytest.mark.parametrize("text", ["{{ guest.age }}", "{{ guest | upper }}", "{{ guest.name[3 }}"])
def test_a_placeholder_that_cannot_be_filled_is_never_sent(load, text):
    case = {"id": "a", "vars": {"guest": {"name": "Ada"}}}
    for suite in ({"prompt": text, "cases": [case]}, {"cases": [case | {"prompt": text}]}):
        with pytest.raises(InputError, match="unknown variable"):
            load(json.dumps(suite | {"asserts": ["not_empty"]}))


def test_a_template_with_logic_is_refused_but_a_case_may_ask_about_one(load):
    text = "{% if a %}{{ b }}{% endif %}"
    assert load(SHARED + f"cases: [{{id: a, prompt: '{text}'}}]")[0].messages[0]["content"] == text
    with pytest.raises(InputError, match="no logic"):
        load(SHARED + f"prompt: '{text}'\ncases: [{{id: a, vars: {{b: c}}}}]")


@pytest.mark.parametrize(
    "check",
    [
        {"json_schema": {"properties": {"total": {"const": "{{ total }}"}}}},
        {"json_schema": {"properties": {"total": {"enum": ["{{ total }}", None]}}}},
        {"json_schema": {"properties": {"total": {"maximum": "{{ total }}"}}}},
        {"json_field": {"total": "{{ total }}"}},
        {"tool_args": {"pay": {"total": "{{ total }}"}}},
    ],
)
@pytest.mark.parametrize(
    "source",
    [
        ("", "prompt,total\nHi,12.5", "t.csv"),
        ("", "prompt;total\nHi;12,5", "t.csv"),
        ("", '{"prompt": "Hi", "total": 12.5}', "t.jsonl"),
        ("cases: [{id: a, prompt: Hi, vars: {total: 12.50}}]", None, ""),
    ],
)
def test_a_variable_that_is_a_number_matches_that_number(load, check, source):
    [case] = load(f"asserts: [{json.dumps(check)}]\n{source[0]}", *source[1:])
    replies = (json.dumps({"total": total}) for total in (12.5, 13))
    replies = [Reply(text, tool_calls=(ToolCall("pay", text),)) for text in replies]

    assert [verdict(case, each) for each in replies] == ["pass", "fail"]


def test_a_cell_of_digits_may_be_text_but_quoted_text_is_no_number(load):
    shared = "asserts: [json_field: {id: '{{ n }}'}]\n"
    assert verdict(load(shared, "prompt,n\nHi,12")[0], '{"id": "12"}') == "pass"
    assert verdict(load(shared, '{"prompt": "a", "n": "12"}', "t.jsonl")[0], '{"id": 12}') == "fail"


def test_naming_a_check_restarts_nothing(load):
    plain, named = (
        load(f"cases: [{{id: a, prompt: Hi, asserts: [{{contains: x{name}}}]}}]")[0]
        for name in ("", ", name: greets")
    )

    assert (named.checks[0].title, named.version) == ("greets", plain.version)


@pytest.mark.parametrize(
    ("top", "monitor", "problem"),
    [
        ("data_dir: s3://bucket/x", "", "not a folder on this machine"),
        ("data_dir: 'md:history'", "", "not a folder on this machine"),
        (r"data_dir: 'C:\driftd'", "", "not a folder on this machine"),
        ("data_dir: $HOME/driftd", "", "variables are not filled"),
        ("report: {dir: 'gs://bucket'}", "", "not a folder on this machine"),
        ("", "floors: {score: 0.5}", "no case has the check llm_score"),
        ("", "floors: {similarity: 0.5}", "no case has the check similar"),
        ("", "floors: {not_empty: 0.5}", "a built-in check is not a metric"),
        ("", "floors: {judge_agreement: 0.5}", "no case has a judged check"),
        ("", "ceilings: {cost_usd: 1}", "has no known cost"),
        ("", "ceilings: {output_tokens: 100}", "does not report it"),
        ("", "ceilings: {error: 10%}, ignore: [error]", None),
    ],
)
def test_a_setting_that_could_not_work_is_refused(load, write, top, monitor, problem):
    load(SHARED + "cases: [{id: a, prompt: Hi}]")
    target = "{provider: http, url: 'http://127.0.0.1:1', request: {}}"
    entry = f"{{suite: s.yaml, targets: [app], schedule: daily, {monitor}}}"
    path = write("driftd.yaml", f"targets: {{app: {target}}}\nmonitors: {{m: {entry}}}\n{top}")

    if problem is None:
        assert load_project(path).monitors["m"].policy.ignore == {"error"}
    else:
        with pytest.raises(InputError, match=rf"driftd\.yaml:\d: .*{problem}"):
            load_project(path)
