import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftd.config.suites import load_suites
from driftd.core import MOST_CASES, InputError


@pytest.fixture
def load(write):
    def load(text):
        [suite] = load_suites([str(write("s.yaml", text))])
        return suite

    return load


TABLE = "prompt: Price in {{ City }}?\nasserts: [{contains: '{{ expected }}'}]\ncases_file: "


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", '\ufeffcity,expected\r\nOslo,"1,250"\r\n'),
        ("t.csv", "Prices;\n\n City ; EXPECTED\nOslo;1,250\n;\n"),
        ("t.jsonl", '{"city": "Oslo", "expected": "1,250"}\n\n'),
    ],
)
def test_cases_come_from_a_table(load, write, name, content):
    write(name, content)
    [case] = load(TABLE + name).cases

    assert (case.messages[0]["content"], case.checks[0].value) == ("Price in Oslo?", ["1,250"])


def test_a_long_row_is_refused_with_its_line(load, write):
    write("t.csv", 'city,expected\nOslo,"1,250"\nBergen,1,300\n')

    with pytest.raises(InputError, match=r"t\.csv:3: 3 fields for 2 columns"):
        load(TABLE + "t.csv")


def test_a_table_may_hold_ids_tags_and_checks(load, write):
    write("t.csv", "case,prompt,contains,number,tags\nsum,2+2?,,4,maths; easy\n")
    [case] = load("cases_file: t.csv").cases

    assert (case.id, case.tags, [(c.name, c.value) for c in case.checks]) == (
        "sum",
        ("maths", "easy"),
        [("number", 4)],
    )


def table_cases(text, suite=""):
    Path("t.csv").write_bytes(text.encode())
    Path("s.yaml").write_text(f"{suite}\ncases_file: t.csv")
    return load_suites(["s.yaml"])[0].cases


def test_one_row_settles_how_its_column_s_numbers_are_read():
    cases = table_cases("prompt;number\na;12,5\nb;1.200\n")

    assert [case.checks[0].value for case in cases] == [12.5, 1200]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "prompt;number\na;2,5\nb;3.14\nc;3.142\n",
            't.csv:3: number: .*"3.14" has another decimal',
        ),
        ("prompt;number\na;7\nb;1,200\n", 't.csv:3: number: the number "1,200" is ambiguous'),
        ("prompt,max_length\na,n/a\n", 't.csv:2: max_length: expected a valid integer, got "n/a"'),
        (
            "prompt,refuses,contians\na,false,b\n",
            'the column "contians".* name it "contains"',
        ),
    ],
)
def test_a_wrong_table_names_the_column(text, message):
    with pytest.raises(InputError, match=message):
        table_cases(text)


TEXTS = st.text('ab ,;|\t"\n=é退', min_size=1, max_size=8).map(lambda text: f"x{text}x")


@given(
    rows=st.dictionaries(
        TEXTS, st.tuples(TEXTS, st.integers(1, 999), st.booleans()), min_size=1, max_size=4
    ),
    order=st.permutations(range(4)),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    lead=st.sampled_from(["", "\ufeff", "Cases for März\r\n\r\n", "sep=;\n", "```csv\n"]),
    tail=st.sampled_from(["", "\n\n", "```\n"]),
    shout=st.sampled_from([str, str.upper, lambda name: f" {name.title()} "]),
)
def test_a_table_gives_the_same_cases_however_it_is_saved(
    rows, order, delimiter, mark, lead, tail, shout
):
    def saved(order, delimiter, mark, shout):
        lines = [[shout(name) for name in ("prompt", "contains", "max_latency_s", "refuses")]]
        for prompt, (text, tenths, refuses) in rows.items():
            lines.append([prompt, text, f"{tenths / 10}".replace(".", mark), shout(str(refuses))])
        file = io.StringIO()
        csv.writer(file, delimiter=delimiter).writerows([line[n] for n in order] for line in lines)
        return file.getvalue()

    cases = table_cases(lead + saved(order, delimiter, mark, shout) + tail)

    assert cases == table_cases(saved(range(4), ",", ".", str.lower))
    assert {
        case.messages[0]["content"]: [check.value for check in case.checks] for case in cases
    } == {
        prompt: [[text], tenths / 10, refuses] for prompt, (text, tenths, refuses) in rows.items()
    }


def test_too_many_cases_are_refused_before_any_is_built():
    with pytest.raises(InputError, match=f"t.csv:{MOST_CASES + 2}: a suite holds at most 20,000"):
        table_cases("prompt\n" + "no checks\n" * (MOST_CASES + 5))
    Path("s.yaml").write_text("cases:\n" + "- wrong\n" * (MOST_CASES + 5))
    with pytest.raises(InputError, match=f"s.yaml:{MOST_CASES + 2}: .* at most 20,000"):
        load_suites(["s.yaml"])


def test_a_column_is_read_whole_when_a_template_takes_its_numbers_and_the_prompt_keeps_them():
    suite = "prompt: Is it {{ Answer }}?\nasserts: [number: '{{ Answer }}']"
    cases = table_cases("id;answer\na;2,5\nb;1.200\n", suite)

    assert [(case.messages[0]["content"], case.checks[0].value) for case in cases] == [
        ("Is it 2,5?", 2.5),
        ("Is it 1.200?", 1200),
    ]


def test_json_s_own_numbers_are_not_read_by_the_mark_of_the_texts_beside_them(write):
    write("t.jsonl", '{"prompt": "a", "number": "2,5"}\n{"prompt": "b", "number": 3.142}')
    [suite] = load_suites([str(write("s.yaml", "cases_file: t.jsonl"))])

    assert [case.checks[0].value for case in suite.cases] == [2.5, 3.142]


@pytest.mark.parametrize(
    ("text", "suite"),
    [
        ("prompt,numbers\nSum {{numbers}},3 4\n", ""),
        ("q,numbers\nSum,3 4\n", "prompt: '{{q}} {{numbers}}'\nvars: {numbers: 1 2}"),
        ("```\nprompt\nSum 3 4\n```\n", "vars: {unused: {'200': ''}}"),
    ],
)
def test_what_only_looks_like_a_slip_is_loaded(text, suite):
    [case] = table_cases(text, f"{suite}\nasserts: not_empty")

    assert case.messages[0]["content"] == "Sum 3 4"
