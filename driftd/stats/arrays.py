"""Array types and the few operations that every statistic here uses."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def running(values: Floats) -> Floats:
    """Row `t` of the result is the sum of the rows before `t`. It has one row more.

    >>> running(np.array([1.0, 2.0, 4.0]))
    array([0., 1., 3., 7.])
    """
    sums = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=sums[1:])
    return sums


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """Divide by a non-negative amount, giving 0 where there is nothing to divide by."""
    below = np.asarray(bottom)
    quotient: Floats = np.divide(top, np.where(below > 1e-300, below, np.inf))
    return quotient


def last_seen(values: Floats, seen: Bools, first: Floats) -> Floats:
    """Row `t` of the result has the last value that was seen before `t`. It has one row more.

    `seen` has the leading axes of `values`, and `first` stands in until something is seen.

    >>> last_seen(np.array([1.0, 2.0, 3.0]), np.array([True, False, True]), np.array(9.0))
    array([9., 1., 1., 3.])
    """
    padded = np.concatenate([first[None], values])
    if seen.all():
        return padded
    rows = np.arange(len(padded)).reshape(-1, *[1] * (seen.ndim - 1))
    latest = np.maximum.accumulate(rows * np.concatenate([seen[:1], seen]), axis=0)
    return np.take_along_axis(
        padded, latest.reshape(latest.shape + (1,) * (values.ndim - seen.ndim)), 0
    )


def sums_since(values: Floats, restarts: Bools, first: Floats) -> Floats:
    """Row `t` of the result adds up the values before `t`, from after the last restart on.

    >>> sums_since(np.array([1.0, 2.0, 4.0]), np.array([False, True, False]), np.array(8.0))
    array([8., 9., 0., 4.])
    """
    sums = running(values)
    return sums - last_seen(sums[1:], restarts, -first)


def cusum(steps: Floats, first: Floats) -> Floats:
    """Add the steps to `first` row by row, and start again from 0 whenever the sum falls below it.

    >>> cusum(np.array([2.0, -5.0, 1.0, 1.0]), np.array(1.0))
    array([3., 0., 1., 2.])
    """
    sums = first + np.cumsum(steps, axis=0)
    restarted: Floats = sums - np.minimum(np.minimum.accumulate(sums, axis=0), 0)
    return restarted


def log_sum(logs: Floats) -> Floats:
    """The log of each row's sum, given the logs of its terms."""
    top = logs.max(axis=1)
    total: Floats = top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
    return total
