"""When driftd cannot do its job under cron, the channels hear of it once, and again when it can."""

import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from benchmarks.faults import full_disk
from driftd.core import RUNS_TO_LEARN
from driftd.monitoring import service as service_module
from driftd.monitoring.problems import run_problem
from driftd.runner import Runner
from tests.support.sample_run import RUN
from tests.support.servers import Answer
from tests.support.world import down, write_project, yes_suite

DATABASE, LOG = Path(".driftd/driftd.duckdb"), Path(".driftd/driftd.duckdb.wal")
STORE = [
    "driftd cannot use its database, so drift would go unseen",
    "driftd can use its database again",
]
HISTORY = [
    "driftd's database has lost stored runs, so drift could go unseen",
    "driftd has a history to compare with again",
]


@pytest.fixture
def heart(serve, write):
    server = serve(lambda _: Answer())
    write(".env", f"BEAT={server.url}\n")
    return server


@pytest.fixture
def cron(world, heart):
    """Ticks that share no memory, like those of separate processes."""
    world.configure(suite=yes_suite(2), heartbeat_url_env="BEAT")

    def ticks(count=1, minutes=60):
        for _ in range(count):
            world.now += timedelta(minutes=minutes)
            world.tick(minutes=0)

    return ticks


def summaries(hook):
    return [body["summary"] for body in hook.bodies]


@contextmanager
def replaced(path, content):
    whole = path.read_bytes()
    path.write_bytes(content(whole))
    yield
    path.write_bytes(whole)


@contextmanager
def held_by_a_shell():
    script = f"import duckdb; db = duckdb.connect('{DATABASE}'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1) as shell:
        shell.stdout.readline()
        yield
        shell.communicate(b"\n")


