"""A monitor that runs without any error, and still could not see drift, is not green."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import driftd as sdk
from driftd.monitoring.blind_spots import longest_pause
from driftd.workflows.destinations import ImportScope
from driftd.workflows.importing import Importer, ReadOptions
from tests.support.histories import scores_file
from tests.support.servers import Answer
from tests.support.world import HEALTHY, START, down, failing

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def feed(world, monitor, runs):
    importer = Importer(world.project, world.store, ImportScope(), ReadOptions(), world.now)
    [source] = importer.sources([scores_file("s.csv", [0] * runs, world.now, monitor)])
    assert importer.import_file(source, lambda _: None)


def states(world):
    return [each.state for each in world.status.monitors]


def test_each_feed_that_stops_is_told_once_and_again_when_it_resumes(world):
    world.configure(monitors={name: {"targets": ["prod"]} for name in ("one", "two")})
    feed(world, "one", 30)
    for _ in range(6):
        feed(world, "two", 30)
        world.tick()
    assert states(world) == ["blind", "steady"]
    assert world.status.exit_code == 3
    [page] = Path("reports/monitors").glob("one*prod*.html")
    assert "one on prod: blind" in page.read_text()

    world.tick(6)
    feed(world, "one", 1)
    world.tick()

    stopped = "scores are not arriving, so drift would go unseen"
    assert world.summaries == [stopped, stopped, "scores are arriving again"]
    assert "one on prod: none since" in json.dumps(world.hook.bodies[0])
    assert states(world) == ["steady", "blind"]

    world.configure(monitors={"one": {"targets": ["prod"]}})
    world.tick()
    assert (len(world.summaries), world.status.problems) == (3, ())


def test_a_feed_that_never_begins_is_told(world):
    world.configure(monitors={"one": {"targets": ["prod"], "longest_pause": "1d"}})
    world.tick(3, minutes=11 * 60)
    assert (states(world), world.summaries) == (["blind"], [])

    world.tick(2)
    assert "one on prod: none has ever arrived, in over 24 hours" in json.dumps(world.hook.bodies)
    feed(world, "one", 30)
    world.tick()
    assert (states(world), len(world.summaries)) == (["steady"], 2)


def test_a_case_that_never_has_a_score_in_a_feed_without_verdicts_is_told(world, driftd):
    world.configure(monitors={"one": {"targets": ["prod"]}})
    rows = [
        f"{(world.now - run * HOUR).isoformat()},one,prod,{case},{value}"
        for run in range(10)
        for case, value in (("a", 0.7), ("b", 0.8), ("c", 0.9), ("lost", ""))
    ]
    Path("s.csv").write_text("\n".join(["time,suite,model,case,value", *rows]))
    assert driftd("import", "s.csv").code == 0
    world.tick()

    assert states(world) == ["blind"]
    assert "1 case (lost)" in json.dumps(world.hook.bodies)


def test_the_longest_pause_can_be_set(world):
    world.configure(monitors={"one": {"targets": ["prod"], "longest_pause": "3d"}})
    feed(world, "one", 30)
    world.tick(2, minutes=34 * 60)
    assert states(world) == ["steady"]

    world.now += 5 * HOUR
    assert states(world) == ["blind"]


OFFICE = [START + n * HOUR for n in range(24 * 12) if n % 24 < 9 and n // 24 % 7 < 5]


@pytest.mark.parametrize(
    ("times", "least", "most"),
    [
        ([START], 7 * DAY, 7 * DAY),
        ([START + n * HOUR for n in range(5)], DAY, DAY),
        ([START + n * HOUR for n in range(100)], 2 * HOUR, 6 * HOUR),
        ([START + n * DAY for n in range(5)], 3 * DAY, 5 * DAY),
        ([START + n * 7 * DAY for n in range(5)], 14 * DAY, 30 * DAY),
        (OFFICE, 3 * DAY, 7 * DAY),
        ([START + n * DAY for n in (*range(10), *range(70, 80))], 3 * DAY, 7 * DAY),
    ],
)
def test_a_feed_may_rest_as_its_rhythm_shows_but_not_as_long_as_its_last_fault(times, least, most):
    assert least <= longest_pause(times) <= most


def test_times_in_the_future_are_refused(world, driftd):
    world.configure(monitors={"support": {"targets": ["prod"]}})
    next_year = datetime.now(UTC) + 365 * DAY
    done = driftd("import", str(scores_file("s.csv", [0] * 3, next_year)))

    assert done.code == 2
    assert "s.csv:2" in done.err
    assert "is in the future" in done.err
    with pytest.raises(ValueError, match="is in the future"):
        sdk.log_score("support", True, time=next_year)
    assert world.runs == []


def refusing_two(status):
    return lambda request: Answer(status, "no tools here") if request.prompt < "2" else "yes"


@pytest.mark.parametrize(("status", "runs"), [(400, 2), (500, 8)])
def test_cases_that_are_never_evaluated_are_told_until_they_are(world, driftd, status, runs):
    world.configure()
    world.tick(runs - 1, refusing_two(status))
    assert world.summaries == []

    world.tick(2)
    doctor = driftd("doctor")
    assert doctor.code != 0
    assert "2 cases (q0, q1)" in " ".join(doctor.out.split())
    assert states(world) == ["blind"]

    # One run without any answer shows nothing about them.
    world.tick(1, down)
    world.tick(1, refusing_two(status))
    world.tick(1, HEALTHY)
    assert world.summaries == [
        "some cases are never evaluated, so drift in them would go unseen",
        "the cases that were never evaluated are fixed or gone",
    ]
    assert world.hook.bodies[1]["timestamp"].startswith(f"{world.now - HOUR:%Y-%m-%dT%H}")


def test_a_monitor_that_fails_everything_from_the_start_is_told(world):
    world.configure()
    world.tick(10, failing(10))
    assert (states(world), world.summaries) == (
        ["blind"],
        ["every result fails, so no drop could be seen"],
    )

    world.tick(1, HEALTHY)
    assert world.summaries[1:] == ["some results pass again"]


def test_a_collapse_is_one_alert_and_no_blind_spot(world):
    world.configure()
    world.tick(9, HEALTHY)
    world.tick(5, failing(10))

    assert (world.told, world.status.is_working) == (["opened"], True)


def test_a_cache_that_replays_replies_is_told(world):
    def cached(request):
        message = {"role": "assistant", "content": "yes"}
        body = {"id": f"reply-{request.prompt}", "created": 1, "choices": [{"message": message}]}
        return Answer(200, body)

    world.configure()
    world.tick(3, cached)
    world.tick(1, HEALTHY)

    assert states(world) == ["blind"]
    assert world.summaries == ["a cache is replaying old replies, so drift would go unseen"]
    assert "a cache is replaying" in Path("reports/index.html").read_text().lower()


def test_a_monitor_whose_runs_have_stopped_is_not_steady(world):
    world.configure()
    world.advance(9, HEALTHY)
    assert states(world) == ["steady"]

    world.now += DAY
    assert states(world) == ["overdue"]


def feed_daily(world, days, *metrics):
    for _ in range(days):
        rows = [f"{world.now:%FT%TZ},q{n},{name},1" for n in range(5) for name in metrics]
        Path("one.csv").write_text("\n".join(["time,case,metric,value", *rows]))
        scope = ImportScope(monitor="one")
        importer = Importer(world.project, world.store, scope, ReadOptions(), world.now)
        assert importer.import_file(*importer.sources([Path("one.csv")]), lambda _: None)
        world.tick(minutes=24 * 60)


def test_a_floor_on_a_metric_that_a_feed_never_has_is_told_until_it_comes(world):
    world.configure(monitors={"one": {"targets": ["prod"], "floors": {"helpfull": 0.5}}})
    feed_daily(world, 10, "pass", "helpful")
    assert (states(world), len(world.summaries)) == (["blind"], 1)
    assert "no value of helpfull" in world.hook.bodies[0]["text"]

    feed_daily(world, 1, "pass", "helpful", "helpfull")
    assert world.summaries[1:] == ["the floors and ceilings have values again"]


def test_a_metric_that_stops_in_a_feed_without_a_window_is_told(world):
    world.configure(monitors={"one": {"targets": ["prod"]}})
    feed_daily(world, 10, "pass", "helpful")
    feed_daily(world, 3, "helpful")
    assert world.summaries == []

    feed_daily(world, 3, "helpful")
    assert (states(world), len(world.summaries)) == (["blind"], 1)
    assert "others arrive, but no pass" in world.hook.bodies[0]["text"]


def test_a_ceiling_on_a_metric_that_the_provider_never_reports_is_told(world):
    world.configure(monitor={"ceilings": {"reasoning_tokens": 500}, "floors": {"pass": 0.5}})
    world.tick(7)
    assert world.summaries == []

    world.tick(3)
    assert (states(world), len(world.summaries)) == (["blind"], 1)
    assert "no value of reasoning_tokens" in world.hook.bodies[0]["text"]


def test_stored_runs_with_a_date_in_the_future_hide_no_later_drop(world):
    world.configure(monitors={"one": {"targets": ["prod"]}})
    feed(world, "one", 30)
    ahead = "UPDATE runs SET started_at = started_at + INTERVAL 1 YEAR WHERE number >= 24"
    world.store.database.change(ahead)

    world.now += timedelta(hours=4)
    importer = Importer(world.project, world.store, ImportScope(), ReadOptions(), world.now)
    [source] = importer.sources([scores_file("s.csv", [8] * 4, world.now, "one")])
    importer.import_file(source, lambda _: None)
    world.tick()

    assert (states(world), world.told) == (["drifting"], ["opened"])


def test_a_feed_that_stops_is_told_although_it_had_lost_a_metric_before(world):
    world.configure(monitors={"one": {"targets": ["prod"]}})
    feed_daily(world, 10, "pass", "helpful")
    feed_daily(world, 6, "helpful")
    world.tick(7, minutes=24 * 60)

    assert [each.partition(",")[0] for each in world.summaries] == [
        "the scores of a metric are not arriving",
        "scores are not arriving",
    ]


def test_a_monitor_that_is_now_fed_is_not_overdue_for_its_old_schedule(world):
    world.configure()
    world.tick(10)
    world.configure(monitors={"support": {"targets": ["prod"], "longest_pause": "3d"}})
    world.now += DAY

    assert (states(world), world.status.exit_code) == (["steady"], 0)
