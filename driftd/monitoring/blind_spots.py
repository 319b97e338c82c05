"""Find the monitors that run without any error, and still could not see drift."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise, takewhile
from statistics import median

from driftd.core import (
    ERRORS,
    LATEST_TIME_ZONE,
    RUNS_TO_LEARN,
    Monitor,
    Project,
    RunSummary,
    SeriesKey,
    plural,
    spoken_duration,
)
from driftd.incidents import Problem, kind_of, moment_text, name_text, series_text
from driftd.store import SavedState, Series, Store, metric_hours

_DAY, _RHYTHM_SPAN = timedelta(days=1), timedelta(weeks=4)
# A past pause may have been a fault, so it stretches the wait only up to this.
_LONGEST_LEARNT_PAUSE = timedelta(weeks=1)
# One flaky case often fails a few times in a row, so it takes this many runs and results.
_ALL_FAIL_RUNS, _ALL_FAIL_RESULTS = 3, 24
# A request that the provider rejects as invalid will be rejected again. Other errors may be chance.
_REJECTED_RUNS = 2
# A metric that came in fewer hours than this may have been a trial, or a typo.
_HOURS_OF_A_HABIT = 3
# An open incident about one of these metrics already tells of the blind spot.
_TOLD_BY_METRIC = {ERRORS.name: "cases", "pass": "all fail"}


def blind_spots(
    project: Project,
    store: Store,
    series: Mapping[SeriesKey, Series],
    last_runs: Mapping[SeriesKey, RunSummary],
    state: SavedState,
    now: datetime,
) -> list[Problem]:
    """A blind spot that the state already knows of ends only on evidence."""
    noted = state.problems
    watched = [(m, (m.name, t)) for m, t in project.monitor_targets if (m.name, t) in last_runs]
    open_incidents = [each for each in store.incidents.open_or_unannounced() if not each.ending]
    told = {(each.pair, _TOLD_BY_METRIC.get(each.metric)) for each in open_incidents}
    down = {each.pair for each in open_incidents if kind_of(each).meaning == "outage"}
    with_errors = [
        series[pair]
        for monitor, pair in watched
        if last_runs[pair].unknown and ERRORS.name not in monitor.policy.ignore
    ]
    never = store.runs.never_evaluated(with_errors, RUNS_TO_LEARN, _REJECTED_RUNS)
    # Once it is known, it lasts until those cases have an answer, whatever their errors are.
    known = {each.subject for each in noted if each.kind == "cases"}
    still = [each for each in with_errors if series_text(*each.pair) in known]
    never |= store.runs.never_evaluated(still, _REJECTED_RUNS, _REJECTED_RUNS)
    problems = [*_feeds_that_never_began(project, last_runs, state, now)]
    for monitor, pair in watched:
        subject, last = series_text(*pair), last_runs[pair]
        old = {each.kind: each for each in noted if each.subject == subject}
        found = [*_stopped_feed(monitor, store, series[pair], subject, now)]
        if "metric" in old and any(each.kind == "feed" for each in found):
            # That everything has stopped does not show that the metric is back.
            found.append(old["metric"])
        if last.pass_rate is None and (pair in down or monitor.has_suite):
            # A run without any verdict is an outage's business, and shows nothing about these.
            found += [old[kind] for kind in ("cases", "all fail") if kind in old]
        elif cases := never.get(series[pair].id):
            names = ", ".join(map(name_text, cases[:3])) + ", ..." * (len(cases) > 3)
            cause = f"{subject}: {plural(len(cases), 'case')} ({names})"
            detail = f"{cause}: {last.error}" if last.error else ""
            found.append(Problem("cases", cause, subject, detail))
        if monitor.is_fingerprint and (method := series[pair].fingerprint_method):
            cause = f"{subject}: it answers every prompt alike, with no log-probabilities to use"
            found += [Problem("fingerprint", cause, subject)] * method.is_blind
        # A feed that has stopped, or has lost a metric, is told of already.
        if "limit" in old or not any(each.kind in ("feed", "metric") for each in found):
            own = monitor, store, series[pair], last.started_at, "limit" in old
            if idle := _limits_without_values(*own):
                cause = f"{subject}: no value of {', '.join(map(name_text, idle[:3]))}"
                found.append(Problem("limit", cause, subject))
        if last.pass_rate == 0:
            found += _all_fail(monitor, store, series[pair], subject)
        # A cache lets a fresh reply through whenever its copy expires.
        first = series[pair].run_count - RUNS_TO_LEARN
        latest = store.runs.of_series(series[pair], first) if "cache" in old else [last]
        if any(run.cache_warning for run in latest):
            cause = f"{subject}: its replies repeat the run before, down to their id and time"
            found.append(Problem("cache", cause, subject))
        problems += [each for each in found if each.kind in old or (pair, each.kind) not in told]
    return problems


def longest_pause(times: Sequence[datetime]) -> timedelta:
    """How long a feed with these runs may be silent.

    It allows for nights and weekends, once the feed has shown that it rests in them.
    """
    recent = sorted(times)
    pauses = [(later, later - earlier) for earlier, later in pairwise(recent)]
    if not pauses:
        return _LONGEST_LEARNT_PAUSE
    longest = max(pause for end, pause in pauses if end > recent[-1] - _RHYTHM_SPAN)
    usual = timedelta(seconds=median(pause.total_seconds() for _, pause in pauses))
    # A feed that is not yet a day old has had no night to show.
    least = _DAY if recent[-1] - recent[0] < _DAY else timedelta(0)
    return max(4 * usual, min(2 * longest, _LONGEST_LEARNT_PAUSE), least)


def awaited_feeds(
    project: Project, last_runs: Mapping[SeriesKey, RunSummary]
) -> dict[str, Monitor]:
    """The fed monitors that have had no score yet, by monitor and target in words."""
    return {
        series_text(monitor.name, target): monitor
        for monitor, target in project.monitor_targets
        if monitor.is_fed and (monitor.name, target) not in last_runs
    }


def _feeds_that_never_began(
    project: Project, last_runs: Mapping[SeriesKey, RunSummary], state: SavedState, now: datetime
) -> Iterator[Problem]:
    for subject, monitor in awaited_feeds(project, last_runs).items():
        allowed = monitor.longest_pause or _LONGEST_LEARNT_PAUSE
        if now - state.awaited_since.get(subject, now) > allowed:
            arrived = "too few for a run have" if monitor.feed.window else "none has ever"
            cause = f"{subject}: {arrived} arrived, in over {spoken_duration(allowed)}"
            yield Problem("feed", cause, subject)


def _stopped_feed(
    monitor: Monitor, store: Store, series: Series, subject: str, now: datetime
) -> Iterator[Problem]:
    if not monitor.is_fed:
        return
    # A run that is dated in the future is no sign of life.
    times = store.runs.times_by_hour(
        series, now + LATEST_TIME_ZONE, _RHYTHM_SPAN // timedelta(hours=1)
    )
    allowed = monitor.longest_pause or longest_pause(times)
    # A sender that is catching up on old results has not stopped.
    is_catching_up = series.gathered_at and abs(now - series.gathered_at) <= allowed
    if times and now - max(times) > allowed and not is_catching_up:
        since = f"since {moment_text(max(times))}, over {spoken_duration(allowed)} ago"
        cause = f"{subject}: {_too_few(store, series) or 'none'} {since}"
        yield Problem("feed", cause, subject)
    elif times and (missing := _missing_metric(monitor, store, series, max(times))):
        yield Problem("metric", f"{subject}: {missing}", subject)


def _too_few(store: Store, series: Series) -> str | None:
    count = store.waiting.counts().get(series.id)
    return f"only {count:,}, too few for a run," if count else None


def _missing_metric(monitor: Monitor, store: Store, series: Series, last: datetime) -> str | None:
    """An evaluator can die while the calls that it should score go on arriving."""
    seen, name = metric_hours.of_series(store.database, series), series.pass_metric
    if name and name in seen and "pass" not in seen:
        return f"its `pass_metric`, {name_text(name)}, is not from 0 to 1; name another, or none"
    if name and "pass" not in {*seen, *monitor.policy.ignore}:
        missing = [name] if _has_had_time(monitor, store, series, last) else []
    else:
        missing = [
            name if name and metric == "pass" else metric
            for metric, hours in seen.items()
            if len(hours) >= _HOURS_OF_A_HABIT or metric == "pass"
            if metric not in monitor.policy.ignore
            if _has_stopped(monitor, hours, last)
        ]
    fix = "if that is meant, add it to the monitor's `ignore`"
    return f"others arrive, but no {name_text(min(missing))}; {fix}" if missing else None


def _has_had_time(monitor: Monitor, store: Store, series: Series, last: datetime) -> bool:
    """Whether the feed is old enough for each of its metrics to have come."""
    return bool(store.runs.last_before(series, last - (monitor.longest_pause or _DAY)))


def _has_stopped(monitor: Monitor, hours: Sequence[datetime], last: datetime) -> bool:
    return last - max(hours) > max(monitor.longest_pause or timedelta(0), longest_pause(hours))


def _limits_without_values(
    monitor: Monitor, store: Store, series: Series, last: datetime, is_known: bool
) -> list[str]:
    """The config refuses such a limit where it can tell. For the others, only the runs show it."""
    if not (limited := {*monitor.policy.floors, *monitor.policy.ceilings} - {ERRORS.name}):
        return []
    if monitor.is_fed:
        seen = metric_hours.of_series(store.database, series)
        present = {name for name, hours in seen.items() if not _has_stopped(monitor, hours, last)}
        is_overdue = _has_had_time(monitor, store, series, last)
    else:
        present, answered_runs = store.runs.latest_metrics(series, RUNS_TO_LEARN)
        is_overdue = answered_runs == RUNS_TO_LEARN
    return sorted(limited - present) if is_overdue or is_known else []


def _all_fail(monitor: Monitor, store: Store, series: Series, subject: str) -> Iterator[Problem]:
    if "pass" in monitor.policy.ignore:
        return
    latest = store.runs.of_series(series, series.run_count - _ALL_FAIL_RESULTS)
    failed = [run.failed for run in takewhile(lambda run: not run.pass_rate, reversed(latest))]
    if sum(map(bool, failed)) >= _ALL_FAIL_RUNS and sum(failed) >= _ALL_FAIL_RESULTS:
        yield Problem("all fail", f"{subject}: nothing has passed in its latest runs", subject)
