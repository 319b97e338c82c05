"""Decide whether a further change inside an open incident is worth another alert."""

from dataclasses import replace

import numpy as np

from driftd.core import Explanation, Shift, from_epoch
from driftd.detect.drift import parameters as p
from driftd.detect.drift.attribution import CaseChanges
from driftd.detect.drift.search import Search
from driftd.detect.drift.state import Episode


def worsened(search: Search, episode: Episode, further: Episode) -> tuple[Episode, bool]:
    """Fold a change found since the onset into the episode, and say whether it is news."""
    told, new = episode.explanation, further.explanation
    moved_on = replace(episode, onset_run=further.onset_run)
    known = {case.name for case in told.cases}
    earlier = {each.scope: each for each in (told.suite, told.shift) if each}
    if new.shift.scope not in earlier:
        if new.shift.scope.kind != "steady" and new.cases and new.cases[0].name not in known:
            explanation = _from_reference(search, episode, further)
            departures = (*episode.departures, *further.departures)
            return replace(moved_on, departures=departures, explanation=explanation), True
        # More of the same, seen from another side. The suite is the measure that both share.
        if (
            not (new.suite and told.suite)
            or new.suite.after.low <= told.suite.after.value <= new.suite.after.high
        ):
            return moved_on, False
        new = replace(new, shift=new.suite)
    scope, announced = new.shift.scope, earlier[new.shift.scope]
    size, grown = announced.after.value - announced.before, new.shift.after.value - announced.before
    if abs(grown) < p.CLEARLY_WORSE * abs(size):
        return moved_on, False
    explanation = replace(
        _from_reference(search, episode, further),
        shift=replace(new.shift, before=announced.before),
        onset=told.onset,
        shape=told.shape if told.shape == new.shape == "gradual" else "unclear",
    )
    is_wider = scope != told.shift.scope
    departures = (*episode.departures, *(further.departures if is_wider else ()))
    return replace(moved_on, departures=departures, explanation=explanation), True


def _since(told: Shift | None, new: Shift | None) -> Shift | None:
    return replace(new, before=told.before) if told and new else new


def _from_reference(search: Search, episode: Episode, further: Episode) -> Explanation:
    """The headline counts from the incident's reference, and so must what stands under it."""
    told, new, departure = episode.explanation, further.explanation, further.departures[0]
    runs = search.source.runs_between(int(further.reference.runs[-1]) + 1, departure.found_run + 1)
    cells = search.source.of_runs(runs)
    cells = cells[cells.times_s >= new.onset.at.timestamp()]
    changes = CaseChanges(episode.reference.cases, cells, 0, departure.direction, search.scale)
    # What is new comes first. Cases that were named before follow, if they are still as bad.
    known = {case.name for case in told.cases}
    ranks = [2 if new.shift.scope.includes(case) else case.id in known for case in cells.cases]
    first = {each.name: each.before for each in told.checks}
    return replace(
        new,
        suite=_since(told.suite, new.suite),
        cases=changes.top_cases(np.array(ranks, float)),
        tags=changes.top_tags(),
        checks=tuple(replace(c, before=first.get(c.name, c.before)) for c in new.checks),
        averaged_from=from_epoch(cells.times_s[0]),
    )
