"""From a scores file's columns to histories."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np

from driftd.core import (
    ERRORS,
    Column,
    Columns,
    History,
    InputError,
    Observations,
    ScoreTable,
    TrackedCase,
    column_name,
    metric_named,
    shown_path,
    storable,
)
from driftd.importers.score_files import REQUIRED, SCORE_COLUMNS
from driftd.importers.spellings import (
    DateOrder,
    DecimalMark,
    SpellingError,
    read_numbers,
    read_times,
)
from driftd.stats import Floats, Ints

MOST_CASES = 20_000


@dataclass(frozen=True)
class NamedHistory:
    suite: str
    model: str
    history: History


@dataclass(frozen=True)
class _Placed:
    """The rows of one suite and model, in order of time."""

    times_s: Floats
    cases: tuple[TrackedCase, ...]
    # For each row: its place in the file, what it belongs to, and whether its value counts.
    rows: Ints
    run: Ints
    case: Ints
    result: Ints
    scored: Any
    # For each result.
    first_row: Ints
    unknown: Any


class Scores:
    """A scores file that has been checked from its first row to its last."""

    def __init__(
        self, columns: Columns, dates: DateOrder | None = None, decimal: DecimalMark | None = None
    ) -> None:
        self._columns, path = columns, columns.path
        if columns.header and (missing := sorted(REQUIRED - set(columns.header))):
            has = ", ".join(columns.header[:12])
            raise InputError(f'{shown_path(path)} has no "{missing[0]}" column, only: {has}')
        self.row_count = len(columns.text["time"].codes) if columns.header else 0
        self._suite = self._names("suite", path.name.partition(".")[0])
        self._model, self._case = self._names("model", "model"), self._names("case", "all")
        self._metric = self._names("metric", "score", column_name)
        self._repeat, self._tags = self._names("repeat", ""), self._names("tags", "")
        self._times_s = self._parsed("time", lambda texts: read_times(texts, dates))
        if columns.numbers is None:
            self._values = self._parsed("value", lambda texts: read_numbers(texts, decimal))
        else:
            self._refuse(
                ~(np.abs(np.ma.filled(columns.numbers, 0)) <= 1e15),
                "is not a usable number",
                columns.numbers,
            )
            self._values = np.ma.filled(columns.numbers, np.nan)
        self._refuse_out_of_range()

    @property
    def notes(self) -> list[str]:
        """What was read in a way that the file's owner might not expect."""
        notes = []
        if ignored := [name for name in self._columns.header if name and name not in SCORE_COLUMNS]:
            notes.append(
                f"ignored the columns {', '.join(ignored)}; driftd reads {', '.join(SCORE_COLUMNS)}"
            )
        for column in (self._suite, self._model, self._case):
            spellings: dict[str, str] = {}
            for name in column.distinct:
                if (
                    other := spellings.setdefault(normalize("NFKC", name).casefold(), name)
                ) != name:
                    notes.append(f'"{other}" and "{name}" are taken as different names')
                    break
        if blanks := int(np.isnan(self._values).sum()):
            notes.append(f"{blanks:,} of the values are blank, and count as unknown")
        return notes

    def histories(self) -> Iterator[NamedHistory]:
        """One for each suite and model, in the order of their names."""
        for suite, model, rows in self._series():
            yield NamedHistory(suite, model, self._history(self._placed(rows)))

    def tables(self) -> Iterator[ScoreTable]:
        """The same scores as `histories` gives, in the shape that the store takes."""
        for suite, model, rows in self._series():
            yield self._table(suite, model, self._placed(rows))

    def _series(self) -> Iterator[tuple[str, str, Ints]]:
        series = self._suite.codes.astype(np.int64) * len(self._model.distinct) + self._model.codes
        order = np.argsort(series, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(series[order])) + 1):
            if rows.size:
                suite, model = (c.distinct[c.codes[rows[0]]] for c in (self._suite, self._model))
                yield suite, model, rows

    def _placed(self, rows: Ints) -> _Placed:
        rows = rows[np.argsort(self._times_s[rows], kind="stable")]
        is_new = np.diff(self._times_s[rows], prepend=-1) > 0
        run, values, metric = np.cumsum(is_new) - 1, self._values[rows], self._metric.codes[rows]
        case_codes, case = _dense(self._case.codes[rows])
        if len(case_codes) > MOST_CASES:
            problem = (
                f"over {MOST_CASES:,} cases in one suite; a case is an input "
                "that is run again and again"
            )
            raise self._columns.error(int(rows[0]), problem)
        repeat = _dense(self._repeat.codes[rows])[1]
        cell = (run * len(case_codes) + case) * (repeat.max() + 1) + repeat
        _, first_row, result = np.unique(cell, return_index=True, return_inverse=True)
        names = {code: self._metric.distinct[code] for code in _dense(metric)[0]}
        is_error = np.isin(metric, [code for code, name in names.items() if name == ERRORS.name])
        scored = ~np.isnan(values) & ~is_error
        # A result is unknown if it is marked so, or if all of its values are blank.
        unknown = np.bincount(result, is_error & (values == 1)) > 0
        unknown |= np.bincount(result, ~np.isnan(values)) == 0
        scored &= ~unknown[result]
        cases = self._cases(case_codes, case, self._tags.codes[rows])
        times_s = self._times_s[rows[is_new]]
        return _Placed(times_s, cases, rows, run, case, result, scored, first_row, unknown)

    def _history(self, at: _Placed) -> History:
        values, metric = self._values[at.rows], self._metric.codes[at.rows]
        chosen = {self._metric.distinct[c]: at.scored & (metric == c) for c in _dense(metric)[0]}
        return History(
            first_run=0,
            times_s=at.times_s,
            cases=at.cases,
            metrics={
                n: Observations(at.run[c], at.case[c], values[c])
                for n, c in chosen.items()
                if c.any()
            },
            errors=Observations(
                at.run[at.first_row], at.case[at.first_row], at.unknown.astype(float)
            ),
        )

    def _table(self, suite: str, model: str, at: _Placed) -> ScoreTable:
        # Each scored row, and one row for each result that has none.
        is_bare = np.bincount(at.result, at.scored) == 0
        kept = np.concatenate([np.flatnonzero(at.scored), at.first_row[is_bare]])
        names = list(dict.fromkeys([*self._metric.distinct, ERRORS.name]))
        metric = self._metric.codes[at.rows[kept]].astype(np.int32)
        values, bare = self._values[at.rows[kept]], slice(int(at.scored.sum()), None)
        metric[bare], values[bare] = names.index(ERRORS.name), at.unknown[is_bare]
        repeat = self._repeat_numbers()[self._repeat.codes[at.rows[kept]]]
        # Rows that say the same thing twice are repeats that nobody numbered.
        again = _occurrences(at.result[kept] * len(names) + metric)
        repeat = (repeat + again * (repeat.max() + 1)).astype(np.int32)
        run, case = (each[kept].astype(np.int32) for each in (at.run, at.case))
        return ScoreTable(
            suite, model, at.times_s, at.cases, names, run, case, repeat, metric, values
        )

    def _repeat_numbers(self) -> Ints:
        """The file's own numbers if it has them, so that a later file lines up with this one."""
        texts = self._repeat.distinct
        numbers = {int(text or 0): None for text in texts if re.fullmatch(r"[0-9]{0,4}", text)}
        return np.array([*numbers] if len(numbers) == len(texts) else range(len(texts)))

    def _cases(self, case_codes: Ints, case: Ints, tag_codes: Ints) -> tuple[TrackedCase, ...]:
        # Blank sorts first, and a case keeps the last tags that it was given.
        tagged = tag_codes >= (self._tags.distinct[0] == "")
        latest = np.zeros(len(case_codes), np.int64)
        latest[case[tagged]] = tag_codes[tagged]
        return tuple(
            TrackedCase(self._case.distinct[code], tags=_split(self._tags.distinct[tags]))
            for code, tags in zip(case_codes, latest, strict=True)
        )

    def _names(self, name: str, default: str, tidy: Callable[[str], str] = str.strip) -> Column:
        """The column, tidied and sorted. Where it is absent or blank, the default."""
        if name not in self._columns.text:
            return Column([default], np.zeros(self.row_count, np.uint8))
        column = self._columns.text[name]
        tidied = [normalize("NFC", storable(tidy(text))) or default for text in column.distinct]
        number = {text: index for index, text in enumerate(sorted(set(tidied)))}
        codes = np.array([number[text] for text in tidied], np.min_scalar_type(len(number)))
        return Column(list(number), codes[column.codes])

    def _parsed(self, name: str, read: Callable[[list[str]], list[float]]) -> Floats:
        if not self.row_count:
            return np.zeros(0)
        column = self._columns.text[name]
        try:
            parsed: Floats = np.array(read(column.distinct))[column.codes]
        except SpellingError as error:
            raise self._columns.error_about(name, error.text, str(error)) from None
        return parsed

    def _refuse_out_of_range(self) -> None:
        values = self._values
        for code, name in enumerate(self._metric.distinct):
            metric, own = metric_named(name), self._metric.codes == code
            if metric is ERRORS:
                self._refuse(
                    own & (np.nan_to_num(values) % 1 != 0), "of error must be 0 or 1", values
                )
            if metric.unit == "share":
                problem = f"of {name} is not a share from 0 to 1; write 85% as 85% or 0.85"
                self._refuse(own & ((values < 0) | (values > 1)), problem, values)
            elif metric.is_amount:
                self._refuse(
                    own & (values < 0),
                    f"of {name} is negative; leave it blank if it is unknown",
                    values,
                )

    def _refuse(self, wrong: Any, problem: str, values: Any) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            raise self._columns.error(row, f"the value {values[row]:g} {problem}")


def _dense(codes: Ints) -> tuple[Ints, Ints]:
    """The codes in use, and each row's place among them."""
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


def _split(tags: str) -> tuple[str, ...]:
    return tuple(tag.strip() for tag in re.split("[,;|]", tags) if tag.strip())
