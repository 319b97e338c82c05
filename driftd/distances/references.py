"""Keep each case's first replies as its reference, and measure later ones against them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from driftd.core import (
    FINGERPRINT,
    RUNS_TO_LEARN,
    WORDING,
    FirstToken,
    Result,
    decode,
    encode,
    is_blank,
)
from driftd.distances.first_tokens import fingerprint_distances
from driftd.distances.wording import sketch, wording_distance


@dataclass(frozen=True)
class CaseReference:
    """What is kept of one case's reference replies, and how many runs they are from."""

    runs: int = 0
    samples: Sequence[str] = ()


@dataclass(frozen=True)
class _Distance:
    # What is kept of a result, in stored form. None if the result is not compared.
    sample_of: Callable[[Result], str | None]
    # The values of one case's samples, given its reference samples. Later ones may have none.
    measure: Callable[[Sequence[str], Sequence[str]], list[float]]
    # How many samples of one run join the reference.
    most_kept: int


def _is_fault(result: Result) -> bool:
    """Whether the reply counts against another metric."""
    return result.status == "fail" or any(map(result.metrics.get, ("refused", "new_script")))


def _sketch_of(result: Result) -> str | None:
    if result.reply is None or is_blank(result.reply):
        return None
    return f"{sketch(result.reply):x}"


def _of_wording(samples: Sequence[str], references: Sequence[str]) -> list[float]:
    known = [int(each, 16) for each in references]
    return [wording_distance(int(each, 16), known) for each in samples]


def _first_token_of(result: Result) -> str | None:
    return encode(result.first_token) if result.first_token else None


def _of_first_tokens(*parts: Sequence[str]) -> list[float]:
    return fingerprint_distances(*([*map(_decoded, part)] for part in parts))


@lru_cache(maxsize=512)
def _decoded(sample: str) -> FirstToken:
    return decode(FirstToken, sample)


_DISTANCES = {
    WORDING: _Distance(_sketch_of, _of_wording, 2),
    FINGERPRINT: _Distance(_first_token_of, _of_first_tokens, 15),
}


def metric_of(results: Sequence[Result]) -> str | None:
    """The distance that a run with these results is measured by, if it has any reply."""
    if any(each.first_token for each in results):
        return FINGERPRINT
    return WORDING if any(each.reply and not each.is_error for each in results) else None


def reference_keys(result: Result) -> tuple[str, str]:
    """Those of the case's good replies, and of its faulty ones that fail the same checks.

    Faulty ones are compared only in a case that has never had a good one. In any other they count
    against another metric, and one change should be one incident.
    An edit of a case's input starts new references. An edit of its checks does not.
    """
    key = f"{result.input_version or result.version}:{result.case}"
    failed = sorted({each.check for each in result.scores if each.status == "fail"})
    return key, f"fails {failed} {key}"


def with_distances(
    results: Sequence[Result], metric: str, references: Mapping[str, CaseReference]
) -> tuple[list[Result], dict[str, list[str]]]:
    """The results with their values of the metric, and the samples that join each reference."""
    distance, measured, joining = _DISTANCES[metric], [*results], {}
    groups = defaultdict[tuple[tuple[str, str], bool], dict[int, str]](dict)
    for place, result in enumerate(results):
        if sample := distance.sample_of(result):
            groups[reference_keys(result), _is_fault(result)][place] = sample
    for (keys, is_fault), samples in groups.items():
        good, faulty = (references.get(key, CaseReference()) for key in keys)
        if is_fault and good.runs:
            continue
        own = faulty if is_fault else good
        values = distance.measure([*samples.values()], own.samples) if own.runs else []
        for place, value in zip(samples, values, strict=False):
            metrics = {**results[place].metrics, metric: value}
            measured[place] = replace(results[place], metrics=metrics)
        # A reference is then fixed, so that it cannot follow a slow change.
        if own.runs < RUNS_TO_LEARN:
            joining[keys[is_fault]] = [*samples.values()][: distance.most_kept]
    return measured, joining
