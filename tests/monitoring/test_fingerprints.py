import itertools
import json
import random
import zlib
from collections import Counter

import pytest

from driftd.incidents import facts
from driftd.workflows.incident_actions import accept
from tests.support.servers import Answer, completion
from tests.support.world import HEALTHY, failing

FINGERPRINT = {"fingerprint": True, "targets": ["prod"], "schedule": "every 1h"}
SUITE = {"suite": "suite.yaml", "targets": ["prod"], "schedule": "every 1h"}
SUITE |= {"ignore": ["latency_s"]}


def serving(*back_ends, logprobs=20, hidden_tokens=0, suite=HEALTHY):
    """Each back end has its own leanings for each prompt, and jitter. One is chosen at random."""
    chance = random.Random(1)

    def respond(request):
        body = request.body
        if request.prompt.isdigit():
            return suite(request)
        if body.get("top_logprobs", 0) > logprobs:
            return Answer(400, {"error": {"message": f"top_logprobs must be at most {logprobs}"}})
        own = random.Random(zlib.crc32(f"{chance.choice(back_ends)}{request.prompt}".encode()))
        values = {f"w{n}": -own.expovariate(0.3) + chance.gauss(0, 0.03) - 0.5 for n in range(20)}
        [word] = chance.choices([*values], [5**each for each in values.values()])
        usage = {"prompt_tokens": len(request.prompt) + hidden_tokens, "completion_tokens": 1}
        answer = completion(word, usage=usage)
        if body.get("logprobs"):
            top = sorted(values, key=values.get, reverse=True)[: body["top_logprobs"]]
            top = [{"token": each, "logprob": values[each]} for each in top]
            answer.body["choices"][0]["logprobs"] = {"content": [{**top[0], "top_logprobs": top}]}
        return answer

    return respond


@pytest.fixture
def watching(world):
    world.configure(monitors={"same": FINGERPRINT}, target={"concurrency": 1})
    return world


def state(world):
    return world.status.monitors[0].state


@pytest.mark.parametrize(
    ("logprobs", "kind", "most_calls"),
    [(20, "log-probabilities", 20), (5, "log-probabilities", 20), (0, "histograms", 150)],
)
def test_a_new_model_is_a_warning_and_accept_makes_it_the_reference(
    watching, logprobs, kind, most_calls
):
    world, calls = watching, most_calls * 10
    world.tick(1, serving("a", logprobs=logprobs))
    assert state(world) == "learning"
    assert len(world.model.requests) <= most_calls
    world.advance(9)
    assert (state(world), world.told) == ("steady", [])
    assert world.status.monitors[0].fingerprint_method.kind == kind
    assert len(world.model.requests) <= calls
    assert {body["max_tokens"] for body in world.model.bodies} == {1}

    world.advance(3, serving("b", logprobs=logprobs))

    [alert] = world.hook.bodies
    assert alert["severity"] == "warning"
    assert alert["summary"].startswith("same on prod: the model changed, fingerprint distance")
    assert "worse" not in alert["summary"]

    accept(world.project, world.store, "same", world.now)
    world.advance(1)
    assert state(world) == "learning"
    world.advance(10)
    assert (state(world), world.told) == ("steady", ["opened", "resolved"])
    world.advance(3, serving("a", logprobs=logprobs))
    assert world.told == ["opened", "resolved", "opened"]


def test_what_the_endpoint_supports_is_remembered_between_ticks(watching):
    watching.tick(3, serving("a", logprobs=0))

    assert sum("logprobs" in body for body in watching.model.bodies) == 2
    last_run = Counter(request.prompt for request in watching.model.requests[-150:])
    assert [*last_run.values()] == [15] * 10


def test_a_run_that_is_due_right_after_a_reload_does_not_search_for_a_method_again(watching):
    watching.advance(2, serving("a", logprobs=0))
    old, calls = watching.service, len(watching.model.requests)

    watching.restart()
    watching.service.take_over_from(old)
    watching.advance(1)

    assert len(watching.model.requests) - calls == 150


def test_old_back_ends_are_tolerated_and_a_new_one_for_a_quarter_of_requests_is_seen(watching):
    watching.advance(20, serving(*"aab"))
    assert (state(watching), watching.told) == ("steady", [])

    watching.advance(5, serving(*"aabc"))
    assert watching.told == ["opened"]

    watching.advance(12, serving(*"aab"))
    assert "the earlier model is back" in watching.summaries[-1]


def test_a_hidden_prompt_shows_in_the_input_tokens_alone(watching):
    watching.advance(10, serving("a"))
    watching.advance(3, serving("a", hidden_tokens=23))

    [alert] = watching.hook.bodies
    assert "20 of 20 calls had another count, mostly +23" in alert["text"]


@pytest.mark.parametrize("reply", ["OK", ""])
def test_a_target_that_answers_every_prompt_alike_is_blind_and_says_so(watching, reply):
    watching.advance(9, lambda _: reply)
    watching.tick()

    assert (state(watching), watching.status.exit_code) == ("blind", 3)
    assert watching.summaries == ["no fingerprint can be taken, so a new model could go unseen"]


def test_a_blind_fingerprint_begins_to_see_once_answers_differ(watching):
    watching.tick(2, lambda _: "OK")
    watching.tick(2, serving("a"))

    assert state(watching) == "learning"
    assert "a fingerprint can be taken again" in watching.summaries


