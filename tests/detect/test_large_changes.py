"""A change that anyone sees on the chart is reported, whatever the history before it."""

import pytest

from benchmarks.large_changes import is_reported

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_a_large_lasting_change_is_reported_within_ten_runs_of_being_complete(first):
    assert [seed for seed in range(first, first + 30) if not is_reported(seed)] == []


def test_a_slide_is_reported_while_an_incident_about_a_small_change_is_open():
    # The first sign of this slide is too small to be news, and must not become its reference.
    assert is_reported(1053)
