import csv
import json
import random
from datetime import timedelta
from pathlib import Path

import duckdb
import pytest

from driftd.core import iso
from tests.support.world import START


def langfuse_rows(hours=30, falls_at=24):
    chance = random.Random(1)
    for number in range(60 * hours):
        passed = chance.random() < (0.95 if number < 60 * falls_at else 0.5)
        row = {"id": f"s{number}", "traceId": f"t{number}", "source": "EVAL", "name": "correct"}
        row |= {"timestamp": iso(START + timedelta(minutes=number)), "dataType": "BOOLEAN"}
        row |= {"value": int(passed), "stringValue": str(passed), "comment": 'He said "no",\nthen'}
        yield row | {"traceTags": ["shop", "eu"], "environment": "production"}
    for name, label in (("topic", "billing"), ("verdict", "pass")):
        kind = {"id": name, "name": name, "dataType": "CATEGORICAL", "value": 0}
        yield row | kind | {"stringValue": label, "traceTags": [], "environment": "production"}


def save(name, rows):
    path, rows = Path(name), [*rows]
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            for row in rows:
                writer.writerow(
                    {k: json.dumps(v) if isinstance(v, list) else v for k, v in row.items()}
                )
    elif path.suffix == ".parquet":
        save("rows.jsonl", rows)
        duckdb.sql(f"COPY (FROM read_json('rows.jsonl')) TO '{name}'")
    else:
        path.write_text(
            json.dumps(rows, indent=1)
            if path.suffix == ".json"
            else "\n".join(map(json.dumps, rows))
        )
    return name


def as_in_blob_storage(rows):
    names = {"traceId": "trace_id", "dataType": "data_type", "stringValue": "string_value"}
    return ({names.get(key, key): value for key, value in row.items()} for row in rows)


@pytest.mark.parametrize("form", [iter, as_in_blob_storage])
@pytest.mark.parametrize("name", ["scores.csv", "scores.json", "scores.jsonl", "scores.parquet"])
def test_a_langfuse_export_is_read_as_it_is(driftd, name, form):
    save(name, form(langfuse_rows()))

    replayed = driftd("backtest", name, "--json")
    assert [(each["model"], each["runs"]) for each in replayed.json["histories"]] == [
        ("production", 30)
    ]
    assert [each["metric"] for each in replayed.json["alerts"]] == ["correct"]
    assert "categories or text: topic" in replayed.err

    for _ in range(2):
        driftd("import", name)
    sql = "SELECT metric, count(*), max(value) FROM scores GROUP BY 1 ORDER BY 1"
    assert driftd("sql", sql, "--json").rows == [["correct", 1800, 1], ["verdict", 1, 1]]
    sql = "SELECT tags FROM results WHERE trace_id = 't7'"
    assert driftd("sql", sql, "--json").rows == [[["eu", "shop"]]]


def test_overlapping_exports_feed_a_monitor_without_doubles(driftd, write):
    write("driftd.yaml", "monitors: {shop: {targets: [live], window: 1h, pass_metric: correct}}")
    rows = [*langfuse_rows()][:-2]
    for part in (rows[:1000], rows[700:]):
        driftd("import", save("export.csv", part), "--monitor", "shop")

    assert driftd("sql", "SELECT sum(passed + failed) FROM runs", "--json").rows == [[1800]]
    assert "shop on live: pass rate 9" in driftd("status").out


@pytest.mark.parametrize("name", ["theirs.csv", "theirs.jsonl", "theirs.parquet"])
def test_the_error_for_a_missing_column_shows_the_mapping_that_works(driftd, name):
    days = (iso(START + timedelta(days=n)) for n in range(12))
    save(name, ({"Created At": day, "rating": 0.5, "model": "m", "Kind": "tone"} for day in days))

    assert "--columns time=created_at" in driftd("backtest", name).err

    driftd("import", name, "--columns", "time=Created At,value=rating,metric=kind")
    assert driftd("sql", "SELECT metric, count(*) FROM scores GROUP BY 1", "--json").rows == [
        ["tone", 12]
    ]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [("value=points", 'has no column "points"'), ("rating=value", "that on the left is one of")],
)
def test_a_wrong_mapping_is_named(driftd, mapping, message):
    save("theirs.csv", [{"time": "2021-01-04", "value": 1, "rating": 0.5}])

    assert message in driftd("backtest", "theirs.csv", "--columns", mapping).err


def test_a_mapped_column_replaces_the_one_that_has_its_name(driftd):
    save("theirs.csv", [{"time": "2021-01-04", "value": 1, "rating": 0.5}])
    driftd("import", "theirs.csv", "--columns", "value=rating")

    assert driftd("sql", "SELECT value FROM scores", "--json").rows == [[0.5]]


def test_a_langfuse_export_without_rows_has_no_data(driftd, write):
    write("scores.csv", ",".join(next(langfuse_rows())))

    assert "No data" in driftd("backtest", "scores.csv").out
