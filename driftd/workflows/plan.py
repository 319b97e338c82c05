"""What a monitor can detect, and what that costs."""

import json
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from driftd.core import DAY_S, MetricWatch, Monitor, Project, Usage
from driftd.detect import Effort, Forecast, assumed_history, first_needed_run
from driftd.providers import cost_usd
from driftd.store import Store

HORIZON_DAYS = {"day": 1, "week": 7, "month": 30}
_EFFORTS = (Effort(), Effort(repeats=2), Effort(runs=2), Effort(repeats=4), Effort(runs=4))
_COSTED_RUNS = 20
_CHARACTERS_PER_TOKEN = 4
_ASSUMED_OUTPUT_TOKENS = 300


@dataclass(frozen=True)
class Option:
    runs_per_day: float
    repeats: int
    # By horizon: the drop in pass rate that is found four times in five, if any is.
    drops: dict[str, float | None]
    calls_per_month: int
    usd_per_month: float | None


@dataclass(frozen=True)
class Plan:
    monitor: str
    target: str
    cases: int
    # How many of its own runs the forecast rests on. With none, a typical suite is assumed.
    runs: int
    is_cost_measured: bool
    options: list[Option]


def plan(project: Project, store: Store, monitor: Monitor, target: str, now: datetime) -> Plan:
    if monitor.is_fed:
        return _plan_of_fed(store, monitor, target)
    per_day, cases = monitor.schedule.runs_per_day(now), len(monitor.suite.cases)
    forecast, costs = None, []
    with store.session():
        if series := store.series.monitored().get((monitor.name, target)):
            watch = store.series.watch(series)
            if "pass" in watch.metrics:
                history = store.history(series, first_needed_run(watch))
                forecast = (
                    Forecast(history, watch.metrics["pass"], monitor.policy)
                    if "pass" in history.metrics
                    else None
                )
            recent = store.runs.of_series(series, series.run_count - _COSTED_RUNS)
            costs = [
                r.spent_usd / (r.passed + r.failed)
                for r in recent
                if r.spent_usd is not None and r.passed + r.failed
            ]
    own_runs = series.run_count if series and forecast and forecast.has_reference else 0
    if forecast is None or not own_runs:
        typical = assumed_history(cases, monitor.repeats, per_day, np.random.default_rng(0))
        forecast = Forecast(typical, MetricWatch(), monitor.policy)
    per_pass = float(np.mean(costs)) * cases if costs else _estimated_cost(project, monitor, target)
    turns = sum(1 + len(case.script) for case in monitor.suite.cases)
    options = []
    for effort in _EFFORTS:
        passes = HORIZON_DAYS["month"] * per_day * effort.runs * monitor.repeats * effort.repeats
        options.append(
            Option(
                runs_per_day=per_day * effort.runs,
                repeats=monitor.repeats * effort.repeats,
                drops={
                    k: forecast.detectable_drop(days * per_day, effort)
                    for k, days in HORIZON_DAYS.items()
                },
                calls_per_month=round(passes * turns),
                usd_per_month=None if per_pass is None else passes * per_pass,
            )
        )
    return Plan(monitor.name, target, cases, own_runs, bool(costs), options)


def _plan_of_fed(store: Store, monitor: Monitor, target: str) -> Plan:
    """driftd chooses nothing here, so the one option is the pace at which scores have come."""
    with store.session():
        if not (series := store.series.monitored().get((monitor.name, target))):
            return Plan(monitor.name, target, 0, 0, False, [])
        watch = store.series.watch(series)
        history = store.history(series, first_needed_run(watch))
    options = []
    if "pass" in watch.metrics and "pass" in history.metrics and np.ptp(history.times_s):
        forecast = Forecast(history, watch.metrics["pass"], monitor.policy)
        per_day = (len(history.times_s) - 1) * DAY_S / float(np.ptp(history.times_s))
        if forecast.has_reference:
            drops = {
                name: forecast.detectable_drop(days * per_day, Effort())
                for name, days in HORIZON_DAYS.items()
            }
            options.append(Option(per_day, 1, drops, 0, 0.0))
    return Plan(monitor.name, target, len(history.cases), series.run_count, True, options)


def _estimated_cost(project: Project, monitor: Monitor, name: str) -> float | None:
    """Of one pass over the suite, from the length of its prompts."""
    target, cases = project.targets[name], monitor.suite.cases
    if target.provider == "mock":
        return 0.0
    sent = sum(
        len(json.dumps([target.system, c.messages, c.script, c.params], ensure_ascii=False))
        for c in cases
    )
    turns = sum(1 + len(case.script) for case in cases)
    one_call = Usage(sent // _CHARACTERS_PER_TOKEN // len(cases), _ASSUMED_OUTPUT_TOKENS)
    cost = cost_usd(target, None, one_call, project.prices)
    return None if cost is None else cost * turns
