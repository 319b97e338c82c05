"""Shapes that real histories have: stopped targets, single cases, and scores that seldom vary."""

import re
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from driftd.core import DAY_S, metric_named
from driftd.report.charts import Annotations, draw, level_axis, time_axis
from driftd.report.trends import Trend, fitted_stretches
from tests.report.stories import REPORT, drift, monitor_page, page_text, published, scores_file
from tests.support.world import START, failing

OUT = Path("out")


def trend(name, levels, counts=1):
    levels = np.array(levels, float)
    times = START.timestamp() + DAY_S * np.arange(len(levels))
    return Trend(metric_named(name), times, np.ones(len(levels)) * counts, levels, levels, levels)


def drawn(runs):
    everything = Annotations(reference=runs.known)
    return draw(runs, time_axis(runs.times_s[0], runs.times_s[-1]), everything)


def side_by_side(driftd, **models):
    """Each model has, for each day, its number of passes and of unknown results in 20 cases."""
    lines = ["time,suite,model,case,metric,value"]
    for model, days in models.items():
        for day, (passes, unknown) in enumerate(days):
            at = (START + timedelta(days=day)).isoformat()
            for case in range(20):
                value = "error,1" if case >= 20 - unknown else f"pass,{int(case < passes)}"
                lines.append(f"{at},shop,{model},c{case},{value}")
    Path("scores.csv").write_text("\n".join(lines))
    driftd("backtest", "scores.csv", "--report", OUT.name)
    [page] = OUT.glob("monitors/shop-????????.html")
    return page_text(page)


def test_a_target_that_stopped_does_not_hold_the_comparison_in_the_past(driftd):
    text = side_by_side(
        driftd, a=[(20, 0)] * 10 + [(10, 0)] * 20, b=[(16, 0)] * 30, old=[(18, 0)] * 8
    )

    assert "a is worse than b. Pass rate of the whole suite, compared over 20 Jan 2021" in text
    assert "Pass rate 50.0% in 14 runs of those dates Worse than b." in text
    assert "Its last result is from 11 Jan 2021, so it is not compared." in text
    assert "old Pass rate up to 11 Jan 2021" in page_text(OUT / "index.html")


def test_many_worse_targets_are_counted_and_the_worst_are_named(driftd):
    text = side_by_side(driftd, **{f"m{n}": [(20 - 2 * n, 0)] * 5 for n in range(6)})

    assert "m5, m4, m3 and 2 more are worse than m0." in text


def test_two_runs_are_too_few_to_call_targets_equal(driftd):
    assert "too few runs" in side_by_side(driftd, a=[(20, 0)] * 2, b=[(2, 0)] * 2)


def test_a_target_with_many_unknown_results_is_flagged_and_listed_first(driftd):
    text = side_by_side(driftd, a=[(15, 0)] * 12, b=[(15, 5)] * 12)
    overview = page_text(OUT / "index.html")

    assert "25% of the results of b are unknown on these dates" in text
    assert overview.index("shop on b") < overview.index("shop on a")


def test_an_incident_that_recovered_is_told_with_both_its_dates(world):
    incident = drift(world)
    world.advance(12, failing(0))
    published(world)
    text = page_text(REPORT / f"incidents/{incident.id}.html")

    assert "Pass rate 100% → 40% from 4 Jan 2021, resolved on 5 Jan 2021" in text
    assert ("Began 4 Jan 2021" in text, "at the end of the incident 100.0%" in text) == (True, True)


def test_the_chart_under_a_cases_figures_says_that_it_is_of_the_suite(driftd):
    runs = [[(f"c{c}", "pass", int(c > 0 or run < 30)) for c in range(40)] for run in range(45)]
    driftd("backtest", scores_file(runs), "--report", OUT.name)
    text = page_text(monitor_page(OUT))

    assert "Pass rate of case c0 Before 100.0% Now 0.0%" in text
    assert "Pass rate of the whole suite latest 97.5%" in text


def test_the_band_of_another_metric_leaves_out_the_runs_of_an_open_incident(driftd):
    runs = [
        [(c, "pass", int(run < 20)) for c in "abcdef"] + [("a", "latency_s", 1 + 0.1 * (run >= 20))]
        for run in range(26)
    ]
    driftd("backtest", scores_file(runs), "--report", OUT.name)
    latency = monitor_page(OUT).read_text().partition("<b>Latency</b>")[2]
    top, bottom = re.search(r'class="band" d="M\S+ (\S+)H100V(\S+?)H', latency).groups()

    assert float(bottom) - float(top) == pytest.approx(1)


def test_a_step_too_small_for_an_incident_is_drawn_as_a_step():
    chart = drawn(trend("f1", [0.55] * 30 + [0.57] * 15))
    heights = [float(each) for each in re.findall(r"[ML]\S+ ([\d.]+)", chart.fit)]

    assert heights == pytest.approx([chart.y.at(each) for each in (0.55, 0.55, 0.57, 0.57)])
    assert chart.slope == ""


def test_an_even_decline_keeps_its_slope():
    levels = 0.8 - 0.001 * np.arange(45) + np.random.default_rng(1).normal(0, 0.002, 45)

    assert re.match(r"\N{MINUS SIGN}0\.00[67]\d a week", drawn(trend("f1", levels)).slope)


def test_odd_runs_among_equal_ones_do_not_break_the_fitted_line():
    levels = [-2.0 if run % 13 == 3 else -0.7 for run in range(60)]
    [[(_, first), (_, last)]] = fitted_stretches(trend("logprob", levels), [], [])

    assert first == last == pytest.approx(np.mean(levels))


def test_a_single_cases_passes_and_failures_are_drawn_as_dots_alone():
    chart = drawn(trend("pass", [1, 0, 1, 1] * 5))

    assert (chart.line, chart.intervals, chart.band, chart.dots.count("M")) == ("", "", "", 20)


def test_the_axis_of_a_score_ends_at_one():
    assert level_axis(metric_named("score"), [0.95, 1.0]).ticks[-1][1] == "1"


def test_a_last_run_that_was_cut_short_says_so():
    chart = drawn(trend("pass", [0.2] * 9 + [0.5], np.array([15] * 9 + [2])))

    assert chart.latest == "50.0%, from only 2 results"
