from collections import Counter

import numpy as np
import pytest

from benchmarks.distances import Scenario, findings_of, first_alert
from driftd.core import FirstToken, Result
from driftd.distances.first_tokens import histogram_distance
from driftd.distances.wording import sketch, wording_distance


@pytest.mark.parametrize("reference_size", [5, 120])
def test_samples_of_one_distribution_have_a_mean_histogram_distance_of_zero(reference_size):
    random = np.random.default_rng(1)

    def sample(size):
        return Counter(random.choice([*"abcde"], size, p=[0.5, 0.2, 0.2, 0.05, 0.05]))

    distances = [histogram_distance(sample(15), sample(reference_size)) for _ in range(1000)]

    assert np.mean(distances) == pytest.approx(0, abs=0.015)


def test_two_answers_against_two_others_differ_by_two_thirds_more_than_chance():
    # Of the six ways to deal them out, two have a divergence of 1 and four have none.
    assert histogram_distance(Counter(a=2), Counter(b=2)) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("Due on 4 January 2027.", "Due on 2027-02-11T09:30:00Z.", True),
        ("Ticket 550e8400-e29b-41d4-a716-446655440000", "Ticket INC_0042", True),
        ("It costs $1,299.00", "It costs $7", True),
        ("订单将于1月4日发货", "订单将于12月25日发货", True),
        ("订单将于明天发货", "别再烦我了", False),
        ("We are glad to help.", "We are not glad to help.", False),
        ("Done.", "**Done** 🎉", False),
    ],
)
def test_wording_is_blind_to_values_and_to_nothing_else(one, other, is_same):
    assert (wording_distance(sketch(one), [sketch(other)]) == 0) == is_same


@pytest.mark.parametrize("method", ["log-probabilities", "histograms", "wording"])
def test_mixed_back_ends_with_jitter_are_quiet_until_a_new_model_comes(method):
    scenario = Scenario(method, shares=(0.7, 0.3), apart=1, change_at=40)

    runs = [first_alert(scenario, 60, (7, seed)) for seed in range(4)]

    assert all(run is not None and run >= 40 for run in runs)


def test_tiny_differences_in_the_first_runs_do_not_delay_a_large_change():
    def run(shift):
        first = FirstToken("a", {"a": -1 - shift, "b": -2 + shift})
        return [Result(f"p{n}", "pass", first_token=first) for n in range(5) for _ in range(4)]

    shifts = [0, 0.101, 0.203, *[0] * 47, 0.9, 0.91, 0.9]
    findings = findings_of((3600 * n, run(shift)) for n, shift in enumerate(shifts))

    assert [each.run for each in findings] == [51]


def _findings_with_new_tokens(new_counts):
    """Each run asks ten prompts 15 times. So many answers of the first four are a new word."""

    def run(count):
        return [
            Result(f"p{n}", "pass", first_token=FirstToken("b" if n < 4 and k < count else "a"))
            for n in range(10)
            for k in range(15)
        ]

    return findings_of((86400 * n, run(count)) for n, count in enumerate(new_counts))


def test_a_small_rise_in_a_distance_is_told_only_if_it_lasts():
    # Three of 15 answers are a distance of about 0.04 over the ten prompts.
    assert _findings_with_new_tokens([0] * 60 + [3] * 4 + [0] * 20) == []
    [opened] = _findings_with_new_tokens([0] * 60 + [3] * 20)
    assert 64 <= opened.run < 72
    assert opened.explanation.onset.at.timestamp() == 60 * 86400
