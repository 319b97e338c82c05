"""Validate the columns of a scores file, and arrange them into one series per suite and model."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from unicodedata import normalize

import numpy as np

from driftd.core import (
    DEFAULT_WINDOW,
    ERRORS,
    LARGEST_VALUE,
    MOST_CASES,
    RUN_MEAN,
    Arrival,
    History,
    InputError,
    Observations,
    ScoreTable,
    SeriesKey,
    TrackedCase,
    arrival_id,
    from_epoch,
    gathered,
    iso,
    metric_named,
    storable,
)
from driftd.files import (
    Column,
    Columns,
    DecimalMark,
    ValueFormatError,
    column_name,
    read_numbers,
    shown_path,
    split_tags,
)
from driftd.importers.admission import Admission
from driftd.importers.column_names import OF_ONE_RESULT, langfuse_scores, mapping_hint
from driftd.importers.dates import DateOrder, read_times
from driftd.importers.layouts import SCORE_COLUMNS, as_scores
from driftd.importers.score_columns import REQUIRED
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


class Scores:
    """A scores file in which every row has been validated."""

    def __init__(
        self,
        columns: Columns,
        dates: DateOrder | None = None,
        decimal: DecimalMark | None = None,
        window: timedelta | None = None,
        kept: Collection[str] = (),
    ) -> None:
        """With `window`, each row is a result of its own, and times are gathered into runs."""
        self.window, self._notes, self._kept = window, list[str](), set[str]()
        if exported := langfuse_scores(columns):
            (columns, self._notes), self.window = exported, window or DEFAULT_WINDOW
        self._columns = columns = as_scores(columns, kept)
        path = columns.path
        if columns.header and (missing := sorted(REQUIRED - {*columns.header})):
            raise InputError(
                f'{shown_path(path)} has no "{missing[0]}" column, only: '
                f"{', '.join(columns.header[:12])}. "
                f"If it has another name, add: {mapping_hint(columns.header, missing)}"
            )
        self.row_count = len(columns.text["time"].codes) if columns.header else 0
        self._suite = self._names("suite", "langfuse" if exported else path.name.partition(".")[0])
        self._model, self._case = self._names("model", "model"), self._names("case", RUN_MEAN)
        self._metric = self._names("metric", "score", column_name)
        self._repeat, self._tags = self._names("repeat", ""), self._names("tags", "")
        self._case = self._pooled_by_tags()
        self._times_s = self._parsed("time", lambda texts: read_times(texts, dates))
        if columns.numbers is None:
            self._values = self._parsed("value", lambda texts: read_numbers(texts, decimal))
        else:
            self._refuse(
                np.abs(np.ma.filled(columns.numbers, 0)) > LARGEST_VALUE,
                "is not a usable number",
                columns.numbers,
            )
            self._values = np.ma.filled(columns.numbers, np.nan)
        self._refuse_out_of_range()

    @property
    def notes(self) -> list[str]:
        """Notes on anything that was read in a way that the user may not expect."""
        notes, read = [*self._notes], (*SCORE_COLUMNS, *self._columns.text.keys() & self._kept)
        if ignored := [name for name in self._columns.header if name and name not in read]:
            notes.append(
                f"ignored the columns {', '.join(ignored)}; driftd reads {', '.join(SCORE_COLUMNS)}"
            )
        for column in (self._suite, self._model, self._case):
            spellings: dict[str, str] = {}
            for name in column.distinct:
                if (
                    other := spellings.setdefault(
                        normalize("NFKC", name).casefold().rstrip("."), name
                    )
                ) != name:
                    notes.append(f'"{other}" and "{name}" are taken as different names')
                    break
        for name in filter(lambda name: metric_named(name).is_distance, self._metric.distinct):
            notes.append(
                f'"{name}" is read as driftd\'s own distance, in which only a rise is drift. '
                "If it is a score of yours, give it another name"
            )
        if blanks := int(np.isnan(self._values).sum()):
            notes.append(f"{blanks:,} of the values are blank or NaN, and count as unknown")
        return notes

    def refuse_times_after(self, latest: datetime) -> None:
        if (is_later := self._times_s > latest.timestamp()).any():
            row = int(is_later.argmax())
            time = iso(from_epoch(self._times_s[row]))
            raise self._columns.error(row, f"the time {time} is in the future; correct it")

    def series(self, only: Collection[SeriesKey] | None = None) -> Iterator[ScoreSeries]:
        """Yield one series for each suite and model, sorted by name."""
        case, repeat, times_s = self._case, self._repeat, self._times_s
        if self.window:
            case, times_s = self._pools(np.ones(self.row_count, bool)), times_s.copy()
            repeat = Column([""], np.zeros(self.row_count, np.uint8))
        file = ScoreRows(times_s, self._values, case, self._metric, repeat, self._tags)
        for (suite, model), rows in self.rows_by_series().items():
            if only is not None and (suite, model) not in only:
                continue
            if self.window:
                times_s[rows] = _window_starts(self._times_s[rows], self.window)
            elif self._repeating_cases(rows) > MOST_CASES:
                raise self._columns.error(
                    rows[0],
                    f"over {MOST_CASES:,} cases of one suite come in several runs; split it",
                )
            yield ScoreSeries(suite, model, file, rows)

    def rows_by_series(self) -> dict[SeriesKey, Ints]:
        suite, model = self._suite, self._model
        pairs = suite.codes.astype(np.int64) * len(model.distinct) + model.codes
        order = np.argsort(pairs, kind="stable")
        parts = filter(len, np.split(order, np.flatnonzero(np.diff(pairs[order])) + 1))
        return {
            (suite.distinct[suite.codes[r[0]]], model.distinct[model.codes[r[0]]]): r for r in parts
        }

    def arrivals(self, rows: Ints, to: SeriesKey, admission: Admission) -> Iterator[Arrival]:
        """These rows as results for a window. A row that comes in another file too has one id."""
        seen = Counter[int]()
        columns = {name: each for name, each in self._columns.text.items() if name != "value"}
        columns |= {"case": self._case, "metric": self._metric, "tags": self._tags}
        self._kept = {*OF_ONE_RESULT, *map(column_name, admission.feed.attributes.values())}
        for row in rows.tolist():
            given = {name: each.distinct[each.codes[row]] for name, each in columns.items()}
            time_s, value = float(self._times_s[row]), float(self._values[row])
            case = None if TrackedCase(given["case"]).is_pool else given["case"]
            parts = time_s, value, case, given["tags"], given.get("trace_id")
            key = arrival_id(given.get("id") or parts, time_s, case, given["metric"])
            arrival = Arrival(
                arrival_id(key, seen[key]) if seen[key] and not given.get("id") else key,
                *to,
                time_s,
                {given["metric"]: value},
                case=case,
                tags=split_tags(given["tags"]),
                attributes=given,
                **{name: given.get(name) or None for name in OF_ONE_RESULT[1:]},  # type: ignore[arg-type]
            )
            seen[key] += 1
            if fault := admission.admit(arrival, time_s):
                raise self._columns.error(row, fault)
            yield arrival
        self._notes += admission.notes

    def _repeating_cases(self, rows: Ints) -> int:
        """Cases that come in only one run are pooled, so there may be any number of those."""
        cases, times_s = self._case.codes[rows], self._times_s[rows]
        one_time = np.zeros(len(self._case.distinct))
        one_time[cases] = times_s
        return int(np.count_nonzero(np.bincount(cases[times_s != one_time[cases]])))

    def _pooled_by_tags(self) -> Column:
        """The cases. Rows without one get a pool for each set of tags, if their tags differ."""
        case, tags = self._case, self._tags
        if RUN_MEAN not in case.distinct:
            return case
        is_pool = case.codes == case.distinct.index(RUN_MEAN)
        if len(np.unique(tags.codes[is_pool])) < 2:
            return case
        return self._pools(is_pool)

    def _pools(self, is_pool: Bools) -> Column:
        case, tags = self._case, self._tags
        pools = [TrackedCase.pool(split_tags(text)).id for text in tags.distinct]
        names, codes = np.unique([*case.distinct, *pools], return_inverse=True)
        place = np.where(is_pool, tags.codes.astype(np.int64) + len(case.distinct), case.codes)
        return Column(names.tolist(), codes[place])

    def _names(self, name: str, default: str, tidy: Callable[[str], str] = str.strip) -> Column:
        """Return a column of names, normalised and sorted.

        Missing or blank names get the default.
        """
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
        except ValueFormatError as error:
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


def with_verdicts(table: ScoreTable, pass_metric: str | None) -> tuple[ScoreTable, str | None]:
    """Choose the metric that says whether a result passed.

    Returns the table, and a note if the user may not expect the choice.
    """
    values = {table.metrics[c]: table.value[table.metric == c] for c in np.unique(table.metric)}
    if "pass" in values:
        has_shares = not np.isin(values["pass"], (0, 1)).all()
        note = (
            "some values of pass lie between 0 and 1. Pass rates and detectors use them as they "
            "are; the counts and `diff` treat 0.5 or more as a pass"
        )
        return table, note if has_shares else None
    if pass_metric in values:
        if values[pass_metric].min() < 0 or values[pass_metric].max() > 1:
            raise InputError(f'"{pass_metric}" is not always from 0 to 1, so it cannot be pass')
        renamed = ["pass" if name == pass_metric else name for name in table.metrics]
        return replace(table, metrics=renamed), None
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


def _window_starts(times_s: Floats, window: timedelta) -> Floats:
    """For each time, the start of the run that it is gathered into."""
    order, starts, start_s = np.argsort(times_s, kind="stable"), np.empty(len(times_s)), -1.0
    for each in gathered(times_s[order].tolist(), window, is_final=True):
        start_s = max(each.start_s, start_s + 1e-3)
        starts[order[each.first : each.stop]] = start_s
    return starts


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
