import json
import random
from datetime import timedelta
from pathlib import Path

import pytest

import driftd as sdk
from driftd.monitoring.publish import publish
from tests.support import otlp
from tests.support.feeds import SHOP, hours_of_scores, post, post_rows, rows_at
from tests.support.world import START


@pytest.fixture
def shop(world):
    report = {"trace_url": "https://traces.example/{{ trace_id }}"}
    world.configure(monitors={"shop": SHOP}, listen="127.0.0.1:4318", report=report)
    return world


def sizes(world):
    return [run.passed + run.failed for run in world.runs]


def stored(driftd, condition="true"):
    return driftd("sql", f"SELECT count(*) FROM scores WHERE {condition}", "--json").rows[0][0]


def test_a_window_closes_after_its_end_and_one_with_too_few_scores_waits(shop, driftd):
    post_rows(shop, rows_at(START, 25) + rows_at(START + timedelta(hours=1), 5))
    shop.advance(2)
    assert sizes(shop) == []

    shop.advance(2)
    assert (sizes(shop), shop.status.monitors[0].waiting) == ([25], 5)
    assert stored(driftd) == 30

    post_rows(shop, rows_at(shop.now, 15))
    shop.advance(3)
    assert sizes(shop) == [25, 20]
    assert [run.started_at for run in shop.runs] == [START, START + timedelta(hours=1)]


def test_late_scores_join_the_next_run_or_make_one_of_their_own(shop):
    post_rows(shop, rows_at(START, 20))
    shop.advance(3)
    post_rows(shop, rows_at(START, 30, 0) + rows_at(shop.now, 5))
    shop.advance(3)
    assert sizes(shop) == [20, 35]

    post_rows(shop, rows_at(START, 40, 0))
    shop.advance(3)
    assert sizes(shop) == [20, 35, 40]


def test_a_batch_that_is_sent_again_is_counted_once_also_after_its_window(shop, driftd):
    rows = rows_at(START, 20)
    records = [otlp.evaluation(START.timestamp(), 1.0, call=n) for n in range(20)]
    for _ in range(2):
        for _ in range(2):
            assert post_rows(shop, rows).status == 200
            assert post(shop, "/v1/logs", otlp.logs(records)).status == 200
        shop.tick(3)
    # A collector may also put the same records in other batches.
    post(shop, "/v1/logs", otlp.as_json(otlp.logs(records[5:9])), "application/json")
    shop.advance()

    assert stored(driftd) == 40


def test_a_crash_after_the_commit_stores_nothing_twice(shop, driftd):
    post_rows(shop, rows_at(START, 20))
    files = {path: path.read_bytes() for path in shop.store.inbox.sizes()}
    shop.advance(3)
    for path, content in files.items():
        path.write_bytes(content)
    shop.advance()

    assert (stored(driftd), shop.store.inbox.sizes()) == (20, {})


def test_a_damaged_file_in_the_inbox_is_told_and_holds_up_no_other(shop, driftd):
    for hour in range(3):
        post_rows(shop, rows_at(START + timedelta(hours=hour), 20))
    [*shop.store.inbox.sizes()][1].write_text('[{"id":')
    shop.tick()

    assert stored(driftd) == 40
    assert "set it aside" in shop.summaries[0]


def test_a_very_full_window_is_split(shop):
    for part in range(3):
        post_rows(shop, rows_at(START + timedelta(minutes=part), 7000))
    shop.advance(3)

    assert sizes(shop) == [10_000, 10_000, 1000]
    assert len({run.started_at for run in shop.runs}) == 3


def hour_of_traffic(world, chance, rate_of_v2, first_call):
    calls = {first_call + n: chance.choice(["v1", "v2"]) for n in range(200)}
    at = world.now.timestamp() + 60
    said = {"gen_ai.output.messages": "ZEBRA", "user.email": "ZEBRA"}
    spans = [otlp.model_call(at, n, more={"prompt.version": v, **said}) for n, v in calls.items()]
    post(world, "/v1/traces", otlp.traces(spans))
    rates = {"v1": 0.9, "v2": rate_of_v2}
    scores = [otlp.evaluation(at, chance.random() < rates[v], call=n) for n, v in calls.items()]
    post(world, "/v1/logs", otlp.logs(scores))
    world.advance()


def test_a_score_takes_the_attributes_of_its_call_and_the_incident_names_one(shop, driftd):
    chance = random.Random(1)
    for hour in range(22):
        hour_of_traffic(shop, chance, 0.9 if hour < 14 else 0.4, 1000 * hour)
    publish(shop.project, shop.store, shop.now)

    [alert], [incident] = shop.hook.bodies[:1], shop.incidents
    assert "come from version `v2`" in alert["text"]
    assert (
        "https://traces.example/0000" in Path(f"reports/incidents/{incident.id}.html").read_text()
    )
    assert not any(b"ZEBRA" in p.read_bytes() for p in Path(".driftd").rglob("*") if p.is_file())


