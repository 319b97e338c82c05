import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftd.core import METRICS, metric_named
from driftd.report import RunCounts
from driftd.report.charts import level_axis, time_axis
from driftd.report.inputs import MOST_RUNS, monitor_window


def test_a_point_of_noise_takes_a_twentieth_of_the_chart_at_most():
    axis = level_axis(METRICS["pass"], [0.93, 0.94])

    assert 0 < axis.at(0.93) - axis.at(0.94) <= 5


@given(
    st.sampled_from(["pass", "latency_s", "cost_usd", "output_tokens", "own"]),
    st.lists(st.floats(0, 1), min_size=1, max_size=3),
    st.sampled_from([1e-6, 1, 1e4, -1e12]),
    st.sampled_from([2, 4]),
)
def test_a_level_axis_holds_every_value_under_distinct_labels(name, values, scale, intervals):
    metric = metric_named(name)
    scale = 1 if metric.unit == "share" else abs(scale) if metric.is_amount else scale
    values = [value * scale for value in values]
    axis = level_axis(metric, values, intervals)
    slack = (axis.start - axis.end) * 1e-5

    assert axis.end - slack <= min(values) <= max(values) <= axis.start + slack
    assert 2 <= len({label for _, label in axis.ticks}) == len(axis.ticks) <= 8


@given(st.floats(1e9, 2e9), st.floats(0, 2e9))
def test_a_time_axis_has_few_labels_for_any_span(start, span):
    axis = time_axis(start, start + span)

    assert 1 <= len(axis.ticks) <= 7
    assert 0 < axis.at(start) <= axis.at(start + span) < 100


@given(st.integers(1, 100_000))
def test_a_window_is_bounded_and_ends_with_the_last_run(runs):
    window = monitor_window(RunCounts(np.arange(runs), *np.zeros((3, runs))), [])

    assert (len(window) <= MOST_RUNS, window[-1]) == (True, runs - 1)
