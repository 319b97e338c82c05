"""The example applications as real processes. Each fault's alert must say where to look."""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
import requests

from tests.support.processes import free_port, wait_until
from tests.support.servers import completion
from tests.support.vendors import response, said
from tests.support.world import write_project, yes_suite

EXAMPLES = Path(__file__).parents[2] / "config"


@pytest.fixture
def example(hook):
    def copy(name):
        shutil.copytree(EXAMPLES / name, Path(), dirs_exist_ok=True)
        # The latency of a loopback server follows the load on the machine that runs the tests.
        quick = "schedule: every 1s, ignore: [latency_s, first_token_s]"
        config = re.sub(r"schedule: every \w+", quick, Path("driftd.yaml").read_text())
        Path("driftd.yaml").write_text(config)
        os.environ["WEBHOOK_URL"] = hook.url

    return copy


@pytest.fixture
def bot(example):
    example("support-bot")
    port = free_port()
    url = os.environ["BOT_URL"] = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "flask", "--app", "bot", "run", "--port", str(port)]

    def is_up():
        try:
            return requests.get(url, timeout=5) is not None
        except requests.ConnectionError:
            return False

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_until(is_up)
        yield
        process.terminate()


def alert_about_pass_rate(hook):
    def found():
        return [b for b in hook.bodies if any(i["metric"] == "pass" for i in b["incidents"])]

    wait_until(found)
    return found()[0]


def test_a_stale_index_is_named(bot, hook, daemon, driftd):
    process = daemon()
    process.wait_for("8 passed, 0 failed", times=9)
    Path("index.txt").write_text("idx-march")
    alert = alert_about_pass_rate(hook)

    assert "from index `idx-march`; until the onset it was `idx-live`" in alert["text"]
    shown = driftd("show", alert["incidents"][0]["id"]).out
    for words in ("within 30 days", "within 14 days", "return", "idx-march", "driftd run support"):
        assert words in shown


def test_a_skipped_tool_is_named(example, model, hook, daemon):
    example("refund-agent")
    os.environ |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "fake-key-31337"}
    steps = ["look_up", "refund"]

    def respond(request):
        done = [item["name"] for item in request.body["input"] if "name" in item]
        if "refund" in done:
            return response(said("I have refunded it."))
        name = next(step for step in steps if step not in done)
        arguments = json.dumps({"order": int(re.search(rb"order (\d+)", request.raw)[1])})
        return response(
            {"type": "function_call", "call_id": name, "name": name, "arguments": arguments}
        )

    model.respond = respond
    process = daemon()
    for target in ("agent", "model"):
        process.wait_for(f"on {target}: 8 passed, 0 failed", times=9)
    steps.remove("look_up")

    assert "look_up before refund fails" in alert_about_pass_rate(hook)["text"]


def test_a_quarter_of_requests_on_a_worse_model_is_named_and_is_one_notice(model, hook, daemon):
    write_project(model, hook, monitor={"schedule": "every 1s"}, suite=yes_suite(21))
    process, calls = daemon(), count()
    process.wait_for("21 passed, 0 failed", times=9)
    model.respond = lambda _: "yes" if next(calls) % 4 else completion("no", model="small")
    text = alert_about_pass_rate(hook)["text"]

    assert re.search(
        r"\d\d% of replies now come from model `small`, and they pass 0% .* 100%", text
    )
    assert sum("served by" in body["summary"] for body in hook.bodies) == 1
