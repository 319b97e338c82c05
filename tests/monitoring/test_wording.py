import random
from datetime import timedelta
from pathlib import Path

import pytest

from driftd.monitoring.publish import publish
from driftd.workflows.incident_actions import accept

SUITE = {
    "cases": [
        {"id": f"q{n}", "prompt": f"{n}", "asserts": [{"contains": "order"}]} for n in range(8)
    ]
}
POLITE = ("Thank you for asking.", "Thanks for asking.", "Thank you for waiting.")
RUDE = ("Look it up yourself next time.", "Stop pestering me about it.")


def bot(world, openings, failing=0):
    chance = random.Random(1)

    def respond(request):
        if int(request.prompt) < failing:
            return "I have no idea what you are talking about."
        day = world.now + timedelta(days=chance.randrange(400))
        when = day.strftime(chance.choice(["%A, %d %B %Y", "%Y-%m-%d", "%b %d, %I:%M %p"]))
        ticket = f"{chance.getrandbits(64):016x}"
        return f"{chance.choice(openings)} Your order {ticket} ships {when} for ${day.day}.50."

    return respond


@pytest.fixture
def learnt(world):
    world.configure(suite=SUITE, target={"concurrency": 1})
    world.advance(12, bot(world, POLITE))
    return world


def test_dates_ids_and_numbers_that_change_raise_nothing(learnt):
    learnt.advance(30, minutes=60 * 24)

    assert learnt.incidents == []


def test_a_bot_that_turns_rude_is_a_warning_whose_page_shows_both_replies(learnt):
    learnt.advance(3, bot(learnt, RUDE))
    publish(learnt.project, learnt.store, learnt.now)

    [alert], [incident] = learnt.hook.bodies, learnt.incidents
    assert (alert["severity"], incident.metric) == ("warning", "wording")
    assert "replies read differently" in alert["summary"]
    assert "yourself" not in alert["text"]
    page = Path(f"reports/incidents/{incident.id}.html").read_text()
    assert "Thank" in page
    assert "yourself" in page or "pestering" in page


def test_it_works_after_the_replies_are_deleted(learnt):
    learnt.store.runs.forget_replies(learnt.now)
    learnt.advance(3, bot(learnt, RUDE))

    assert [each.metric for each in learnt.incidents] == ["wording"]


def test_failing_replies_are_one_incident_about_the_pass_rate(learnt):
    learnt.advance(10, bot(learnt, POLITE, failing=5))

    assert [each.metric for each in learnt.incidents] == ["pass"]


def test_new_wording_is_not_announced_while_the_pass_rate_has_an_incident(learnt):
    learnt.advance(4, bot(learnt, POLITE, failing=4))
    learnt.advance(6, bot(learnt, RUDE, failing=4))
    assert learnt.told == ["opened"]

    learnt.advance(8, bot(learnt, RUDE))
    assert sum("replies read differently" in each for each in learnt.summaries) == 1


@pytest.mark.parametrize(
    "edit", [{"system": "Be curt."}, {"model": "shop-2"}, {"params": {"temperature": 1.5}}]
)
def test_the_users_own_edit_raises_nothing_and_the_next_change_is_still_seen(learnt, edit):
    learnt.configure(suite=SUITE, target={"concurrency": 1, **edit})
    learnt.advance(12, bot(learnt, RUDE))
    assert learnt.incidents == []

    learnt.advance(5, bot(learnt, POLITE))
    assert [each.metric for each in learnt.incidents] == ["wording"]


def test_an_edit_of_the_checks_keeps_the_reference(learnt):
    learnt.configure(suite=SUITE | {"asserts": [{"max_length": 500}]})
    learnt.advance(3, bot(learnt, RUDE))

    assert [each.metric for each in learnt.incidents] == ["wording"]


def test_accept_takes_the_new_wording_as_the_reference(learnt):
    learnt.advance(3, bot(learnt, RUDE))
    accept(learnt.project, learnt.store, "support", learnt.now)
    learnt.advance(12)
    assert learnt.told == ["opened", "resolved"]

    learnt.advance(3, bot(learnt, POLITE))
    assert learnt.told == ["opened", "resolved", "opened"]


def test_the_replies_of_cases_that_always_failed_are_watched_too(world):
    never = [case | {"asserts": [{"contains": "refund"}]} for case in SUITE["cases"]]
    world.configure(suite={"cases": never}, monitor={"ignore": ["latency_s", "pass"]})
    world.advance(12, bot(world, POLITE))
    world.advance(3, bot(world, RUDE))

    assert [each.metric for each in world.incidents] == ["wording"]
