import numpy as np
import pytest

from driftd.detect.drift.recovery import first_recovery
from driftd.detect.drift.state import Departure


@pytest.mark.parametrize(("later", "has_ended"), [(0.0, True), (0.05, False)])
def test_a_change_that_was_barely_clear_ends_once_it_has_gone(later, has_ended):
    excess = np.r_[np.full(3, 0.06), np.full(100, later)]
    ones, runs = np.ones_like(excess), np.arange(len(excess))
    rows = np.c_[ones, ones, excess, 0 * ones, ones]
    departure = Departure(
        direction=1,
        found_run=2,
        keys=("1:q",),
        before=np.zeros(1),
        exposure=np.ones(1),
        variance_before=0.01,
        variance_after=0.01,
        reference_variance=0.0,
        least_effect=0.05,
        cycle=np.zeros(0),
        size_at_alarm=0.06,
        runs=runs,
        totals=np.vstack([np.zeros(5), rows.cumsum(axis=0)]),
    )

    assert bool(first_recovery([departure], runs[3:], 0)) == has_ended
