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
