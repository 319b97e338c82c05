"""Analysis survives a lost detector state, and one monitor's failure touches no other."""

import pytest

from driftd.detect import DRIFT
from driftd.workflows import incident_actions
from driftd.workflows.tick import tick
from tests.support.servers import Answer
from tests.support.world import failing


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE detector_states SET state = '{\"next_run\": 1'",
        "UPDATE detector_states SET state = replace(state, '\"incident\"', '\"episode\"')",
        "UPDATE detector_states SET state = replace(state, '\"format\": ', '\"format\": 9')",
        "DELETE FROM detector_states",
    ],
)
def test_an_unreadable_state_is_rebuilt_and_its_incident_keeps_its_id(world, damage):
    world.configure()
    world.advance(10, failing(0))
    world.advance(3, failing(6))
    [series] = world.store.series.all()
    world.store.database.change(damage)
    assert world.store.series.detector_state(series).next_run == 0

    world.advance(2)
    assert world.told == ["opened"]
    world.advance(8, failing(0))

    assert world.told == ["opened", "resolved"]
    assert [body["incidents"][0]["id"] for body in world.hook.bodies] == [world.incidents[0].id] * 2


def test_a_rebuilt_state_keeps_an_accepted_level(world):
    world.configure()
    world.advance(10, failing(0))
    world.advance(3, failing(6))
    world.store.database.change("DELETE FROM detector_states")
    incident_actions.accept(world.project, world.store, "support", world.now)
    world.advance(10)
    world.store.database.change("DELETE FROM detector_states")
    world.advance(10)

    assert world.told == ["opened", "resolved"]
    assert world.status.monitors[0].state == "steady"


@pytest.fixture
def faulty(monkeypatch):
    """Makes the drift detector raise for any monitor that has a floor."""
    examine = type(DRIFT).examine

    def examine_or_raise(self, history, state, policy, first_new_run):
        if policy.floors:
            raise ZeroDivisionError("the reply was ZEBRA")
        return examine(self, history, state, policy, first_new_run)

    monkeypatch.setattr(type(DRIFT), "examine", examine_or_raise)
    return lambda: monkeypatch.setattr(type(DRIFT), "examine", examine)


def test_an_exception_in_one_monitor_is_its_state_and_stops_no_other(world, faulty, driftd):
    entry = {"suite": "suite.yaml", "targets": ["prod"], "schedule": "every 1h"}
    entry |= {"ignore": ["latency_s"]}
    world.configure(monitors={"a": entry | {"floors": {"pass": 0.1}}, "b": entry})
    world.advance(10, failing(0))
    world.advance(3, failing(6))

    assert [each.state for each in world.status.monitors] == ["error", "drifting"]
    assert [body["summary"][:34] for body in world.hook.bodies] == [
        "a on prod: runs cannot be analysed",
        "b on prod: pass rate 100% -> 40% i",
    ]
    assert "ZEBRA" not in world.hook.bodies[0]["text"]
    assert "ZeroDivisionError" in driftd("status").out

    faulty()
    world.advance(1)
    assert [body["summary"][:34] for body in world.hook.bodies[2:]] == [
        "a on prod: runs are being analysed",
        # Runs have come since it was found, so it says "since", and not "in the last hour".
        "a on prod: pass rate 100% -> 40% s",
    ]


def test_a_monitor_that_cannot_be_analysed_is_not_reported_as_healthy(
    world, faulty, driftd, serve, write
):
    heartbeat = serve(lambda _: Answer())
    write(".env", f"BEAT={heartbeat.url}\n")
    world.configure(monitor={"floors": {"pass": 0.1}}, heartbeat_url_env="BEAT")
    world.advance(1, failing(0))
    tick(world.service, [])

    assert (driftd("status", "--check").code, heartbeat.requests) == (3, [])
    assert "The monitor cannot be analysed" in (world.project.report.dir / "index.html").read_text()
    faulty()
    tick(world.service, [])
    assert len(heartbeat.requests) == 1