FAULTS = {
    "truncated": lambda: replaced(DATABASE, lambda whole: whole[: len(whole) // 2]),
    "overwritten": lambda: replaced(DATABASE, lambda whole: whole[:20_000] + b"x" * len(whole)),
    "locked": held_by_a_shell,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_database_that_cannot_be_used_is_told_once_and_no_run_is_lost(world, cron, heart, fault):
    cron()
    with FAULTS[fault]():
        cron(2)
        cron(minutes=5)
        assert (world.summaries, len(heart.requests)) == (STORE[:1], 1)
        assert ("locked" if fault == "locked" else "damaged") in world.hook.bodies[0]["text"]
    cron(minutes=5)

    assert (world.summaries, len(heart.requests)) == (STORE, 2)
    assert (len(world.runs), len(world.model.requests)) == (3, 6)


def test_a_full_disk_is_told_once_and_an_alert_that_waits_is_sent_once(disk, world, cron, heart):
    world.hook.respond = lambda _: Answer(429, headers={"Retry-After": "60"})
    world.model.respond = down
    cron(2)
    world.hook.respond, world.hook.requests[:], heart.requests[:] = lambda _: Answer(), [], []
    with full_disk(disk):
        cron(2)
        cron(2, minutes=5)
        assert (world.told, heart.requests) == (["opened", "notice"], [])
        assert "the disk is full" in world.hook.bodies[1]["text"]
        assert (world.status.is_working, len(world.model.requests)) == (False, 8)
    # The first tick finds room again, and the second makes up for the runs that had none.
    cron(2, minutes=5)

    assert (world.summaries[1:], len(heart.requests)) == (STORE, 1)


def test_the_budget_holds_while_the_database_cannot_be_read(world, cron):
    world.configure(suite=yes_suite(2), max_calls_per_day=4)
    cron()
    with FAULTS["truncated"]():
        cron(3)

    assert len(world.model.requests) == 4


@pytest.mark.parametrize(
    "lose",
    [
        DATABASE.unlink,
        lambda: shutil.rmtree(".driftd"),
        lambda: shutil.copy("older.duckdb", DATABASE),
    ],
    ids=["file", "folder", "older copy"],
)
def test_a_database_that_has_lost_runs_is_not_green_until_it_is_restored(
    driftd, model, hook, heart, lose
):
    write_project(model, hook, suite=yes_suite(2), heartbeat_url_env="BEAT")
    for command in ("tick", "backup older.duckdb", "tick --force"):
        driftd(*command.split())
    lose()
    codes = [driftd("status", "--check").code]
    for _ in range(2):
        codes += [driftd("tick", "--force").code, driftd("status", "--check").code]
    assert (codes, summaries(hook), len(heart.requests)) == ([3, 0, 3, 0, 3], HISTORY[:1], 2)
    assert "driftd restore" in driftd("status").out
    driftd("restore", "older.duckdb")
    driftd("tick")

    assert (driftd("status", "--check").code, summaries(hook)) == (0, HISTORY)


def test_a_lost_history_ends_when_a_new_one_is_learnt_or_a_person_gives_it_up(world, cron, driftd):
    cron()
    DATABASE.unlink()
    cron()
    world.now += timedelta(hours=1)
    world.advance(RUNS_TO_LEARN - 3)
    cron(minutes=0)
    assert world.summaries == HISTORY[:1]
    cron()
    assert world.summaries == HISTORY
    DATABASE.unlink()
    cron()
    assert driftd("restore", "--keep-current").code == 0
    cron()

    assert world.summaries == HISTORY * 2


def test_commits_that_a_damaged_log_drops_silently_are_told(world, cron):
    cron()
    world.now += timedelta(hours=1)
    with world.store.session(write=True):
        before = DATABASE.read_bytes()
        world.advance(1)
        with world.service.reviewed():
            log = LOG.read_bytes()
    DATABASE.write_bytes(before)
    LOG.write_bytes(log[:100])
    cron()

    assert world.summaries == HISTORY[:1]


def test_a_log_that_cannot_be_replayed_is_an_error_with_a_way_out(driftd, model, hook):
    write_project(model, hook, suite=yes_suite(2))
    driftd("tick")
    whole = DATABASE.read_bytes()
    script = f"""if True:
        import duckdb, os
        db = duckdb.connect('{DATABASE}')
        db.execute('CREATE TABLE other (n INT); CHECKPOINT; INSERT INTO other VALUES (1)')
        os._exit(0)"""
    subprocess.run([sys.executable, "-c", script], check=True)
    DATABASE.write_bytes(whole)
    outcomes = [driftd(command) for command in ("tick", "status", "runs")]
    assert [(each.code, f"move {LOG} away" in each.err) for each in outcomes] == [(3, True)] * 3
    LOG.unlink()

    assert (driftd("tick").code, summaries(hook)) == (0, STORE)


@pytest.mark.parametrize("is_damaged", [False, True], ids=["refused", "damaged"])
def test_a_run_that_cannot_be_stored_is_set_aside_and_holds_up_no_other(
    world, cron, heart, is_damaged
):
    # This time cannot be converted to UTC.
    world.store.spool.put(replace(RUN, slot=datetime.fromisoformat("0001-01-01T00:00+14:00")))
    if is_damaged:
        Path(f".driftd/spool/{RUN.id}.json").write_text("{")
    cron(2)
    [kept] = Path(".driftd/spool").iterdir()
    [notice] = world.hook.bodies
    assert (len(world.runs), world.status.is_working, heart.requests) == (2, False, [])
    assert kept.name in notice["text"]
    kept.unlink()
    cron()

    assert world.summaries[1:] == ["driftd has no more runs set aside"]
    assert len(heart.requests) == 1


@pytest.mark.parametrize("name", ["suite.yaml", "driftd.yaml"])
def test_a_broken_edit_under_cron_is_told_without_quoting_it(driftd, model, hook, name):
    write_project(model, hook, suite=yes_suite(2), data_dir="elsewhere")
    driftd("tick")
    with replaced(Path(name), lambda _: b"sk-pasted-by-mistake: 1"):
        assert [driftd("tick").code for _ in range(2)] == [2, 2]
        assert driftd("status", "--check").code != 0
    assert (driftd("tick").code, driftd("status", "--check").code) == (0, 0)

    began, ended = hook.bodies
    assert (f"{name}:1" in began["text"], "sk-pasted" in began["text"]) == (True, False)
    assert ended["summary"] == "driftd has loaded its config and suites again"


@pytest.mark.parametrize("is_stuck", [False, True], ids=["raises", "is stuck"])
def test_a_run_that_cannot_finish_is_told_and_stops_no_other(world, cron, monkeypatch, is_stuck):
    run, released = Runner.run, threading.Event()

    def faulty(self, run_spec, *rest):
        if run_spec.suite.name != "b":
            return run(self, run_spec, *rest)
        if is_stuck:
            released.wait()
        raise ZeroDivisionError("the reply was ZEBRA")

    world.configure(monitors=["a", "b"], suite=yes_suite(2), target={"timeout_s": 2})
    with monkeypatch.context() as patch:
        patch.setattr(Runner, "run", faulty)
        patch.setattr(service_module, "_STALLED_AFTER_S", 0)
        cron()
    try:
        assert ([run.suite for run in world.runs], world.status.is_working) == (["a"], False)
        assert "b on prod" in world.hook.bodies[0]["text"]
        assert "ZEBRA" not in world.hook.bodies[0]["text"]
        cron()
        assert world.summaries[1:] == ["driftd finishes its runs again"]
    finally:
        released.set()


def test_a_channel_that_refuses_alerts_is_told_to_the_others(world, cron, serve, write):
    gone = serve(lambda _: Answer(404))
    write(".env", f"GONE={gone.url}\n")
    channels = {name: {"type": "webhook", "url_env": name} for name in ("HOOK_URL", "GONE")}
    world.configure(suite=yes_suite(2), channels=channels, monitor={"channels": ["GONE"]})
    world.model.respond = down
    cron(3)
    gone.respond = lambda _: Answer()
    cron(minutes=7 * 60)

    assert world.summaries == [
        "driftd cannot send alerts to one of its channels",
        "driftd can send alerts to all its channels again",
    ]


def test_a_broken_monitor_that_is_removed_has_not_recovered(world):
    world.configure(monitors=("support", "other"))
    world.tick()
    world.service.problems.begin(run_problem("other on prod", KeyError()))
    world.configure()
    world.tick(2)

    assert world.status.problems == ()
    assert not any("again" in each for each in world.summaries)


def test_the_report_says_that_the_data_folder_is_lost(driftd, model, hook):
    write_project(model, hook)
    driftd("tick")
    shutil.rmtree(".driftd")
    driftd("report")

    assert "has lost stored runs" in Path("reports/index.html").read_text()
