"""What a monitor can detect, and what that costs."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import prod

import numpy as np

from driftd.checks import MOST_ANCHORS, can_be_anchor, needs_embedder, needs_judge
from driftd.core import DAY_S, Case, CheckSpec, FingerprintKind, Monitor, Project, Usage
from driftd.detect import DRIFT, Effort, Forecast, pooled, typical_forecast
from driftd.providers import cost_usd
from driftd.runner import HISTOGRAM_CALLS, LOGPROB_CALLS, applies_to
from driftd.store import Series, Store

HORIZON_DAYS = {"day": 1, "week": 7, "month": 30}
_EFFORTS = (Effort(), Effort(repeats=2), Effort(runs=2), Effort(repeats=4), Effort(runs=4))
_PACE_RUNS = 50
_COSTED_RUNS = 20
_CHARACTERS_PER_TOKEN = 4
_ASSUMED_OUTPUT_TOKENS = 300
_FINGERPRINT_CALL = Usage(20, 1)
# The judge's instructions with a criterion, and its verdict.
_INSTRUCTION_TOKENS, _VERDICT_TOKENS = 150, 50


@dataclass(frozen=True)
class PlanOption:
    """One choice of run frequency and repeats, with what it detects and what it costs."""

    runs_per_day: float
    repeats: int
    # For each horizon, the drop in pass rate that is found four times in five. None if no drop is.
    drops: dict[str, float | None]
    calls_per_month: int
    usd_per_month: float | None


@dataclass(frozen=True)
class Plan:
    """The forecast for one monitor on one target. Its first option is the current setting."""

    monitor: str
    target: str
    cases: int
    # How many of its own runs the forecast rests on. With none, a typical suite is assumed.
    runs: int
    is_cost_measured: bool
    options: list[PlanOption]


@dataclass(frozen=True)
class FingerprintOption:
    """What a fingerprint costs with one method."""

    method: FingerprintKind
    calls_per_run: int
    calls_per_year: int
    usd_per_year: float | None


@dataclass(frozen=True)
class FingerprintPlan:
    """The cost of a fingerprint on one target. Before its first run, either method is possible."""

    monitor: str
    target: str
    runs_per_day: float
    is_cost_measured: bool
    options: list[FingerprintOption]


def fingerprint_plan(
    project: Project, store: Store, monitor: Monitor, name: str, now: datetime
) -> FingerprintPlan:
    target, per_day, costs = project.targets[name], monitor.schedule.runs_per_day(now), []
    calls: dict[FingerprintKind, int] = {
        "log-probabilities": prod(LOGPROB_CALLS),
        "histograms": prod(HISTOGRAM_CALLS),
    }
    with store.session():
        series = store.series.monitored().get((monitor.name, name))
        if series and (method := series.fingerprint_method) and applies_to(method, target):
            calls = {method.kind: method.calls}
            costs = store.runs.costs_per_result(series, target.identity, _COSTED_RUNS)
    per_call = float(np.mean(costs)) if costs else _cost_of(project, name, _FINGERPRINT_CALL)
    options = []
    for kind, per_run in calls.items():
        per_year = round(per_run * per_day * 365)
        usd = None if per_call is None else per_call * per_year
        options.append(FingerprintOption(kind, per_run, per_year, usd))
    return FingerprintPlan(monitor.name, name, per_day, bool(costs), options)


def plan(project: Project, store: Store, monitor: Monitor, target: str, now: datetime) -> Plan:
    if monitor.is_fed:
        return _plan_of_fed(store, monitor, target)
    per_day, cases = monitor.schedule.runs_per_day(now), len(monitor.suite.cases)
    forecast, costs = None, []
    with store.session():
        if series := store.series.monitored().get((monitor.name, target)):
            forecast = _forecast(store, series, monitor)
            costs = store.runs.costs_per_result(
                series, project.targets[target].identity, _COSTED_RUNS
            )
    own_runs = series.run_count if series and forecast else 0
    if forecast is None:
        forecast = typical_forecast(cases, monitor.repeats, per_day, monitor.policy)
    options = []
    for effort in _EFFORTS:
        runs, repeats = (
            HORIZON_DAYS["month"] * per_day * effort.runs,
            monitor.repeats * effort.repeats,
        )
        calls = _calls_of_a_run(project, monitor, target, repeats)
        per_run = float(np.mean(costs)) * cases * repeats if costs else _total_cost(project, calls)
        options.append(
            PlanOption(
                runs_per_day=per_day * effort.runs,
                repeats=repeats,
                drops=_drops(forecast, per_day, effort),
                calls_per_month=round(runs * sum(each.count for each in calls)),
                usd_per_month=None if per_run is None else runs * per_run,
            )
        )
    return Plan(monitor.name, target, cases, own_runs, bool(costs), options)


def _plan_of_fed(store: Store, monitor: Monitor, target: str) -> Plan:
    """Plan for scores that arrive from outside. The only option is their frequency so far."""
    with store.session():
        if not (series := store.series.monitored().get((monitor.name, target))):
            return Plan(monitor.name, target, 0, 0, False, [])
        forecast = _forecast(store, series, monitor)
        history = store.history(series, max(series.run_count - _PACE_RUNS, 0))
    options = []
    if forecast and (span_s := float(np.ptp(history.times_s))):
        per_day = (len(history.times_s) - 1) * DAY_S / span_s
        options.append(PlanOption(per_day, 1, _drops(forecast, per_day, Effort()), 0, 0.0))
    return Plan(monitor.name, target, len(pooled(history).cases), series.run_count, True, options)


def _forecast(store: Store, series: Series, monitor: Monitor) -> Forecast | None:
    """None until the history has enough pass/fail scores."""
    forecast = Forecast(store.series.detector_state(series).of(DRIFT), monitor.policy)
    return forecast if forecast.has_reference else None


def _drops(forecast: Forecast, per_day: float, effort: Effort) -> dict[str, float | None]:
    return {
        name: forecast.detectable_drop(days * per_day, effort)
        for name, days in HORIZON_DAYS.items()
    }


@dataclass(frozen=True)
class _Calls:
    """Calls to one target, and the estimated size of each."""

    target: str
    count: int
    usage: Usage


def _calls_of_a_run(project: Project, monitor: Monitor, name: str, repeats: int) -> list[_Calls]:
    """Those to the model, the judge and the embedder. Sizes follow from the prompts' length."""
    cases, system = monitor.suite.cases, project.targets[name].system
    sent = sum(
        len(json.dumps([system, c.messages, c.script, c.params], ensure_ascii=False)) for c in cases
    )
    prompt, reply = sent // _CHARACTERS_PER_TOKEN // len(cases), _ASSUMED_OUTPUT_TOKENS
    turns = sum(1 + len(case.script) for case in cases)
    calls = [_Calls(name, repeats * turns, Usage(prompt, reply))]
    if monitor.judge:
        anchored = [*filter(can_be_anchor, cases)][:MOST_ANCHORS]
        count = repeats * _count_checks(cases, needs_judge) + _count_checks(anchored, needs_judge)
        usage = Usage(prompt + reply + _INSTRUCTION_TOKENS, _VERDICT_TOKENS)
        calls.append(_Calls(monitor.judge, count, usage))
    if monitor.embedder:
        # A call holds the reply and the text that it is compared with.
        count = repeats * _count_checks(cases, needs_embedder)
        calls.append(_Calls(monitor.embedder, count, Usage(2 * reply, 0)))
    return calls


def _count_checks(cases: Sequence[Case], is_wanted: Callable[[CheckSpec], bool]) -> int:
    return sum(is_wanted(check) for case in cases for check in case.checks)


def _total_cost(project: Project, calls: Sequence[_Calls]) -> float | None:
    """None if one of the targets has no price."""
    total = 0.0
    for each in calls:
        if (cost := _cost_of(project, each.target, each.usage)) is None:
            return None
        total += each.count * cost
    return total


def _cost_of(project: Project, name: str, call: Usage) -> float | None:
    target = project.targets[name]
    return 0.0 if target.provider == "mock" else cost_usd(target, None, call, project.prices)
