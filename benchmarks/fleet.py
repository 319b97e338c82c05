"""One whole cycle of many monitors, each with a long history.

python -m benchmarks.fleet [--monitors 500] [--runs 3000]
python -m benchmarks.fleet --growth [CASESxRUNS ...]    one monitor, at several sizes
"""

import argparse
import re
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.histories import invent_history
from benchmarks.soak import usage
from benchmarks.throughput import measure
from driftd.store import Store
from tests.support.processes import Process
from tests.support.servers import Answer, Server
from tests.support.world import write_project, yes_suite

CASES = 50
SIZES = ("50x365", "50x36500", "1000x300", "1000x3000", "5000x365")
DRIFTD = [sys.executable, "-m", "driftd"]


@contextmanager
def fleet(monitors, cases, runs):
    """A project's folder, with an invented history."""
    with (
        tempfile.TemporaryDirectory() as name,
        closing(Server(lambda _: "yes")) as model,
        closing(Server(lambda _: Answer())) as hook,
    ):
        folder, names = Path(name), [f"m{number}" for number in range(monitors)]
        settings = {
            "monitor": {"ignore": []},
            "target": {"concurrency": 16, "price": {"input": 1, "output": 1}},
        }
        write_project(model, hook, folder, monitors=names, suite=yes_suite(cases), **settings)
        measure([*DRIFTD, "tick", "--quiet"], folder)
        store = Store(folder / ".driftd")
        with store.session(write=True):
            invent_history(store, runs, gap_h=1)
        yield folder


def print_row(label, wall_s, cpu_s, megabytes):
    print(f"| {label} | {wall_s:.1f} s | {cpu_s:.1f} s | {megabytes:.0f} MB |", flush=True)


def daemon_cycle(folder):
    """Until every monitor's page is new. Also the longest that `status` took meanwhile."""
    Store(folder / ".driftd").database.change("UPDATE series SET last_slot = NULL")
    pages, began, longest_s = [*folder.glob("reports/monitors/*.html")], time.time(), 0
    with closing(Process("daemon", cwd=folder)) as daemon:
        while min(page.stat().st_mtime for page in pages) < began:
            assert daemon.popen.poll() is None, daemon.log
            time.sleep(5)
            longest_s = max(longest_s, measure([*DRIFTD, "status"], folder)[0])
        status = Path(f"/proc/{daemon.popen.pid}/status").read_text()
        peak_mb = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
        return (time.time() - began, usage(daemon)[0], peak_mb), longest_s


def cycles(monitors, runs):
    with fleet(monitors, CASES, runs) as folder:
        print(f"{(folder / '.driftd/driftd.duckdb').stat().st_size / 2**20:.0f} MB stored\n")
        print("| Command | Wall | CPU | Memory |\n|---|---|---|---|")
        for command in (["report"], ["tick", "--quiet"], ["status"]):
            print_row(f"`{command[0]}`", *measure([*DRIFTD, *command], folder))
        figures, status_s = daemon_cycle(folder)
        print_row("`daemon`", *figures)
        print(f"\n`status` took up to {status_s:.1f} s beside the daemon")


def growth(sizes):
    print("| Cases | Runs stored | Wall | CPU | Memory |\n|---|---|---|---|---|")
    for cases, runs in sizes:
        with fleet(1, cases, runs) as folder:
            database, tick = Store(folder / ".driftd").database, [*DRIFTD, "tick", "--quiet"]
            # The first tick analyses the whole history, as it does after an upgrade.
            database.change("DELETE FROM detector_states")
            print_row(f"{cases:,} | {runs:,}, not yet analysed", *measure(tick, folder))
            database.change("UPDATE series SET last_slot = NULL")
            print_row(f"{cases:,} | {runs:,}", *measure(tick, folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--monitors", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3000)
    parser.add_argument("--growth", nargs="*", metavar="CASESxRUNS")
    args = parser.parse_args()
    if args.growth is not None:
        growth([map(int, each.split("x")) for each in args.growth or SIZES])
    else:
        cycles(args.monitors, args.runs)


if __name__ == "__main__":
    main()
