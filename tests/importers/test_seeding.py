import json
import signal
from datetime import timedelta
from pathlib import Path

import pytest

from driftd.core import system_clock
from driftd.workflows.destinations import ImportScope
from driftd.workflows.importing import Importer, ReadOptions
from driftd.workflows.incident_actions import accept
from tests.support.histories import scores_file
from tests.support.processes import wait_until
from tests.support.world import START, failing, write_project, yes_suite

PAST_INCIDENT = [0] * 20 + [6] * 4 + [0] * 30
FED = {"suite": [], "schedule": None, "targets": ["app"]}


def seed(world, story, end=START, monitor="support", **names):
    importer = Importer(
        world.project, world.store, ImportScope(monitor=monitor), ReadOptions(), world.now
    )
    [source] = importer.sources([scores_file("old.csv", story, end, **names)])
    importer.import_file(source, lambda _: None)
    assert importer.problems == []


def test_a_seeded_monitor_needs_no_time_to_learn(world):
    world.configure()
    seed(world, [0] * 30, suite="older name", model="shop-1")

    world.advance(3, failing(6))

    assert world.told == ["opened"]
    [series] = world.store.series.all()
    assert len(world.store.history(series).cases) == 10
    assert all(result.version for result in world.store.runs.load(world.runs[-1].id).results)


def test_editing_a_seeded_case_still_restarts_it(world):
    world.configure()
    seed(world, [0] * 5)
    world.advance(1)
    suite = yes_suite()
    suite["cases"][0]["prompt"] = "new"

    world.configure(suite=suite)
    world.advance(1)

    assert len(world.store.history(world.store.series.all()[0]).cases) == 11


@pytest.mark.parametrize("runs_before", [0, 3])
def test_incidents_that_are_over_are_recorded_and_alert_nobody(world, runs_before):
    world.configure()
    world.advance(runs_before)

    seed(world, PAST_INCIDENT)
    seed(world, PAST_INCIDENT)
    world.advance(2)

    assert [each.ending.what for each in world.incidents] == ["recovered"]
    assert world.told == []
    [series] = world.store.series.all()
    times = world.store.history(series).times_s.tolist()
    assert (len(times), times) == (len(PAST_INCIDENT) + runs_before + 2, sorted(times))


@pytest.mark.parametrize(("days_ago", "told"), [(0, ["opened"]), (90, [])])
def test_an_incident_that_is_still_open_is_news_only_if_it_is_recent(world, days_ago, told):
    world.configure()

    seed(world, [0] * 20 + [6] * 4, START - timedelta(days=days_ago))
    world.advance(1, failing(6))

    assert world.told == told
    assert world.status.monitors[0].state == "drifting"


def test_an_open_incident_is_not_doubled_and_still_resolves(world):
    world.configure()
    world.advance(9, failing(0))
    world.advance(3, failing(6))
    [before] = world.incidents

    seed(world, [0] * 30)
    assert world.incidents == [before]
    world.advance(15, failing(0))

    assert world.told == ["opened", "resolved"]
    assert [each.id for each in world.incidents] == [before.id]


def test_an_accepted_level_stays_accepted(world):
    world.configure()
    world.advance(9, failing(0))
    world.advance(3, failing(6))
    accept(world.project, world.store, "support", world.now - timedelta(minutes=1))
    world.advance(2)
    before = world.incidents

    seed(world, [0] * 30)
    world.advance(8)

    assert world.incidents == before
    assert world.told == ["opened", "resolved"]


def test_a_monitor_with_no_suite_watches_what_is_imported_under_its_name(world):
    world.configure(monitor=FED)
    seed(world, [0] * 20, START - timedelta(hours=4), None, model="app")
    world.advance(1)
    assert (world.status.monitors[0].state, world.told) == ("steady", [])

    seed(world, [0] * 20 + [6] * 4, START, None, model="app")
    world.advance(1)

    assert world.told == ["opened"]
    assert world.model.requests == []


def test_every_command_copes_with_a_monitor_that_has_no_suite(driftd, model, hook):
    write_project(model, hook, monitor=FED)
    for command in (["plan"], ["status"], ["tick", "--force"], ["doctor"], ["report"]):
        assert driftd(*command).code == 0, command
    driftd("import", scores_file("s.csv", [0, 1] * 20, START, model="app"))

    [plan] = driftd("plan", "--json").json["plans"]

    assert [option["runs_per_day"] for option in plan["options"]] == [24]
    assert "has no suite" in driftd("run", "support").err


def test_a_running_daemon_alerts_on_scores_that_arrive(driftd, model, hook, daemon):
    write_project(model, hook, monitor=FED)
    process = daemon()
    process.wait_for("watching 1 monitor")

    driftd("import", scores_file("s.csv", [0] * 20 + [6] * 4, system_clock(), model="app"))
    # Its next round would come by itself within half a minute.
    process.popen.send_signal(signal.SIGHUP)

    assert wait_until(lambda: hook.bodies)[0]["type"] == "incident.opened"
    assert (process.stop(), model.requests) == (0, [])


@pytest.mark.parametrize(
    ("monitor", "message"),
    [({"schedule": None}, '"schedule" is missing'), ({"suite": []}, 'remove "schedule:"')],
)
def test_a_monitor_that_lacks_only_one_of_the_two_is_a_mistake(
    driftd, model, hook, monitor, message
):
    write_project(model, hook, monitor=monitor)

    assert message in driftd("tick").err


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["a,m,other"], [], "none of its cases"),
        (["a,m,q1", "b,m,q1"], [], "choose one with --suite"),
        (["a,m,q1", "a,n,q1"], [], "--model and --target"),
        (["a,m,q1"], ["--target", "prodd"], 'Did you mean "prod"'),
    ],
)
def test_a_seed_that_does_not_fit_is_refused(driftd, model, hook, write, rows, options, message):
    write_project(model, hook)
    write("s.csv", "time,suite,model,case,value\n" + "".join(f"2026-01-01,{r},1\n" for r in rows))

    outcome = driftd("import", "s.csv", "--monitor", "support", *options)

    assert (outcome.code, message in outcome.err) == (2, True), outcome.err
    assert not Path(".driftd").exists()


def test_a_history_that_was_imported_can_still_seed_and_is_exported_once(driftd, model, hook):
    write_project(model, hook)
    driftd("import", scores_file("s.csv", [0, 1], START))

    driftd("import", "s.csv", "--monitor", "support")

    assert json.loads(driftd("status", "--json").out)["monitors"][0]["runs"] == 2
    assert driftd("export", "all.csv", "--json").json["rows"] == 20


def test_a_seeded_monitor_that_never_runs_is_overdue(world):
    world.configure()
    seed(world, [0] * 30)
    world.now += timedelta(days=2)

    assert (world.status.monitors[0].state, world.status.exit_code) == ("overdue", 3)
