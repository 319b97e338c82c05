"""What size of drop in pass rate a monitor would find, by the detector's own formulas."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from driftd.core import DAY_S, METRICS, RUNS_TO_LEARN, History, Observations, Policy, TrackedCase
from driftd.detect.drift import parameters as p
from driftd.detect.drift.detector import DRIFT
from driftd.detect.drift.noise import belief
from driftd.detect.drift.reference import SUITE, Moments, fitted_rows
from driftd.detect.drift.scale import MetricScale
from driftd.detect.drift.single_cases import expected_rates
from driftd.detect.drift.state import DriftState
from driftd.detect.drift.step_and_slope import LevelSeries
from driftd.detect.drift.thresholds import run_thresholds, window_log_weight
from driftd.stats import Floats, Ints, ratio, tail_exponent

# The forecast is of the drop that is found four times in five.
_Z_80 = 0.84
_ASSUMED_DAYS = 30
_LOG_ODDS_SHIFTS = np.geomspace(0.005, 14, 160)


@dataclass(frozen=True)
class Effort:
    """How many runs and repeats, as multiples of what the monitor does now."""

    runs: int = 1
    repeats: int = 1


class Forecast:
    """The suite's test, worked out for a step in which every case's odds of passing fall alike."""

    def __init__(self, state: DriftState, policy: Policy) -> None:
        self._scale = MetricScale(METRICS["pass"], policy, is_binary=True)
        self.has_reference = False
        if (own := state.metrics.get("pass")) is None or own.is_graded:
            return
        self._reference = reference = own.normal
        self.has_reference = reference.runs_per_case >= RUNS_TO_LEARN

    def detectable_drop(self, runs: float, effort: Effort = Effort()) -> float | None:
        """The drop found within the time of so many of today's runs. None if none would be."""
        longest = min(int(runs * effort.runs), p.STEP_WINDOWS[-1])
        if longest < 2 or not self.has_reference:
            return None
        # Against a short reference, a longer window does not always find a smaller drop.
        windows = [*(each for each in p.STEP_WINDOWS if each < longest), longest]
        return min(filter(None, (self._drop_in(each, effort) for each in windows)), default=None)

    def _drop_in(self, window: int, effort: Effort) -> float | None:
        reference, cases = self._reference, self._reference.cases
        used = (cases.last_run >= reference.runs[-RUNS_TO_LEARN:][0]) & (cases.runs > 1)
        count, failures = cases.count[used], (cases.count - cases.total)[used]
        # More effort lengthens the reference as much as the window.
        factor = effort.runs * effort.repeats
        before, after = count * factor, count / cases.runs[used] * window * effort.repeats
        rate = expected_rates(failures[None], count[None], np.ones((1, len(count)), bool))[0]
        risen = scipy.special.expit(scipy.special.logit(rate) + _LOG_ODDS_SHIFTS[:, None])
        information, share = before * after / (before + after), after / (before + after)
        pooled = rate + share * (risen - rate)
        spread = information * pooled * (1 - pooled)
        variance = spread.sum(axis=1)
        jump = np.maximum(ratio((spread * (1 - 2 * pooled)).sum(axis=1), variance), 0)

        series, stop = self._suite(rate, count)
        setting, one = series.setting(stop), np.ones(1)
        # Noise that the history has shown stays as it is, however many results a run has.
        noise = belief(
            self._scale,
            setting,
            series.squared_errors[stop],
            None,
            max(window / effort.runs, 1) * one,
            reference.size * one,
            factor**p.FORECAST_GROWTH_POWER * one,
        )
        # By the time of the alarm, the window's own runs have shown the noise too.
        noise = replace(noise, freedom=noise.freedom * effort.runs + window)
        doubt = (risen * (1 - risen)) @ (information * (1 - share)) * noise.expected_inflation
        excess = (risen - rate) @ information - _Z_80 * np.sqrt(doubt)
        exponent = tail_exponent(excess, variance, jump, np.full(len(excess), share.mean()))
        needed = run_thresholds(
            self._scale,
            one * (METRICS["pass"].budget_share or 0),
            one * reference.size * effort.runs + window,
            setting.gap_s / effort.runs,
        )
        gain = p.FORECAST_GAIN
        evidence = noise.evidence(exponent) + window_log_weight(self._scale, SUITE, window) + gain
        drops = (risen - rate) @ after / after.sum()
        least = self._scale.least_change(1 - np.average(rate, weights=after), -1)
        found = (evidence >= needed) & (drops >= least)
        return float(drops[found][0]) if found.any() else None

    def _suite(self, rate: Floats, count: Floats) -> tuple[LevelSeries, Ints]:
        reference = self._reference
        mean, variance = (np.average(each, weights=count) for each in (rate, rate * (1 - rate)))
        ones = np.ones(len(reference.runs))
        moments = Moments(ones - mean, ones * variance, ones * 0)
        fitted = fitted_rows(reference, reference.size)
        series = LevelSeries(
            reference.groups[SUITE], reference.times_s, fitted, moments, self._scale
        )
        return series, np.array([len(series)])


def typical_forecast(cases: int, repeats: int, runs_per_day: float, policy: Policy) -> Forecast:
    """For a monitor that has no history yet: a healthy month of a suite like the recorded ones."""
    flaky = round(cases * 0.3)
    rates = np.r_[np.linspace(0.4, 0.95, flaky), np.full(cases - flaky, 0.999)]
    runs = int(np.clip(_ASSUMED_DAYS * runs_per_day, 2 * RUNS_TO_LEARN, 500_000 / cases / repeats))
    run, case, _ = np.indices((runs, cases, repeats)).reshape(3, -1)
    passed = np.random.default_rng(0).random(len(run)) < rates[case]
    history = History(
        first_run=0,
        times_s=np.arange(runs) * DAY_S / runs_per_day,
        cases=tuple(TrackedCase(str(index), "typical") for index in range(cases)),
        metrics={"pass": Observations(run, case, passed * 1.0)},
        errors=Observations(run, case, np.zeros(len(run))),
    )
    # With this budget no chance alarm can cut the assumed history short.
    state, _ = DRIFT.examine(history, DriftState(), Policy(false_alerts_per_year=1e-30), 0)
    return Forecast(state, policy)
