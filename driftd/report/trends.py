"""One metric's level in each run, with its interval."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

import numpy as np

from driftd.core import (
    DAY_S,
    INTERVAL_LEVEL,
    RUNS_TO_LEARN,
    Estimate,
    History,
    Metric,
    Observations,
    Scope,
    Shift,
    breaks_in,
    metric_named,
)
from driftd.incidents import Incident, kind_of
from driftd.report.inputs import RunCounts
from driftd.stats import Z_90, Bools, Floats, ratio, slope_with_margin, wilson_interval

WHOLE_SUITE = Scope()
_LATEST_RUNS = 14
_GAP_FACTOR = 1.8


@dataclass(frozen=True)
class Trend:
    """One metric's level and interval in each run, as parallel arrays.

    The level of a run whose count is 0 has no meaning.
    """

    metric: Metric
    times_s: Floats
    counts: Floats
    levels: Floats
    lows: Floats
    highs: Floats

    @property
    def known(self) -> Bools:
        return self.counts > 0

    @property
    def is_yes_or_no(self) -> bool:
        """Each run has one result, which is 0% or 100%, as in the pass rate of a single case."""
        is_rate_of_one = self.metric.unit == "share" and self.counts.max() == 1
        return bool(is_rate_of_one and np.isin(self.levels, (0, 1)).all())

    def only(self, runs: Bools) -> "Trend":
        return replace(self, counts=self.counts * runs)

    def mean(self, runs: Bools) -> float | None:
        if not (runs := runs & self.known).any():
            return None
        scaled = np.average(to_scale(self.metric, self.levels[runs]), weights=self.counts[runs])
        return float(from_scale(self.metric, np.asarray(scaled)))

    def latest(self, reference: Bools | None = None) -> Bools:
        """The runs that stand for "now". At most half are taken, to leave some to compare with.

        If a reference is given, they reach back no further than its last unbroken stretch of runs.
        """
        known = np.flatnonzero(self.known)
        normal = known if reference is None else np.flatnonzero(reference)
        chosen = known[-max(min(_LATEST_RUNS, len(normal) // 2), 1) :]
        if reference is not None and (outside := chosen[~reference[chosen]]).size:
            chosen = chosen[chosen >= min(outside[-1] + 1, chosen[-1])]
        return np.isin(np.arange(len(self.counts)), chosen)

    def joined(self) -> Bools:
        """For each run, whether a line joins it to the one before: both are known, with no gap."""
        gaps = np.diff(self.times_s)
        if not gaps.size:
            return np.zeros(len(self.counts), bool)
        # A gap is compared with the gaps near it, because the schedule may have changed over time.
        near = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 5, "symmetric"), 11)
        usual = np.sort(near, axis=1)[:, 7]
        follows = (gaps >= 0) & (gaps <= _GAP_FACTOR * usual) & self.known[1:] & self.known[:-1]
        return np.concatenate([[False], follows])


def to_scale(metric: Metric, values: Floats) -> Floats:
    """Amounts are averaged as logarithms, so that one slow reply does not set a run's level."""
    return np.log(np.maximum(values, metric.smallest)) if metric.is_amount else values


def from_scale(metric: Metric, values: Floats) -> Floats:
    if not metric.is_amount:
        return values
    amounts = np.exp(np.minimum(values, 700))
    return np.where(amounts > metric.smallest * 1.0001, amounts, 0)


def is_within_0_and_1(values: Floats) -> bool:
    """Most scores have this range, and a chart that went beyond it would show impossible levels."""
    return bool(((values >= 0) & (values <= 1 + 1e-9)).all())


def trend_of(history: History, name: str, scope: Scope = WHOLE_SUITE) -> Trend:
    metric, seen, size = metric_named(name), history.observed(name), len(history.times_s)
    if scope.kind in ("tag", "case"):
        rows = np.array([scope.includes(case) for case in history.cases], bool)[seen.case]
        seen = Observations(seen.run[rows], seen.case[rows], seen.value[rows])
    values = to_scale(metric, seen.value.astype(float))
    counts, sums = (np.bincount(seen.run, each, size) * 1.0 for each in (None, values))
    if metric.unit == "share" and ((values == 0) | (values == 1)).all():
        return _rates(metric, history.times_s, sums, counts)
    # Subtract each case's own mean. Cases differ from each other far more than from run to run, and
    # those differences add no uncertainty to a run's level.
    own = values - ratio(np.bincount(seen.case, values), np.bincount(seen.case) * 1.0)[seen.case]
    own -= ratio(np.bincount(seen.run, own, size), counts)[seen.run]
    margin = Z_90 * np.sqrt(ratio(np.bincount(seen.run, own**2, size), counts * (counts - 1)))
    levels = [from_scale(metric, ratio(sums, counts) + each) for each in (0, -margin, margin)]
    if metric.unit == "share" or (metric.unit == "number" and is_within_0_and_1(values)):
        levels = [np.clip(each, 0, 1) for each in levels]
    return Trend(metric, history.times_s, counts, *levels)


def pooled_pass_rate(run_counts: RunCounts, points: int) -> Trend:
    """The pass rate of the whole history, pooled into periods of equal length."""
    times = run_counts.times_s
    place = np.minimum((times - times.min()) / (np.ptp(times) or 1) * points, points - 1)
    runs, moments, passed, evaluated = (
        np.bincount(place.astype(int), each) * 1.0
        for each in (None, times, run_counts.passed, run_counts.evaluated)
    )
    used = runs > 0
    return _rates(metric_named("pass"), ratio(moments, runs)[used], passed[used], evaluated[used])


