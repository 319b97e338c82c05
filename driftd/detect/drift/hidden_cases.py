"""Find the broken cases that an open incident hides, so that its end is no false all-clear.

Further changes are found against the runs since the onset. A case that is broken in nearly all of
those runs looks steady there, so these tests use the frozen reference. They remember nothing
between calls, and read the same runs again each time.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from driftd.core import Estimate
from driftd.detect.drift import parameters as p
from driftd.detect.drift.attribution import CaseChanges
from driftd.detect.drift.explain import next_change
from driftd.detect.drift.recovery import Recovery
from driftd.detect.drift.search import Search
from driftd.detect.drift.state import Episode
from driftd.stats import ratio


def broken_alongside(
    search: Search, incident: Episode, since: int, run: int, stop: int
) -> Episode | None:
    """A case outside the incident's cases or tags, which broke at about the same time.

    The runs before `since` belong to an earlier incident.
    """
    first = incident.departures[-1].found_run + 1
    stop = min(stop, first + p.YOUNG_REFERENCE_RUNS)
    if incident.explanation.shift.scope.kind not in ("case", "tag") or run >= stop:
        return None
    inside = (key for each in incident.departures for key in each.keys)
    return _broken_case(search, incident, inside, since, range(first, stop))


def left_broken(search: Search, incident: Episode, back: Recovery, level: float) -> Episode | None:
    """An incident for a case that is still broken, although the suite is back at `level`."""
    source, direction = search.source, incident.departures[0].direction
    cells = source.of_runs(source.runs_between(back.since_run, back.run + 1))
    changes = CaseChanges(incident.reference.cases, cells, 0, direction, search.scale)
    # Most of its runs must be off. One failure of a solid case is significant, but is no breakage.
    least = search.scale.least_effect(changes.before, one_case=True)
    is_off = (direction * (cells.means - changes.before) >= least) & (cells.counts > 0)
    is_mostly_off = 2 * is_off.sum(axis=0) > (cells.counts > 0).sum(axis=0)
    z = ratio(changes.excess, np.sqrt(changes.variance)) * is_mostly_off
    if z[worst := int(z.argmax())] < 2 * p.CLEAR_SDS:
        return None
    others = (case.key for place, case in enumerate(cells.cases) if place != worst)
    now = range(back.run, back.run + 1)
    if (found := _broken_case(search, incident, others, 0, now)) is None:
        return None
    # Since this case broke, the rest of the suite has been down and has come back.
    suite = incident.explanation.suite
    suite = suite and replace(suite, after=Estimate(level, level, level))
    explanation = replace(found.explanation, suite=suite, tags=())
    return replace(found, explanation=explanation, reference=incident.reference)


def _broken_case(
    search: Search, incident: Episode, skipped: Iterable[str], since: int, tested: range
) -> Episode | None:
    start = max(since, int(incident.reference.runs[-1]) + 1, tested.start - p.CASE_ONSET_RUNS)
    return next_change(
        replace(search, cases_other_than=frozenset(skipped)),
        replace(incident.reference, next_run=start),
        tested.start,
        tested.stop,
        (incident.departures[0].direction,),
    )[1]
