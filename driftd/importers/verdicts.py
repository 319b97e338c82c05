"""Which metric of a scores file says that a result passed."""

from dataclasses import replace

import numpy as np

from driftd.core import InputError, ScoreTable, metric_named


def with_verdicts(table: ScoreTable, pass_metric: str | None) -> tuple[ScoreTable, str | None]:
    """The table with its verdict chosen, and a note if the choice might surprise."""
    values = {table.metrics[c]: table.value[table.metric == c] for c in np.unique(table.metric)}
    if "pass" in values:
        has_shares = not np.isin(values["pass"], (0, 1)).all()
        note = (
            "some values of pass lie between 0 and 1. Pass rates and detectors use them as they "
            "are; the counts and `diff` take 0.5 and up for a pass"
        )
        return table, note if has_shares else None
    if pass_metric in values:
        if values[pass_metric].min() < 0 or values[pass_metric].max() > 1:
            raise InputError(f'"{pass_metric}" is not always from 0 to 1, so it cannot be pass')
        renamed = ["pass" if name == pass_metric else name for name in table.metrics]
        return replace(table, metrics=renamed), None
    either = [
        name
        for name, each in values.items()
        if (name == "score" or not metric_named(name).is_built_in) and np.isin(each, (0, 1)).all()
    ]
    if "score" in either:
        return replace(table, verdict="score"), None
    if len(either) == 1:
        note = f'"{table.suite}" has no metric pass, so `runs` and `diff` count 1 in {either[0]}'
        return replace(table, verdict=either[0]), f"{note} as a pass"
    note = (
        f'"{table.suite}" has no metric pass, so `runs` shows its results as unknown. Its values '
        "are stored and watched all the same; --pass-metric NAME takes another metric for pass"
    )
    return replace(table, verdict=None), note if values.keys() - {"error"} else None
