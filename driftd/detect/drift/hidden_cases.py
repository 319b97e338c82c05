"""Find the broken cases that an open incident hides, so that its end is no false all-clear.

Further changes are found against the runs since the onset. A case that is broken in nearly all of
those runs looks steady there, so these tests use the frozen reference. They remember nothing
between calls, and read the same runs again each time.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from driftd.core import Estimate, Onset, TrackedCase, from_epoch
from driftd.detect.drift import parameters as p
from driftd.detect.drift.attribution import CaseChanges
from driftd.detect.drift.cells import Cells
from driftd.detect.drift.explain import describe, next_change
from driftd.detect.drift.reference import extended
from driftd.detect.drift.search import Alarm, Found, Search
from driftd.detect.drift.single_cases import autocorrelation, expected_rates
from driftd.detect.drift.state import Episode, Reference
from driftd.stats import Bools, Floats


def broken_alongside(search: Search, incident: Episode, since: int, runs: range) -> Episode | None:
    """A case outside the incident's case or tag, which broke soon after it and has not been named.

    The runs before `since` belong to an earlier incident.
    """
    told, first = incident.explanation, incident.departures[-1].found_run + 1
    stop = min(runs.stop, first + p.YOUNG_REFERENCE_RUNS)
    if told.shift.scope.kind not in ("case", "tag") or runs.start >= stop:
        return None
    inside = {key for each in incident.departures for key in each.keys}
    named = {case.name for case in told.cases}
    inside |= {key for key in incident.reference.cases.keys if TrackedCase.of_key(key).id in named}
    start = max(since, int(incident.reference.runs[-1]) + 1, first - p.CASE_ONSET_RUNS)
    _, found = next_change(
        replace(search, cases_other_than=frozenset(inside)),
        replace(incident.reference, next_run=start),
        first,
        stop,
        (incident.departures[0].direction,),
    )
    return found if found and found.departures[0].found_run in runs else None


@dataclass(frozen=True)
class Suspect:
    """A case that is still off in the runs in which the rest of an incident has gone."""

    key: str
    # A run of this case is off if its mean, times the incident's direction, is at least this.
    edge: float
    is_clear: bool


def left_behind(search: Search, incident: Episode, since: Cells) -> Suspect | None:
    """The case that is least likely to be back at its reference in these runs, if any is unlikely.

    Both tests count the runs that are off, so they need no model of the case's noise. A suspicion
    only makes the incident wait, so it may lean on what the other cases do. An alarm rests on
    Fisher's test of the case's own runs.
    """
    frozen, direction = incident.reference, incident.departures[0].direction
    if search.scale.metric.is_distance:
        return None
    known = _last_known(search, frozen, since)
    changes = CaseChanges(frozen.cases, known, 0, direction, search.scale)
    moved = direction * (changes.after - changes.before) * (changes.count > 0)
    least = search.scale.least_effect(changes.before, one_case=True)
    edges = direction * changes.before + np.maximum(moved / 2, least)
    off, runs = _runs_off(known, direction, edges)
    is_single = np.array([not case.is_pool for case in known.cases])
    # A case is not broken if it has failed once, or if it has just been mended.
    latest_off, latest = _runs_off(_latest(known, p.RECOVERY_WINDOWS[0], 1), direction, edges)
    is_mostly_off = is_single & (moved >= least) & (2 * off > runs) & (2 * latest_off >= latest)
    is_mostly_off &= _is_still_run(search, known)
    if not is_mostly_off.any():
        return None
    before = search.source.of_runs(frozen.runs[-p.CASE_ONSET_RUNS :].astype(np.int64))
    place = {case.key: column for column, case in enumerate(known.cases)}
    columns = np.array([place.get(case.key, -1) for case in before.cases], np.int64)
    # The last entry takes the cases that have left the suite.
    earlier = np.zeros((2, len(place) + 1))
    earlier[:, columns] = _runs_off(before, direction, edges[columns])
    off_before, runs_before = earlier[:, :-1]
    lag = autocorrelation(frozen.lag_sums)

    def chances(tails: Floats | float) -> Floats:
        return np.where(is_mostly_off, tails, 1) ** ((1 - lag) / (1 + lag))

    usual = expected_rates(off_before[None], runs_before[None], is_single[None])[0]
    weight = runs_before + p.CASE_PRIOR_RUNS
    tails = scipy.stats.betabinom.sf(off - 1, runs, usual * weight, (1 - usual) * weight)
    if chances(tails).min() > p.SUSPECT_CHANCE:
        return None
    # Results from before these runs do not show that the case is still broken.
    off, runs = _runs_off(_latest(known, len(since), 0), direction, edges)
    exact = chances(scipy.stats.hypergeom.sf(off - 1, runs + runs_before, off + off_before, runs))
    worst = int(exact.argmin())
    # Like any alarm about a case, it is raised at a run in which the case has a result.
    is_clear = exact[worst] * is_single.sum() <= p.LEFT_BROKEN_CHANCE and known.counts[-1, worst]
    return Suspect(known.cases[worst].key, float(edges[worst]), bool(is_clear))


def incident_about(
    search: Search, suspect: Suspect, ended: Episode, since: Cells, level: float
) -> Episode | None:
    """The incident that follows the one that has ended. The whole suite is now at `level`."""
    direction = ended.departures[0].direction
    others = frozenset(case.key for case in since.cases) - {suspect.key}
    alarm = Alarm(len(since) - 1, f"case:{suspect.key}", direction, len(since), 0)
    # The runs between the reference and these are left out, since more was broken in them.
    found = Found(alarm, extended(ended.reference, since, search.scale))
    if (episode := describe(replace(search, cases_other_than=others), found)) is None:
        return None
    suite = ended.explanation.suite
    explanation = replace(
        episode.explanation,
        suite=suite and replace(suite, after=Estimate(level, level, level)),
        onset=_onset(search, suspect, ended, int(since.runs[-1])),
        slope_per_week=None,
        tags=(),
        events=(),
    )
    return replace(episode, explanation=explanation, reference=ended.reference)


def _last_known(search: Search, frozen: Reference, since: Cells) -> Cells:
    """These runs, and the latest earlier results of each case that has too few in them.

    So a case that the incident broke stays broken until it has been seen to work.
    """
    first = max(int(frozen.runs[-1]) + 1, int(since.runs[0]) - p.CASE_ONSET_RUNS)
    earlier = search.source.runs_between(first, int(since.runs[0]))
    cells = search.source.of_runs(np.r_[earlier, since.runs])
    return _latest(cells, len(since), p.RECOVERY_WINDOWS[0])


def _latest(cells: Cells, runs: int, results: int) -> Cells:
    """Keeps so many latest runs, and so many latest results of each case. The rest is blank."""
    kept = np.cumsum(cells.counts[::-1] > 0, axis=0)[::-1] <= results
    kept[-runs:] = True
    return replace(cells, counts=cells.counts * kept, sums=cells.sums * kept)


def _is_still_run(search: Search, cells: Cells) -> Bools:
    """For each case: it was lately tried, even with an unknown result, and not edited since."""
    last_runs = (cells.runs[:, None] * (cells.counts > 0)).max(axis=0).tolist()
    last_of_id = dict(sorted(zip((case.id for case in cells.cases), last_runs, strict=True)))
    lately = cells.runs[-p.RETIRED_AFTER_RUNS :]
    unknown = search.source.unknown_ids(lately)
    return np.array(
        [
            last == last_of_id[case.id] and (last >= lately[0] or case.id in unknown)
            for case, last in zip(cells.cases, last_runs, strict=True)
        ]
    )


def _runs_off(cells: Cells, direction: int, edges: Floats) -> tuple[Floats, Floats]:
    """For each case: the runs that are off, and all its runs."""
    seen = cells.counts > 0
    return (seen & (direction * cells.means >= edges)).sum(axis=0), seen.sum(axis=0)


def _onset(search: Search, suspect: Suspect, ended: Episode, last: int) -> Onset:
    """The run from which the case's runs that are off outnumber its others the most."""
    runs = search.source.runs_between(int(ended.reference.runs[-1]) + 1, last + 1)
    cells = search.source.of_runs(runs[-p.CASE_ONSET_RUNS :])
    column = [case.key for case in cells.cases].index(suspect.key)
    is_off = ended.departures[0].direction * cells.means[:, column] >= suspect.edge
    lead = np.cumsum((np.where(is_off, 1, -1) * (cells.counts[:, column] > 0))[::-1])[::-1]
    near = cells.times_s[lead >= lead.max() - 1]
    at, earliest, latest = map(from_epoch, (cells.times_s[lead.argmax()], near[0], near[-1]))
    if len(cells) < len(runs) and near[0] == cells.times_s[0]:
        # It was broken before the runs that were read.
        earliest, at = from_epoch(ended.reference.times_s[-1]), min(ended.explanation.onset.at, at)
    return Onset(at, earliest, latest)
