"""Arrange the rows of one suite and model into runs and results."""

import re
from dataclasses import dataclass, replace

import numpy as np

from driftd.core import (
    ERRORS,
    History,
    InputError,
    Observations,
    ScoreTable,
    TrackedCase,
    metric_named,
)
from driftd.files import (
    Column,
    split_tags,
)
from driftd.stats import Bools, Floats, Ints


@dataclass(frozen=True)
class ScoreRows:
    """All rows of a file, validated and parsed. Names are normalised and sorted."""

    times_s: Floats
    values: Floats
    case: Column
    metric: Column
    repeat: Column
    tags: Column


class ScoreSeries:
    """The rows of one suite and model, arranged into runs and results."""

    def __init__(self, suite: str, model: str, file: ScoreRows, rows: Ints) -> None:
        self.suite, self.model, self._file = suite, model, file
        # The arrays for rows below all have the same order, which is by time.
        self._rows = rows = rows[np.argsort(file.times_s[rows], kind="stable")]
        self._values, self._metric = file.values[rows], file.metric.codes[rows]
        starts_run = np.diff(file.times_s[rows], prepend=-1) > 0
        self._times_s, self._run = file.times_s[rows[starts_run]], np.cumsum(starts_run) - 1
        case_codes, self._case = _dense(file.case.codes[rows])
        self.cases = self._tracked_cases(case_codes)
        is_error = np.array([name == ERRORS.name for name in file.metric.distinct])[self._metric]
        self._repeat = self._numbered_repeats(is_error & (self._values == 1))
        cell = (self._run * len(case_codes) + self._case) * (self._repeat.max() + 1) + self._repeat
        _, self._first_row, self._result = np.unique(cell, return_index=True, return_inverse=True)

        has_value = ~np.isnan(self._values)
        # A result is unknown if it is marked so, or if all of its values are blank.
        self._unknown = np.bincount(self._result, is_error & (self._values == 1)) > 0
        self._unknown |= np.bincount(self._result, has_value) == 0
        self._scored = has_value & ~is_error & ~self._unknown[self._result]

    def history(self) -> History:
        metrics = {}
        for code in _dense(self._metric)[0]:
            if (rows := self._scored & (self._metric == code)).any():
                seen = Observations(self._run[rows], self._case[rows], self._values[rows])
                metrics[self._file.metric.distinct[code]] = seen
        first = self._first_row
        errors = Observations(self._run[first], self._case[first], self._unknown.astype(float))
        return History(0, self._times_s, self.cases, metrics, errors)

    def table(self) -> ScoreTable:
        """The same scores, in the shape that the store takes."""
        # Each scored row, and one row for each result that has none.
        has_no_score = np.bincount(self._result, self._scored) == 0
        kept = np.concatenate([np.flatnonzero(self._scored), self._first_row[has_no_score]])
        names = list(dict.fromkeys([*self._file.metric.distinct, ERRORS.name]))
        metric, values = self._metric[kept].astype(np.int32), self._values[kept]
        unscored = slice(int(self._scored.sum()), None)
        metric[unscored], values[unscored] = names.index(ERRORS.name), self._unknown[has_no_score]
        repeat = self._repeat[kept]
        # Several rows for the same result and metric are treated as repeats without numbers.
        again = _occurrences(self._result[kept] * len(names) + metric)
        return ScoreTable(
            suite=self.suite,
            target=self.model,
            times_s=self._times_s,
            cases=self.cases,
            metrics=names,
            run=self._run[kept].astype(np.int32),
            case=self._case[kept].astype(np.int32),
            repeat=(repeat + again * (repeat.max() + 1)).astype(np.int32),
            metric=metric,
            value=values,
        )

    def _numbered_repeats(self, is_failure: Bools) -> Ints:
        """The repeat of each row. Among rows without a case, each is a result of its own."""
        repeat: Ints = self._repeat_numbers()[self._file.repeat.codes[self._rows]]
        is_pool = np.array([case.is_pool for case in self.cases])[self._case]
        if not is_pool.any():
            return repeat
        size = repeat.max() + 1
        cell = np.unique(
            (self._run * len(self.cases) + self._case) * size + repeat, return_inverse=True
        )[1]
        # The nth row of each metric belongs to the nth result, and failed calls come after those.
        nth = _occurrences((cell * (int(self._metric.max()) + 1) + self._metric) * 2 + is_failure)
        last = np.zeros(cell.max() + 1, np.int64)
        np.maximum.at(last, cell, nth)
        nth += is_failure * (last[cell] + (last[cell] > 0))
        numbered: Ints = repeat + nth * is_pool * size
        return numbered

    def _repeat_numbers(self) -> Ints:
        """Use the file's own repeat numbers, if any, so that a later file matches this one."""
        texts = self._file.repeat.distinct
        numbers = {int(text or 0): None for text in texts if re.fullmatch(r"[0-9]{0,4}", text)}
        return np.array([*numbers] if len(numbers) == len(texts) else range(len(texts)))

    def _tracked_cases(self, case_codes: Ints) -> tuple[TrackedCase, ...]:
        names, tags = self._file.case, self._file.tags
        codes = tags.codes[self._rows]
        # A blank sorts first, so its code is 0. A case keeps the last tags that are not blank.
        tagged = codes >= (tags.distinct[0] == "")
        latest = np.zeros(len(case_codes), np.int64)
        latest[self._case[tagged]] = codes[tagged]
        return tuple(
            TrackedCase(names.distinct[case], tags=split_tags(tags.distinct[code]))
            for case, code in zip(case_codes, latest, strict=True)
        )


