"""The test for one case that changes while the suite's mean hardly moves.

A case gives at most one event in each run and direction, however many repeats it has. For 0/1
values the event is the value itself. For other values it is a result far from the case's own mean.
A CUSUM statistic (Page's test) then weighs a higher rate of events against the case's own record.
"""

from dataclasses import dataclass, replace

import numpy as np

from driftd.detect.drift import parameters as p
from driftd.detect.drift.cells import Cells
from driftd.detect.drift.scale import DIRECTIONS, MetricScale
from driftd.detect.drift.state import CaseTotals
from driftd.stats import Bools, Floats, cusum, last_seen, ratio, running, sums_since


@dataclass(frozen=True)
class CaseUpdate:
    """The single-case statistics after some new runs."""

    totals: CaseTotals
    # By run, case and direction.
    evidence: Floats
    previous_events: Floats
    # By run.
    lag_sums: Floats


def follow_cases(
    before: CaseTotals, cells: Cells, means: Floats, scale: MetricScale, lag: float
) -> CaseUpdate:
    """`means` has each case's mean before each run. `lag` is the cases' autocorrelation."""
    seen = cells.counts > 0
    runs = before.runs + running(seen * 1.0)
    if scale.is_binary:
        events = np.stack([cells.means, 1 - cells.means], axis=2) * seen[..., None]
        totals, record = before, np.stack([means, 1 - means], axis=2) * runs[:-1, :, None]
    else:
        events, totals = _far_from_usual(before, cells, means, runs[:-1], scale)
        record = before.events + running(events)[:-1]
    last = last_seen(events, seen, before.last_event)
    usual = expected_rates(record, runs[:-1, :, None], seen[..., None])
    is_tested = seen & (runs[:-1] >= p.LEAST_REFERENCE_RUNS)
    is_tested &= np.array([not case.is_pool for case in cells.cases])

    # The log likelihood ratio of "this share of its good results has turned bad".
    expected = ((1 - lag) * usual + lag * last[:-1])[..., None]
    share, value = np.array(p.CASE_ALTERNATIVES), events[..., None]
    rise = np.log1p(share * (1 / expected - 1))
    steps = value * rise + (1 - value) * np.log1p(-share)
    sums = cusum(steps * is_tested[..., None, None], before.cusum)
    # A sum that rises in large steps overshoots a threshold, so chance takes it there less often.
    evidence = sums + np.log(np.maximum(ratio(rise, -np.expm1(-rise)), 1))

    # What all cases of a run share is not a case repeating itself, so it is taken out.
    now, earlier = ((each - usual)[..., 0] * is_tested for each in (events, last[:-1]))
    now = (now - ratio(now.sum(axis=1), is_tested.sum(axis=1))[:, None]) * is_tested
    products = now * earlier
    # A streak counts as one observation, however long it is. Otherwise a case that has broken for
    # good would prove that cases repeat themselves, and so excuse its own failures.
    streaks = sums_since(products, is_tested & (products <= 0), before.streak)
    squared = np.where(products > 0, np.diff(streaks**2, axis=0), products**2)
    return CaseUpdate(
        replace(
            totals,
            runs=runs[-1],
            last_run=(cells.runs[:, None] * seen).max(axis=0) * 1.0,
            events=before.events + (not scale.is_binary) * events.sum(axis=0),
            streak=streaks[-1],
            last_event=last[-1],
            cusum=sums[-1],
        ),
        evidence=np.maximum.reduce([*np.moveaxis(evidence, 3, 0)]) * is_tested[..., None],
        previous_events=last[:-1],
        lag_sums=np.stack([each.sum(axis=1) for each in (products, squared, now**2)], axis=1),
    )


def expected_rates(events: Floats, runs: Floats, seen: Bools) -> Floats:
    """Each case's rate of events, under a Beta prior that is fitted to all cases of the run.

    So a first failure is a surprise in a suite whose cases never vary, and none in a flaky suite.
    The second axis of the arguments is the case.
    """
    rates, is_known = ratio(events, runs), seen & (runs > 1)
    cases = is_known.sum(axis=1, keepdims=True) + 1
    # One made-up case, which is flaky, keeps the prior away from certainty.
    mean = ((rates * is_known).sum(axis=1, keepdims=True) + 0.5) / cases
    spread = rates * (1 - rates) * ratio(runs, runs - 1) * is_known
    within = (spread.sum(axis=1, keepdims=True) + 0.125) / cases
    prior_runs = np.minimum(
        within / np.maximum(mean * (1 - mean) - within, 1e-9), p.CASE_PRIOR_RUNS
    )
    # Steady cases fail too rarely for each to show its own rate, so none is below their joint one.
    is_steady = is_known & (rates <= p.STEADY_RATE)
    rare, tries = ((each * is_steady).sum(axis=1, keepdims=True) for each in (events, runs))
    # If none of them has failed yet, half a failure is counted, as in Jeffreys' prior.
    joint = np.maximum(rare, 0.5) / (tries + 1) * (tries > 0)
    expected: Floats = np.maximum((events + prior_runs * mean) / (runs + prior_runs), joint)
    return expected


def autocorrelation(lag_sums: Floats) -> float:
    """The chance that a case just repeats its last result, as a cache or a sticky backend makes it.

    It counts only as far as it is clear, because a chance estimate would blunt the test.
    """
    products, squared_streaks, squares = lag_sums.sum(axis=0)
    is_clear = products > p.CLEAR_SDS * np.sqrt(squared_streaks)
    # One made-up event keeps a history without any from giving a ratio of rounding errors.
    return min(float(products / (squares + 1)), 0.95) if is_clear else 0.0


def _far_from_usual(
    before: CaseTotals, cells: Cells, means: Floats, runs: Floats, scale: MetricScale
) -> tuple[Floats, CaseTotals]:
    """Results that moved further than the case's own noise and than the run's other cases."""
    seen: Bools = (cells.counts > 0) & (runs > 0)
    moved = (cells.means - means) * seen
    # Cases without a result sort last, which puts the median of the others at a known place.
    ordered = np.sort(np.where(seen, moved, np.inf), axis=1)
    middle = np.take_along_axis(ordered, np.maximum(seen.sum(axis=1) - 1, 0)[:, None] // 2, 1)
    own = (moved - np.where(np.isfinite(middle), middle, 0)) * seen
    # Steps between runs measure noise without taking in a lasting change.
    last = last_seen(own, seen, before.last_deviation)
    steps = before.steps + running(np.abs(own - last[:-1]) * seen)
    far = np.maximum(
        p.CASE_EVENT_EFFECTS * scale.least_effect(means, one_case=True),
        p.CASE_EVENT_STEPS * ratio(steps[:-1], runs - 1) + 1e-12,
    )
    # An event has degrees. With a sharp edge, marks that lie on it would flip the rate of events
    # whenever the case's mean moved a little.
    events = [(np.minimum(own * side, moved * side) / far - 1).clip(0, 1) for side in DIRECTIONS]
    return np.stack(events, axis=2), replace(before, last_deviation=last[-1], steps=steps[-1])
