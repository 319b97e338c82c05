"""An edit of a suite restarts only what it changed, so it can neither hide nor fake a drop."""

import random
from collections import Counter

import pytest

from driftd.workflows.backtest import replay_monitor
from driftd.workflows.incident_actions import accept
from tests.report.stories import page_text, published
from tests.support.world import BROKEN, HEALTHY

YES, SHORT, NO_SORRY = {"contains": "yes"}, {"max_length": 20}, {"not_contains": "sorry"}


def edit(world, *checks, prompt="{}"):
    cases = [{"id": f"q{n}", "prompt": prompt.format(n), "asserts": checks} for n in range(10)]
    world.configure(suite={"cases": cases}, monitor={"ignore": ["latency_s", "output_tokens"]})


def levels(world):
    return [
        (each.metric, each.opening.shift.before, round(each.opening.shift.after.value, 2))
        for each in world.incidents
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([YES], [YES, SHORT]),
        ([YES, SHORT], [YES]),
        ([YES, SHORT], [SHORT, YES]),
        ([YES, SHORT], [YES, {"max_length": 30}]),
        ([YES], [YES, {"contains": "never said"}]),
    ],
)
def test_a_collapse_at_an_edit_is_found_by_the_checks_that_stayed(world, before, after):
    edit(world, *before)
    world.advance(12, HEALTHY)
    edit(world, *after)
    world.advance(2, BROKEN)

    assert levels(world) == [("pass", 1, 0.4)]
    assert world.told == ["opened"]


def test_an_open_incident_stays_open_through_an_edit_and_recovers_after_it(world):
    edit(world, YES)
    world.advance(12, HEALTHY)
    world.advance(2, BROKEN)
    edit(world, YES, SHORT)
    world.advance(12)
    assert (world.told, world.status.monitors[0].state) == (["opened"], "drifting")

    world.advance(4, HEALTHY)
    assert [each.ending.what for each in world.incidents] == ["recovered"]


def test_a_stricter_check_is_no_drift_and_hides_no_later_collapse(world):
    rng = random.Random(0)
    edit(world, YES)
    world.advance(12, lambda _: "yes" + ", sorry" * (rng.random() < 0.5))
    edit(world, YES, NO_SORRY)
    world.advance(12)
    assert world.told == []
    assert 0.3 < sum(run.pass_rate for run in world.runs[12:]) / 12 < 0.7

    world.advance(2, lambda _: "no, sorry")
    assert ("pass", 1, 0) in levels(world)


def test_an_added_check_is_watched_too_even_through_further_edits(world):
    edit(world, YES)
    world.advance(3, HEALTHY)
    edit(world, YES, NO_SORRY)
    world.advance(10)
    edit(world, NO_SORRY, SHORT)
    world.advance(2, lambda _: "yes, sorry")

    assert [(each.metric, each.ending) for each in world.incidents] == [("added_checks", None)]
    assert world.hook.bodies[0]["severity"] == "critical"


def test_a_floor_counts_every_check(world):
    edit(world, YES)
    world.advance(3, HEALTHY)
    cases = [{"id": f"q{n}", "prompt": f"{n}", "asserts": [YES, NO_SORRY]} for n in range(10)]
    world.configure(suite={"cases": cases}, monitor={"floors": {"pass": 0.9}})
    world.advance(2, lambda _: "yes, sorry")

    assert [each.kind for each in world.incidents] == ["breach"]


def test_what_no_check_gives_keeps_its_history_even_if_every_check_changes(world):
    edit(world, SHORT)
    world.advance(12, HEALTHY)
    edit(world, {"max_length": 500})
    world.advance(2, lambda _: "I'm sorry, but I can't help with that.")

    assert levels(world) == [("refused", 0, 1)]


@pytest.mark.parametrize("change", [{"prompt": "Now {}?"}, {}])
def test_a_monitor_whose_inputs_or_only_check_changed_is_learning(world, change):
    edit(world, YES)
    world.advance(12, HEALTHY)
    edit(world, YES if change else {"equals": "yes"}, **change)
    world.advance(3)
    [monitor] = world.status.monitors

    assert (monitor.state, monitor.runs_to_learn, world.told) == ("learning", 5, [])
    world.advance(5)
    assert world.status.monitors[0].state == "steady"


@pytest.mark.parametrize("change", [{"prompt": "{} "}, {}])
def test_a_collapse_at_an_edit_that_restarts_every_case_is_told_once(world, change):
    edit(world, YES)
    world.advance(12, HEALTHY)
    edit(world, YES if change else {"equals": "yes"}, **change)
    world.advance(12, lambda request: "no" if int(request.prompt) < 6 else "yes")

    assert world.summaries == [
        "support on prod: pass rate 100% -> 40% with an edit that restarted most cases"
    ]