def test_text_is_stored_if_asked_for(world, driftd):
    world.configure(monitors={"shop": SHOP | {"keep_text": True}}, listen="127.0.0.1:4318")
    messages = json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": "Hello"}]}])
    more = {"gen_ai.output.messages": messages}
    post(
        world,
        "/v1/traces",
        otlp.traces([otlp.model_call(START.timestamp(), n, more=more) for n in range(20)]),
    )
    world.advance(3)

    assert driftd("sql", "SELECT DISTINCT reply FROM results", "--json").rows == [["Hello"]]


def test_failing_calls_are_an_outage(shop):
    for hour in range(4):
        failing = {"error.type": "RateLimitError"}
        spans = [
            otlp.model_call(shop.now.timestamp(), 99 * hour + n, more=failing) for n in range(20)
        ]
        post(shop, "/v1/traces", otlp.traces(spans))
        shop.advance()

    assert "the application reports errors" in shop.summaries[0]
    assert "RateLimitError" in shop.hook.bodies[0]["text"]


def test_a_sender_that_catches_up_has_not_stopped_until_it_does(shop):
    for hour in range(-100, -70):
        post_rows(shop, rows_at(START + timedelta(hours=hour), 20))
        if hour % 10 == 9:
            shop.tick(minutes=1)
    assert shop.summaries == []

    shop.tick(2, minutes=5 * 60)
    assert shop.summaries == ["scores are not arriving, so drift would go unseen"]


def test_a_metric_that_stops_while_others_arrive_makes_the_monitor_blind(shop):
    for hour in range(40):
        rows = rows_at(shop.now, 20, 0.5, metric="latency_s")
        post_rows(shop, rows + rows_at(shop.now, 20) * (hour < 30))
        shop.advance()
    shop.tick()

    assert shop.status.monitors[0].state == "blind"
    assert "others arrive, but no pass" in shop.hook.bodies[0]["text"]


@pytest.mark.parametrize(
    ("service", "environment", "reason"),
    [("shoq", None, 'there is no monitor \\"shoq\\"'), ("shop", "staging", "has no target")],
)
def test_scores_for_nobody_are_refused_in_the_reply_and_shown_in_status(
    shop, service, environment, reason
):
    request = otlp.logs([otlp.evaluation(START.timestamp(), 1.0)] * 3, service, environment)
    page = post(shop, "/v1/logs", otlp.as_json(request), "application/json")
    shop.service.intake.note_refusals()

    assert (page.status, json.loads(page.body)["partialSuccess"]["rejectedLogRecords"]) == (
        200,
        "3",
    )
    assert reason.encode() in page.body
    assert [each.count for each in shop.status.refusals] == [3]


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"value": 85}, "not from 0 to 1"),
        ({"value": "good"}, "not a usable number"),
        ({"time": "2099-01-01"}, "in the future"),
        ({"suite": "other"}, "there is no monitor"),
    ],
)
def test_one_wrong_row_refuses_its_request_and_names_the_line(shop, wrong, reason):
    rows = rows_at(START, 3)
    page = post_rows(shop, [rows[0], rows[1] | wrong, rows[2]])

    message = json.loads(page.body)["message"]
    assert (page.status, message[:7], shop.store.inbox.sizes()) == (400, "line 2:", {})
    assert reason in message


def test_the_limit_on_metrics_holds_through_a_restart(shop):
    post_rows(shop, [row | {"metric": f"m{n}"} for n, row in enumerate(rows_at(START, 50))])
    shop.tick(3)
    shop.service.intake.load_metrics()

    assert b"at most 50 metrics" in post_rows(shop, rows_at(START, 1, metric="m50")).body
    assert post_rows(shop, rows_at(START, 1, metric="m49") + rows_at(START, 1)).status == 200


def test_scores_are_kept_when_an_attribute_or_the_tags_have_too_many_values(shop, driftd):
    rows = [r | {"prompt.version": n, "tags": f"t{n}"} for n, r in enumerate(rows_at(START, 1200))]
    notes = json.loads(post_rows(shop, rows).body)["notes"]
    shop.advance(3)

    assert len(notes) == 2
    sql = "SELECT count(*), count(DISTINCT attributes), count(DISTINCT tags) FROM results"
    assert driftd("sql", sql, "--json").rows == [[1200, 1001, 101]]


def test_senders_are_told_to_retry_while_the_inbox_is_full_or_cannot_be_written(shop, monkeypatch):
    Path(".driftd").mkdir(exist_ok=True)
    Path(".driftd/inbox").touch()
    assert post_rows(shop, rows_at(START, 1)).status == 503

    Path(".driftd/inbox").unlink()
    post_rows(shop, rows_at(START, 1))
    monkeypatch.setattr("driftd.monitoring.intake.MOST_WAITING_BYTES", 10)
    shop.restart()
    assert post_rows(shop, rows_at(START, 2)).status == 503


