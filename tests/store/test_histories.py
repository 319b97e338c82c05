"""Reading a series as arrays."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from driftd.core import Result
from driftd.store.histories import excerpt
from tests.support.sample_run import RESULT, RUN
from tests.support.world import START, failing


def test_history_is_in_the_order_of_storing_whatever_the_clock_did(store):
    for number, hours in enumerate((0, 5, -3)):
        result = replace(RESULT, metrics={"pass": number % 2})
        store.runs.add(
            replace(
                RUN, id=str(number), started_at=START + timedelta(hours=hours), results=(result,)
            )
        )
    [series] = store.series.all()

    assert store.history(series).metrics["pass"].value.tolist() == [0, 1, 0]
    assert store.history(series, first_run=1).metrics["pass"].value.tolist() == [1, 0]


@pytest.mark.parametrize("step", [1, 3])
def test_a_history_that_is_read_in_batches_is_the_same_history(world, monkeypatch, step):
    world.configure()
    for count in range(7):
        world.advance(1, failing(count))
    [series] = world.store.series.all()
    monkeypatch.setattr("driftd.store.run_size._RESULTS_AT_ONCE", 25)
    seen = excerpt(world.store.database, series, range(0, 7, step), ["pass"]).metrics["pass"]

    assert np.bincount(seen.run, seen.value).tolist() == [*range(10, 3, -step)]
    assert len(world.store.history(series).failed_checks["equals"].run) == sum(range(7))


def test_an_excerpt_has_only_the_cases_of_its_own_runs_in_whatever_order_they_came(store):
    for day, case in ((2, "a"), (1, "z"), (3, "a")):
        at = RUN.started_at + timedelta(day)
        store.imports.add_runs(
            [replace(RUN, id="", started_at=at, results=(Result(case, "pass"),))],
            now=RUN.started_at + timedelta(4),
        )
    [series] = store.series.all()

    assert [case.id for case in excerpt(store.database, series, range(1, 3), None).cases] == ["a"]
