"""How far a model's first tokens for one prompt are from their reference."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import ceil, comb, log2
from statistics import fmean, median_low

from driftd.core import FirstToken

Logprobs = Mapping[str, float]
_MOST_FOR_JITTER = 7
# Batching and caching alone move log-probabilities almost this far. A server can hide that for many
# runs by repeating itself exactly.
_LEAST_JITTER = 0.1
# This distance counts as 0.5. It lies between jitter and what a coarser quantisation does.
_HALFWAY = 0.3
# With this weight, a new back end gives about the same distance by both methods. One least effect
# then suits both, and lies above what a rare old back end gives if the reference has missed it.
_LOGPROB_WEIGHT = 0.5


def first_word(reply: str) -> str:
    """It stands for the first token, since some targets cannot be held to one."""
    return next(iter(reply.split(maxsplit=1)), "")[:20]


def fingerprint_distances(
    answers: Sequence[FirstToken], references: Sequence[FirstToken]
) -> list[float]:
    """A value for each answer or, for a histogram, one for all of them."""
    counts = {each.input_tokens for each in references if each.input_tokens is not None}
    of_counts = [
        _bounded(min((abs(each.input_tokens - count) for count in counts), default=0))
        if each.input_tokens is not None
        else 0.0
        for each in answers
    ]
    if not all(each.logprobs for each in (*answers, *references)):
        texts = (Counter(each.text for each in part) for part in (answers, references))
        return [histogram_distance(*texts) + fmean(of_counts)]
    now, then = ([each.logprobs for each in part] for part in (answers, references))
    of_tokens = map(_bounded, _beyond_jitter(now, then))
    return [_LOGPROB_WEIGHT * one + other for one, other in zip(of_tokens, of_counts, strict=True)]


def _beyond_jitter(answers: Sequence[Logprobs], references: Sequence[Logprobs]) -> list[float]:
    """Each answer's distance from the nearest reference, less what jitter explains.

    A target that has always had several back ends has a near reference for each, and a new back end
    has none. Jitter grows and shrinks with the load, so it is measured both then and now.
    """
    jitter = max(_jitter(answers), _jitter(references), _LEAST_JITTER)
    return [max(_nearest(each, references) - jitter, 0) for each in answers]


def _jitter(answers: Sequence[Logprobs]) -> float:
    """How far a typical answer is from its nearest sibling, which is from the same back end."""
    places = range(0, len(answers), ceil(len(answers) / _MOST_FOR_JITTER))
    return median_low(_nearest(answers[n], [*answers[:n], *answers[n + 1 :]]) for n in places)


def _nearest(answer: Logprobs, others: Sequence[Logprobs]) -> float:
    return min((logprob_distance(answer, each) for each in others), default=0)


def logprob_distance(one: Logprobs, other: Logprobs) -> float:
    """The mean absolute difference. A token that one side lacks takes that side's lowest value.

    >>> logprob_distance({"a": -1, "b": -2}, {"a": -1.5, "c": -3})
    0.8333333333333334
    """
    low, other_low = min(one.values()), min(other.values())
    gaps = [abs(value - other.get(token, other_low)) for token, value in one.items()]
    gaps += [abs(value - low) for token, value in other.items() if token not in one]
    return sum(gaps) / len(gaps)


def histogram_distance(one: Counter[str], other: Counter[str]) -> float:
    """The Jensen-Shannon divergence in bits, less its mean over all ways to deal the answers again.

    It weighs an answer that used to be rare more than a shift between usual ones. A new back end
    brings the first, and jitter the second. Small samples differ by chance. Without that part, an
    unchanged model has a mean of 0 for any size of sample, and single values can lie below 0.
    """
    n, m = one.total(), other.total()
    return sum(
        _divergence(one[token], both, n, m) - _by_chance(both, n, m)
        for token, both in (one + other).items()
    )


def _divergence(own: int, both: int, n: int, m: int) -> float:
    """The part of a token that two samples have `both` times, `own` of them in the first."""
    shares = own / n, (both - own) / m
    return sum(share * log2(2 * share / sum(shares)) for share in shares if share) / 2


@lru_cache(maxsize=4096)
def _by_chance(both: int, n: int, m: int) -> float:
    return sum(
        _divergence(own, both, n, m) * comb(n, own) * comb(m, both - own)
        for own in range(max(both - m, 0), min(n, both) + 1)
    ) / comb(n + m, both)


def _bounded(distance: float) -> float:
    """Below 1, so that one wild answer cannot outweigh all others."""
    return distance / (_HALFWAY + distance)
