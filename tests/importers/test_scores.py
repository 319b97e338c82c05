import gzip
import json
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftd.core import InputError
from driftd.workflows.score_files import read_scores

ROWS = [
    (f"2026-03-{day:02}T06:00:00Z", "shop", "m1", f"q{case}", "pass", int(day < 15 or case > 5))
    for day in range(1, 21)
    for case in range(10)
]
HEADER = ("time", "suite", "model", "case", "metric", "value")


def csv_text(rows=ROWS, header=HEADER, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in (header, *rows))


def save(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def as_parquet():
    save("source.csv", csv_text())
    duckdb.execute("COPY (FROM 'source.csv') TO 'we[i]rd''s.parquet'")
    return "we[i]rd's.parquet"


SPELLINGS = {
    "gzip": lambda: save("s.csv.gz", gzip.compress(csv_text().encode())),
    "parquet": as_parquet,
    "json lines": lambda: save(
        "s.jsonl", "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS)
    ),
    "mark and CRLF": lambda: save("s.csv", "\ufeff" + csv_text().replace("\n", "\r\n")),
    "semicolons and commas": lambda: save(
        "s.csv", csv_text([(*r[:5], f"{r[5]},0") for r in ROWS], delimiter=";")
    ),
    "title and blank rows": lambda: save(
        "s.csv", "Scores, March,,,,\n\n" + csv_text() + ",,,,,\n\n"
    ),
    "untidy header": lambda: save(
        "s.csv", csv_text(header=[f" {name.title()} " for name in HEADER])
    ),
    "words": lambda: save("s.csv", csv_text([(*r[:5], ["FALSE", "pass"][r[5]]) for r in ROWS])),
    "percent": lambda: save("s.csv", csv_text([(*r[:5], f"{100 * r[5]}%") for r in ROWS])),
    "US dates": lambda: save(
        "s.csv", csv_text([(f"3/{r[0][8:10]}/2026 6:00 AM", *r[1:]) for r in ROWS])
    ),
    "any order": lambda: save("s.csv", csv_text(ROWS[::-1])),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_same_alerts(driftd, spelling):
    clean = driftd("backtest", save("clean.csv", csv_text()), "--json").json

    assert [(a["suite"], a["opened_at"], a["onset_at"]) for a in clean["alerts"]] == [
        ("shop", "2026-03-16T06:00:00Z", "2026-03-15T06:00:00Z")
    ]
    assert driftd("backtest", SPELLINGS[spelling](), "--json").json == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,score\n2026-01-01,1\n2026-01-02,1\n2026-01-03,l\n", 's.csv:4: the value "l"'),
        ("time,value\n2026-01-01,inf\n", 's.csv:2: the value "inf"'),
        ("time,value\n\n2026-01-01,good\n", 's.csv:3: the value "good"'),
        ("time,metric,value\n2026-01-01,pass,85\n", "s.csv:2: the value 85 of pass is not a share"),
        ("time,metric,value\n2026-01-01,latency_s,-1\n", "s.csv:2: the value -1 of latency_s"),
        ("time,value\nyesterday,1\n", 's.csv:2: "yesterday" is not a time'),
        ("time,value\n03/04/26,1\n", "ambiguous; say which it is with --dates dmy or --dates mdy"),
        ('time,value\n2026-01-01,"1,250"\n', "--decimal comma or --decimal point"),
        ("time,value\n2026-01-01,0,5\n", "s.csv:2: 3 fields for 2 columns"),
        ("time,case,value\n2026-01-01,a", "s.csv:2: 2 fields for 3 columns"),
        ("day,score\n2026-01-01,1\n", 'expected a header with "time" and "value"'),
        ("time,value,value\n", 'two columns are named "value"'),
        ("time,value\n".encode("utf-16"), "not UTF-8 text"),
    ],
)
def test_a_bad_file_is_refused_with_its_row(driftd, content, message):
    outcome = driftd("backtest", save("s.csv", content))

    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize("name", ["s.parquet", "s.csv.gz", "s.jsonl"])
def test_a_file_that_is_not_what_its_name_says_is_refused(driftd, name):
    assert driftd("backtest", save(name, csv_text())).code == 2


