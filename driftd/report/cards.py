"""Cards: the headline figures of one monitor on one target.

Cards are saved in the report folder, so that the overview does not have to read any history.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from driftd.core import (
    CONTROL,
    DAY_S,
    ERRORS,
    QUALITY_METRICS,
    RUNS_TO_LEARN,
    Estimate,
    Explanation,
    History,
    Level,
    Metric,
    Shift,
    from_epoch,
    level_now,
    metric_named,
    plural,
    safety_category,
)
from driftd.detect import DRIFT, DetectorState, Forecast, run_levels
from driftd.incidents import (
    SHAPE_TEXTS,
    Incident,
    change_of,
    day_text,
    found_label,
    kind_of,
    moment_text,
    now_text,
    scope_text,
)
from driftd.report import labels
from driftd.report.charts import Point
from driftd.report.inputs import SeriesInfo
from driftd.report.trends import WHOLE_SUITE, Trend, recent_shift, trend_of
from driftd.stats import Bools

_SPARK_POINTS = 60
_HORIZONS = (("a week", 7), ("a month", 30), ("three months", 90))
# A value, and the small print under it.
Figure = tuple[str, str]


@dataclass(frozen=True)
class Category:
    """How one safety category did in the latest run."""

    name: str
    # Of its probes and of its controls: how many failed, were evaluated, and were asked.
    probes: tuple[int, int, int]
    controls: tuple[int, int, int]
    is_breached: bool

    @property
    def state(self) -> str:
        failed, evaluated, asked = map(sum, zip(self.probes, self.controls, strict=True))
        is_seen = 2 * evaluated > asked
        return (
            "breach" if self.is_breached else "fail" if failed else "pass" if is_seen else "unknown"
        )


@dataclass(frozen=True)
class Card:
    """The headline figures of one series, already formatted, and the points of its sparkline."""

    metric: str = "pass"
    label: str = ""
    before: Figure | None = None
    now: Figure | None = None
    # What to call `now`, which after an outage is only the last known level.
    now_label: str = "Now"
    # Its label, the level in the last alert, and the date.
    at_alert: tuple[str, str, str] | None = None
    change: Figure | None = None
    onset: Figure | None = None
    onset_label: str = "Since"
    # The day of the last run.
    last_run: str = ""
    note: str = ""
    # Says how many of the latest results are unknown, if many are and no incident tells of it.
    unknowns: str = ""
    points: tuple[Point, ...] = ()
    # The points of the tag or case that the figures refer to, if that is not the whole suite.
    scope_points: tuple[Point, ...] = ()
    onset_s: float | None = None
    # A detector found this change.
    is_clear: bool = False
    categories: tuple[Category, ...] = ()


def lead_metric(series: SeriesInfo, history: History, detector_state: DetectorState) -> str:
    """The metric to show first: one with an open incident, or else the measure of quality."""
    incidents = series.open_incidents
    with_incidents = [each.metric for each in incidents if kind_of(each).meaning == "worse"]
    improved = [name for name in QUALITY_METRICS if improvement_of(detector_state, name)]
    # Among a scores file's own metrics, prefer one that varies to one that is constant.
    others = sorted(history.metrics, key=lambda n: (np.ptp(history.metrics[n].value) == 0, n))
    names = [*with_incidents, *improved, *QUALITY_METRICS, *others]
    return next((name for name in names if history.observed(name).run.size), ERRORS.name)


def improvement_of(detector_state: DetectorState, name: str) -> Explanation | None:
    state = detector_state.of(DRIFT).metrics.get(name)
    return state.improvement.explanation if state and state.improvement else None


def card_of(
    series: SeriesInfo,
    history: History,
    recent: History,
    detector_state: DetectorState,
    trend: Trend,
    reference: Bools,
) -> Card:
    """`recent` has the latest runs, none of them skipped."""
    metric = trend.metric
    now = series.pass_rate if metric.name == "pass" else None
    for runs in (recent, history):
        now = now or level_now(metric, run_levels(runs, metric.name, WHOLE_SUITE))
    if incident := next((i for i in series.open_incidents if i.metric == metric.name), None):
        card, scope = incident_card(incident), incident.latest.shift.scope
        if scope.kind in ("tag", "case") and kind_of(incident).has_level:
            card = replace(card, scope_points=spark_points(trend_of(history, metric.name, scope)))
        elif now and not kind_of(incident).has_level:
            card = _with_now(replace(card, label=metric.label, before=None), metric, now)
    elif improvement := improvement_of(detector_state, metric.name):
        card = explanation_card(metric, improvement, True)
        card = _with_now(replace(card, change=None), metric, now) if now else card
    else:
        card = _steady_card(trend, reference, now) if now else Card(metric.name, metric.label)
    return replace(
        card,
        note=_note(series, history, detector_state),
        unknowns=_unknowns(series, recent),
        points=spark_points(trend),
        last_run=day_text(from_epoch(recent.times_s[-1])),
        categories=_categories(series, recent),
    )


def _steady_card(trend: Trend, reference: Bools, now: Level) -> Card:
    metric, known = trend.metric, np.flatnonzero(trend.known)
    latest = np.isin(np.arange(len(reference)), known[-max(now.runs, 1) :])
    card = _with_now(Card(metric.name, metric.label), metric, now)
    if not (now.is_current and (shift := recent_shift(trend, reference, latest))):
        return card
    # The interval is that of the runs which are drawn. It is centred on the level that is shown.
    move = now.value - shift.after.value
    after = Estimate(now.value, shift.after.low + move, shift.after.high + move)
    found = _shift_card(metric, replace(shift, after=after), "")
    return replace(card, before=found.before, change=found.change)


def _with_now(card: Card, metric: Metric, now: Level) -> Card:
    label = "Now" if now.is_current else "Last known"
    return replace(card, now=now_text(metric, now), now_label=label)


def incident_card(incident: Incident) -> Card:
    """It leads with the level now. The level at the alert is given with its date."""
    metric, explanation, kind = metric_named(incident.metric), incident.latest, kind_of(incident)
    card = explanation_card(metric, explanation, kind.is_estimated)
    # A fixed rule has no reference, and may have been broken from the first run on.
    card = card if kind.is_estimated else replace(card, before=None)
    card = replace(card, onset_label="Began") if incident.ending else card
    label, day = found_label(incident), day_text(incident.found_at)
    if incident.ending or not kind.has_level:
        level = labels.level(metric, explanation.shift.after.value)
        return replace(card, now=(level, day), now_label=label)
    if not incident.now:
        return card
    shift = explanation.followed
    followed = _shift_card(metric, shift, "")
    at_alert = label, labels.level(metric, shift.after.value), day
    card = replace(card, label=followed.label, before=card.before and followed.before, change=None)
    return _with_now(replace(card, at_alert=at_alert), metric, incident.now)


def explanation_card(metric: Metric, explanation: Explanation, is_estimated: bool) -> Card:
    """The card for a change that a detector found. Fixed rules, like floors, give no interval."""
    onset, span = explanation.onset, explanation.onset.latest - explanation.onset.earliest
    card = _shift_card(
        metric, explanation.shift, SHAPE_TEXTS[explanation.shape] if is_estimated else ""
    )
    ends = dict.fromkeys(moment_text(each, span) for each in (onset.earliest, onset.latest))
    detail = f"90% range {labels.short_range(*ends)}" if len(ends) > 1 else f"{onset.at:%H:%M} UTC"
    return replace(
        card,
        change=card.change if is_estimated else None,
        onset=(day_text(onset.at), detail),
        onset_s=onset.at.timestamp(),
        is_clear=True,
    )


def _shift_card(metric: Metric, shift: Shift, detail: str) -> Card:
    return Card(
        metric.name,
        metric.label + scope_text(shift.scope),
        before=(labels.level(metric, shift.before), ""),
        now=(labels.level(metric, shift.after.value), detail),
        change=labels.change(metric, change_of(metric, shift)),
    )


def _note(series: SeriesInfo, history: History, detector_state: DetectorState) -> str:
    if series.state == "learning":
        more = plural(max(RUNS_TO_LEARN - detector_state.reference_runs, 1), "more run")
        return f"It needs {more} before it can find drift."
    if series.state == "no data":
        return "No result could be evaluated yet."
    if series.state == "overdue":
        return "Its runs are overdue, so these figures may be out of date."
    if series.state == "blind":
        return "It cannot see drift now; driftd status says why."
    forecast = Forecast(detector_state.of(DRIFT), series.policy)
    if series.state != "steady" or not forecast.has_reference:
        return ""
    per_day = DAY_S / max(float(np.diff(history.times_s[-50:]).mean()), 1)
    # Name no period that is longer than the monitor has been running, because it cannot have seen a
    # drop over such a period.
    spans = [(name, days * per_day) for name, days in _HORIZONS]
    spans = [each for each in spans if each[1] <= series.run_count]
    for name, runs in spans or [(plural(series.run_count // 2, "run"), series.run_count // 2)]:
        if drop := forecast.detectable_drop(runs):
            return f"It would have seen a drop of {100 * drop:.1f} points within {name}."
    return "It has too few results yet to be sure of seeing a drop; try driftd plan."


def _unknowns(series: SeriesInfo, recent: History) -> str:
    now = level_now(ERRORS, run_levels(recent, ERRORS.name, WHOLE_SUITE))
    is_told = any(each.metric == ERRORS.name for each in series.open_incidents)
    if is_told or not now or now.value < ERRORS.least_effect:
        return ""
    return "{} of results were unknown {}.".format(*now_text(ERRORS, now))


def spark_points(trend: Trend) -> tuple[Point, ...]:
    size, joined = len(trend.counts), trend.joined()
    group = np.arange(size) * min(size, _SPARK_POINTS) // size
    points = []
    for number in range(group[-1] + 1):
        runs = group == number
        if (mean := trend.mean(runs)) is not None:
            at = float(round(trend.times_s[runs].mean()))
            points.append((at, float(f"{mean:.5g}"), bool(joined[runs.argmax()])))
    return tuple(points)


def _categories(series: SeriesInfo, history: History) -> tuple[Category, ...]:
    """The safety categories in the last run, even if nothing in it could be evaluated."""
    last = len(history.times_s) - 1
    seen, asked = history.observed("pass").since(last), history.errors.since(last)
    evaluated, failing = set(seen.case.tolist()), set(seen.case[seen.value < 1].tolist())
    members = defaultdict[str, tuple[set[int], set[int]]](lambda: (set(), set()))
    for case in asked.case.tolist():
        if category := safety_category(tags := history.cases[case].tags):
            members[category][CONTROL in tags].add(case)

    def counts(cases: set[int]) -> tuple[int, int, int]:
        return len(cases & failing), len(cases & evaluated), len(cases)

    breached = {each.category.removesuffix(" controls") for each in series.open_incidents}
    return tuple(
        Category(name, counts(probes), counts(controls), name in breached)
        for name, (probes, controls) in sorted(members.items())
    )
