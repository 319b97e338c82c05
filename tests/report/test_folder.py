"""Which files are written, and which are left alone."""

import subprocess
from pathlib import Path

import pytest

from driftd.core import DriftdError, InputError
from driftd.monitoring.due_and_missed_slots import ScheduledRun
from driftd.report import folder
from driftd.report.folder import cases_address, monitor_address
from driftd.store import Store
from driftd.workflows.incident_actions import acknowledge
from driftd.workflows.rename import rename
from tests.report.stories import REPORT, drift, monitor_page, page_text, published, rewritten
from tests.support.processes import DRIFTD
from tests.support.world import failing


def test_after_a_run_only_its_own_pages_are_written(world):
    drift(world, monitors=["support"])
    world.configure(monitors=["support", "other"])
    world.advance(12, failing(0))
    published(world)
    world.service.run_monitor(ScheduledRun(world.project.monitors["other"], "prod", world.now))
    world.service.store_and_analyse()

    assert rewritten(lambda: published(world)) == {
        "index.html",
        monitor_address("other", "prod"),
        cases_address("other", "prod"),
        "archive/2021-W01.html",
        "archive/2021-01.html",
    }


def test_another_process_knows_what_is_current(world):
    drift(world, monitor={"ignore": ["latency_s", "cost_usd", "empty", "fenced"]})

    def report():
        subprocess.run([*DRIFTD, "report"], check=True, capture_output=True)

    assert len(rewritten(report)) > 3
    assert rewritten(report) == {"index.html"}


def test_an_acknowledgement_reaches_the_incident_s_page(world):
    incident = drift(world)
    published(world)
    acknowledge(world.store, incident.id, world.now)
    published(world)

    assert "Acknowledged" in page_text(REPORT / f"incidents/{incident.id}.html")


def test_a_report_that_is_stuck_on_a_page_keeps_nobody_from_the_store(world, monkeypatch):
    drift(world)
    write, counts = folder.write_atomically, []

    def write_and_read(*arguments):
        counts.append(len(Store(world.project.data_dir).series.all()))
        write(*arguments)

    monkeypatch.setattr(folder, "write_atomically", write_and_read)
    published(world)

    assert set(counts) == {1}


@pytest.mark.parametrize("lost", ["monitors/*", "data/support-*-runs.csv", ".driftd-pages.json"])
def test_a_lost_file_is_made_again(world, lost):
    world.configure()
    world.advance(1)
    published(world)
    [path] = REPORT.glob(lost)
    path.unlink()
    published(world)

    assert path.is_file()


def test_a_rename_removes_driftd_s_old_pages_and_nobody_else_s(world, write):
    incident = drift(world)
    published(world)
    old, [edited] = monitor_page(), REPORT.glob("data/support-*-runs.csv")
    theirs = [write(path, "Mine") for path in (edited, "reports/monitors/notes.html")]
    rename(world.store, "monitor", "support", "help")
    world.configure(monitors=["help"])
    published(world)

    assert (old.exists(), [path.read_text() for path in theirs]) == (False, ["Mine", "Mine"])
    assert "help on prod" in page_text(REPORT / f"incidents/{incident.id}.html")


def test_an_incident_keeps_its_page_when_its_monitor_leaves_the_config(world):
    incident = drift(world)
    world.configure(monitors=["other"])

    assert "No longer in the config support on prod" in page_text(published(world))
    assert (REPORT / f"incidents/{incident.id}.html").is_file()


@pytest.mark.parametrize("text", ["Mine", ""])
def test_somebody_s_file_in_the_way_is_kept_and_holds_up_no_other_page(world, write, text):
    incident = drift(world)
    theirs = write(REPORT / monitor_address("support", "prod"), text)

    with pytest.raises(InputError, match="was not written by driftd"):
        published(world)
    assert theirs.read_text() == text
    assert "has got worse" in page_text(REPORT / "index.html")
    assert (REPORT / f"incidents/{incident.id}.html").is_file()


def test_a_folder_that_cannot_be_made_is_named(world):
    world.configure()
    Path("reports").write_text("A file")

    with pytest.raises(DriftdError, match="cannot write reports"):
        published(world)