def with_verdicts(
    table: ScoreTable, renamed: str | None, pass_metric: str | None, is_export: bool
) -> tuple[ScoreTable, str | None]:
    """Choose the metric that says whether a result passed.

    `renamed` is read as if the file had called it `pass`. The monitor's `pass_metric` keeps its
    name, so that a change of the setting can take it back. Returns the table, and a note if the
    user may not expect the choice.
    """
    values = {table.metrics[c]: table.value[table.metric == c] for c in np.unique(table.metric)}
    renamed = None if "pass" in values else renamed
    # An export may have runs that were on another scale, and it must give those back as they are.
    for name in values.keys() & {renamed, None if is_export else pass_metric}:
        if values[name].min() < 0 or values[name].max() > 1:
            raise InputError(f'"{name}" is not always from 0 to 1, so it cannot be pass')
    names = ["pass" if name == renamed else name for name in table.metrics]
    table = replace(table, metrics=names, pass_metric=pass_metric)
    if "pass" in values and not np.isin(values["pass"], (0, 1)).all():
        return table, (
            "some values of pass lie between 0 and 1. Pass rates and detectors use them as they "
            "are; the counts and `diff` treat 0.5 or more as a pass"
        )
    if values.keys() & {"pass", renamed, pass_metric}:
        return table, None
    binary_metrics = [
        name
        for name, each in values.items()
        if (name == "score" or not metric_named(name).is_built_in) and np.isin(each, (0, 1)).all()
    ]
    if "score" in binary_metrics:
        return replace(table, verdict="score"), None
    if len(binary_metrics) == 1:
        [verdict] = binary_metrics
        note = f'"{table.suite}" has no metric pass, so `runs` and `diff` count 1 in {verdict}'
        return replace(table, verdict=verdict), f"{note} as a pass"
    note = (
        f'"{table.suite}" has no metric pass, so `runs` shows its results as unknown. Its values '
        "are still stored and watched. Use --pass-metric NAME to treat another metric as pass"
    )
    return replace(table, verdict=None), note if values.keys() - {"error"} else None


def _dense(codes: Ints) -> tuple[Ints, Ints]:
    """Return the codes that are in use, and for each row the index of its code among them."""
    in_use = np.bincount(codes) > 0
    return np.flatnonzero(in_use), (np.cumsum(in_use) - 1)[codes]


def _occurrences(keys: Ints) -> Ints:
    """For each row, how many rows before it have its key.

    >>> _occurrences(np.array([7, 3, 7, 7])).tolist()
    [0, 0, 1, 2]
    """
    order = np.argsort(keys, kind="stable")
    ordered, counts = keys[order], np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return counts
