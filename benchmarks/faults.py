"""Kill the real daemon at random moments, and check that nothing finished was lost.

python -m benchmarks.faults [--kills 200] [--seed 1]

The model goes down and comes back every few runs, so incidents open and close, and alerts are on
their way, all the time.
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from driftd.core import Policy
from driftd.store import Store
from driftd.workflows.backtest import replay
from tests.support.processes import Process, wait_until
from tests.support.servers import Answer, Server
from tests.support.world import write_project, yes_suite

CASES, RUNS_PER_PHASE = 3, 3
POLICY = Policy(ignore=frozenset({"latency_s"}))


@dataclass(frozen=True)
class Audit:
    runs: int
    incidents: int
    alerts: int
    repeated_alerts: int
    problems: list[str]


class Rig:
    """A project in a folder, with its model and its channel."""

    def __init__(self, folder):
        self.folder, self.logs = folder, []
        self.model, self.hook = Server(self._answer), Server(self._slowly)
        write_project(
            self.model, self.hook, folder, monitor={"schedule": "every 1s"}, suite=yes_suite(CASES)
        )

    def _answer(self, request):
        is_down = len(self.model.requests) // (CASES * RUNS_PER_PHASE) % 2
        return Answer(503) if is_down else "yes"

    def _slowly(self, request):
        # So that some kills land between sending an alert and recording that.
        time.sleep(0.1)
        return Answer()

    def start(self):
        return Process("daemon", cwd=self.folder)

    def end(self, process, how):
        code = process.stop(how)
        self.logs.append(process.log)
        process.close()
        return code

    def audit(self):
        """Let a last daemon finish what is pending, and compare the store with what was seen."""
        store, last = Store(self.folder / ".driftd"), self.start()
        last.wait_for("support on prod")
        wait_until(lambda: not store.outbox.pending())
        problems = (
            [] if self.end(last, signal.SIGTERM) == 0 else ["the last daemon did not exit with 0"]
        )
        [series], incidents = store.series.all(), store.incidents.all()
        runs, log = store.runs.of_series(series), "".join(self.logs)
        # A run is logged once it is finished.
        if len(runs) < log.count(" passed, "):
            problems.append(f"{log.count(' passed, ')} runs finished, and {len(runs)} are stored")
        if any(run.passed + run.failed + run.unknown != CASES for run in runs if not run.partial):
            problems.append("a run is stored in part")
        if max(Counter(run.slot for run in runs if run.slot).values()) > 1:
            problems.append("a slot was run twice")
        expected = replay("support", "prod", store.history(series), POLICY).incidents
        if [(e.id, e.timeline) for e in incidents] != [(e.id, e.timeline) for e in expected]:
            problems.append("the incidents differ from those of an undisturbed replay")
        alerts = {body["id"]: body for body in self.hook.bodies}
        told = Counter(
            (each["id"], body["type"]) for body in alerts.values() for each in body["incidents"]
        )
        problems += [f"{key} was told under two ids" for key, times in told.items() if times > 1]
        for each in incidents:
            if (each.id, "incident.resolved" if each.ending else "incident.opened") not in told:
                problems.append(f"the alert about {each.id} was lost")
        if "Traceback" in log:
            problems.append(log[log.index("Traceback") :][:2000])
        return Audit(
            len(runs), len(incidents), len(alerts), len(self.hook.bodies) - len(alerts), problems
        )

    def close(self):
        self.model.close()
        self.hook.close()


def kill_repeatedly(rig, kills, rng):
    for _ in range(kills):
        process = rig.start()
        if rng.random() < 0.9:
            # Storing, analysing and sending all come in the moments after a run.
            process.wait_for("support on prod")
            time.sleep(rng.uniform(0, 0.5))
        else:
            time.sleep(rng.uniform(0, 2))
        rig.end(process, signal.SIGKILL)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        kill_repeatedly(rig, args.kills, random.Random(args.seed))
        audit = rig.audit()
    print(f"{args.kills} kills: {audit}")
    raise SystemExit(bool(audit.problems))


if __name__ == "__main__":
    main()