def test_nan_in_parquet_is_unknown(driftd):
    duckdb.execute(
        "COPY (FROM (VALUES (DATE '2026-01-01', 1.0::DOUBLE), (DATE '2026-01-02', "
        "'nan'::DOUBLE)) t(time, value)) TO 's.parquet'"
    )

    assert "1 of the values are blank or NaN" in driftd("backtest", "s.parquet").err


def test_a_file_with_no_scores_has_no_data(driftd):
    outcome = driftd("backtest", save("s.csv", "time,value\n"))

    assert (outcome.code, outcome.out) == (0, "No data: the file has no scores.\n")


def test_an_error_row_or_a_blank_makes_its_result_unknown():
    rows = [
        ("a", "pass", 0),
        ("a", "error", 1),
        ("b", "pass", 1),
        ("b", "error", 0),
        ("c", "pass", ""),
    ]
    save(
        "s.csv",
        csv_text([("2026-01-01", *row) for row in rows], ("time", "case", "metric", "value")),
    )
    [history] = (each.history() for each in read_scores(Path("s.csv")).series())

    assert history.metrics["pass"].value.tolist() == [1]
    assert history.errors.value.tolist() == [1, 0, 1]


def test_backtest_can_write_the_report(driftd):
    outcome = driftd("backtest", save("s.csv", csv_text()), "--report", "out")

    assert "shop on m1: pass rate 100% -> 40%" in outcome.out
    assert "<svg" in Path("out/index.html").read_text()


@given(st.lists(st.text('0123456789-:/., ;"%eTZ\n', max_size=14), max_size=8))
def test_any_text_is_read_or_refused(cells):
    save("s.csv", "time,value\n" + "\n".join(f"{cell},1\n2026-01-01,{cell}" for cell in cells))
    try:
        histories = [each.history() for each in read_scores(Path("s.csv")).series()]
    except InputError as error:
        assert str(error).startswith("s.csv:")
    else:
        assert all(
            abs(seen.value).max() <= 1e15 for each in histories for seen in each.metrics.values()
        )


@pytest.mark.parametrize("missing", ["NaN", "nan", "N/A", "null", "None", "#DIV/0!", "-"])
def test_a_missing_value_is_unknown_and_the_others_are_read(driftd, missing):
    outcome = driftd("import", save("s.csv", csv_text([(*ROWS[0][:5], missing), *ROWS[1:]])))

    assert "1 of the values are blank or NaN" in outcome.out + outcome.err
    assert driftd("sql", "--json", "SELECT sum(passed), sum(unknown) FROM runs").rows == [[163, 1]]


@pytest.mark.parametrize(
    "table",
    [
        "Date,Time,value\n2026-03-14,06:30:00,0.5",
        "Time;Date;value\n6:30 AM;14.03.2026;0,5",
        "date,time,value\n2026-03-14 00:00:00,06:30,0.5",
        "date,time,value\n2026-03-14,2026-03-14T06:30:00Z,0.5",
        "timestamp,value\n1773469800000000000,0.5",
        "time,value\nSat Mar 14 2026 07:30:00 GMT+0100 (Central European Standard Time),0.5",
        "time,value\n2026-03-14 07:30:00 +0100 CET,0.5",
        "time,value\n2026-03-14 06:30:00.000000000 +0000 UTC m=+0.000123,0.5",
        "time,value\n2026-03-14 12:00:00 +0530 +0530,0.5",
        "time,value\n2026-03-14T07:30+01:00[Europe/Paris],0.5",
    ],
)
def test_times_as_programs_and_people_write_them(driftd, table):
    assert driftd("import", save("s.csv", table)).code == 0
    assert driftd("runs", "--json").json["runs"][0]["started_at"] == "2026-03-14T06:30:00Z"


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_column_for_each_metric(driftd, ending):
    save(
        "source.csv",
        "time,run_id,case,Pass,latency_s,note\n"
        "2026-03-14,1,a,true,1.5,fine\n2026-03-14,1,b,false,,slow\n2026-03-15,2,a,,,\n",
    )
    duckdb.execute(f"COPY (FROM 'source.csv') TO 's.{ending}'")
    outcome = driftd("import", f"s.{ending}")

    assert "ignored the columns run_id, note" in outcome.out + outcome.err
    query = "SELECT case_id, metric, value FROM scores ORDER BY ALL"
    assert driftd("sql", "--json", query).rows == [
        ["a", "error", 1], ["a", "latency_s", 1.5], ["a", "pass", 1], ["b", "pass", 0]
    ]  # fmt: skip
