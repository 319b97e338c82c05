"""Histories as they really begin and arrive: badly started, cyclic, or with unknown results."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.simulator import START_S, as_history, as_traffic
from driftd.core import DAY_S, Observations, Policy
from driftd.detect import DetectorState, examine
from tests.support.detection import MIXED, changes, drift, noisy, runs

pytestmark = pytest.mark.filterwarnings("error")


def findings(history):
    return examine(history, DetectorState(), Policy())[1]


def onset_run(finding, runs_per_day=4):
    return round((finding.explanation.onset.at.timestamp() - START_S) / DAY_S * runs_per_day)


@pytest.mark.parametrize("bad_runs", [1, 2, 3, 5])
def test_a_bad_start_does_not_delay_a_later_alert(bad_runs):
    table = np.vstack([noisy(np.full(50, 0.95), 60), noisy(np.full(50, 0.8), 20, 1)])
    [clean] = drift(table[bad_runs:])
    table[:bad_runs] = 0
    [found] = drift(table)

    assert found.run == clean.run + bad_runs < 65
    assert found.explanation.shift.before == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("typo_at", [0, 3, 20])
def test_a_value_typed_as_a_percentage_is_not_learnt_as_noise(typo_at):
    table = np.random.default_rng(0).normal(np.repeat([0.8, 0.5], [60, 3]), 0.03)[:, None]
    table[typo_at] *= 100

    assert [(each.change, each.run) for each in drift(table, "score")] == [("opened", 61)]


def test_a_first_run_that_was_too_good_is_no_reference():
    """The two runs after it happen to be good too, so it is not set aside as an outlier."""
    table = noisy(np.where(np.arange(1000) % 3 == 0, 0.8, 0.999), 300, 118)
    table[0] = 1

    assert drift(table, runs_per_day=24) == []


@pytest.mark.parametrize(("cases", "within"), [(1, 10), (3, 2), (10, 2)])
def test_a_repair_becomes_the_reference_so_that_a_second_collapse_is_found(cases, within):
    table = runs(*[0] * 30, *[cases] * 21, *[0] * within, cases=cases)
    [found] = drift(table, runs_per_day=1)

    assert (onset_run(found, 1), found.explanation.shift.before) == (51, 1)


def test_a_dozen_cases_with_ten_runs_behind_them_show_a_collapse():
    for seed in range(10):
        rates = np.repeat([0.95, 0.55], [10, 10])[:, None]
        assert changes(np.random.default_rng(seed).random((20, 12)) < rates) == ["opened"]


def test_a_solid_case_in_a_small_daily_suite_alerts_by_its_fifth_bad_run():
    for seed in range(20):
        table = noisy(np.r_[1, np.full(7, 0.995), 0.9, 0.8, 0.7, 0.5], 95, seed)
        table[90:, 0] = 0
        [found] = drift(table, runs_per_day=1)
        assert found.explanation.cases[0].name == "case-0"


@pytest.mark.parametrize("broken", [2, 3, 4])
def test_a_few_solid_cases_that_break_in_a_noisy_suite_are_dated_and_measured_by_their_own_runs(
    broken,
):
    right = 0
    for seed in range(20):
        table = noisy(np.r_[np.ones(35), np.linspace(0.4, 0.95, 15)], 70, seed)
        table[60:, :broken] = 0
        first = drift(table)[0]
        after = {case.name: case.after for case in first.explanation.cases}
        is_whole = all(after.get(f"case-{index}") == 0 for index in range(broken))
        right += is_whole and onset_run(first, 4) == 60

    assert right >= 18


def test_one_case_that_breaks_in_a_suite_that_never_varied_is_told_whole():
    table = np.ones((320, 6))
    table[300:, 3] = 0
    [found] = drift(table, runs_per_day=24)
    [case] = found.explanation.cases

    assert (onset_run(found, 24), found.explanation.shape) == (300, "step")
    assert (case.name, case.before, case.after) == ("case-3", 1, 0)


@pytest.mark.parametrize("runs_per_day", [1, 24])
def test_an_overnight_step_is_told_with_its_date_and_its_level(runs_per_day):
    table = np.vstack([noisy(np.full(40, 0.85), 45), noisy(np.full(40, 0.1), 10, 1)])
    [found] = drift(table, runs_per_day=runs_per_day)

    assert (found.explanation.shape, onset_run(found, runs_per_day)) == ("step", 45)
    assert found.explanation.shift.after.value == pytest.approx(table[45 : found.run + 1].mean())


def test_a_known_daily_cycle_neither_hides_a_step_nor_ends_it():
    hours = np.arange(24 * 21)[:, None]
    wave = 0.04 * np.sin(2 * np.pi * hours / 24)
    table = 0.7 + wave + np.random.default_rng(0).normal(0, 0.05, (len(hours), 30))
    # The step is no larger than the wave, and begins where the wave hides it.
    table[24 * 20 :] -= 0.04
    [found] = drift(table, "score", runs_per_day=24)

    assert 24 * 20 <= found.run < 24 * 20 + 8


def weekends(factor):
    is_weekend = np.arange(4 * 140)[:, None] // 4 % 7 >= 5
    table = np.random.default_rng(0).lognormal(0, 0.2, (len(is_weekend), 20)) * factor**is_weekend
    return [each.run // 28 for each in drift(table, "latency_s") if each.change == "opened"]


def test_slower_weekends_are_a_cycle_once_they_have_been_seen_three_times():
    assert weekends(1.3) == [0, 1, 2]


def test_a_product_that_breaks_every_weekend_is_reported_every_weekend():
    assert weekends(5) == list(range(20))


def test_cases_that_never_repeat_are_pooled():
    table = np.vstack([noisy(np.full(400, 0.95), 45), noisy(np.full(400, 0.2), 3, 1)])
    state, [found] = examine(as_traffic(as_history({"pass": table})), DetectorState(), Policy())

    assert found.run == 46
    assert found.explanation.shift.after.value == pytest.approx(0.2, abs=0.03)
    assert len(state.to_json()) < 20_000


def test_traffic_in_which_each_request_is_a_run_stays_open_through_lucky_streaks():
    rates = np.repeat([0.95, 0.2], [500, 3000])[:, None]
    for seed in range(5):
        table = np.random.default_rng(seed).random(rates.shape) < rates
        history = as_traffic(as_history({"pass": table}, runs_per_day=400))
        assert [each.change for each in findings(history) if each.change != "worsened"] == [
            "opened"
        ]


@pytest.mark.parametrize("age", range(8, 21))
def test_a_case_that_breaks_in_a_young_monitor_is_found_by_its_seventh_run(age):
    table = np.ones((age + 7, 35))
    table[age:, 0] = 0

    [opened] = findings(as_history({"pass": table}, 1))
    assert opened.explanation.shift.scope.name == "case-0"


@pytest.mark.parametrize("broken", [1, 2, 3])
def test_cases_that_break_while_a_monitor_learns_are_not_taken_for_sticky_ones(broken):
    table = np.ones((5 + 15, 100))
    table[5:, :broken] = 0
    history = as_history({"pass": table}, 1)

    opened = findings(history)[0]
    assert opened.explanation.onset.at.timestamp() == history.times_s[5]


def test_a_case_that_rarely_passes_does_not_make_rare_failures_of_its_tag_look_large():
    table = noisy(np.r_[np.ones(4), 0, np.full(20, 0.7)], 4000) * 1.0
    table[50::200, 0] = 0
    table[70::150, 4] = 1
    # The tag has a failure every 200 runs, so two in three runs come about once in 13,000.
    table[-3, 1] = table[-1, 2] = 0

    assert findings(as_history({"pass": table}, 24, ["rare"] * 5 + ["other"] * 20)) == []


def test_traffic_is_pooled_by_tag():
    later = np.r_[np.full(40, 0.5), np.full(160, 0.9)]
    table = np.vstack([noisy(np.full(200, 0.9), 30), noisy(later, 6, 1)])
    history = as_history({"pass": table}, tags=["billing"] * 40 + ["other"] * 160)

    [opened] = findings(as_traffic(history))
    assert opened.explanation.tags[0].name == "billing"
    assert opened.run < 35


def test_a_small_run_of_traffic_counts_for_little():
    table = noisy(np.full(200, 0.9), 40)
    table[-3:, :2], table[-3:, 2:] = [1, 0], np.inf

    assert findings(as_traffic(as_history({"pass": table}))) == []


@pytest.mark.parametrize("broken", ["a repeating case", "the traffic"])
def test_repeating_cases_and_traffic_are_both_watched_in_one_history(broken):
    table = noisy(np.r_[np.ones(10), np.full(60, 0.9)], 70)
    if broken == "the traffic":
        table[60:, 10:] = noisy(np.full(60, 0.6), 10, 1)
    else:
        table[60:, 0] = 0
    history = as_history({"pass": table})
    traffic, seen = as_traffic(history), history.errors
    case = np.where(seen.case < 10, seen.case, 10 + traffic.errors.case)
    mixed = replace(
        history,
        cases=history.cases[:10] + traffic.cases,
        metrics={"pass": Observations(seen.run, case, table.ravel())},
        errors=replace(seen, case=case),
    )
    found = findings(mixed)[0]

    assert found.run >= 60
    assert ("case-0" in [each.name for each in found.explanation.cases]) == (
        broken != "the traffic"
    )


def with_unknowns(shares):
    table, rng = noisy(MIXED, len(shares)), np.random.default_rng(1)
    table[rng.random(table.shape) < np.array(shares)[:, None]] = np.nan
    return [(e.kind, e.metric, e.change) for e in findings(as_history({"pass": table}))]


@pytest.mark.parametrize("share", [0.15, 0.4])
def test_a_lasting_rise_in_unknown_results_is_drift(share):
    assert with_unknowns([0.01] * 60 + [share] * 6) == [("drift", "error", "opened")]


@pytest.mark.parametrize("shares", [[0.02] * 400, [0.02] * 60 + [0.45] + [0.02] * 20])
def test_a_steady_share_of_unknown_results_or_one_bad_run_is_not(shares):
    assert with_unknowns(shares) == []


def test_an_outage_is_not_also_drift():
    assert with_unknowns([0.01] * 60 + [1] * 12 + [0.01] * 20) == [
        ("outage", "error", "opened"),
        ("outage", "error", "recovered"),
    ]
