"""Which models share a target's requests. One with a small share is missing from some runs."""

from collections import Counter
from collections.abc import Collection, Sequence

# A model has gone when its absence would otherwise have less than this chance.
_CHANCE_OF_ABSENCE = 0.001
_SEPARATOR = " + "


def still_in_use(before: Collection[str], runs: Sequence[Counter[str]]) -> set[str]:
    """`runs` has the number of replies by model for each recent run. The last one is new."""
    in_use = set(runs[-1])
    for model in set(before) - in_use:
        if seen := [place for place, run in enumerate(runs) if run[model]]:
            present, absent = runs[seen[0] : seen[-1] + 1], runs[seen[-1] + 1 :]
            share = sum(run[model] for run in present) / (sum(r.total() for r in present) + 1)
            if (1 - share) ** sum(run.total() for run in absent) > _CHANCE_OF_ABSENCE:
                in_use.add(model)
    return in_use


def mix_text(models: Collection[str]) -> str:
    return _SEPARATOR.join(sorted(models))


def models_of(mix: str) -> set[str]:
    return set(filter(None, mix.split(_SEPARATOR)))
