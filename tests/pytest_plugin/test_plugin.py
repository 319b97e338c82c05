import subprocess
import sys
from pathlib import Path

import pytest

from driftd.store import Store
from tests.support.servers import Answer
from tests.support.world import failing, write_project

SUITE = """
suite: shop
cases:
  - {id: good, prompt: a, tags: [billing], asserts: [contains: echo]}
  - {id: bad, prompt: b, asserts: [contains: refund]}
"""


@pytest.fixture
def run_pytest(monkeypatch, write):
    """Only this plugin, whether or not driftd is installed."""
    write("pytest.ini", "[pytest]")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    for name in ("CI", "UPDATE_SNAPSHOTS", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)

    def call(*arguments):
        command = [sys.executable, "-m", "pytest", "-p", "driftd.pytest_plugin", "-q", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    return call


def test_a_project_s_cases_join_its_tests_and_make_one_run(run_pytest, model, hook, write):
    write_project(model, hook)
    write("test_own.py", "def test_own(): assert True")
    model.respond = failing(2)
    assert "1 passed" in run_pytest()
    assert model.requests == []

    said = run_pytest("--driftd")

    assert "2 failed, 9 passed" in said
    assert "driftd.yaml::support/q1[prod]" in said
    [run] = Store(Path(".driftd")).runs.newest(9)
    assert (run.passed, run.failed, run.monitored) == (8, 2, False)


def test_only_selected_cases_are_paid_for_and_an_outage_is_an_error(run_pytest, model, hook):
    write_project(model, hook)
    model.respond = lambda _: Answer(503)

    said = run_pytest("--driftd", "driftd.yaml::support/q3[prod]")

    assert "1 error" in said
    assert "could not evaluate" in said
    assert [request.prompt for request in model.requests] == ["3"]


def test_suite_files_need_no_config(run_pytest, write):
    write("suites/shop.yaml", SUITE)
    write("suites/compose.yaml", "services: {}")

    assert "--driftd-provider mock:echo" in run_pytest("--driftd", "suites/shop.yaml")
    said = run_pytest("--driftd", "--driftd-provider=mock:echo", "-k", "billing", "suites")
    assert "1 passed, 1 deselected" in said


def test_the_snapshot_fixture_writes_compares_and_updates(run_pytest, write):
    test = """
        def test_reply(driftd_snapshot):
            driftd_snapshot("WORD")
            driftd_snapshot("Bye!", "normalized")
    """
    write("test_bot.py", test.replace("WORD", "Hello"))
    assert "1 passed" in run_pytest()
    assert Path("__snapshots__/test_bot/test_reply.2.txt").read_text() == "Bye!"
    write("test_bot.py", test.replace("WORD", "Go away"))

    said = run_pytest()

    assert all(words in said for words in ("1 failed", "-Hello", "+Go away"))
    assert "1 passed" in run_pytest("--driftd-update")
    assert Path("__snapshots__/test_bot/test_reply.txt").read_text() == "Go away"