def test_an_incident_whose_check_was_replaced_does_not_count_as_recovered(world):
    edit(world, YES)
    world.advance(12, HEALTHY)
    world.advance(2, BROKEN)
    edit(world, {"regex": "yes|no"})
    world.advance(8)

    assert [each.ending.what for each in world.incidents] == ["retired"]


def test_rewording_the_check_that_fails_is_no_recovery(world):
    edit(world, YES, SHORT)
    world.advance(12, HEALTHY)
    world.advance(2, BROKEN)
    edit(world, {"regex": "yes"}, SHORT)
    world.advance(10)

    assert [each.ending.what for each in world.incidents] == ["retired"]


def test_a_strict_check_that_is_put_back_is_no_drift(world):
    for checks in ([YES, NO_SORRY], [YES], [YES, NO_SORRY]):
        edit(world, *checks)
        world.advance(14, lambda _: "yes, sorry")
    assert world.incidents == []

    world.advance(2, lambda _: "no")
    replayed = next(
        replay_monitor(world.store, "support", world.project.monitors["support"].policy)
    )
    assert [each.metric for each in world.incidents] == ["pass"]
    assert [each.id for each in replayed.incidents] == [each.id for each in world.incidents]


def test_an_input_that_is_put_back_has_its_history_even_with_a_new_check(world):
    edit(world, YES)
    world.advance(12, HEALTHY)
    edit(world, YES, prompt="Now {}?")
    world.advance(1)
    edit(world, YES, SHORT)
    world.advance(2, BROKEN)

    assert levels(world) == [("pass", 1, 0.4)]


def test_a_few_cases_that_begin_to_fail_an_added_check_are_named(world):
    edit(world, YES)
    world.advance(1, HEALTHY)
    edit(world, YES, NO_SORRY)
    world.advance(14)
    world.advance(6, lambda request: "yes, sorry" if request.prompt in "789" else "yes")
    [incident] = world.incidents

    assert incident.metric == "added_checks"
    assert {each.name for each in incident.opening.cases} == {"q7", "q8", "q9"}
    assert "pass rate of added checks" in page_text(published(world))


def flaky(sorry, no):
    """In each run, so many of the ten cases say sorry, and so many say no. They take turns."""
    runs = Counter()

    def respond(request):
        runs[request.prompt] += 1
        turn = int(request.prompt) + 3 * runs[request.prompt]
        return ("no" if turn % 10 < no else "yes") + ", sorry" * ((turn + 5) % 10 < sorry)

    return respond


@pytest.mark.parametrize("healthy_runs_after", [0, 3])
def test_removing_a_flaky_check_hides_no_equal_fall_of_another(world, healthy_runs_after):
    edit(world, YES, NO_SORRY)
    world.advance(12, flaky(sorry=4, no=0))
    edit(world, YES)
    world.advance(healthy_runs_after)
    world.advance(6, flaky(sorry=4, no=4))

    [(metric, before, after)] = levels(world)
    assert (metric, before, world.told) == ("pass", 1, ["opened"])
    assert after == pytest.approx(0.6, abs=0.1)
    policy = world.project.monitors["support"].policy
    replayed = next(replay_monitor(world.store, "support", policy))
    assert [each.opening for each in replayed.incidents] == [world.incidents[0].opening]


@pytest.mark.parametrize("runs_in_incident", [8, 105])
def test_removing_a_flaky_check_does_not_end_an_incident_about_another(world, runs_in_incident):
    edit(world, YES, NO_SORRY)
    world.advance(12, flaky(sorry=4, no=0))
    world.advance(runs_in_incident, flaky(sorry=4, no=5))
    assert world.told == ["opened"]
    edit(world, YES)
    world.advance(20)
    assert (world.told, world.status.monitors[0].state) == (["opened"], "drifting")
    policy = world.project.monitors["support"].policy
    assert not next(replay_monitor(world.store, "support", policy)).incidents[0].ending

    world.advance(8, flaky(sorry=4, no=0))
    assert [each.ending.what for each in world.incidents if each.metric == "pass"] == ["retired"]


def test_removing_a_flaky_check_leaves_a_healthy_monitor_steady(world):
    edit(world, YES, NO_SORRY)
    world.advance(12, flaky(sorry=4, no=2))
    edit(world, YES)
    world.advance(1)
    assert world.status.monitors[0].state == "steady"

    world.advance(12)
    assert world.incidents == []


def test_a_level_that_was_accepted_stays_the_reference_when_a_check_is_removed(world):
    edit(world, YES, NO_SORRY)
    world.advance(12, flaky(sorry=2, no=0))
    world.advance(8, flaky(sorry=2, no=6))
    accept(world.project, world.store, world.incidents[0].id, world.now)
    world.advance(2)
    edit(world, YES)
    world.advance(12)

    assert [each.ending.what for each in world.incidents] == ["accepted"]
