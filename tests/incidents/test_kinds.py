"""A new kind of incident takes one row, its wording and a detector, and no other edit."""

from dataclasses import dataclass

import pytest

from driftd.core import (
    Estimate,
    Explanation,
    Finding,
    Onset,
    Scope,
    Shift,
    from_epoch,
    stored_fields,
)
from driftd.detect import DETECTORS, Detector
from driftd.incidents import KINDS
from driftd.incidents.kinds import Kind
from driftd.incidents.wording import Wording
from driftd.web import health_pages
from tests.report.stories import REPORT, page_text, published
from tests.support.world import HEALTHY, failing


@stored_fields("is_open")
@dataclass(frozen=True)
class WipeoutState:
    is_open: bool = False


class WipeoutDetector(Detector[WipeoutState]):
    """Reports a run in which no case passes."""

    name = "wipeout"
    state_type = WipeoutState

    def examine(self, history, state, policy, first_new_run):
        findings = []
        for run in range(first_new_run, history.next_run):
            index = run - history.first_run
            level = float(history.metrics["pass"].between(index, index + 1).value.mean())
            at = from_epoch(history.times_s[index])
            if level == 0 and not state.is_open:
                explanation = Explanation(Shift(Scope(), 1, Estimate(0, 0, 0)), Onset(at, at, at))
                findings.append(Finding("wipeout", "pass", "opened", run, at, explanation))
            elif level > 0 and state.is_open:
                findings.append(Finding("wipeout", "pass", "recovered", run, at, level=level))
            state = WipeoutState(level == 0)
        return state, findings


WIPEOUT = Kind(
    public_name="total_failure",
    state="wiped out",
    severities=("critical", "warning"),
    actions=("ack",),
    words=Wording(
        summary=lambda *_: "no case passes",
        facts=lambda _: (("Advice", "Check the last deployment."),),
        recovered=lambda _: "cases pass again",
        method=("The {metric} of one run was zero.",),
        verdicts=("is wiped out", "are wiped out"),
    ),
)


@pytest.fixture
def incident(world, monkeypatch):
    """An open incident of the new kind."""
    world.configure()
    world.advance(2, HEALTHY)
    # Render once before the kind is added, so that anything cached from the table would show.
    published(world)
    monkeypatch.setitem(KINDS, "wipeout", WIPEOUT)
    DETECTORS.append(detector := WipeoutDetector())
    try:
        world.advance(1, failing(10))
        [opened] = world.incidents
        yield opened
    finally:
        DETECTORS.remove(detector)


def test_it_alerts_when_it_opens_and_when_it_is_resolved(world, incident):
    world.advance(1, HEALTHY)
    opened, resolved = world.hook.bodies

    assert (opened["summary"], opened["severity"]) == (
        "support on prod: no case passes",
        "critical",
    )
    assert "Check the last deployment." in opened["text"]
    assert f"driftd ack {incident.id}" in opened["text"]
    assert "driftd accept" not in opened["text"]
    assert resolved["summary"] == "support on prod: cases pass again after 1 hour"


def test_it_sets_the_state_in_status_and_in_the_metrics(world, incident, driftd):
    status = driftd("status", "--json").json
    metrics = health_pages(lambda: world.status, lambda: None)("/metrics").body.decode()

    assert world.status.monitors[0].state == status["monitors"][0]["state"] == "wiped out"
    assert [(each["id"], each["kind"]) for each in status["incidents"]] == [
        (incident.id, "total_failure")
    ]
    assert 'driftd_state{monitor="support",state="wiped out",target="prod"} 1.0' in metrics


def test_the_sql_view_gives_its_public_name(incident, driftd):
    found = driftd("sql", "SELECT incident_id, kind FROM incidents", "--json").json

    assert found["rows"] == [{"incident_id": incident.id, "kind": "total_failure"}]


def test_the_report_shows_it(world, incident):
    overview = page_text(published(world))
    page = page_text(REPORT / f"incidents/{incident.id}.html")

    assert "The monitor is wiped out" in overview
    assert "Wiped out support on prod" in overview
    for text in (
        "No case passes",
        "Check the last deployment.",
        "The pass rate of one run was zero",
    ):
        assert text in page
