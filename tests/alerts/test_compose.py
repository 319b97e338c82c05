"""What an alert says."""

import json

import numpy as np
import pytest

from driftd.incidents import change_summary, facts
from tests.support.servers import Answer
from tests.support.world import BROKEN, HEALTHY, failing, with_open_drift, yes_suite


@pytest.fixture
def drifting(world):
    return with_open_drift(world)


def test_an_alert_says_what_broke_and_what_to_do(drifting):
    [alert], [incident] = drifting.hook.bodies, drifting.incidents

    assert alert["summary"] == "support on prod: pass rate 100% -> 40% in the last hour"
    assert alert["url"] == f"https://reports.example/llm/incidents/{incident.id}.html"
    assert set(alert["incidents"][0]["cases"]) == {f"q{n}" for n in range(6)}
    assert alert["incidents"][0]["onset_at"] == "2021-01-04T19:00:00Z"
    assert alert["incidents"][0]["checks"] == ["equals"]
    for words in (
        "90% interval",
        "a sudden step",
        f"driftd accept {incident.id}",
        "driftd silence",
    ):
        assert words in alert["text"]


def test_a_new_system_prompt_keeps_the_history_and_is_named(world):
    world.configure(target={"system": "Be helpful."})
    world.advance(10, HEALTHY)
    world.configure(target={"system": "Be brief.", "params": {"temperature": 1}})
    world.advance(3, BROKEN)

    [alert] = world.hook.bodies
    assert [event["what"] for event in alert["incidents"][0]["events"]] == ["prompt", "parameters"]
    assert "the prompt changed on 4 Jan 2021 19:00 UTC" in alert["text"]


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        (Answer(401, {"error": {"message": "Bad key"}}), "the API key is rejected"),
        (Answer(429, {"error": {"type": "insufficient_quota"}}), "the quota is spent"),
    ],
)
def test_an_outage_names_a_rejected_key_or_a_spent_quota(world, answer, named):
    world.configure()
    world.advance(2, lambda _: answer)

    assert [body["summary"] for body in world.hook.bodies] == [f"support on prod: outage, {named}"]


def test_an_alert_never_quotes_a_judge_that_quotes_the_reply(world):
    world.configure(suite=yes_suite(1) | {"asserts": [{"llm_judge": "Calm"}]}, judge="prod")
    world.advance(2, lambda request: "yes" if request.prompt == "0" else "It says ZEBRA-99.")

    assert world.told == ["opened"]
    assert "ZEBRA" not in json.dumps(world.hook.bodies)


def _suite_with_a_check_for_each_case(size):
    cases = [
        {"id": f"q{n}", "prompt": f"{n}", "asserts": [{"equals": "yes", "name": f"c{n}"}]}
        for n in range(size)
    ]
    return {"cases": cases}


@pytest.mark.parametrize(
    ("size", "headline"),
    [(40, "pass rate 100% -> 95%"), (210, "case q0 100% -> 0% (and 1 more case)")],
)
def test_an_alert_names_both_cases_that_broke_together_and_their_checks(world, size, headline):
    world.configure(suite=_suite_with_a_check_for_each_case(size))
    world.advance(10, failing(0))
    world.advance(7, failing(2))

    [incident] = world.hook.bodies[0]["incidents"]
    assert headline in world.summaries[0]
    assert (incident["cases"], incident["checks"]) == (["q0", "q1"], ["c0", "c1"])


def test_an_incident_waits_for_both_of_its_cases_and_says_which_is_still_broken(world):
    world.configure(suite=_suite_with_a_check_for_each_case(20))
    world.advance(24, failing(0))
    world.advance(7, failing(1))
    world.advance(7, failing(2))
    world.advance(14, failing(1))

    [incident] = world.incidents
    assert "case q1 100% -> 100% (and case q0 100% -> 0%)" in change_summary(incident)
    assert world.told == ["opened", "worsened"]

    world.advance(8, failing(0))
    assert world.told == ["opened", "worsened", "resolved"]


def test_the_last_word_is_about_the_case_that_a_repair_left_broken(world):
    world.configure(suite=_suite_with_a_check_for_each_case(30))
    passes = np.random.default_rng(0).random((40, 30)) < np.repeat([1, 0.6], [18, 12])
    passes[24:30, :15] = passes[24:, 0] = False
    states = []
    for row in passes:
        world.advance(1, lambda request, row=row: "yes" if row[int(request.prompt)] else "no")
        states.append(world.status.monitors[0].state)

    assert world.told == ["opened", "resolved", "opened"]
    assert "case q0 100% -> 0%" in world.summaries[-1]
    assert set(states[26:]) == {"drifting"}


def test_the_checks_of_a_worse_alert_say_which_drop_they_share_and_that_there_are_more(world):
    world.configure(suite=_suite_with_a_check_for_each_case(10))
    world.advance(20, failing(0))
    world.advance(12, failing(3))
    world.advance(6, failing(7))

    [incident] = world.incidents
    shares = (f"c{n} fails (25% of the latest drop)" for n in (3, 4, 5))
    assert dict(facts(incident))["Checks"] == ", ".join([*shares, "and more"])
