"""Validate the columns of a scores file, and split its rows by suite and model."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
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
    InputError,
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
from driftd.importers.score_series import ScoreRows, ScoreSeries
from driftd.stats import Bools, Floats, Ints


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
        self.window, self._notes = window, list[str]()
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
        self._sent_as = self._names("pass_metric", "", column_name)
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
    def metric_names(self) -> list[str]:
        return sorted({*self._metric.distinct, *self._sent_as.distinct} - {""})

    def restore_sent_names(self, rows: Ints) -> str | None:
        """Give these rows of an export the names that they were sent under, in place of `pass`.

        Returns the last such name, which was the `pass_metric` of their monitor.
        """
        metric, sent = self._metric, self._sent_as
        rows = rows[np.array([*map(bool, sent.distinct)])[sent.codes[rows]]]
        rows = rows[np.array([name == "pass" for name in metric.distinct])[metric.codes[rows]]]
        if not len(rows):
            return None
        names = self.metric_names
        if metric.distinct != names:
            self._metric = Column(names, np.searchsorted(names, metric.distinct)[metric.codes])
        self._metric.codes[rows] = np.searchsorted(names, sent.distinct)[sent.codes[rows]]
        return sent.distinct[int(sent.codes[rows[-1]])]

    def notes(self, kept: Collection[str] = ()) -> list[str]:
        """What was read in a way that the user may not expect. `kept` columns are not ignored."""
        notes, read = [*self._notes], (*SCORE_COLUMNS, *self._columns.text.keys() & kept)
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

    def arrivals(
        self, rows: Ints, to: SeriesKey, admission: Admission, renamed: str | None
    ) -> Iterator[Arrival]:
        """These rows as results for a window. A row gets the same id in any file.

        The metric `renamed` is read as `pass`.
        """
        seen = Counter[int]()
        columns = {name: each for name, each in self._columns.text.items() if name != "value"}
        columns |= {"case": self._case, "metric": self._metric, "tags": self._tags}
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
                {"pass" if given["metric"] == renamed else given["metric"]: value},
                case=case,
                tags=split_tags(given["tags"]),
                attributes=given,
                **{name: given.get(name) or None for name in OF_ONE_RESULT[1:]},  # type: ignore[arg-type]
            )
            seen[key] += 1
            if fault := admission.admit(arrival, time_s):
                raise self._columns.error(row, fault)
            yield arrival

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


def _window_starts(times_s: Floats, window: timedelta) -> Floats:
    """For each time, the start of the run that it is gathered into."""
    order, starts, start_s = np.argsort(times_s, kind="stable"), np.empty(len(times_s)), -1.0
    for each in gathered(times_s[order].tolist(), window, is_final=True):
        start_s = max(each.start_s, start_s + 1e-3)
        starts[order[each.first : each.stop]] = start_s
    return starts