def during(times_s: Floats, start: datetime, end: datetime | None) -> Bools:
    return (times_s >= start.timestamp() - 5e-4) & (times_s <= (end.timestamp() if end else np.inf))


def reference_runs(trend: Trend, incidents: Iterable[Incident]) -> Bools:
    """Runs outside every incident of this metric, from its last accepted change on."""
    runs = trend.known.copy()
    for each in incidents:
        if each.metric != trend.metric.name:
            continue
        if kind_of(each).is_estimated and each.ending and each.ending.what == "accepted":
            runs &= during(trend.times_s, each.latest.onset.latest, None)
        else:
            end = each.ending.at if each.ending else None
            runs &= ~during(trend.times_s, each.opening.onset.at, end)
    return runs


def recent_shift(trend: Trend, reference: Bools, latest: Bools) -> Shift | None:
    """Compare the latest runs with the reference. The interval comes from their variance."""
    earlier, latest = reference & trend.known & ~latest, latest & trend.known
    before, after = trend.mean(earlier), trend.mean(latest)
    if before is None or after is None or min(earlier.sum(), latest.sum()) < RUNS_TO_LEARN // 2:
        return None
    scaled = to_scale(trend.metric, trend.levels)
    variance = sum(scaled[runs].var(ddof=1) / runs.sum() for runs in (earlier, latest))
    # This is the first-order correction from the normal to Student's t, which is close enough for
    # four runs or more.
    margin = (Z_90 + 1.6 / (latest.sum() - 1)) * np.sqrt(variance)
    ends = to_scale(trend.metric, np.array(after)) + np.array([-margin, margin])
    return Shift(WHOLE_SUITE, before, Estimate(after, *from_scale(trend.metric, ends).tolist()))


def fitted_line(trend: Trend, runs: Bools) -> tuple[Estimate, list[tuple[float, float]]] | None:
    """The regression slope per week (relative, for amounts), and the two ends of its line."""
    if runs.sum() < RUNS_TO_LEARN:
        return None
    times, weights = trend.times_s[runs], trend.counts[runs]
    weeks = (times - np.average(times, weights=weights)) / (7 * DAY_S)
    scaled = to_scale(trend.metric, trend.levels[runs])
    if np.ptp(weeks) < 1 or not (fit := slope_with_margin(weeks, scaled, weights, INTERVAL_LEVEL)):
        return None
    slopes = fit[0] + np.array([0, -fit[1], fit[1]])
    ends = from_scale(trend.metric, np.average(scaled, weights=weights) + fit[0] * weeks[[0, -1]])
    slopes = np.expm1(np.minimum(slopes, 50)) if trend.metric.is_amount else slopes
    return Estimate(*slopes.tolist()), list(zip(times[[0, -1]], ends, strict=True))


def is_straight(trend: Trend) -> bool:
    """Whether one line describes the runs, so that no clear break is left around it."""
    times, weights = trend.times_s[trend.known], trend.counts[trend.known]
    values = to_scale(trend.metric, trend.levels[trend.known])
    return not _breaks(trend.metric, values - _regression(times, values, weights), weights)


def fitted_stretches(
    trend: Trend, onsets: Iterable[datetime], slides: Iterable[tuple[datetime, datetime]]
) -> list[list[tuple[float, float]]]:
    """A line for each stretch of runs between onsets and clear breaks, fitted to those runs alone.

    It is level, unless the stretch begins within one of the `slides`.
    """
    times, weights = trend.times_s[trend.known], trend.counts[trend.known]
    values = to_scale(trend.metric, trend.levels[trend.known])
    is_sliding = np.zeros(len(times), bool)
    for slide in slides:
        is_sliding |= during(times, *slide)
    edges = {0, len(times), *(int((~during(times, each, None)).sum()) for each in onsets)}

    def fit(rows: slice) -> Floats:
        x, y, w = times[rows], values[rows], weights[rows]
        if is_sliding[rows.start] and len(x) >= RUNS_TO_LEARN and np.ptp(x):
            return _regression(x, y, w)
        return np.full(len(x), np.average(y, weights=w))

    for start, stop in pairwise(sorted(edges)):
        rest = values[start:stop] - fit(slice(start, stop))
        edges |= {start + each for each in _breaks(trend.metric, rest, weights)}
    stretches = (slice(*ends) for ends in pairwise(sorted(edges)))
    return [
        list(zip(times[rows][[0, -1]], from_scale(trend.metric, fit(rows)[[0, -1]]), strict=True))
        for rows in stretches
        if rows.stop - rows.start > 1
    ]


def _regression(times_s: Floats, values: Floats, weights: Floats) -> Floats:
    elapsed = times_s - times_s[0]
    return np.polyval(np.polyfit(elapsed, values, 1, w=np.sqrt(weights)), elapsed)


def _breaks(metric: Metric, residuals: Floats, weights: Floats) -> list[int]:
    # When most runs are equal, the typical step is zero and every odd run would be a break. The
    # mean of all steps still measures such noise. For normal noise it is 1.13 standard deviations.
    noise = float(np.abs(np.diff(residuals)).sum()) / len(residuals) / 1.13
    one_result = 0.5 / float(np.median(weights)) if metric.unit == "share" else 0.0
    return breaks_in(residuals.tolist(), max(noise, one_result))


def _rates(metric: Metric, times_s: Floats, events: Floats, counts: Floats) -> Trend:
    pairs = zip(events.tolist(), counts.tolist(), strict=True)
    ends = np.array([wilson_interval(k, n) if n else (0, 0) for k, n in pairs]).reshape(-1, 2)
    return Trend(metric, times_s, counts, ratio(events, counts), ends[:, 0], ends[:, 1])
