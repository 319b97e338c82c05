"""What must hold for any history."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import binom

from benchmarks.detection import replay as simulate
from benchmarks.simulator import Change, Setup, as_history, draw
from driftd.core import Observations, Policy
from driftd.detect import DRIFT, DetectorState, Effort, Forecast, examine, first_needed_run
from driftd.incidents import facts, incident_json
from driftd.workflows.backtest import replay
from tests.support.detection import drift

pytestmark = pytest.mark.filterwarnings("error")


def window(history, start, stop):
    """What the daemon would load: no later run, and earlier ones only when they are asked for."""

    def cut(seen):
        part = seen.between(start, stop)
        return Observations(part.run - start, part.case, part.value)

    metrics = {name: cut(seen) for name, seen in history.metrics.items()}
    return replace(
        history,
        first_run=start,
        times_s=history.times_s[start:stop],
        metrics=metrics,
        errors=cut(history.errors),
        read_earlier=lambda run, _: window(history, run, stop),
    )


def in_steps(history, stops):
    state, findings = DetectorState(), []
    for stop in stops:
        state, found = examine(window(history, first_needed_run(state), stop), state, Policy())
        state, findings = DetectorState.from_json(state.to_json()), findings + found
    return findings


def essence(findings):
    return [
        (
            f.kind,
            f.change,
            f.run,
            f.explanation and (f.explanation.onset, round(f.explanation.shift.after.value, 6)),
        )
        for f in findings
    ]


@pytest.mark.parametrize(
    "setup",
    [
        Setup(
            cases=15,
            lone_runs_per_year=20,
            outages_per_year=10,
            edits_per_year=20,
            change=Change("requests", 0.3, 20, 25),
        ),
        Setup(cases=10, repeats=3, cached=0.3, change=Change("case", 0.9, watch_days=6)),
        Setup("score", cases=10, lone_runs_per_year=20, change=Change("level", 0.3, 10, 15)),
        Setup("output_tokens", cases=10, edits_per_year=20, change=Change("level", -0.4, 10, 15)),
    ],
)
def test_one_run_at_a_time_finds_what_one_replay_finds(setup):
    history = draw(setup, np.random.default_rng(3)).history
    at_once = examine(history, DetectorState(), Policy())[1]

    assert any(each.kind == "drift" for each in at_once)
    assert essence(in_steps(history, range(1, history.next_run + 1))) == essence(at_once)


@pytest.mark.parametrize("metric", ["pass", "score"])
@pytest.mark.parametrize("mended_first", [0, 1])
@pytest.mark.parametrize("lag", [0, 1, 3, 6, 30])
def test_an_incident_is_open_while_a_case_that_broke_a_little_later_is_broken(
    metric, mended_first, lag
):
    rng = np.random.default_rng(lag)
    table = (rng.random((120, 100)) < np.repeat([1, 0.8], [70, 30])) * 1.0
    if metric == "score":
        table = rng.normal(0.85, 0.04, table.shape).clip(0, 1)
    ends = np.roll([80, 105], mended_first)
    table[40 : ends[0], 0] = table[40 + lag : ends[1], 1] = 0
    history = as_history({metric: table})
    at_once = examine(history, DetectorState(), Policy())[1]

    *before, last = at_once
    opened = [each for each in before if each.change == "opened"]
    assert [each.run for each in before if each.change == "recovered"] == [
        each.run for each in opened[1:]
    ]
    assert (last.change, last.run >= 105) == ("recovered", True)
    named = {case.name for each in before if each.explanation for case in each.explanation.cases}
    assert named >= {"case-0", "case-1"}
    assert essence(in_steps(history, range(38, 121))) == essence(at_once)


@pytest.mark.parametrize("broken", [10, 30])
def test_a_case_that_stays_broken_has_its_incident_in_the_run_in_which_the_suite_recovers(broken):
    table = (np.random.default_rng(broken).random((110, 50)) < np.repeat([1, 0.8], [35, 15])) * 1.0
    table[40:60, :broken] = table[40:90, 0] = 0
    history = as_history({"pass": table})
    at_once = examine(history, DetectorState(), Policy())[1]

    _, back, left, mended = at_once
    assert (back.change, left.change, left.run) == ("recovered", "opened", back.run)
    assert [(c.name, c.before, c.after) for c in left.explanation.cases] == [("case-0", 1, 0)]
    assert left.explanation.onset.at.timestamp() == history.times_s[40]
    assert (mended.change, 90 < mended.run < 100) == ("recovered", True)
    assert essence(in_steps(history, range(38, 111))) == essence(at_once)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("metric", "good", "bad"), [("score", 0.85, 0.2), ("latency_s", 1, 5)])
def test_a_young_monitor_with_unknown_results_keeps_an_incident_open_for_one_case(
    metric, good, bad, seed
):
    rng, is_broken = np.random.default_rng(seed), np.zeros((70, 100), bool)
    is_broken[12:32, :50] = is_broken[12:, 0] = True
    table = np.where(is_broken, bad, good) * rng.lognormal(0, 0.05, is_broken.shape)
    table[rng.random(table.shape) < 0.1] = np.nan
    _, back, left = drift(table, metric)

    assert (left.change, left.run) == ("opened", back.run)
    assert left.explanation.shift.before == pytest.approx(good, rel=0.05)


def red_runs(findings, stop):
    is_red = np.zeros(stop, bool)
    for each in findings:
        if (each.kind, each.change) != ("drift", "worsened") and each.metric != "error":
            is_red[each.run :] = each.change == "opened"
    return is_red


@pytest.mark.parametrize("unknown_runs", [3, 20])
@pytest.mark.parametrize("is_mended", [False, True])
@pytest.mark.parametrize(("metric", "good", "bad"), [("pass", 1, 0), ("latency_s", 1, 5)])
def test_a_broken_case_with_unknown_results_stays_broken_until_it_is_seen_to_work(
    metric, good, bad, is_mended, unknown_runs
):
    table, known_again = np.full((100, 100), good * 1.0), 50 + unknown_runs
    table[40:50, :20] = table[40 : 50 if is_mended else None, 0] = bad
    table[50:known_again, 0] = np.nan
    history = as_history({metric: table})
    at_once = examine(history, DetectorState(), Policy())[1]

    is_red = red_runs(at_once, 100)
    assert is_red[42:known_again].all()
    assert (is_red[known_again + 2 :] != is_mended).all()
    last = [each for each in at_once if each.metric == metric][-1]
    assert is_mended or last.explanation.shift.scope.name == "case-0"
    assert essence(in_steps(history, range(38, 101))) == essence(at_once)


@pytest.mark.parametrize("good_runs", [4, 5, 8])
def test_a_case_that_stays_broken_keeps_a_monitor_red_after_only_a_few_good_runs(good_runs):
    table = np.ones((70, 100))
    table[good_runs:25, :20] = table[good_runs:, 0] = 0

    assert red_runs(drift(table), 70)[20:].all()


def test_a_case_that_is_removed_in_a_repair_holds_the_incident_no_longer_than_retirement_takes():
    table = np.ones((80, 40))
    table[40:50, :20], table[50:, 0] = 0, np.inf
    _, back = drift(table)

    assert (back.change, back.run) == ("recovered", 57)


@pytest.mark.parametrize("removed", [0, 1])
def test_an_incident_ends_once_one_of_its_cases_is_removed_and_the_other_is_mended(removed):
    table = np.ones((110, 100))
    table[40:80, 0] = table[60:80, 1] = 0
    table[80:, removed] = np.inf

    assert [each.change for each in drift(table)] == ["opened", "worsened", "recovered"]


def test_removing_most_of_the_broken_cases_leaves_an_incident_for_the_last():
    table = np.ones((80, 80))
    table[40:, :20] = 0
    table[55:, 1:20] = np.inf
    _, gone, left = drift(table)

    assert (gone.change, left.change, left.run) == ("retired", "opened", gone.run)
    assert left.explanation.shift.scope.name == "case-0"


def test_summing_up_old_runs_changes_no_finding():
    rng = np.random.default_rng(0)
    level = np.repeat([0.8, 0.95, 0.6, 0.95, 0.9], [700, 1800, 400, 900, 500])
    history = as_history({"pass": rng.random((len(level), 12)) < level[:, None]}, 24)
    at_once = examine(history, DetectorState(), Policy())[1]
    stops = {*rng.integers(1, len(level), 40).tolist(), 3071, 3072, 3073, 4096, len(level)}

    assert [each.change for each in at_once] == ["opened", "recovered", "opened"]
    assert essence(in_steps(history, sorted(stops))) == essence(at_once)


@pytest.mark.parametrize("seed", range(8))
def test_amid_short_outages_one_run_at_a_time_finds_what_one_replay_finds(seed):
    rng = np.random.default_rng(seed)
    share = np.repeat([0.0, 0.4, 0.0], [30, 25, 45])
    is_unknown = rng.random((100, 10)) < share[:, None]
    for start in range(int(rng.integers(8, 14)), 98, 7):
        is_unknown[start : start + rng.integers(1, 4)] = True
    history = as_history({"pass": np.where(is_unknown, np.nan, 1.0)})
    at_once = examine(history, DetectorState(), Policy())[1]

    assert essence(in_steps(history, range(1, 101))) == essence(at_once)


def test_a_creep_slower_than_any_window_is_found():
    runs = 12_000
    creep = np.linspace(1, 1.6, runs)[:, None]
    table = 2 * creep * np.random.default_rng(0).lognormal(0, 0.1, (runs, 4))
    findings = examine(as_history({"latency_s": table}, 24), DetectorState(), Policy())[1]

    assert findings[0].explanation.shift.before < 2 * 1.25


@settings(max_examples=150)
@given(
    metric=st.sampled_from(["pass", "score", "latency_s", "other"]),
    levels=arrays(
        float,
        array_shapes(min_dims=3, max_dims=3, max_side=4),
        elements=st.sampled_from([0, 1, 1, 0, 0.5, 1e-9, np.nan, np.inf]),
    ),
    lengths=st.lists(st.integers(1, 30), min_size=4, max_size=4),
    scale=st.sampled_from([1, 1e12]),
)
def test_any_history_gives_finite_ordered_figures(metric, levels, lengths, scale):
    table = np.repeat(levels, lengths[: len(levels)], axis=0) * (1 if metric == "pass" else scale)
    found = replay("s", "m", as_history({metric: table}), Policy(floors={metric: 0.4}))

    for incident in found.incidents:
        told = incident.latest
        assert told.shift.after.low <= told.shift.after.value <= told.shift.after.high
        assert told.onset.earliest <= told.onset.at <= told.onset.latest
        assert "nan" not in json.dumps([incident_json(incident), facts(incident)], allow_nan=False)
    assert (
        DetectorState.from_json(found.detector_state.to_json()).to_json()
        == found.detector_state.to_json()
    )


def test_the_order_of_cases_does_not_matter():
    rng = np.random.default_rng(0)
    table = rng.random((160, 30)) < np.r_[[1.0] * 100, [0.85] * 60][:, None] * rng.beta(4, 1, 30)
    one, other = (
        examine(as_history({"pass": t}), DetectorState(), Policy())[1]
        for t in (table, table[:, ::-1])
    )

    assert essence(one) == essence(other) != []


def test_healthy_years_stay_under_twice_the_pass_rates_budget():
    """Of 200 years, 8 are expected to alert. A true rate of 10% fails this five times in six."""
    names = ("independent", "bad spells", "nearly perfect", "12 cases, daily", "live traffic")
    years = [simulate(name, 0, year).false_alerts > 0 for name in names for year in range(40)]

    assert np.mean(years) < 2 * 0.04


def test_healthy_latency_hardly_ever_alerts():
    assert sum(simulate("latency", 0, year).false_alerts for year in range(30)) <= 1


def test_ranges_and_intervals_cover_the_truth_at_about_their_stated_rate():
    names = ("4 points at once", "6 points over 4 weeks", "a case fails 80% of the time")
    outcomes = [simulate(name, 0, index) for name in names for index in range(20)]
    least = binom.ppf(0.001, len(outcomes), 0.9)

    assert all(each.alerts for each in outcomes)
    assert sum(each.onset_covered for each in outcomes) >= least
    assert sum(each.effect_covered for each in outcomes) >= least


def test_a_forecast_never_gets_worse_with_more_time():
    past = np.random.default_rng(0).random((20, 30, 1)) < 0.9
    history = replace(as_history({"pass": past}), times_s=np.arange(20) * 2.0)
    forecast = Forecast(examine(history, DetectorState(), Policy())[0].of(DRIFT), Policy())

    drops = [forecast.detectable_drop(runs) for runs in (4, 30, 200, 43_200)]

    assert drops == sorted(drops, reverse=True)


@pytest.mark.parametrize(("window_runs", "repeats"), [(4, 1), (28, 1), (120, 1), (28, 4)])
def test_the_drop_that_plan_forecasts_is_found_about_four_times_in_five(window_runs, repeats):
    rng, rates = np.random.default_rng(0), np.r_[np.full(25, 0.998), np.linspace(0.3, 0.95, 15)]
    shifts = np.geomspace(0.01, 10, 400)[:, None]
    lowered = rates / (rates + (1 - rates) * np.exp(shifts))
    found = 0
    for _ in range(50):
        past = rng.random((200, 40, repeats)) < rates[:, None]
        forecast = Forecast(
            examine(as_history({"pass": past[:, :, :1]}), DetectorState(), Policy())[0].of(DRIFT),
            Policy(),
        )
        drop = forecast.detectable_drop(window_runs, Effort(repeats=repeats))
        later = lowered[np.abs((rates - lowered).mean(axis=1) - drop).argmin()]
        table = np.vstack([past, rng.random((window_runs, 40, repeats)) < later[:, None]])
        found += bool(examine(as_history({"pass": table}), DetectorState(), Policy())[1])

    assert binom.ppf(0.001, 50, 0.8) <= found <= binom.ppf(0.999, 50, 0.8)