def test_imported_and_logged_scores_share_one_window(shop, driftd, write):
    rows = [
        r | {"suite": "shop", "model": "live", "case": f"c{n}"}
        for n, r in enumerate(rows_at(START, 12))
    ]
    write("scores.jsonl", "\n".join(map(json.dumps, rows)))
    assert "12 scores will join a later run" in driftd("import", "scores.jsonl").out
    for _ in range(12):
        sdk.log_score("shop", False, time=START)
    assert "12 scores had been stored before" in driftd("import", "scores.jsonl").out

    assert [(run.passed, run.failed) for run in shop.runs] == [(12, 12)]
    assert stored(driftd, "case_id = 'c7'") == 1


def test_older_scores_that_are_imported_later_get_runs_at_their_own_times(shop, driftd, write):
    for day in (2, 0, 1):
        rows = rows_at(START + timedelta(days=day), 20, suite="shop", model="live")
        write(f"{day}.jsonl", "\n".join(map(json.dumps, rows)))
        driftd("import", f"{day}.jsonl")

    series = shop.store.series.monitored()["shop", "live"]
    days = [(run.started_at - START).days for run in shop.store.runs.of_series(series)]
    assert (days, series.analysed_count) == ([0, 1, 2], 3)


def test_an_id_that_is_used_again_at_another_time_is_another_score(shop, driftd):
    for hour, value in ((0, 1), (1, 0), (1, 0)):
        rows = rows_at(START + timedelta(hours=hour), 20, value)
        post_rows(shop, [row | {"id": f"q{n}"} for n, row in enumerate(rows)])
    for minutes in (0, 5, 60, 0):
        shop.now += timedelta(minutes=minutes)
        post_rows(shop, [{"id": "no time", "metric": "n", "value": 1}])
    shop.advance(4)

    assert (stored(driftd, "metric = 'pass'"), stored(driftd, "metric = 'n'")) == (40, 2)


def test_importing_the_monitors_own_export_adds_nothing(shop, driftd):
    post_rows(
        shop,
        rows_at(START, 15) + rows_at(START, 15, None) + rows_at(shop.now + timedelta(hours=1), 3),
    )
    shop.advance(4)
    driftd("export", "all.csv")
    driftd("import", "all.csv")

    assert stored(driftd) == 33


def test_failing_scores_that_cannot_be_read_do_not_pass_for_health(shop):
    for hour in range(16):
        labels = ["pass"] * 24 + ["fail" if hour < 11 else "hallucinated"] * 16
        at = shop.now.timestamp()
        post(shop, "/v1/logs", otlp.logs([otlp.evaluation(at, each) for each in labels]))
        shop.advance()

    assert "a score of pass cannot be read" in shop.hook.bodies[0]["text"]


def test_the_last_known_level_stays_as_it_was_when_the_scores_stopped(shop):
    hours_of_scores(shop, 14, 38)
    for good in (18, 22, 18, 22, 18, 22):
        hours_of_scores(shop, 1, good)
    for _ in range(18):
        post_rows(shop, rows_at(shop.now, 20, metric="other"))
        shop.advance()

    [incident] = shop.incidents
    assert (incident.now.value, incident.now.runs, incident.now.is_current) == (0.5, 6, False)


def test_two_services_in_one_environment_are_not_said_to_share_a_model(world):
    world.configure(monitors={"shop": SHOP, "bank": SHOP}, listen="127.0.0.1:4318")
    hours_of_scores(world, 14, 38, suite="shop")
    hours_of_scores(world, 6, 20, suite="shop")

    [alert] = (each for each in world.hook.bodies if each["type"] == "incident.opened")
    assert "same model" not in alert["text"]


def test_an_imported_incident_names_its_attribute_and_secrets_are_masked(world, driftd, write):
    world.configure(monitors={"shop": SHOP | {"keep_text": True}})
    write(".env", "SHOP_KEY=sk-hush-4242-hush")
    rows = [
        row | {"prompt.version": f"v{1 + (hour >= 12)}", "reply": "Use sk-hush-4242-hush"}
        for hour in range(16)
        for row in rows_at(START + timedelta(hours=hour), 20, int(hour < 12))
    ]
    write("scores.jsonl", "\n".join(map(json.dumps, rows)))
    driftd("import", "scores.jsonl", "--monitor", "shop")

    assert world.incidents[0].attribute.value == "v2"
    assert driftd("sql", "SELECT DISTINCT reply FROM results", "--json").rows == [["Use [secret]"]]


def test_a_rename_carries_over_the_scores_in_the_inbox(shop, driftd):
    sdk.log_score("shop", True)
    shop.configure(monitors={"mall": SHOP})
    driftd("rename", "monitor", "shop", "mall")

    assert shop.status.monitors[0].waiting == 1


def test_a_time_in_the_wrong_unit_is_refused(shop):
    page = post(shop, "/v1/logs", otlp.logs([otlp.evaluation(1.6, 1.0)]))

    assert (b"before 2001" in page.body, shop.store.inbox.sizes()) == (True, {})
