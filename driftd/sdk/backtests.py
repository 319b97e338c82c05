"""Run the daemon's detectors on data in memory."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from driftd.core import DAY_S, RUN_MEAN, Json, Policy, from_epoch, iso
from driftd.files import column_name
from driftd.importers import Scores, columns_of_rows
from driftd.incidents import incident_json
from driftd.workflows.backtest import replay_scores


def backtest(
    data: Any,
    *,
    times: Iterable[Any] | None = None,
    metric: str = "score",
    false_alerts_per_year: float = Policy().false_alerts_per_year,
) -> list[dict[str, Any]]:
    """Return the incidents that a monitor would have opened, as in `driftd backtest --json`.

    `data` is a scores file's rows, as mappings or a data frame; or a value for each run; or an
    array with a row for each run and a column for each case. Without `times`, runs are a day apart.
    """
    if not 0 < false_alerts_per_year <= 12:
        raise ValueError("false_alerts_per_year must be above 0 and at most 12")
    cells = (
        {column_name(str(key)): _cell(each) for key, each in row.items()}
        for row in _rows(data, times)
    )
    # A table without `value` has a column for each metric.
    rows = ({"metric": metric} | row if "value" in row else row for row in cells)
    scores = Scores(replace(columns_of_rows(Path("data"), enumerate(rows)), lines=None))
    replays = replay_scores(scores, Policy(false_alerts_per_year))
    incidents = sorted((i for each in replays for i in each.incidents), key=lambda i: i.opened_at)
    return [incident_json(each, each.opening) for each in incidents]


def _rows(data: Any, times: Iterable[Any] | None) -> Iterator[Mapping[Any, Any]]:
    if hasattr(data, "columns") or isinstance(data, Mapping):
        names = list(getattr(data, "columns", data))
        for cells in zip(*(data[name] for name in names), strict=True):
            yield dict(zip(names, cells, strict=True))
        return
    runs = list(data)
    if runs and isinstance(runs[0], Mapping):
        yield from runs
        return
    days = [iso(from_epoch(number * DAY_S)) for number in range(len(runs))]
    if len(moments := days if times is None else list(times)) != len(runs):
        raise ValueError(f"there are {len(runs)} runs but {len(moments)} times")
    for time, run in zip(moments, runs, strict=True):
        is_row = isinstance(run, Iterable) and not isinstance(run, str)
        for case, value in enumerate(run) if is_row else [(RUN_MEAN, run)]:
            yield {"time": time, "case": case, "value": value}


def _cell(value: Any) -> Json:
    """Convert a value to its form in a scores file. NaN means unknown, as is usual in arrays."""
    if isinstance(value, list | tuple):
        return list(value)
    text = value.isoformat() if isinstance(value, date) else str(value)
    return None if not isinstance(value, str) and text in ("None", "nan", "<NA>", "--") else text
