"""Kill the real daemon at random moments, amid full disks, locks and jumps of the clock.

python -m benchmarks.faults [--kills 1000] [--seed 1]

It checks that nothing stored is lost, that each alert arrives, and that a kill repeats at most one.
The model goes down and comes back every few runs, so incidents open and close, and alerts are on
their way, all the time. The disk is a small tmpfs, so run it as root or under `unshare -rm`.

Each daemon is the real command, forked from a process that has already imported driftd. It differs
only in its clock, which the rig moves, and in giving up sooner on a locked database.
"""

import argparse
import fcntl
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from driftd import cli
from driftd.cli.commands import daemon as daemon_command
from driftd.core import DAY_S, YEAR_S, Policy, system_clock
from driftd.monitoring.runtime import Runtime
from driftd.store import Store
from driftd.workflows.backtest import replay
from tests.support.processes import wait_until
from tests.support.servers import Answer, Server
from tests.support.world import write_project, yes_suite

CASES, RUNS_PER_PHASE = 3, 3
POLICY = Policy(ignore=frozenset({"latency_s"}))
LOCK_TIMEOUT_S = 0.2
FINISHED = " passed, "
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *(name for name in sys.modules if name.startswith(("driftd", "tests.support"))),
        "genai_prices.data",
        "scipy.special",
        "jinja2",
    ]
)


@dataclass(frozen=True)
class Audit:
    runs: int
    incidents: int
    alerts: int
    repeated_alerts: int
    problems: list[str]


def _be_the_daemon(folder, environment, log, offset_s):
    def runtime(project, _):
        store = Store(project.data_dir, LOCK_TIMEOUT_S, project.config_path)
        return Runtime(project, lambda: system_clock() + timedelta(seconds=offset_s.value), store)

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY)
    os.dup2(output, 1)
    os.dup2(output, 2)
    daemon_command.Runtime, sys.argv = runtime, ["driftd", "daemon"]
    cli.main()


class ForkedDaemon:
    def __init__(self, folder, offset_s):
        self._log = folder / "daemon.log"
        self._log.write_text("")
        # The spare copy of the state is on the same disk, so that it cannot hide a fault.
        environment = os.environ | {"CACHE_DIRECTORY": str(folder / ".driftd")}
        self._process = _FORKS.Process(
            target=_be_the_daemon, args=(folder, environment, self._log, offset_s)
        )
        self._process.start()

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, words, times=1):
        wait_until(
            lambda: self.log.count(words) >= times or not self._process.is_alive(), every=0.01
        )
        assert self.log.count(words) >= times, self.log

    def stop(self, how):
        if self._process.is_alive():
            os.kill(self._process.pid, how)
        self._process.join(60)
        return self._process.exitcode

    def close(self):
        self.stop(signal.SIGKILL)


@contextmanager
def small_disk(folder):
    """Mount a small disk there. Raises PermissionError if that is not allowed."""
    folder.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        raise PermissionError("mounting a small tmpfs needs root, or `unshare -rm`")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full_disk(folder):
    """Fill the small disk that is mounted there."""
    assert folder.is_mount()
    with tempfile.TemporaryFile(dir=folder, buffering=0) as ballast:
        for size in (2**20, 4096):
            with suppress(OSError):
                while True:
                    ballast.write(bytes(size))
        yield


