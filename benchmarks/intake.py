"""Live traffic against a real daemon.

    python -m benchmarks.intake load [--rate 5500] [--seconds 600]
    python -m benchmarks.intake kills [--count 100]
    python -m benchmarks.intake growth

`load` sends OTLP scores beside a scheduled monitor. `kills` ends the daemon with `kill -9` while
scores are sent. `growth` times one new window after a month and after a year of history.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from datetime import timedelta
from math import inf
from pathlib import Path

import requests

from driftd.config import load_project
from driftd.core import Arrival, from_epoch
from driftd.monitoring.analysis import analyse_new_runs
from driftd.monitoring.backfill import backfill
from driftd.monitoring.publish import publish
from driftd.store import Store
from tests.support import otlp
from tests.support.processes import free_port

_BATCH = 500
_PROTOBUF = {"Content-Type": "application/x-protobuf"}


def _configure(folder: Path, window: str, scheduled: bool = False) -> str:
    address = f"127.0.0.1:{free_port()}"
    monitors = {"shop": {"targets": ["live"], "window": window, "attributes": ["version"]}}
    if scheduled:
        monitors["suite"] = {"suite": "suite.yaml", "targets": ["mock"], "schedule": "every 10s"}
        cases = [{"id": f"q{n}", "prompt": f"{n}", "asserts": ["not_empty"]} for n in range(50)]
        (folder / "suite.yaml").write_text(json.dumps({"cases": cases}))
    targets = {"mock": {"provider": "mock", "model": "echo"}}
    config = {"listen": address, "targets": targets, "monitors": monitors}
    (folder / "driftd.yaml").write_text(json.dumps(config))
    return f"http://{address}"


def _daemon(folder: Path) -> subprocess.Popen:
    with (folder / "daemon.log").open("a") as log:
        return subprocess.Popen([sys.executable, "-m", "driftd", "daemon"], cwd=folder, stderr=log)


def _send(session: requests.Session, url: str, body: bytes, headers: dict) -> Counter:
    """Retry until it is taken, as an exporter does. Returns how the attempts ended."""
    outcomes = Counter()
    while not outcomes[200]:
        try:
            status = session.post(url, body, headers=headers, timeout=30).status_code
        except requests.RequestException:
            status = "no answer"
        assert status in (200, 429, 503, "no answer"), status
        outcomes[status] += 1
        time.sleep(0.05 * (status != 200))
    return outcomes


def _stored(folder: Path) -> Store:
    store = Store(folder / ".driftd", lock_timeout_s=120)
    store.store_spooled_runs()
    return store


def _memory_mb(process: subprocess.Popen, field: str) -> int:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) // 1024


def _peak_mb(process: subprocess.Popen) -> int:
    """Since the last call."""
    peak = _memory_mb(process, "VmHWM")
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    return peak


def load(folder: Path, rate: int, seconds: int) -> None:
    url, chance = _configure(folder, "1h", scheduled=True), random.Random(1)
    scores = [(chance.random() < 0.9, {"version": f"v{n % 3}"}) for n in range(20 * _BATCH)]
    requests_ = [
        otlp.logs([otlp.evaluation(1, value, call=1, more=more) for value, more in scores[n::20]])
        for n in range(20)
    ]
    daemon, session, outcomes, memory = _daemon(folder), requests.Session(), Counter(), []
    try:
        _send(session, f"{url}/v1/logs", b"", _PROTOBUF)
        began, sent, least = time.monotonic(), 0, inf
        while len(memory) < 10:
            time.sleep(max(began + sent / rate - time.monotonic(), 0))
            request, now_ns = chance.choice(requests_), time.time_ns()
            for number, each in enumerate(request.resource_logs[0].scope_logs[0].log_records):
                each.time_unix_nano, each.trace_id = now_ns + number, chance.randbytes(16)
            outcomes += _send(session, f"{url}/v1/logs", request.SerializeToString(), _PROTOBUF)
            sent += _BATCH
            least = min(least, _memory_mb(daemon, "VmRSS"))
            if time.monotonic() - began > seconds / 10 * (len(memory) + 1):
                memory.append(f"{least} to {_peak_mb(daemon)}")
                least = inf
        behind, elapsed = len(Store(folder / ".driftd").inbox.sizes()), time.monotonic() - began
    finally:
        daemon.terminate()
        daemon.wait()
    rows = _stored(folder).database.rows
    [(stored,)] = rows(
        "SELECT (SELECT count(*) FROM waiting) + sum(size) FROM runs WHERE slot IS NULL"
    )
    slots = rows("SELECT epoch(slot), epoch(started_at - slot) FROM runs WHERE slot IS NOT NULL")
    missed = round((max(slots)[0] - min(slots)[0]) / 10) + 1 - len(slots)
    latest = max(late for _, late in sorted(slots)[1:])
    print(f"{sent / elapsed:,.0f} scores a second: {sent:,} sent, {stored:,} stored")
    print(f"answers: {dict(outcomes)}; {behind} batches were in the inbox at the end")
    print(f"MB of memory in each tenth of the time: {', '.join(memory)}")
    print(f"{len(slots)} scheduled runs: {missed} slots missed, the latest {latest:.1f} s late")
    print(f"database: {(folder / '.driftd/driftd.duckdb').stat().st_size / 2**20:,.0f} MB")


def kills(folder: Path, count: int, seed: int) -> tuple[int, int, int]:
    """Returns how many scores were acknowledged and stored, and how many of those differ."""
    url, chance, is_over = _configure(folder, "1s"), random.Random(seed), threading.Event()
    acknowledged = [0, 0]

    def keep_sending(sender: int) -> None:
        session = requests.Session()
        while not is_over.is_set():
            # Each score has a value of its own.
            values = [2 * (acknowledged[sender] + n) + sender for n in range(50)]
            if sender:
                request = otlp.logs([otlp.evaluation(time.time(), v, "n", v) for v in values])
                _send(session, f"{url}/v1/logs", request.SerializeToString(), _PROTOBUF)
            else:
                rows = (
                    json.dumps({"time": time.time(), "metric": "n", "value": v}) for v in values
                )
                _send(session, f"{url}/scores", "\n".join(rows).encode(), {})
            acknowledged[sender] += len(values)
            time.sleep(0.02)

    senders = [threading.Thread(target=keep_sending, args=(n,), daemon=True) for n in range(2)]
    for each in senders:
        each.start()
    for left in range(count, -1, -1):
        daemon, before = _daemon(folder), sum(acknowledged)
        try:
            while sum(acknowledged) == before and daemon.poll() is None:
                time.sleep(0.01)
            assert daemon.poll() is None, (folder / "daemon.log").read_text()
            time.sleep(chance.uniform(0, 3))
            if not left:
                is_over.set()
                for each in senders:
                    each.join()
        finally:
            daemon.kill()
            daemon.wait()
    [(stored, distinct)] = _stored(folder).database.rows(
        "SELECT count(*), count(DISTINCT value) FROM (SELECT value FROM measurements"
        " WHERE metric = 'n' UNION ALL SELECT metrics['n'] FROM waiting)"
    )
    return sum(acknowledged), stored, distinct


def growth(folder: Path, days: int) -> None:
    """100,000 scores a day in hourly windows. The first is real, and the rest are drawn like it."""
    _configure(folder, "1h")
    project, store = load_project(folder / "driftd.yaml"), Store(folder / ".driftd")
    chance, size, hours = random.Random(1), 100_000 // 24, 24 * days
    first_hour = int(time.time() // 3600) - hours - 8

    def one_window(hour: int) -> None:
        arrivals = [
            Arrival(
                chance.getrandbits(63),
                "shop",
                "live",
                3600 * hour + n * 3600 / size,
                {"pass": float(chance.random() < 0.9)},
                attributes={"version": f"v{n % 3}"},
                trace_id=chance.randbytes(16).hex(),
            )
            for n in range(size)
        ]
        store.inbox.put(arrivals)
        now = from_epoch(3600 * hour) + timedelta(minutes=62)
        with store.session(write=True):
            store.store_spooled_runs()
            assert analyse_new_runs(project, store, now)
        publish(project, store, now)

    one_window(first_hour)
    _copy_first_run(store, hours)
    backfill(project, store, "shop", "live", True, from_epoch(3600 * (first_hour + hours)))
    times = []
    for hour in range(first_hour + hours, first_hour + hours + 4):
        began = time.process_time(), time.monotonic()
        one_window(hour)
        times.append((time.process_time() - began[0], time.monotonic() - began[1]))
    cpu_s, wall_s = sorted(times[1:])[1]
    megabytes = store.database.path.stat().st_size / 2**20
    print(f"{days} days: {cpu_s:.2f} s CPU, {wall_s:.2f} s wall; database {megabytes:,.0f} MB")


def _copy_first_run(store: Store, hours: int) -> None:
    change, passes = store.database.change, "(hash(n, repeat) % 10 > 0)"
    for start in range(1, hours, 200):
        copies = f"range({start}, {min(start + 200, hours)}) AS copies (n)"
        for table, columns in {
            "results": f"1 + n AS run, if({passes}, 'pass', 'fail') AS status,"
            " md5(trace_id || n) AS trace_id",
            "measurements": f"1 + n AS run, if(metric = 'pass', {passes}::INT, value) AS value",
        }.items():
            change(
                f"INSERT INTO {table} SELECT own.* REPLACE ({columns})"
                f" FROM (FROM {table} WHERE run = 1) AS own, {copies} ORDER BY n"
            )
        change(
            "INSERT INTO arrived SELECT series, time_s + 3600 * n, (hash(id, n) >> 1)::BIGINT"
            " FROM (FROM arrived WHERE time_s < (SELECT epoch(finished_at) FROM runs)),"
            f" {copies} ORDER BY n"
        )
    change(
        f"""INSERT INTO runs SELECT own.* REPLACE (1 + n AS key, n AS number, id || n AS id,
            started_at + to_hours(n) AS started_at, finished_at + to_hours(n) AS finished_at)
        FROM runs AS own, range(1, {hours}) AS copies (n) ORDER BY n"""
    )
    change(f"UPDATE series SET run_count = {hours}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["load", "kills", "growth"])
    parser.add_argument("--rate", type=int, default=5500)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--days", type=int, nargs="+", default=[30, 365])
    args = parser.parse_args()
    for days in args.days if args.what == "growth" else [0]:
        with tempfile.TemporaryDirectory() as name:
            if args.what == "load":
                load(Path(name), args.rate, args.seconds)
            elif args.what == "kills":
                counts = kills(Path(name), args.count, seed=1)
                print("{:,} acknowledged, {:,} stored, {:,} of them distinct".format(*counts))
            else:
                growth(Path(name), days)


if __name__ == "__main__":
    main()
