"""One whole cycle of many monitors, each with a year of daily history.

python -m benchmarks.fleet [--monitors 500] [--days 365]
"""

import argparse
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from benchmarks.throughput import measure
from driftd.store import Store
from tests.support.servers import Answer, Server
from tests.support.world import write_project, yes_suite

CASES = 50
DRIFTD = [sys.executable, "-m", "driftd"]


def invent_history(store, days):
    """Copy each monitor's one run through the days, in the order that a daemon stores them."""
    db, monitors = store.database, len(store.series.all())
    db.change(f"UPDATE runs SET started_at = started_at - to_days({days}), slot = NULL")
    for day in range(1, days):
        shift, first = day * monitors, f"<= {monitors}"
        db.change(
            f"INSERT INTO runs SELECT * REPLACE (key + {shift} AS key, id || '-{day}' AS id,"
            f" {day} AS number, started_at + to_days({day}) AS started_at) "
            f"FROM runs WHERE key {first}"
        )
        db.change(
            f"INSERT INTO results SELECT * REPLACE (run + {shift} AS run) "
            f"FROM results WHERE run {first}"
        )
        db.change(
            f"INSERT INTO measurements SELECT * REPLACE (run + {shift} AS run, CASE"
            " WHEN metric = 'pass' THEN (random() < if(case_key % 3 = 0, 0.8, 0.999))::INTEGER"
            " WHEN value > 0 THEN round(value * exp(0.5 * (random() - "
            "0.5)), 6) ELSE 0 END AS value)"
            f" FROM measurements WHERE run {first}"
        )
    db.change(f"UPDATE series SET run_count = {days}, analysed_count = {days}, last_slot = NULL")
    # As if each had been found steady: analysing a year of every monitor is not what is measured.
    for series in store.series.all():
        store.series.save_watch(series, replace(store.series.watch(series), next_run=days))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--monitors", type=int, default=500)
    parser.add_argument("--days", type=int, default=365)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        closing(Server(lambda _: "yes")) as model,
        closing(Server(lambda _: Answer())) as hook,
    ):
        folder, names = Path(name), [f"m{number}" for number in range(args.monitors)]
        settings = {
            "monitor": {"ignore": []},
            "target": {"concurrency": 16, "price": {"input": 1, "output": 1}},
        }
        write_project(model, hook, folder, monitors=names, suite=yes_suite(CASES), **settings)
        measure([*DRIFTD, "tick", "--quiet"], folder)
        store = Store(folder / ".driftd")
        with store.session(write=True):
            invent_history(store, args.days)
        print(f"{store.database.path.stat().st_size / 2**20:.0f} MB stored", flush=True)
        for command in (["report"], ["tick", "--quiet"], ["status"]):
            wall_s, cpu_s, megabytes = measure([*DRIFTD, *command], folder)
            print(
                f"{command[0]}: {wall_s:.1f} s, {cpu_s:.1f} s of CPU, {megabytes:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
