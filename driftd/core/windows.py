"""Cut a stream of results into runs."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import inf

DEFAULT_WINDOW = timedelta(hours=1)
# A run of fewer results says too little. More than the most would take too much memory to analyse.
LEAST_IN_A_RUN, MOST_IN_A_RUN = 20, 10_000


@dataclass(frozen=True)
class Gathered:
    """The results from `first` up to `stop` are one run, which lasted from `start_s` to `end_s`."""

    first: int
    stop: int
    start_s: float
    end_s: float


def gathered(
    times_s: Sequence[float],
    window: timedelta,
    closed_s: float = inf,
    late: int = 0,
    is_final: bool = False,
) -> Iterator[Gathered]:
    """The runs of the windows that have ended by `closed_s`. The times are in order.

    Windows count from midnight UTC. One with too few results takes in the following ones. The first
    `late` results wait for a result that is not late. With `is_final`, none is left waiting.

    >>> times = [0] * 20 + [61] * 5 + [200] * 15 + [250]
    >>> [(each.stop, each.start_s, each.end_s) for each in gathered(times, timedelta(minutes=1))]
    [(20, 0.0, 60.0), (40, 60.0, 240.0)]
    """
    length, size, first, previous_end = window.total_seconds(), len(times_s), 0, -inf
    while first < size:
        needed = max(first + LEAST_IN_A_RUN - 1, min(late, first + MOST_IN_A_RUN - 1))
        if needed >= size and not is_final:
            return
        end = (times_s[min(needed, size - 1)] // length + 1) * length
        stop = bisect_left(times_s, end, first)
        if stop - first > MOST_IN_A_RUN:
            stop, end = first + MOST_IN_A_RUN, times_s[first + MOST_IN_A_RUN - 1]
        if end > closed_s:
            return
        yield Gathered(first, stop, max(times_s[first] // length * length, previous_end), end)
        first, previous_end = stop, end
