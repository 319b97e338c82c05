import csv
import json
from pathlib import Path

import pytest

from driftd.store import Store
from driftd.store.imports import Imports
from tests.support.histories import other_tools_files, scores_file
from tests.support.world import START

ALL_SCORES = "SELECT * EXCLUDE run_id FROM scores ORDER BY ALL"
HEADER = "time,suite,model,case,metric,value\n"


def runs(driftd, *fields):
    return [tuple(run[f] for f in fields) for run in driftd("runs", "--json").json["runs"][::-1]]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl", "a.jsonl.gz", "it's [a].parquet"])
def test_an_export_imports_to_the_same_history(driftd, monkeypatch, name):
    names = ["=1+1", "'=x", "'tis", "-2", "@a", 'say "a,b";\nc', "你好", "007"]
    rows = [
        {"time": "2026-01-01T00:00:00.250001Z", "suite": "+s", "case": case, "metric": metric}
        | {"value": value, "repeat": repeat, "tags": ["=t", "u"]}
        for case in names
        for repeat in (0, 2, 10)
        for metric, value in [("pass", repeat % 4 // 2), ("gap", -0.1), ("error", int(repeat == 2))]
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    driftd("import", "in.jsonl")
    before = driftd("sql", ALL_SCORES, "--json").json, driftd("runs", "--json").json
    assert {row["case_id"] for row in before[0]["rows"]} == set(names)
    assert runs(driftd, "passed", "failed", "unknown") == [(8, 8, 8)]

    driftd("export", f"other/{name}")
    monkeypatch.chdir("other")
    driftd("import", name)

    assert (driftd("sql", ALL_SCORES, "--json").json, driftd("runs", "--json").json) == before
    assert driftd("sql", "SELECT DISTINCT tags FROM results", "--json").json["rows"] == [
        {"tags": ["=t", "u"]}
    ]


def test_exported_names_stay_text_in_a_spreadsheet(driftd, write):
    driftd("import", write("s.csv", f"{HEADER}2026-01-01,=a,+b,@c,-d,-1\n"))

    [row] = csv.DictReader(driftd("export").out.splitlines())

    names = [row[key] for key in ("suite", "model", "case", "metric", "value")]
    assert names == ["'=a", "'+b", "'@c", "'-d", "-1.0"]


def test_a_store_s_own_export_adds_nothing_to_it(driftd, world):
    world.configure()
    world.advance(2)
    other_tools_files()
    driftd("import", ".")
    before = driftd("sql", ALL_SCORES, "--json").json

    driftd("export", "all.csv")

    assert "0 new runs" in driftd("import", "all.csv").out
    assert driftd("sql", ALL_SCORES, "--json").json == before


def test_a_later_file_adds_to_a_run_but_replaces_nothing(driftd, write):
    driftd("import", write("a.csv", f"{HEADER}2026-01-02,s,m,a,pass,1\n2026-01-02,s,m,b,x,3\n"))
    rows = ("01,s,m,a,pass,0", "02,s,m,a,pass,0", "02,s,m,b,pass,0", "02,s,m,c,pass,1")

    said = driftd("import", write("b.csv", HEADER + "".join(f"2026-01-{r}\n" for r in rows))).out

    assert "2 values joined" in said
    assert "left out 1 value at odds" in said
    assert runs(driftd, "passed", "failed", "unknown") == [(0, 1, 0), (2, 1, 0)]
    [history] = driftd("history", "--json").json["histories"]
    assert [run["started_at"][:10] for run in history["runs"]] == ["2026-01-01", "2026-01-02"]


def test_rows_that_repeat_a_case_are_its_repeats(driftd, write):
    driftd(
        "import", write("s.csv", HEADER + "".join(f"2026-01-01,s,m,a,pass,{v}\n" for v in "101"))
    )

    assert runs(driftd, "passed", "failed") == [(2, 1)]


def test_a_file_of_run_means_shows_its_own_rates(driftd, write):
    driftd("import", write("s.csv", "time,metric,value\n2026-01-01,pass,85%\n2026-01-02,pass,1\n"))

    assert runs(driftd, "pass_rate") == [(0.85,), (1,)]


@pytest.mark.parametrize(
    ("metrics", "options", "expected"),
    [
        (["score", "answered"], [], (1, 0)),
        (["answered"], [], (1, 0)),
        (["refused"], [], (0, 1)),
        (["answered", "toxic"], [], (0, 1)),
        (["answered", "toxic"], ["--pass-metric", "Answered"], (1, 0)),
    ],
)
def test_without_pass_a_metric_stands_in_only_if_it_is_clear_which(
    driftd, write, metrics, options, expected
):
    rows = "".join(f"2026-01-01,s,m,a,{metric},1\n" for metric in metrics)

    driftd("import", write("s.csv", HEADER + rows), *options)

    assert runs(driftd, "passed", "unknown") == [expected]


def test_an_import_says_whether_the_history_drifts(driftd):
    bad, good = (
        scores_file("a.csv", [0] * 20 + [6] * 5, START),
        scores_file("b.csv", [0] * 25, START, "x"),
    )

    histories = driftd("import", bad, good, "--json").json["histories"]

    assert [each["state"] for each in histories] == ["drifting", "steady"]


def test_an_import_that_is_interrupted_stores_nothing(driftd, write, monkeypatch):
    add = Imports.add_scores

    def interrupted(self, table, *more):
        if table.suite == "second":
            raise KeyboardInterrupt
        return add(self, table, *more)

    monkeypatch.setattr(Imports, "add_scores", interrupted)
    path = write("s.csv", f"{HEADER}2026-01-01,first,m,a,pass,1\n2026-01-01,second,m,a,pass,1\n")

    assert driftd("import", path).code != 0
    assert Store(Path(".driftd")).series.all() == []
