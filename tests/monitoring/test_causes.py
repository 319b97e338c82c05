"""What alerts and commands say about the cause of an incident, and about who acted on it."""

import json
import os
import random
import re

from tests.report.stories import published
from tests.support.servers import Answer, completion
from tests.support.world import with_open_drift, yes_suite


def test_a_mix_of_models_is_one_notice_however_it_varies_from_run_to_run(world):
    rng = random.Random(1)
    world.configure(suite=yes_suite(4), target={"concurrency": 1})
    world.advance(5)
    world.advance(30, lambda _: completion("yes", "small" if rng.random() < 0.25 else "shop-1"))
    world.advance(15, lambda _: "yes")
    [series] = world.store.series.all()

    [notice] = world.summaries
    assert notice.startswith("prod is now served by small for some replies (")
    assert [e.after for e in world.store.history(series).events] == ["shop-1 + small", "shop-1"]


def test_replies_that_grow_are_seen_without_token_counts(world):
    request = {"provider": "http", "request": {"q": "{{ prompt }}"}, "answer": "text"}
    world.configure(
        target=request,
        suite={"cases": [c | {"asserts": ["not_empty"]} for c in yes_suite()["cases"]]},
    )
    world.advance(10, lambda _: Answer(body={"text": "x" * 44}))
    world.advance(3, lambda _: Answer(body={"text": "x" * 273}))

    assert world.summaries[0].startswith("support on prod: reply length 44 -> 273")


def test_an_alert_about_extraction_names_the_field(world):
    check = {"json_field": {"due": "2027-01-04", "total": 12.5}}
    world.configure(suite={"cases": [c | {"asserts": [check]} for c in yes_suite()["cases"]]})
    world.advance(10, lambda _: '{"due": "2027-01-04", "total": 12.5}')
    world.advance(2, lambda _: '{"due": "4 January", "total": 12.5}')

    assert "Checks: field `due` fails\n" in world.hook.bodies[0]["text"]
    assert "field `total`" not in world.hook.bodies[0]["text"]


def test_a_custom_check_reads_attributes(world, write):
    write(
        "own.py",
        "from driftd import check\n@check\n"
        "def by(t, name): return t.attributes['served_model'] == name",
    )
    world.configure(
        checks=["own.py"],
        suite={"cases": [{"id": "a", "prompt": "?", "asserts": [{"by": "shop-1"}]}]},
    )
    world.advance(1)
    world.advance(1, lambda _: completion("yes", "small"))

    assert [run.pass_rate for run in world.runs] == [1, 0]


def test_ack_and_accept_record_who_and_why(world, driftd):
    [incident] = with_open_drift(world).incidents
    assert (
        f"driftd ack {incident.id}  # no more alerts until it ends" in world.hook.bodies[0]["text"]
    )

    os.environ["SUDO_USER"] = "on-call"
    driftd("ack", incident.id, "--note", "rebuilding the index")
    driftd("accept", incident.id, "-m", "the new policy")
    world.deliver()

    timeline = driftd("show", incident.id, "--json").json["timeline"]
    assert [(each["what"], each["by"], each["note"]) for each in timeline[1:]] == [
        ("acknowledged", "on-call", "rebuilding the index"),
        ("accepted", "on-call", "the new policy"),
    ]
    assert "was accepted by on-call" in world.summaries[-1]
    assert "the new policy" in json.dumps(world.hook.bodies[-1])


def test_a_failing_reply_links_to_the_trace_that_its_request_began(world, driftd):
    target = {"provider": "http", "request": {"q": "{{ prompt }}"}, "answer": "text"}
    world.configure(target=target, report={"trace_url": "https://traces.example/{{ trace_id }}"})
    world.advance(10, lambda _: Answer(body={"text": "yes"}))
    world.advance(3, lambda asked: Answer(body={"text": "yes" if asked.body["q"] > "5" else "no!"}))
    sent = {asked.headers["traceparent"].split("-")[1] for asked in world.model.requests}
    page = published(world).with_name("incidents") / f"{world.incidents[0].id}.html"

    for text in (page.read_text(), driftd("show", "support").out):
        assert set() < set(re.findall(r"https://traces.example/(\w+)", text)) <= sent