@contextmanager
def locked(database):
    """Hold the lock that DuckDB takes, as a shell that was left open does."""
    with database.open("r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        yield


class Rig:
    """A project in a folder, with its model, its channel and its clock."""

    def __init__(self, folder):
        self.folder, self.store, self.problems = folder, Store(folder / ".driftd"), []
        self.model, self.hook = Server(self._answer), Server(self._slowly)
        self._offset_s, self._jump_s = _FORKS.RawValue("d", 0), 0
        self._kept, self._repeats, self._repeats_allowed, self._was_killed = set(), 0, 0, False
        write_project(
            self.model,
            self.hook,
            folder,
            monitor={"schedule": "every 1s"},
            suite=yes_suite(CASES),
            keep_replies="30d",
        )

    def _answer(self, request):
        is_down = len(self.model.requests) // (CASES * RUNS_PER_PHASE) % 2
        return Answer(503) if is_down else "yes"

    def _slowly(self, request):
        # So that some kills land between sending an alert and recording that.
        time.sleep(0.05)
        return Answer()

    def next_slot(self):
        self._offset_s.value += 1

    def jump_clock(self, rng):
        """Put a wrong clock right, or set a right one up to ten years ahead or back."""
        jump_s = 0 if self._jump_s else rng.choice((-1, 1)) * rng.uniform(DAY_S, 10 * YEAR_S)
        self._offset_s.value += jump_s - self._jump_s
        self._jump_s = jump_s

    def start(self):
        self.next_slot()
        return ForkedDaemon(self.folder, self._offset_s)

    def end(self, process, how):
        self._was_killed = how == signal.SIGKILL
        return process.stop(how)

    def check_life(self, process, could_write=True):
        """Compare what is on disk with what was there before this daemon, and with its log."""
        log, runs = process.log, self.store.runs.newest(10**9)
        spooled = (self.folder / ".driftd/spool").glob("*.json")
        kept = {run.id for run in runs} | {path.stem for path in spooled}
        if lost := self._kept - kept:
            self.problems.append(f"{len(lost)} stored runs were lost")
        # A run is logged once it is finished. On a full disk it is only in memory by then.
        if could_write and len(kept - self._kept) < log.count(FINISHED):
            self.problems.append("a finished run was not kept")
        if "Traceback" in log:
            self.problems.append(log[log.index("Traceback") :][:2000])
        ids = [request.headers["webhook-id"] for request in self.hook.requests]
        self._kept, self._repeats = kept, len(ids) - len(set(ids))
        if self._repeats > self._repeats_allowed:
            self.problems.append("more alerts were repeated than the kills before can explain")
        # Kills cannot be saved up. Only the first alert of each of the two queues can be in doubt.
        self._repeats_allowed = min(self._repeats_allowed + self._was_killed, self._repeats + 2)

    def audit(self):
        """Let a last daemon finish what is pending, and compare the store with what was seen."""
        store, last = self.store, self.start()
        with closing(last):
            last.wait_for(FINISHED)
            wait_until(lambda: not (store.outbox.pending() or store.problem_outbox.pending()))
            if self.end(last, signal.SIGTERM) != 0:
                self.problems.append("the last daemon did not exit with 0")
        self.check_life(last)
        [series], incidents = store.series.all(), store.incidents.all()
        runs, problems = store.runs.of_series(series), self.problems
        if self._kept != {run.id for run in runs} or len(runs) != len(self._kept):
            problems.append("a run was left in the spool, or stored twice")
        if any(run.passed + run.failed + run.unknown != CASES for run in runs if not run.partial):
            problems.append("a run is stored in part")
        sql = "SELECT count(*) FROM results WHERE status = 'pass' AND reply IS NULL"
        if store.database.rows(sql) != [(0,)]:
            problems.append("a jump of the clock deleted replies")
        if max(Counter(run.slot for run in runs if run.slot).values()) > 1:
            problems.append("a slot was run twice")
        problems += [each.text for each in store.state.read().problems]
        expected = replay("support", "prod", store.history(series), POLICY).incidents
        problems += _differences(incidents, expected)
        alerts = {body["id"]: body for body in self.hook.bodies}
        problems += _problems_with_alerts(alerts, incidents, store)
        return Audit(len(runs), len(incidents), len(alerts), self._repeats, problems)

    def close(self):
        self.model.close()
        self.hook.close()


def _differences(incidents, replayed):
    stored, expected = ({each.id: each.timeline for each in side} for side in (incidents, replayed))
    return [
        f"{key} is {stored.get(key)}, but an undisturbed replay gives {expected.get(key)}"
        for key in sorted(stored.keys() | expected.keys())
        if stored.get(key) != expected.get(key)
    ]


def _problems_with_alerts(alerts, incidents, store):
    queued = {alert_id for (alert_id,) in store.database.rows("SELECT alert_id FROM outbox")}
    problems = [f"the alert {each} was lost" for each in queued - alerts.keys()]
    told = Counter(
        (each["id"], body["type"]) for body in alerts.values() for each in body["incidents"]
    )
    problems += [f"{key} was told under two ids" for key, times in told.items() if times > 1]
    for each in incidents:
        if (each.id, "incident.resolved" if each.ending else "incident.opened") not in told:
            problems.append(f"the alert about {each.id} was lost")
    notices = [body["summary"] for body in alerts.values() if "its database" in body["summary"]]
    if ["again" in each for each in notices] != [False, True] * (len(notices) // 2):
        problems.append("the notices about the database do not take turns")
    return problems


def kill_repeatedly(rig, kills, rng, faults=("none", "none", "lock", "clock")):
    """Returns how many daemons met each fault."""
    met, database = Counter(), rig.store.database.path
    for _ in range(kills):
        fault = rng.choice(faults) if database.exists() else "none"
        met[fault] += 1
        with ExitStack() as during:

            def strike(fault=fault, during=during):
                if fault == "clock":
                    rig.jump_clock(rng)
                elif fault == "lock":
                    during.enter_context(locked(database))
                elif fault == "full disk":
                    during.enter_context(full_disk(database.parent))

            if is_early := rng.random() < 0.5:
                strike()
            with closing(rig.start()) as process:
                if rng.random() < 0.1:
                    time.sleep(rng.uniform(0, 0.3))
                else:
                    process.wait_for(FINISHED)
                    if not is_early:
                        time.sleep(rng.uniform(0, 0.2))
                        strike()
                        rig.next_slot()
                    # Storing, analysing and sending all come in the moments after a run.
                    time.sleep(rng.uniform(0, 0.5))
                if rig.end(process, signal.SIGKILL) != -signal.SIGKILL:
                    rig.problems.append(f"a daemon ended by itself: {process.log[-2000:]}")
        rig.check_life(process, could_write=fault != "full disk")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    faults = ("none", "none", "lock", "clock", "full disk")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(small_disk(folder / ".driftd"))
        rig, started = stack.enter_context(closing(Rig(folder))), time.monotonic()
        met = kill_repeatedly(rig, args.kills, random.Random(args.seed), faults)
        each_s, audit = (time.monotonic() - started) / args.kills, rig.audit()
    print(f"{args.kills} kills, {each_s:.2f} s each, amid {dict(met)}: {audit}")
    raise SystemExit(bool(audit.problems))


if __name__ == "__main__":
    main()