def test_a_model_that_must_reason_is_asked_not_to(watching):
    def reasons(request):
        if request.body.get("reasoning_effort") != "none":
            return completion("", finish="length")
        return serving("a")(request)

    watching.advance(1, reasons)

    assert len(watching.model.requests) <= 20
    assert watching.status.monitors[0].fingerprint_method.kind == "log-probabilities"


def test_losing_log_probabilities_is_told_and_histograms_take_over(watching):
    watching.advance(10, serving("a"))
    watching.advance(2, serving("a", logprobs=0))

    [summary] = watching.summaries
    assert "the model may have changed" in summary
    assert state(watching) == "learning"


def test_one_run_without_log_probabilities_keeps_the_reference(watching):
    watching.advance(10, serving("a"))
    watching.advance(1, serving("a", logprobs=0))
    watching.advance(3, serving("b"))

    [summary] = watching.summaries
    assert "the model changed" in summary


def test_a_model_that_is_swapped_during_a_bumpy_outage_is_still_told(watching):
    calls, new = itertools.count(), serving("b")
    watching.advance(10, serving("a"))
    watching.advance(1, lambda _: Answer(400, "no"))
    watching.advance(1, lambda request: new(request) if next(calls) < 6 else Answer(503, "busy"))
    watching.advance(4, new)

    assert any("the model changed" in each for each in watching.summaries)


@pytest.mark.parametrize("status", [401, 404, 503])
def test_a_target_that_is_down_at_first_is_an_outage_and_decides_nothing(watching, status):
    watching.advance(3, lambda _: Answer(status, "no"))
    assert state(watching) == "outage"

    watching.advance(3, serving("a"))
    assert watching.status.monitors[0].fingerprint_method.kind == "log-probabilities"
    assert watching.told == ["opened", "resolved"]


def test_the_products_settings_are_not_sent_and_editing_them_keeps_the_reference(world):
    def configure(system):
        params = {"temperature": 0, "max_completion_tokens": 500, "provider": {"order": ["x"]}}
        world.configure(monitors={"same": FINGERPRINT}, target={"system": system, "params": params})

    configure("Sell kettles.")
    world.advance(10, serving("a"))
    configure("Sell teapots.")
    world.advance(1)

    body = world.model.bodies[-1]
    assert body.keys() == {
        "model",
        "messages",
        "max_tokens",
        "logprobs",
        "top_logprobs",
        "provider",
    }
    assert len(body["messages"]) == 1
    assert state(world) == "steady"


def test_naming_another_model_starts_a_new_reference_without_an_alert(watching):
    watching.advance(10, serving("a"))
    watching.configure(monitors={"same": FINGERPRINT}, target={"model": "shop-2"})
    watching.advance(2, serving("b"))
    assert state(watching) == "learning"

    watching.advance(8)
    assert (state(watching), watching.told) == ("steady", [])


@pytest.mark.parametrize(
    ("back_end", "said"),
    [("b", "It changed near the onset"), ("a", "Unchanged since the onset")],
)
def test_a_drift_incident_says_whether_the_model_changed(world, back_end, said):
    world.configure(monitors={"support": SUITE, "same": FINGERPRINT})
    world.advance(12, serving("a"))
    world.advance(3, serving(back_end, suite=failing(6)))

    [drift] = [each for each in world.incidents if each.metric == "pass"]
    assert dict(facts(drift))["Model"].startswith(said)
    assert said.removeprefix("It ") in world.hook.bodies[0]["text"]


def test_a_young_fingerprint_does_not_clear_the_model(world):
    world.configure(monitors={"support": SUITE})
    world.advance(12, serving("a"))
    world.configure(monitors={"support": SUITE, "same": FINGERPRINT})
    world.advance(3, serving("b", suite=failing(6)))

    assert (
        "Not known: the fingerprint monitor same had no reference at the onset"
        in world.hook.bodies[0]["text"]
    )


def test_the_daily_limit_on_calls_holds(world):
    world.configure(monitors={"same": FINGERPRINT}, max_calls_per_day=40)
    world.advance(4, serving("a"))

    assert len(world.model.requests) == 40


def test_plan_doctor_and_status_name_the_method_and_its_cost(world, driftd):
    price = {"input": 1000, "output": 0}
    world.configure(monitors={"same": FINGERPRINT}, target={"price": price})
    [before] = driftd("plan", "--json").json["fingerprints"]
    assert [each["calls_per_year"] for each in before["options"]] == [175_200, 1_314_000]

    world.advance(3, serving("a"))
    [option] = driftd("plan", "--json").json["fingerprints"][0]["options"]
    tokens = [len(request.prompt) for request in world.model.requests[-20:]]
    assert option["usd_per_year"] == pytest.approx(sum(tokens) / 1000 * 24 * 365, rel=0.01)
    assert "gives 20 log-probabilities" in driftd("doctor").out
    assert "the first token's log-probabilities, in 20 calls a run" in driftd("status").out


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"suite": "suite.yaml"}, "give the fingerprint a monitor of its own"),
        ({"ignore": ["fingerprint"]}, "nothing to watch"),
        ({"floors": {"pass": 0.5}}, "unknown metric"),
        ({"schedule": None}, '"schedule" is missing'),
    ],
)
def test_a_setting_that_cannot_work_is_refused(write, driftd, more, message):
    entry = {key: value for key, value in (FINGERPRINT | more).items() if value}
    targets = {"prod": {"provider": "mock", "model": "echo"}}
    write("driftd.yaml", json.dumps({"targets": targets, "monitors": {"same": entry}}))

    assert message in driftd("tick").err
