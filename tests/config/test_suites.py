import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftd.config.suites import load_suites
from driftd.core import InputError

CASE = "cases:\n  - id: a\n    prompt: Hi\n"
OK = CASE + "    asserts: [not_empty]\n"
BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{earlier}'] * 9)}]\n"
    for earlier, name in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.fixture
def load(write):
    def load(text):
        [suite] = load_suites([str(write("s.yaml", text))])
        return suite

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CASE + "    asert: []\n",
            's.yaml:4: cases[0].asert (case "a"): unknown key "asert". Did you mean "asserts"?',
        ),
        (
            CASE + "    vars:\n      assert: [x]\n",
            's.yaml:2: cases[0] (case "a"): "assert" under "vars" would not be checked',
        ),
        (
            CASE + "    asserts:\n      - contain: x\n",
            's.yaml:5: cases[0].asserts[0] (case "a"): unknown check '
            '"contain". Did you mean "contains"?',
        ),
        (CASE + "    asserts: [{contains: x, ignorecase: no}]\n", 'Did you mean "ignore_case"?'),
        (CASE + "    asserts: [{contains: }]\n", "expected text, got nothing"),
        (CASE + "    asserts: [{max_length: long}]\n", 'expected a valid integer, got "long"'),
        (CASE + "    asserts: [{regex: '('}]\n", "not a valid pattern"),
        (
            CASE + '    asserts: [{regex: "\\d+"}]\n',
            "s.yaml:4: not valid YAML, found unknown escape character; backslashes",
        ),
        (CASE + '    asserts: [{regex: "\\bno"}]\n', "is a backspace"),
        (CASE + "    asserts: [{json_schema: {type: thing}}]\n", "not a valid JSON Schema"),
        (OK + "    prompt: Again\n", 's.yaml:5: cases[0].prompt: "prompt" is given twice'),
        (
            OK + OK.removeprefix("cases:\n"),
            's.yaml:5: cases[1].id (case "a"): the id "a" is used twice',
        ),
        (
            OK.replace("Hi", "Where is order #12?"),
            "s.yaml:3: cases[0].prompt: the # begins a comment",
        ),
        (OK.replace("Hi", "Answer: yes"), "s.yaml:3: not valid YAML"),
        (OK.replace("Hi", "{{ q }}"), "needs quotes"),
        (OK.replace("    prompt: Hi\n", ""), "it has nothing to send"),
        (OK + "    params: {stream: true}\n", 'remove "stream"'),
        (
            "prompt: '{{ inpt }} {{ input }}'\n" + OK,
            'unknown variable "inpt". Did you mean "input"?',
        ),
        ("extends: s.yaml\n" + OK, "s.yaml:1: extends: s.yaml leads back"),
        ("", "s.yaml:1: cases: the suite has no cases"),
        ("```yaml\n" + OK, "remove the ``` lines"),
        (OK.replace("prompt: ", "prompt:\xa0"), "no-break space"),
        ("- a\n", "expected a mapping"),
        (BOMB, "expands to over 1,000,000 values"),
        ("a: " + "[" * 2000 + "]" * 2000, "s.yaml:1"),
        ("a: &a [*a]", "nested more than 50 deep"),
    ],
)
def test_a_wrong_suite_names_the_place_and_the_fix(load, text, message):
    with pytest.raises(InputError) as raised:
        load(text)

    assert message in str(raised.value)


def test_values_stay_as_typed_and_templates_render_once(load):
    [case] = load("""
        cases:
          - id: 010
            prompt: "{{a}} {{ b }} {{c}} {{d}} {{e}} {{ other }}"
            vars: {a: no, b: 010, c: 1.10, d: 12:30, e: "{{a}}"}
            params: {temperature: 0.5, stop: [no, "1"], seed: 7}
            asserts: [{equals: 1.10}, {contains: [yes, null]}]
    """).cases

    assert (case.id, case.messages[0]["content"]) == ("010", "no 010 1.10 12:30 {{a}} {{ other }}")
    assert case.params == {"temperature": 0.5, "stop": ["no", "1"], "seed": 7}
    assert [check.value for check in case.checks] == ["1.10", ["yes", "null"]]


def test_only_a_case_s_own_input_and_checks_make_its_version(load):
    def version(text):
        return load(text).cases[0].version

    same = [
        "prompt: 'Q: {{ input }}'\nsystem: Be kind.\n" + OK,
        OK + "    tags: [x]\n",
        "\ufeff" + OK.replace("\n", "\r\n"),
    ]
    other = [
        OK.replace("Hi", "Ho"),
        OK.replace("not_empty", "json_valid"),
        "asserts: [json_valid]\n" + OK,
    ]

    assert {version(text) for text in same} == {version(OK)}
    assert len({version(text) for text in (OK, *other)}) == 4
    assert load(same[0]).prompt_version != load(OK).prompt_version


def test_a_suite_s_prompt_comes_from_a_file_and_wraps_each_case(load, write):
    write("p.txt", "Customer: {{ input }}\r\n")

    assert load("prompt_file: p.txt\n" + OK).cases[0].messages == (
        {"role": "user", "content": "Customer: Hi"},
    )


def test_extends_puts_the_parent_first_and_does_not_run_it_alone(write):
    write(
        "cases/base.yaml",
        "suite: shop\n" + OK + OK.removeprefix("cases:\n").replace("id: a", "id: b"),
    )
    write("cases/child.yaml", "extends: base.yaml\n" + OK.replace("Hi", "Mine"))
    [suite] = load_suites(["cases"])

    assert (suite.name, [(c.id, c.messages[0]["content"]) for c in suite.cases]) == (
        "shop",
        [("b", "Hi"), ("a", "Mine")],
    )


WORDS = [
    "cases",
    "id",
    "prompt",
    "asserts",
    "contains",
    "not",
    "type",
    "vars",
    "messages",
    "role",
    "tests",
    "extends",
    "tools",
    "x",
]
TREES = st.recursive(
    st.sampled_from([*WORDS, "", 1, None]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4)
    ),
    max_leaves=12,
)


@given(
    TREES,
    st.sampled_from(
        ["", CASE + "    asserts: ", OK + "    vars: ", OK + "    messages: ", OK + "asserts: "]
    ),
)
def test_any_shape_of_file_is_loaded_or_refused_by_name(tree, lead):
    Path("s.yaml").write_text(lead + json.dumps(tree))
    try:
        [suite] = load_suites(["s.yaml"])
    except InputError as error:
        assert str(error).startswith("s.yaml:")
    else:
        assert all(case.checks and case.messages for case in suite.cases)


def test_a_file_of_too_many_values_is_refused():
    Path("s.yaml").write_text("cases: [" + "a," * 1_100_000 + "]")

    with pytest.raises(InputError, match=r"s\.yaml:1: it holds over 1,000,000 keys and values"):
        load_suites(["s.yaml"])
