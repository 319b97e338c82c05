"""Each stated limit of `listen`, against a real daemon whose memory and CPU time are capped."""

import gzip
import json
import resource
from pathlib import Path

import pytest
import requests

from benchmarks.faults import full_disk
from driftd.monitoring.intake import MOST_WAITING_BYTES, MOST_WAITING_FILES
from driftd.store import Store
from tests.support import otlp
from tests.support.processes import free_port, wait_until

MB = 2**20
ROW = b'{"value": 1}\n'
PROTOBUF, JSON = ({"Content-Type": f"application/{each}"} for each in ("x-protobuf", "json"))


@pytest.fixture
def post(write, daemon):
    address = f"127.0.0.1:{free_port()}"
    monitor = {"targets": ["live"], "window": "1h", "attributes": ["version"]}
    write("driftd.yaml", json.dumps({"listen": address, "monitors": {"shop": monitor}}))
    # Each arena reserves room that it may never use, and the cap would count that.
    process = daemon(env={"MALLOC_ARENA_MAX": "2", "PYTHONPATH": "."})
    resource.prlimit(process.popen.pid, resource.RLIMIT_DATA, (1024 * MB,) * 2)
    resource.prlimit(process.popen.pid, resource.RLIMIT_CPU, (60, 60))

    def send(body, path="/scores", headers=None):
        return requests.post(f"http://{address}{path}", body, headers=headers, timeout=90)

    def takes_scores():
        try:
            return send(b"").ok
        except requests.ConnectionError:
            return False

    wait_until(takes_scores)
    yield send
    assert process.popen.poll() is None, process.log
    wait_until(takes_scores, every=0.2)
    assert "Memory" not in process.log


def rows(*entries):
    return "\n".join(json.dumps({"value": 1} | each) for each in entries).encode()


def test_a_request_that_is_too_large_in_any_way_is_refused(post):
    def logs(records):
        return otlp.logs(records).SerializeToString()

    many_parts = [{"attributes": [{}] * 1000}] * 501
    long_record = [{"attributes": otlp.attributes({"text": "x" * MB})}]
    attempts = [
        (bytes(16 * MB + 1), "/scores", {}, "at most 16 MB"),
        (gzip.compress(bytes(64 * MB)) * 32, "/scores", {"Content-Encoding": "gzip"}, "unpacked"),
        (ROW * 20_001, "/scores", {}, "20,000 lines"),
        (logs([{}] * 20_001), "/v1/logs", PROTOBUF, "20,000 records"),
        (otlp.as_json(otlp.logs([{}] * 20_001)), "/v1/logs", JSON, "20,000 records"),
        (logs(many_parts), "/v1/logs", PROTOBUF, "500,000 attributes"),
        (b"[" + b"{}," * 5_000_000 + b"{}]", "/v1/logs", JSON, "500,000 attributes"),
        (logs(long_record), "/v1/logs", PROTOBUF, "at most 1 MB"),
    ]
    for body, path, headers, reason in attempts:
        answer = post(body, path, headers)
        assert (answer.status_code, reason in answer.text) == (413, True), answer.text


def test_names_and_values_past_their_limits_are_refused_or_cut(post, driftd):
    assert post(rows(*({"metric": f"m{n}"} for n in range(50)))).ok
    refused = post(rows(*({"metric": f"id{n}"} for n in range(5000))))
    assert (refused.status_code, "at most 50 metrics" in refused.text) == (400, True)

    tags = ",".join("abcdefghijkl")
    flood = ({"metric": "m0", "version": f"v{n}", "tags": f"{n},{tags}"} for n in range(3000))
    notes = " ".join(post(rows(*flood)).json()["notes"])
    assert "over 1,000 values" in notes
    assert "over 100 sets of tags" in notes

    store = Store(Path(".driftd"), lock_timeout_s=90)
    store.store_spooled_runs()
    assert store.database.rows(
        "SELECT count(*), count(DISTINCT attributes), count(DISTINCT tags), max(len(tags))"
        " FROM waiting"
    ) == [(3050, 1001, 101, 8)]


@pytest.mark.parametrize(("files", "size"), [(1, MOST_WAITING_BYTES), (MOST_WAITING_FILES, 1)])
def test_a_sender_is_told_to_retry_while_too_much_waits_for_the_database(post, files, size):
    store = Store(Path(".driftd"), lock_timeout_s=90)
    with store.session(write=True):
        assert post(ROW).ok
        waiting = [Path(f".driftd/inbox/0-{n}.1.json") for n in range(files)]
        for path in waiting:
            with path.open("wb") as file:
                file.truncate(size)

        wait_until(lambda: not post(b"").ok, every=0.2)
        answer = post(ROW)
        for path in waiting:
            path.unlink()

    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
    assert "too many scores wait" in answer.text


@pytest.fixture
def lower_rate(write):
    """A busy machine cannot send as fast as the real limit."""
    write(
        "sitecustomize.py", "from driftd.web import listener\nlistener.MOST_SCORES_A_SECOND = 400"
    )


def test_a_sender_that_is_too_fast_is_told_to_retry(lower_rate, post):
    assert post(ROW * 4000).ok
    answer = post(ROW)

    assert (answer.status_code, answer.headers["Retry-After"]) == (429, "2")


def test_a_sender_is_told_to_retry_while_the_disk_is_full(disk, post):
    with full_disk(disk):
        answer = post(ROW * 2000)

    assert (answer.status_code, "cannot write to its disk" in answer.text) == (503, True)
    assert post(ROW).ok
