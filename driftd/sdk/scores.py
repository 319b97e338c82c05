"""Turn the values that a script gives into scores, and store them as runs."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from math import isfinite
from numbers import Real
from pathlib import Path

from driftd.core import (
    ERRORS,
    LARGEST_VALUE,
    LATEST_TIME_ZONE,
    RUN_MEAN,
    Arrival,
    Evaluation,
    Feed,
    Project,
    Result,
    Run,
    Status,
    arrival_id,
    iso,
    metric_named,
    run_id,
    storable,
    system_clock,
)
from driftd.files import column_name
from driftd.importers import Admission
from driftd.sdk.settings import current_project
from driftd.store import Store
from driftd.workflows.destinations import fed_monitor
from driftd.workflows.run import store_runs

Value = float | bool | None

_log = logging.getLogger(__name__)
# A run is written to the spool first, so a script does not need to wait long for the database.
_LOCK_TIMEOUT_S = 2


def log_score(
    suite: str,
    value: Value | Mapping[str, Value],
    *,
    model: str | None = None,
    metric: str | None = None,
    case: str = RUN_MEAN,
    time: datetime | None = None,
) -> str:
    """Store one run, and return its id. `value` is one score, or a score for each case.

    None is an unknown result. The metric is `pass` for booleans, and otherwise `score`. If the
    monitor has a `window`, the scores join that window's run, and the id is of no run.
    """
    project = current_project()
    values = value if isinstance(value, Mapping) else {case: value}
    if not (suite.strip() and values):
        raise ValueError("log_score needs the name of a suite, and at least one value")
    monitor = project.monitors.get(suite)
    targets = monitor.targets if monitor and monitor.is_fed else ()
    model = model or (targets[0] if len(targets) == 1 else "model")
    if targets and model not in targets:
        raise ValueError(f'the monitor "{suite}" watches {", ".join(targets)}; pass one as model=')
    at = time or system_clock()
    at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    if at > system_clock() + LATEST_TIME_ZONE:
        raise ValueError(f"the time {iso(at)} is in the future; pass the time of the run, or none")
    results = tuple(_result(storable(str(name)), each, metric) for name, each in values.items())
    run = Run(run_id(at), storable(suite), storable(model), at, at, results)
    if monitor and monitor.feed.window:
        _store(project.data_dir).inbox.put([*_arrivals(run, monitor.feed)])
    else:
        store_run(project, run)
    return run.id


def _arrivals(run: Run, feed: Feed) -> Iterator[Arrival]:
    admission, time_s = Admission(feed), run.started_at.timestamp()
    for result in run.results:
        metrics, case = dict(result.metrics or {ERRORS.name: 1}), result.case
        arrival = Arrival(arrival_id(run.id, case), run.suite, run.target, time_s, metrics)
        arrival.case = None if case == RUN_MEAN else case
        if fault := admission.admit(arrival, time_s):
            raise ValueError(f'case "{case}": {fault}')
        yield arrival


def _result(case: str, value: Value, name: str | None) -> Result:
    given = evaluation_of(case, value)
    metric = metric_named(column_name(name or ("pass" if given.type == "bool" else "score")))
    if given.type == "str" or metric is ERRORS:
        raise ValueError(f'case "{case}": log a number or a boolean, or None if it is unknown')
    if (number := given.number) is None:
        return Result(case, "unknown")
    if (metric.unit == "share" and not 0 <= number <= 1) or (metric.is_amount and number < 0):
        wanted = "a share from 0 to 1" if metric.unit == "share" else "0 or more"
        raise ValueError(f'case "{case}": {metric.name} must be {wanted}, not {number:g}')
    if metric.name != "pass":
        return Result(case, "unknown", metrics={metric.name: number}, is_ungraded=True)
    status: Status = "pass" if number >= 0.5 else "fail"
    return Result(case, status, metrics={"pass": number})


def measure(name: str, metric: object, reply: str) -> tuple[object, Evaluation]:
    """Return a user's metric's value and its stored form. If it raises, the value is None."""
    try:
        value = metric(reply) if callable(metric) else metric
    except Exception as error:
        _log.warning('the metric "%s" raised %r', name, error)
        return None, Evaluation(name, "error", text=type(error).__name__)
    return value, evaluation_of(name, value)


def evaluation_of(name: str, value: object) -> Evaluation:
    """The form in which a value is stored.

    >>> [evaluation_of("a", value).type for value in (True, 2, 0.5, "hi", None, float("nan"))]
    ['bool', 'int', 'float', 'str', 'none', 'none']
    """
    if getattr(value, "shape", None) == () and (item := getattr(value, "item", None)):
        value = item()  # A numpy boolean is not an instance of `bool`.
    if isinstance(value, bool):
        return Evaluation(name, "bool", float(value))
    if isinstance(value, Real):
        if not (abs(value) <= LARGEST_VALUE and isfinite(value)):  # type: ignore[operator]
            return Evaluation(name, "none")
        return Evaluation(name, "int" if isinstance(value, int) else "float", float(value))
    if value is None:
        return Evaluation(name, "none")
    return Evaluation(name, "str", text=storable(str(value)))


def store_run(project: Project, run: Run) -> None:
    """Store a script's run. This is safe from any thread, and while the daemon runs."""
    monitored = fed_monitor(project, run.suite, run.target) is not None
    store_runs(_store(project.data_dir), [replace(run, monitored=monitored)])


@cache
def _store(data_dir: Path) -> Store:
    return Store(data_dir, _LOCK_TIMEOUT_S)
