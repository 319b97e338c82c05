"""Keep a case's history through edits of its checks, so that an edit restarts only what it changed.

A case's input decides whether it is the same case. Each check then has a history from the version
that added it. Versions are given by their keys in the store.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from statistics import fmean
from typing import TypeVar

from driftd.core import ADDED_CHECKS, WORDING, Result, Score, stored_fields

_Score = TypeVar("_Score", Score, str)


@stored_fields(
    "input_version first pass_since pass_checks added_since values_since check_ids wording_since"
)
@dataclass(frozen=True)
class Lineage:
    """For one version of a case: the earlier version whose history each part of it continues."""

    input_version: str
    # The first version with this input. Latency and all else that no check gives continue it.
    first: int
    # The pass rate is tested on the checks of this version that are left.
    pass_since: int
    pass_checks: tuple[str, ...]
    # By check id. An added check may be stricter, which is no drift, so it is tested apart.
    added_since: Mapping[str, int]
    # By label. Checks with one label give one mean value, so that restarts if any of them changes.
    values_since: Mapping[str, int]
    # In the order of a result's scores.
    check_ids: tuple[str, ...] = ()
    # Wording compares good replies with good ones. An edit of the checks of a case that fails at
    # times changes which those are, so it restarts. None if it goes back to the first version.
    wording_since: int | None = None


def lineage_of(
    result: Result, key: int, previous: Lineage | None, has_failed: bool = False
) -> Lineage:
    """The lineage of the result's version, whose key in the store is `key`.

    `previous` is that of the last version with the same input.
    """
    ids, labels = result.check_ids, _by_label(result.check_ids)
    if previous is None:
        return Lineage(result.input_version, key, key, ids, {}, dict.fromkeys(labels, key), ids)
    left = tuple(each for each in ids if each in previous.pass_checks)
    added = {each: key for each in ids if each not in left} if left else {}
    added |= {each: since for each, since in previous.added_since.items() if each in ids}
    old_labels = _by_label([*previous.pass_checks, *previous.added_since])
    return Lineage(
        result.input_version,
        previous.first,
        previous.pass_since if left else key,
        left or ids,
        added,
        {
            label: previous.values_since[label] if old_labels.get(label) == alike else key
            for label, alike in labels.items()
        },
        ids,
        key if has_failed else previous.wording_since,
    )


def regraded(
    lineage: Lineage,
    previous: Lineage,
    earlier: Sequence[Mapping[str, str]],
    in_incident: Collection[str],
) -> list[float] | None:
    """The earlier results' verdicts by the checks that are left. None if no removed check failed.

    The pass rate rises with such an edit. That would hide a fall of the other checks, or look like
    a recovery. So the case starts a new history from these values. `earlier` has each result's
    statuses by check id. `in_incident` has the labels of those that fail in an open incident.
    """
    was, now = (
        [_passes([statuses.get(check, "unknown") for check in checks]) for statuses in earlier]
        for checks in (previous.pass_checks, lineage.pass_checks)
    )
    removed = {*previous.pass_checks} - {*lineage.pass_checks}
    if (0, 1) in zip(was, now, strict=True) or any(_label(e) in in_incident for e in removed):
        return [each for each in now if each is not None]
    return None


def _passes(statuses: Sequence[str]) -> float | None:
    return None if "unknown" in statuses else float(set(statuses) == {"pass"})


def by_check(check_ids: Sequence[str], scores: Sequence[_Score]) -> Iterator[tuple[str, _Score]]:
    # An empty reply has one score, which stands for every check.
    return zip(check_ids, cycle(scores) if len(scores) == 1 else scores, strict=False)


def comparable_values(result: Result, lineage: Lineage) -> Iterator[tuple[int, str, float]]:
    """What depends on the result's checks: the version that it continues, a metric, a value."""
    verdicts = defaultdict[tuple[int, str], list[str]](list)
    values = defaultdict[str, list[tuple[int, float]]](list)
    for check, score in by_check(result.check_ids, result.scores):
        if check in lineage.pass_checks:
            verdicts[lineage.pass_since, "pass"].append(score.status)
        if check in lineage.added_since:
            verdicts[lineage.added_since[check], ADDED_CHECKS].append(score.status)
        if score.metric and score.value is not None:
            values[score.metric].append((lineage.values_since[_label(check)], score.value))
    for (since, metric), group in verdicts.items():
        if (verdict := _passes(group)) is not None:
            yield since, metric, verdict
    if WORDING in result.metrics:
        yield lineage.wording_since or lineage.first, WORDING, result.metrics[WORDING]
    for metric, parts in values.items():
        yield max(since for since, _ in parts), metric, fmean(value for _, value in parts)


def _label(check_id: str) -> str:
    return check_id.rpartition(":")[0]


def _by_label(ids: Sequence[str]) -> dict[str, set[str]]:
    return {_label(each): {one for one in ids if _label(one) == _label(each)} for each in ids}
