"""Exact tests of two sets of pass/fail results on the same cases."""

from collections import Counter
from collections.abc import Iterable
from math import comb

import numpy as np

# Failures and trials before, then failures and trials after.
Stratum = tuple[int, int, int, int]


def paired_tails(strata: Iterable[Stratum]) -> tuple[float, float]:
    """The chance of at least, and of at most, this many later failures if nothing has changed.

    Given each case's total, its later failures are hypergeometric, and their sum is a convolution.
    With one case this is Fisher's exact test; with one trial on each side, McNemar's.

    >>> [round(tail, 4) for tail in paired_tails([(0, 1, 1, 1)] * 6)]
    [0.0156, 1.0]
    """
    chances, seen = np.ones(1), 0
    for (before, trials_before, after, trials), cases in Counter(strata).items():
        failures, every = before + after, trials_before + trials
        least, most = max(failures - trials_before, 0), min(failures, trials)
        ways = (
            comb(failures, k) * comb(every - failures, trials - k) for k in range(least, most + 1)
        )
        one = [each / comb(every, trials) for each in ways]
        for _ in range(cases if most > least else 0):
            chances = np.convolve(chances, one)
        seen += cases * (after - least)
    return min(float(chances[seen:].sum()), 1.0), min(float(chances[: seen + 1].sum()), 1.0)
