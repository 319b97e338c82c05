"""Every surface gives the same state and figures, and they are those of the stored results."""

import re
from datetime import timedelta
from statistics import fmean

import pytest

from driftd.incidents import change_summary, facts, found_label
from driftd.report.folder import monitor_address
from driftd.workflows.incident_actions import silence
from tests.report.stories import REPORT, drift, page_text, published
from tests.support.servers import Answer
from tests.support.world import HEALTHY, down, failing, yes_suite


def slide(world):
    world.configure()
    world.advance(12, HEALTHY)
    for wrong in range(1, 7):
        world.advance(3, failing(wrong))
    world.advance(14, failing(7))
    return "drifting", 0.3


def step_and_a_partial_return(world):
    drift(world)
    world.advance(6, failing(4))
    return "drifting", 0.6


def outage(world):
    world.configure()
    world.advance(12, failing(1))
    world.advance(9, down, minutes=24 * 60)
    world.now -= timedelta(hours=23)
    return "outage", 0.9


def outage_while_drifting(world):
    drift(world)
    world.advance(3, down)
    return "drifting", 0.4


def partial_errors(world):
    world.configure()
    world.advance(12, HEALTHY)
    world.advance(6, lambda asked: Answer(503) if asked.prompt in "0123" else "yes")
    return "drifting", 1.0


def breach_from_the_start(world):
    world.configure(monitor={"floors": {"pass": 0.9}})
    world.advance(3, failing(2))
    world.advance(3, failing(8))
    return "breach", 0.2


def edit_during_an_incident(world):
    drift(world)
    world.configure(suite=yes_suite() | {"asserts": [{"max_length": 5000}]})
    world.advance(5, failing(8))
    return "drifting", 0.2


def silenced(world):
    incident = drift(world)
    silence(world.project, world.store, incident.id, world.now + timedelta(days=1))
    world.advance(3)
    return "drifting", 0.4


def two_targets(world):
    target = {"provider": "openai", "base_url": world.model.url, "retries": 0}
    targets = {name: target | {"model": name} for name in ("prod", "staging")}
    world.configure(targets=targets, monitor={"targets": list(targets)})
    world.advance(12, HEALTHY)
    world.advance(6, lambda asked: failing(6 * (asked.body["model"] == "prod"))(asked))
    return "drifting", 0.4


STORIES = [
    slide,
    step_and_a_partial_return,
    outage,
    outage_while_drifting,
    partial_errors,
    breach_from_the_start,
    edit_during_an_incident,
    silenced,
    two_targets,
]


def stored_pass_rate(world, target, count):
    runs = [world.store.runs.load(run.id) for run in world.runs if run.target == target]
    known = [[r.metrics["pass"] for r in run.results if "pass" in r.metrics] for run in runs]
    return fmean(value for run in [each for each in known if each][-count:] for value in run)


def shown(incident):
    return change_summary(incident).replace("->", "→").lower()


@pytest.mark.parametrize("story", STORIES)
def test_every_surface_tells_the_same_story(world, driftd, story):
    state, rate = story(world)
    overview = page_text(published(world))
    monitor = page_text(REPORT / monitor_address("support", "prod"))
    status, *others = world.status.monitors
    level = status.pass_rate

    assert (status.state, level.value) == (state, pytest.approx(rate))
    assert stored_pass_rate(world, "prod", level.runs) == pytest.approx(rate)
    assert [each.state for each in others] == ["steady"] * len(others)
    assert f"{state.capitalize()} support on prod" in overview
    assert f"support on prod: {state}" in monitor
    assert level.is_current == (story not in (outage, outage_while_drifting))
    assert f"{rate:.1%}" in monitor
    assert ("Last known" in overview, "Last known" in monitor) == (not level.is_current,) * 2
    assert re.findall(r"\bNow [\d.]+%", overview)[:1] == re.findall(r"\bNow [\d.]+%", monitor)[:1]
    [row, *_] = driftd("status", "--json").json["monitors"]
    assert row["pass_rate"]["value"] == pytest.approx(rate)

    assert status.open_incidents
    for incident in status.open_incidents:
        page = page_text(REPORT / f"incidents/{incident.id}.html")
        assert [shown(incident) in text.lower() for text in (overview, monitor, page)] == [True] * 3
        assert change_summary(incident) in driftd("show", incident.id).out
        assert ("silenced" in page.lower()) == (story is silenced)
        if incident.metric == "pass":
            assert f"{rate:.0%}" in change_summary(incident)
            assert re.search(f"(Now|Last known) {rate:.1%}", page)
            # The figure in the last alert stays on the page, with its date.
            told = (each for body in world.hook.bodies for each in body["incidents"])
            alert = [each for each in told if each["id"] == incident.id][-1]
            then = f"{alert['after']:.1%}"
            assert f"{found_label(incident)} {then}" in page
            assert dict(facts(incident))[found_label(incident)].startswith(then)


def test_a_monitor_that_was_never_up_has_no_level(world):
    world.configure()
    world.advance(4, down)
    text = page_text(published(world))

    assert (world.status.monitors[0].pass_rate, "Before" in text) == (None, False)


def test_a_worsening_gives_its_cases_as_they_stand_then(world):
    world.configure()
    world.advance(12, HEALTHY)
    for run in range(12):
        world.advance(1, lambda asked, run=run: "no" if int(asked.prompt) % 4 == run % 4 else "yes")
    world.advance(4, failing(10))
    [incident] = world.incidents

    assert world.told == ["opened", "worsened"]
    assert {(case.before, case.after) for case in incident.latest.cases} == {(1, 0)}
