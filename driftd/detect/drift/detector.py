"""The drift detector: follow each metric through its runs, and open, worsen and close incidents."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from driftd.core import (
    ERRORS,
    RECURRED,
    RUNS_TO_LEARN,
    Explanation,
    Finding,
    History,
    Policy,
    from_epoch,
    metric_named,
)
from driftd.detect.detector import Detector
from driftd.detect.drift import parameters as p
from driftd.detect.drift.cells import Cells, MetricHistory
from driftd.detect.drift.explain import next_change
from driftd.detect.drift.hidden_cases import broken_alongside, incident_about, left_behind
from driftd.detect.drift.judges import blame_judge
from driftd.detect.drift.recovery import (
    Recovery,
    first_recovery,
    first_retirement,
    followed,
    has_held,
)
from driftd.detect.drift.reference import with_left_out
from driftd.detect.drift.regrading import regraded_runs, with_regraded
from driftd.detect.drift.scale import DIRECTIONS, Direction, MetricScale
from driftd.detect.drift.search import Search
from driftd.detect.drift.state import DriftState, Episode, MetricState, Reference
from driftd.detect.drift.thresholds import shares_per_run
from driftd.detect.drift.worsening import worsened
from driftd.stats import Bools, ratio


class DriftDetector(Detector[DriftState]):
    """Tests every metric, and the share of unknown results, for a step or a slope."""

    name = "drift"
    state_type = DriftState
    version = 3

    def first_needed_run(self, state: DriftState, first_new_run: int) -> int:
        # The run before may have waited for this one, and `MetricHistory.decided` reads one more.
        return first_new_run - 2

    def examine(
        self, history: History, state: DriftState, policy: Policy, first_new_run: int
    ) -> tuple[DriftState, list[Finding]]:
        metrics, findings, run = dict(state.metrics), [], first_new_run
        # A distance has no value in the run at which its references start anew.
        distances = (name for name in metrics if metric_named(name).is_distance)
        for name in sorted({*history.metrics, *distances, ERRORS.name} - {RECURRED}):
            before = metrics.get(name, MetricState(Reference(next_run=run)))
            if name not in policy.ignore:
                scale = MetricScale(metric_named(name), policy)
                metrics[name], found = _follow(history, scale, before, run)
                findings += [blame_judge(history, each) for each in found]
                continue
            if before.incident:
                at = from_epoch(history.times_s[run - history.first_run])
                findings.append(Finding("drift", name, "retired", run, at))
            metrics.pop(name, None)
        return DriftState(metrics), findings

    def accept(self, state: DriftState, kind: str, metric: str, next_run: int) -> DriftState:
        """The latest runs of the incident become the reference."""
        before = state.metrics.get(metric)
        if kind != "drift" or not (before and before.incident):
            return state
        if metric_named(metric).is_distance:
            # Its values so far are from reference replies that are now forgotten.
            return DriftState({**state.metrics, metric: MetricState(Reference(next_run))})
        # After a long slide, only the last part of the incident is at the present level.
        onset_run = before.incident.onset_run
        kept = min(max(RUNS_TO_LEARN, (next_run - onset_run) // 4), p.LONGEST_REFIT_RUNS)
        since = max(onset_run, next_run - kept)
        after = MetricState(Reference(since), before.is_graded, reference_runs=next_run - since)
        return DriftState({**state.metrics, metric: after})


DRIFT = DriftDetector()


@dataclass(frozen=True)
class _Step:
    """The state after a run, and what happened at that run."""

    run: int
    state: MetricState
    change: Literal["opened", "worsened", "recovered", "retired"] | None = None
    explanation: Explanation | None = None
    level: float | None = None


def _follow(
    history: History, scale: MetricScale, state: MetricState, run: int
) -> tuple[MetricState, list[Finding]]:
    name, findings = scale.metric.name, list[Finding]()
    source, shares = MetricHistory(history, scale), shares_per_run(history, name)
    revised = [each.at.timestamp() for each in history.events if each.revises(name)]
    restarts = (np.flatnonzero(np.isin(history.times_s, revised)) + history.first_run).tolist()
    regraded = regraded_runs(history) if name == "pass" else []
    run, end = source.decided(run), source.decided(history.next_run)
    if run == end:
        return state, findings
    while run < end:
        if run in restarts and state.incident and scale.metric.is_distance:
            at = from_epoch(history.times_s[run - history.first_run])
            findings.append(Finding("drift", name, "retired", run, at))
            state = replace(state, incident=None)
        # Any other open incident stays open, since closing it would say that all is well.
        if run in restarts and not state.incident:
            state = MetricState(Reference(next_run=run), state.is_graded)
        if run in regraded:
            state = with_regraded(state, history, run)
        stop = min((r for r in (*restarts, *regraded) if r > run), default=end)
        if not (state.is_graded or scale.metric.is_amount):
            stop = source.first_graded_run(run, stop)
            if stop == run:
                state = replace(state, is_graded=True)
                continue
        is_binary = not (state.is_graded or scale.metric.is_amount)
        search = Search(source, replace(scale, is_binary=is_binary), shares, history.first_run)
        if state.incident:
            step = _while_open(search, state, state.incident, run, stop)
        elif state.improvement:
            step = _on_trial(search, state, state.improvement, run, stop)
        else:
            step = _until_alarm(search, state, run, stop, DIRECTIONS)
        if step.change:
            at = from_epoch(history.times_s[step.run - history.first_run])
            findings.append(
                Finding("drift", name, step.change, step.run, at, step.explanation, step.level)
            )
            if step.change in ("recovered", "retired") and (left := step.state.incident):
                findings.append(Finding("drift", name, "opened", step.run, at, left.explanation))
        state, run = step.state, step.run + 1
    if state.incident:
        return state, findings
    # A reference that was restarted at the last run has yet to read its runs.
    reference = search.advance(state.reference, run, run, ())[0]
    return replace(state, reference=reference, reference_runs=reference.runs_per_case), findings


def _until_alarm(
    search: Search, state: MetricState, run: int, stop: int, directions: tuple[Direction, ...]
) -> _Step:
    reference, episode = next_change(search, state.reference, run, stop, directions)
    if episode is None:
        return _Step(stop - 1, replace(state, reference=reference))
    departure = episode.departures[0]
    if departure.direction not in search.scale.bad_directions:
        return _Step(departure.found_run, replace(state, reference=reference, improvement=episode))
    state = replace(
        state, reference=Reference(episode.onset_run), incident=episode, improvement=None
    )
    return _Step(departure.found_run, state, "opened", episode.explanation)


def _on_trial(search: Search, state: MetricState, trial: Episode, run: int, stop: int) -> _Step:
    """An improvement becomes the reference once it has lasted, and is forgotten if it goes away."""
    cells = search.source.between(run, stop, p.LONGEST_REFIT_RUNS)
    back = first_recovery([followed(trial.departures[0], cells, cells)], cells.runs, 0)
    ends = cells.runs[_has_lasted(search, trial, cells)][:1].tolist()
    last = min([*ends, *([back.run] if back else []), *(cells.runs[-1:].tolist() or [stop - 1])])
    step = _until_alarm(search, state, run, last + 1, search.scale.bad_directions)
    if step.change:
        return step
    seen = cells[cells.runs <= last]
    departure, state = followed(trial.departures[0], seen, seen), step.state
    if back and back.run == last:
        reference = _resumed(search, trial, back.since_run)
    elif ends == [last]:
        reference = Reference(trial.onset_run) if has_held(departure) else state.reference
    else:
        return _Step(last, replace(state, improvement=replace(trial, departures=(departure,))))
    return _Step(last, replace(state, reference=reference, improvement=None))


def _has_lasted(search: Search, trial: Episode, cells: Cells) -> Bools:
    """Whether an improvement has lasted long enough, at each of these runs.

    It need not last longer than the level before it did, because people tune a new monitor. A large
    improvement is a repair, and needs only enough runs to learn from.
    """
    is_large = _is_large(search.scale, trial)
    runs = cells.runs - trial.onset_run + 1
    is_old = cells.times_s - trial.explanation.onset.at.timestamp() >= p.TRIAL_S
    is_long = runs >= min(trial.reference.size, p.LONGEST_TRIAL_RUNS)
    is_confirmed = cells.runs >= trial.departures[0].found_run + p.RECOVERY_WINDOWS[0]
    lasted: Bools = (runs >= RUNS_TO_LEARN) & is_confirmed & (is_large | is_old | is_long)
    return lasted


def _is_large(scale: MetricScale, episode: Episode) -> bool:
    shift = episode.explanation.shift
    before, after = scale.to_test_scale(ratio([shift.before, shift.after.value], 1))
    return bool(abs(after - before) >= scale.large_change(before))


def _resumed(search: Search, episode: Episode, next_run: int) -> Reference:
    """The reference from before a change that has gone away again.

    If the change returns at the same hour or weekday, it is learnt as a cycle. A large one is not,
    because a product that breaks every weekend must be reported every weekend.
    """
    reference = episode.reference
    first = int(reference.runs[-1]) + 1
    if next_run - first <= p.KEPT_RUNS and not _is_large(search.scale, episode):
        cells = search.source.between(first, next_run, p.KEPT_RUNS)
        reference = with_left_out(reference, cells, search.scale) if len(cells) else reference
    return replace(reference, next_run=next_run)


def _while_open(
    search: Search, state: MetricState, incident: Episode, run: int, stop: int
) -> _Step:
    cells = search.source.between(run, stop, p.LONGEST_REFIT_RUNS)
    if not len(cells):
        return _Step(stop - 1, state)
    attempts = search.source.attempts(
        cells, sorted({k for each in incident.departures for k in each.keys})
    )
    # A fault that came back soon after its last recovery has to stay away for longer than that.
    lull = 0 if state.recovered_run is None else incident.onset_run - state.recovered_run
    least_runs = p.RELAPSE_FACTOR * lull if lull <= p.RELAPSE_RUNS else 0
    departures = [followed(each, cells, attempts) for each in incident.departures]
    back = first_recovery(departures, cells.runs, least_runs)
    retired = first_retirement(incident.departures, attempts)
    last = min(each for each in (back and back.run, retired, int(cells.runs[-1])) if each)

    alongside = broken_alongside(search, incident, state.recovered_run or 0, range(run, last + 1))
    last = alongside.departures[0].found_run if alongside else last
    direction = incident.departures[0].direction
    reference, further = next_change(search, state.reference, run, last + 1, (direction,))
    if further := further or alongside:
        last = further.departures[0].found_run

    seen = cells.runs <= last
    departures = [followed(each, cells[seen], attempts[seen]) for each in incident.departures]
    tried = [each for each in departures if each.untried_runs < p.RETIRED_AFTER_RUNS]
    back = back if back and back.run == last else None
    if (back or not tried) and (step := _ended(search, state, incident, last, back)):
        return step
    incident = replace(incident, departures=tuple(tried or departures))
    if further is None:
        return _Step(last, replace(state, reference=reference, incident=incident))
    incident, is_news = worsened(search, incident, further)
    # The search starts from the new level, so that the same step is not found again and again.
    # A change that is no news yet may still be growing, so it first has to last.
    if is_news:
        reference = Reference(last)
    elif last - further.onset_run >= p.SETTLING_RUNS:
        reference = Reference(last - p.SETTLING_RUNS)
    state = replace(state, reference=reference, incident=incident)
    return _Step(last, state, "worsened" if is_news else None, incident.explanation)


def _ended(
    search: Search, state: MetricState, incident: Episode, last: int, back: Recovery | None
) -> _Step | None:
    """Without `back`, its cases are retired. None while it is unclear whether a case is broken."""
    first = back.since_run if back else last + 1 - p.RETIRED_AFTER_RUNS
    since = search.source.of_runs(search.source.runs_between(first, last + 1))
    level = search.scale.to_unit(since.sums.sum() / since.counts.sum())
    if (suspect := left_behind(search, incident, since)) and not suspect.is_clear:
        return None
    if suspect and (left := incident_about(search, suspect, incident, since, level)):
        state = replace(state, reference=Reference(first), incident=left, recovered_run=first)
    elif back:
        resumed = _resumed(search, incident, first)
        state = replace(state, reference=resumed, incident=None, recovered_run=first)
    else:
        state = replace(state, reference=replace(incident.reference, next_run=first), incident=None)
    if back and not incident.is_regraded:
        return _Step(last, state, "recovered", level=level)
    return _Step(last, state, "retired")
