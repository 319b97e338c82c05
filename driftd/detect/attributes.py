"""Find the attribute that explains a change, and not one that merely stands beside it.

There are two kinds of evidence. Within the same runs, results with one value are worse than the
others. Or an attribute that had never changed took a new value just at the onset.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from driftd.core import SYSTEM_FINGERPRINT, AttributeCause, Metric, Onset
from driftd.stats import Bools, Floats, Ints, paired_tails, ratio

# The chance of blaming a bystander is split between new values, which are the likelier cause, and
# values that were there before.
_LEVEL_IF_NEW, _LEVEL_IF_OLD = 0.02, 0.01
# Only an attribute's commonest values are tested. One that is an id has none that is common.
_MOST_VALUES, _LEAST_RESULTS = 20, 2
# A value explains a change only if the other results show at most this share of it.
_MOST_LEFT = 0.4
# An attribute belongs to the case if this share of cases keep one value. Each then counts once.
_FIXED_SHARE = 0.9
# A value has replaced another if it has this share of results, and was this many runs away.
_REPLACING_SHARE, _LEAST_RUNS_BEFORE = 0.9, 5
_ONSET_MARGIN_RUNS = 1


@dataclass(frozen=True)
class AttributedResults:
    """Parallel arrays, in the order of runs, of one metric from before and after an onset."""

    times_s: Floats
    case: Ints
    value: Floats
    # By attribute. A result that lacks it has "".
    attributes: Mapping[str, Sequence[str]]


def explaining_attribute(
    results: AttributedResults, metric: Metric, onset: Onset, direction: float
) -> AttributeCause | None:
    """`direction` is 1 if the metric rose, and -1 if it fell."""
    is_since = results.times_s >= onset.at.timestamp()
    if is_since.all() or not is_since.any():
        return None
    evidence = _Evidence(results, metric, is_since, direction)
    contrasts = [each for name in results.attributes for each in evidence.contrasts(name)]
    tested = Counter(is_new for _, is_new, _ in contrasts)
    found = [
        (chance, cause)
        for chance, is_new, cause in contrasts
        if cause and chance * tested[is_new] <= (_LEVEL_IF_NEW if is_new else _LEVEL_IF_OLD)
    ]
    if found:
        return min(found, key=lambda each: each[0])[1]
    # A system fingerprint changes with every deployment of the vendor's, and is an event already.
    names = (name for name in results.attributes if name != SYSTEM_FINGERPRINT)
    return next(filter(None, (evidence.replacement(name, onset) for name in names)), None)


class _Evidence:
    def __init__(
        self, results: AttributedResults, metric: Metric, is_since: Bools, direction: float
    ) -> None:
        self._metric, self._is_since = metric, is_since
        self._attributes = {name: np.array(each) for name, each in results.attributes.items()}
        self._times_s, self._run = np.unique(results.times_s, return_inverse=True)
        self._case = case = np.unique(results.case, return_inverse=True)[1]
        value = results.value
        self._value = value = (
            np.log(np.maximum(value, metric.smallest)) if metric.is_amount else value
        )
        # Each result is compared with its own case, so that hard cases do not look like a cause.
        counts, sums = (np.bincount(case, ~is_since * each) for each in (1, value))
        usual = np.where(counts > 0, ratio(sums, counts), value[~is_since].mean())
        self._excess = direction * (value - usual[case])

    def contrasts(self, name: str) -> Iterator[tuple[float, bool, AttributeCause | None]]:
        """For each value: its p-value, whether it is new, and the cause if it would explain."""
        values, since = self._attributes[name], self._is_since
        cases = self._case[since]
        kinds = Counter(case for case, _ in set(zip(cases.tolist(), values[since], strict=True)))
        repeated = [kinds[case] for case, count in Counter(cases.tolist()).items() if count > 1]
        is_fixed = bool(repeated) and repeated.count(1) >= _FIXED_SHARE * len(repeated)
        excess = self._excess[since]
        for value, count in Counter(values[since].tolist()).most_common(_MOST_VALUES):
            has = values[since] == value
            if not value or count < _LEAST_RESULTS or has.all():
                continue
            if is_fixed:
                sizes = np.bincount(cases)
                each_has, mean = (
                    ratio(np.bincount(cases, x), sizes)[sizes > 0] for x in (has, excess)
                )
                chance = _chance(each_has > 0.5, mean, np.zeros(len(mean), np.int64))
            else:
                chance = _chance(has, excess, self._run[since])
            explains = max(excess[~has].mean(), 0) < _MOST_LEFT * excess[has].mean()
            levels = (self._level(self._value[since][each]) for each in (has, ~has))
            cause = AttributeCause(name, value, float(has.mean()), next(levels), next(levels))
            is_new = (values[~since] == value).mean() < has.mean() / 2
            yield chance, bool(is_new), cause if explains else None

    def replacement(self, name: str, onset: Onset) -> AttributeCause | None:
        values, since = self._attributes[name], self._is_since
        [(value, count)] = Counter(values[since].tolist()).most_common(1)
        first = int(self._run[values == value][0])
        earliest, latest = self._times_s.searchsorted(
            [onset.earliest.timestamp(), onset.latest.timestamp()]
        )
        is_at_onset = earliest - _ONSET_MARGIN_RUNS <= first <= latest + _ONSET_MARGIN_RUNS
        if not (value and count >= _REPLACING_SHARE * since.sum() and is_at_onset):
            return None
        # An attribute that takes new values from time to time may well do so at any onset.
        before = values[(self._run < first) & (values != "")]
        at_first = set(values[self._run < _LEAST_RUNS_BEFORE].tolist())
        if first < _LEAST_RUNS_BEFORE or not before.size or not at_first >= set(before.tolist()):
            return None
        if len(at_first) > 1 and len(set(values[self._run == first - 1].tolist())) == 1:
            return None
        [(was, _)] = Counter(before.tolist()).most_common(1)
        level = self._level(self._value[since & (values == value)])
        return AttributeCause(name, value, count / int(since.sum()), level, was=was)

    def _level(self, values: Floats) -> float:
        return float(np.exp(values.mean()) if self._metric.is_amount else values.mean())


def _chance(has: Bools, excess: Floats, stratum: Ints) -> float:
    """Fisher's exact test, summed over strata, that those with the value are worse more often."""
    is_bad = excess > excess.mean()
    counts = (np.bincount(stratum, side * each) for side in (~has, has) for each in (is_bad, 1))
    tables = zip(*(each.astype(int).tolist() for each in counts), strict=True)
    strata = [(a, n, b, m) for a, n, b, m in tables if n and m]
    return paired_tails(strata)[0] if strata else 1.0
