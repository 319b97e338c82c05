"""Follow one metric through its runs: open, worsen and close episodes of drift.

Each step looks ahead through many runs at once, but stops at the first one at which anything
happens, and what it concludes there reads no later run. Following a history in one call or one
run at a time therefore gives the same findings.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from driftd.core import DAY_S, Episode, Explanation, Finding, History, MetricWatch, from_epoch
from driftd.detect.alarm import Lookout
from driftd.detect.archive import fold, horizon, next_fold, restarted, without_runs
from driftd.detect.gauge import Gauge
from driftd.detect.panel import Panel, build_panel
from driftd.detect.recovery import Progress, first_recovery, first_retirement
from driftd.detect.worsening import worsened

# An improvement becomes the reference once it has lasted. Until then a return to the old level
# is no news.
_TRIAL_S = 14 * DAY_S
_TRIAL_RUNS = (12, 400)
_RUNS_KEPT_ON_ACCEPT = 8
_RELAPSE_RUNS = 16
# That a suite which is known to be sliding slides on takes less evidence than a new incident.
_WORSENING_CREDIT = 3.0


@dataclass(frozen=True)
class _Step:
    """What happened at a run, and the state after it."""

    run: int
    watch: MetricWatch
    change: Literal["opened", "worsened", "recovered", "retired"] | None = None
    explanation: Explanation | None = None
    level: float | None = None


def follow_drift(
    history: History, gauge: Gauge, watch: MetricWatch, run: int
) -> tuple[MetricWatch, list[Finding]]:
    findings = []
    while run < history.next_run:
        watch = fold(history, gauge, watch, run)
        stop = min(next_fold(run), history.next_run)
        if not (watch.graded or gauge.metric.is_amount):
            graded_from = _first_graded_run(history, gauge, run, stop)
            if graded_from == run:
                watch = replace(watch, graded=True)
            else:
                stop = graded_from
        panel = build_panel(history, gauge, watch, horizon(run), stop)
        if not len(panel) or panel.runs[-1] < run:
            step = _Step(stop - 1, watch)
        elif watch.incident:
            step = _while_open(history, panel, watch, watch.incident, run)
        else:
            step = _while_calm(history, panel, watch, run)
        if step.change:
            at = from_epoch(history.times_s[step.run - history.first_run])
            name = gauge.metric.name
            findings.append(
                Finding("drift", name, step.change, step.run, at, step.explanation, step.level)
            )
        watch, run = step.watch, step.run + 1
    return watch, findings


def accepted(watch: MetricWatch, next_run: int) -> MetricWatch:
    """Adopt the level of the latest runs as the reference."""
    if watch.incident is None:
        return watch
    kept = max(_RUNS_KEPT_ON_ACCEPT, (next_run - watch.incident.start_run) // 4)
    since = max(watch.incident.anchor_run, next_run - kept)
    return replace(restarted(watch, since), incident=None, reference_runs=next_run - since)


def _first_graded_run(history: History, gauge: Gauge, start: int, stop: int) -> int:
    seen = history.metrics[gauge.metric.name]
    seen = seen.between(start - history.first_run, stop - history.first_run)
    graded = seen.run[(seen.value != 0) & (seen.value != 1)]
    return int(graded[0]) + history.first_run if graded.size else stop


def _while_calm(history: History, panel: Panel, watch: MetricWatch, run: int) -> _Step:
    if panel.never_varied and not watch.improvement:
        # As is true of most signs, nearly always. There is then nothing to test.
        known = len(panel) + watch.archived_runs
        return _Step(
            int(panel.runs[-1]), replace(watch, reference_runs=known, awaits_confirmation=False)
        )
    lookout, gauge = Lookout(history, panel), panel.gauge
    watch = replace(
        watch, reference_runs=len(lookout.panel) + watch.archived_runs, awaits_confirmation=False
    )
    other = None
    if watch.improvement:
        other = _end_of_trial(panel, watch, watch.improvement, run)
    elif gauge.good_direction and (better := lookout.first_alarm((gauge.good_direction,), run)):
        other = _Step(better.run, replace(watch, improvement=lookout.describe(better)))
    worse = lookout.first_alarm(gauge.bad_directions, run)
    if worse and (other is None or worse.run <= other.run):
        episode = lookout.describe(worse)
        watch = replace(watch, incident=episode, improvement=None)
        return _Step(worse.run, watch, "opened", episode.explanation)
    watch = replace(watch, awaits_confirmation=lookout.awaits_confirmation)
    return other or _Step(int(panel.runs[-1]), watch)


def _end_of_trial(panel: Panel, watch: MetricWatch, episode: Episode, run: int) -> _Step | None:
    first_row, departure = int(np.searchsorted(panel.runs, run)), episode.departures[0]
    progress, rows = Progress(panel, episode, departure), np.arange(first_row, len(panel))
    runs = rows - progress.first_later + 1
    lasted = panel.times_s[rows] - panel.times_s[max(progress.first_later - 1, 0)] >= _TRIAL_S
    ends = rows[(lasted & (runs >= _TRIAL_RUNS[0])) | (runs >= _TRIAL_RUNS[1])]
    watch, back = replace(watch, improvement=None), first_recovery(panel, episode, first_row)
    if back and (not ends.size or back.row <= ends[0]):
        watch = without_runs(watch, episode.start_run, back.since_run)
        return _Step(int(panel.runs[back.row]), watch)
    if not ends.size:
        return None
    if progress.held(int(ends[0]) + 1):
        is_part = episode.explanation.shift.scope.kind in ("case", "tag")
        cases = tuple(sorted(departure.weights)) if is_part else None
        watch = restarted(watch, departure.found_run + 1, cases)
    return _Step(int(panel.runs[ends[0]]), watch)


def _while_open(
    history: History, panel: Panel, watch: MetricWatch, episode: Episode, run: int
) -> _Step:
    first_row, closed = int(np.searchsorted(panel.runs, run)), replace(watch, incident=None)
    steps = []
    # A fault that came back soon after its last recovery has to stay away longer than that.
    lull = episode.departures[0].onset_run - watch.exclusions[-1].stop if watch.exclusions else 0
    if back := first_recovery(panel, episode, first_row, 3 * lull if lull <= _RELAPSE_RUNS else 0):
        after = without_runs(closed, episode.start_run, back.since_run)
        steps.append(_Step(int(panel.runs[back.row]), after, "recovered", level=back.level))
    if (row := first_retirement(history, panel, episode, first_row)) is not None:
        at = int(panel.runs[row])
        steps.append(_Step(at, without_runs(closed, episode.start_run, at + 1), "retired"))
    lookout = Lookout(history, panel.since(episode.anchor_run))
    if alarm := lookout.first_alarm((episode.departures[0].direction,), run, _WORSENING_CREDIT):
        further, is_news = worsened(episode, lookout.describe(alarm))
        change: Literal["worsened"] | None = "worsened" if is_news else None
        steps.append(
            _Step(alarm.run, replace(watch, incident=further), change, further.explanation)
        )
    return min(steps, key=lambda step: step.run, default=_Step(int(panel.runs[-1]), watch))
