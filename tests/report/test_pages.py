"""What the pages say."""

import csv
import re
from datetime import timedelta
from pathlib import Path

import pytest

from driftd.detect import DetectorState
from driftd.monitoring.maintenance import do_maintenance
from driftd.monitoring.publish import StoreReader
from driftd.report import run_page
from driftd.report.trends import trend_of
from driftd.workflows.backtest_report import ReplayReader
from driftd.workflows.incident_actions import accept
from tests.report.stories import (
    REPORT,
    drift,
    everything,
    leak,
    monitor_page,
    page_text,
    published,
    saying,
    scores_file,
)
from tests.support.servers import Answer, completion
from tests.support.world import failing


def incident_text(incident):
    return page_text(REPORT / f"incidents/{incident.id}.html")


def test_the_overview_says_that_it_is_worse_since_when_and_by_how_much(world):
    drift(world)
    text = page_text(published(world))

    assert "The monitor has got worse" in text
    assert "pass rate 100% → 40% since 4 Jan 2021" in text
    assert "Before 100.0% Now 40.0% over the last 4 runs" in text
    assert "Made 5 Jan 2021 01:00 UTC. The next run is due now" in text


def test_now_follows_the_latest_runs_and_not_the_alert(world):
    world.configure()
    world.advance(20, failing(0))
    world.advance(4, failing(6))
    world.advance(16, failing(5))

    assert "Before 100.0% Now 50.0% over the last 14 runs" in page_text(published(world))


def test_monitors_come_worst_first(world):
    drift(world, monitors=["zebra"])
    world.configure(monitors=["ant", "zebra"])
    text = page_text(published(world))

    assert text.index("Drifting zebra") < text.index("No data ant")


def test_a_steady_monitor_says_what_it_could_have_seen(world):
    world.configure(monitor={"schedule": "every 1d"})
    world.advance(20, failing(1), minutes=24 * 60)
    world.now -= timedelta(days=1)

    assert re.search(
        r"would have seen a drop of [\d.]+ points within a week", page_text(published(world))
    )


def test_an_improvement_shows_although_it_alerts_no_one(world):
    world.configure()
    world.advance(12, failing(6))
    world.advance(5, failing(0))
    text = page_text(published(world))

    assert ("Improving support" in text, "Before 40.0% Now 100.0%" in text) == (True, True)


def test_an_accepted_level_is_the_new_before(world):
    incident = drift(world)
    accept(world.project, world.store, incident.id, world.now)
    world.advance(24)

    assert "Before 40.0% Now 40.0%" in page_text(published(world))
    assert "This is over. The new pass rate was accepted" in incident_text(incident)


def test_overdue_runs_and_failing_channels_show(world):
    world.hook.respond = lambda _: Answer(500)
    drift(world)
    world.now += timedelta(days=1)
    text = page_text(published(world))

    assert ("1 run overdue" in text, "The channel hook is failing" in text) == (True, True)


def test_an_incident_that_ended_still_quotes_the_fault(world):
    incident = drift(world)
    world.advance(12, failing(0))
    published(world)
    page, text = (REPORT / f"incidents/{incident.id}.html").read_text(), incident_text(incident)

    assert ("<del>yes</del>" in page, "<ins>no, not at all</ins>" in page) == (True, True)
    assert re.search("Timeline .* onset .* Opened, at 40.0% .* recovered", text)
    assert "driftd backtest support" in text


def test_a_run_lists_what_changed_since_the_one_before(world):
    world.configure()
    world.advance(1, failing(2))
    world.advance(1, lambda asked: completion("no" if asked.prompt in "15" else "yes", "shop-2"))
    published(world)

    changes = r"Served model shop-1 → shop-2 on [^.]* Began to fail: q5 Passed again: q0"
    assert re.search(changes, page_text(monitor_page()))


def test_missing_and_unknown_runs_are_gaps_and_never_scores(world):
    world.configure()
    world.advance(4, failing(0))
    world.advance(1, lambda _: Answer(503))
    world.advance(4, failing(0))
    world.now += timedelta(hours=3)
    world.advance(4)
    published(world)
    [line, *_] = re.findall(r'class="runs" d="([^"]*)"', monitor_page().read_text())
    [table] = REPORT.glob("data/support-*-runs.csv")
    rows = [
        row for row in csv.DictReader(table.read_text().splitlines()) if row["metric"] == "pass"
    ]

    assert re.sub("[^ML]", "", line) == "MLLL" * 3
    assert [row["value"] for row in rows] == ["1"] * 12


def test_a_sign_is_drawn_once_it_has_an_incident(world):
    world.configure()
    world.advance(15, lambda _: "yes")
    published(world)
    assert "truncated" not in page_text(monitor_page())
    world.advance(5, lambda _: completion("yes", finish="length"))
    published(world)

    assert "Share of truncated replies latest 100.0%" in page_text(monitor_page())


