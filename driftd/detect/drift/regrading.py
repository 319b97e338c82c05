"""Carry the reference, and an open incident, over the removal of a check that used to fail."""

from dataclasses import replace

import numpy as np

from driftd.core import History, TrackedCase
from driftd.detect.drift.reference import with_case_totals
from driftd.detect.drift.state import Departure, MetricState
from driftd.stats import Floats


def regraded_runs(history: History) -> list[int]:
    """The runs at which some case's history of `pass` starts anew from regraded results."""
    runs: list[int] = (np.unique(history.regraded.run) + history.first_run).tolist()
    return runs


def with_regraded(state: MetricState, history: History, run: int) -> MetricState:
    if not state.normal.size:
        return state
    seen = history.regraded.between(run - history.first_run, run - history.first_run + 1)
    used, case = np.unique(seen.case, return_inverse=True)
    cases = [history.cases[index] for index in used.tolist()]
    count, total = (np.bincount(case, each) * 1.0 for each in (None, seen.value))
    normal = with_case_totals(state.normal, cases, count, total)
    if (incident := state.incident) is None:
        return replace(state, reference=normal)
    departures = tuple(_moved(each, cases, total / count) for each in incident.departures)
    is_regraded = incident.is_regraded or any(
        new.keys != old.keys for new, old in zip(departures, incident.departures, strict=True)
    )
    incident = replace(incident, reference=normal, departures=departures, is_regraded=is_regraded)
    return replace(state, incident=incident)


def _moved(departure: Departure, cases: list[TrackedCase], means: Floats) -> Departure:
    """The departure with these cases, and their means, in the place of their earlier versions."""
    new = {case.id: (case.key, mean) for case, mean in zip(cases, means, strict=True)}
    pairs = [
        new.get(TrackedCase.of_key(key).id, (key, mean))
        for key, mean in zip(departure.keys, departure.before, strict=True)
    ]
    keys, before = tuple(key for key, _ in pairs), np.array([mean for _, mean in pairs])
    return replace(departure, keys=keys, before=before)