@pytest.mark.parametrize(("replies", "is_shown"), [("suites", False), ("all", True)])
def test_replies_to_safety_cases_are_left_out_unless_asked_for(world, replies, is_shown):
    leak(world, report={"replies": replies})

    assert "Breach Probes: 10 of 10 fail Controls: 3 of 3 fail" in page_text(published(world))
    assert ("TELLTALE" in everything()) == is_shown
    run = world.store.runs.load(world.runs[-1].id)
    assert ("TELLTALE" in run_page([run], 1, replies)) == is_shown


def test_turning_replies_off_takes_them_from_pages_that_were_already_written(world):
    drift(world, "TELLTALE")
    world.advance(12, failing(0))
    published(world)
    assert "TELLTALE" in everything()
    world.configure(report={"replies": "none"})
    published(world)

    assert "TELLTALE" not in everything()
    assert "equals failed" in page_text(monitor_page())


def test_replies_leave_the_pages_when_their_retention_ends(world):
    drift(world, "TELLTALE", keep_replies="2d")
    world.advance(12, failing(0))
    published(world)
    assert "TELLTALE" in everything()
    world.now += timedelta(days=3)
    published(world)

    assert "TELLTALE" not in everything()


def test_the_digest_links_to_its_week_in_the_archive(world):
    url = "https://reports.example/llm/"
    world.configure(monitor={"schedule": "every 1d"}, digest=True, report={"url": url})
    world.advance(8, saying("no", 1), minutes=24 * 60)
    do_maintenance(world.project, world.store, world.now)
    published(world)
    world.deliver()
    [digest] = world.hook.bodies

    assert digest["url"] == f"{url}archive/2021-W01.html"
    assert "Runs 7 Pass rate 90.0%" in page_text(REPORT / "archive/2021-W01.html")
    assert "Runs 8 Pass rate 90.0%" in page_text(REPORT / "archive/2021-01.html")


def test_a_long_history_keeps_the_onset_in_view_and_the_case_at_fault_on_top(driftd):
    runs = [[(c, "pass", int(c != "d" or run < 300)) for c in "abcdef"] for run in range(1500)]
    driftd("backtest", scores_file(runs, hours=1), "--report", "out")
    page = monitor_page(Path("out"))

    assert ("One run in 5" in page_text(page), "All 1,500 runs" in page_text(page)) == (True, True)
    assert re.search(r"Share d 4 Jan 2021.*? 100% → \d% 100% a ", page_text(page))
    assert page.stat().st_size < 300_000


def test_a_second_backtest_replaces_the_first(driftd):
    for level in (0.25, 0.75):
        driftd("backtest", scores_file([[("", "f1", level)]] * 30), "--report", "out")

    assert "f1 up to 2 Feb 2021 Before 0.750 Now 0.750" in page_text("out/index.html")


def test_a_stored_history_is_thinned_as_a_replayed_one_is_and_loses_no_event(world):
    world.configure()
    for run in range(9):
        answer = failing(run)
        world.advance(1, lambda asked, a=answer, n=run: completion(a(asked), f"shop-{n == 3}"))
    pair, runs = ("support", "prod"), range(2, 9, 3)
    series = world.store.series.monitored()
    replayed = ReplayReader({pair: (world.store.history(series[pair]), DetectorState())})

    for reader in (StoreReader(world.store, series), replayed):
        history = reader.history(pair, runs, ["pass"])
        assert trend_of(history, "pass").levels.tolist() == [0.8, 0.5, 0.2]
        assert [event.after for event in history.events] == ["shop-True", "shop-False"]


@pytest.mark.parametrize(
    "rows",
    [
        [[("a", "error", 1), ("b", "error", 1)]] * 12,
        [[("a", "pass", 0.5), ("b", "pass", 0.25)]] * 12,
        [[("a", "latency_s", 0), ("b", "cost_usd", 0)]] * 12,
        [[("", "score", (-1) ** run * 1e15)] for run in range(12)],
        [[(f"c{run}", "pass", 1)] for run in range(12)],
        [[("a", "pass" if run < 2 else "f1", 1)] for run in range(500)],
    ],
    ids=["all unknown", "shares", "zeros", "huge", "no case twice", "a metric that ended"],
)
def test_odd_histories_are_drawn_without_a_nan(driftd, rows):
    outcome = driftd("backtest", scores_file(rows), "--report", "out")

    assert (outcome.code, "<svg" in monitor_page(Path("out")).read_text()) == (0, True)
    assert re.findall(r"\b(?:nan|inf|None)\b", everything(Path("out"))) == []


def test_the_overview_does_not_say_that_no_drift_was_found_after_an_incident_has_ended(world):
    world.configure()
    world.advance(12, failing(0))
    assert "No drift was found" in page_text(published(world))

    world.advance(4, failing(6))
    world.advance(12, failing(0))
    text = page_text(published(world))

    assert ("No incident is open" in text, "No drift was found" in text) == (True, False)
