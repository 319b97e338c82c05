"""Run the detectors on each monitor's new runs, and store what they find."""

import logging
from datetime import datetime, timedelta

from driftd.alerts import analysis_section, drop_at_edit_section, new_method_section
from driftd.checks import refreshed_anchors
from driftd.core import (
    DEFAULT_WINDOW,
    History,
    Monitor,
    Project,
    SeriesKey,
    from_epoch,
    iso,
    one_line,
)
from driftd.detect import DRIFT, SAFETY, first_needed_run
from driftd.incidents import headline
from driftd.monitoring.backfill import current_state
from driftd.monitoring.dispatch import (
    queue_first_safety_notice,
    queue_notice,
    queue_served_model_notices,
)
from driftd.monitoring.drop_at_edit import drop_at_edit
from driftd.monitoring.explaining_attribute import with_attribute
from driftd.monitoring.model_changes import note_model_changes
from driftd.monitoring.pass_metric import with_pass_metric_applied
from driftd.monitoring.replay import find_incidents, with_level_now
from driftd.store import Series, Store, gathering, is_store_fault

_log = logging.getLogger(__name__)
_CONFIRM_AFTER = timedelta(hours=1)


def analyse_new_runs(
    project: Project, store: Store, now: datetime
) -> dict[SeriesKey, datetime | None]:
    """Gather the windows that have ended into runs, and analyse every series that has new runs.

    Returns each series that was analysed, with the time of its confirming run if it needs one. An
    exception in one series is stored as that series' error, and the others are still analysed.
    """
    analysed, waiting = {}, store.waiting.counts()
    for pair, series in store.series.monitored().items():
        if (monitor := project.monitors.get(series.suite)) is None:
            continue
        try:
            series = with_pass_metric_applied(project, store, series, now)
            if monitor.is_fed and series.id in waiting:
                window = monitor.feed.window or DEFAULT_WINDOW
                gathering.close_windows(store.database, series, window, now)
                series = store.series.get_or_create(*pair, monitored=True)
            if series.analysed_count < series.run_count:
                analysed[pair] = _analyse(project, store, series, now)
        except Exception as error:
            if is_store_fault(error):
                raise
            _record_outcome(project, store, series, error, now)
    note_model_changes(project, store, analysed)
    return analysed


def _analyse(project: Project, store: Store, series: Series, now: datetime) -> datetime | None:
    monitor = project.monitors[series.suite]
    with store.transaction():
        before = current_state(project, store, series, now)
        history = store.history(series, first_needed_run(before))
        open_incidents = store.incidents.open_in(series)
        state, incidents = find_incidents(
            series.pair, history, before, open_incidents, monitor.policy
        )
        is_suspect = state.of(DRIFT).wants_confirming_run
        confirm_at = _confirming_time(store, monitor, series) if is_suspect else None
        store.series.save_detector_state(series, state, confirm_at)
        store.incidents.save(incidents)
        if incidents or open_incidents:
            _follow_up(store, series, history)
        since = from_epoch(history.times_s[before.next_run - history.first_run])
        queue_served_model_notices(project, store, series, history, since, now)
        if state.of(SAFETY).categories and not before.of(SAFETY).categories:
            queue_first_safety_notice(project, store, series, before.next_run, now)
        if drop := drop_at_edit(store, series, state.reference_runs):
            section = drop_at_edit_section(series.pair, drop.before, drop.after)
            key = "drop at edit", series.id, drop.edit
            queue_notice(project, store, key, section, "warning", now, series.suite)
        method = series.fingerprint_method
        if method and method.replaces and method.found_at >= since:
            key = "fingerprint method", series.id, iso(method.found_at)
            section = new_method_section(series.pair, method)
            queue_notice(project, store, key, section, "warning", now, series.suite)
        if monitor.judge:
            _freeze_anchors(store, monitor, series)
        _record_outcome(project, store, series, None, now)
    for incident in incidents:
        _log.warning("incident %s: %s", incident.id, headline(incident))
    return confirm_at


def _follow_up(store: Store, series: Series, history: History) -> None:
    """Bring the level and the explaining attribute of each open incident up to date."""
    for incident in store.incidents.open_in(series):
        updated = with_attribute(store, series, with_level_now(history, incident))
        store.incidents.save([updated] if updated != incident else [])


def _record_outcome(
    project: Project, store: Store, series: Series, error: Exception | None, now: datetime
) -> None:
    """Keep the error for `status`. Channels are told when analysis stops and when it resumes."""
    text = None if error is None else one_line(f"{type(error).__name__}: {error}")
    if text == series.analysis_error:
        return
    if error:
        _log.error("%s on %s could not be analysed", *series.pair, exc_info=error)
    with store.transaction():
        store.series.set_analysis_error(series, text)
        if bool(text) != bool(series.analysis_error):
            key = "analysis", series.id, series.analysed_count, bool(text)
            section = analysis_section(series.pair, error)
            queue_notice(project, store, key, section, "critical", now, series.suite)


def _freeze_anchors(store: Store, monitor: Monitor, series: Series) -> None:
    [last] = store.runs.of_series(series, series.run_count - 1)
    anchors = store.series.anchors(series)
    if (fresh := refreshed_anchors(anchors, monitor.suite, store.runs.load(last.id))) != anchors:
        store.series.save_anchors(series, fresh)


def _confirming_time(store: Store, monitor: Monitor, series: Series) -> datetime | None:
    [last] = store.runs.of_series(series, series.run_count - 1)
    moment = last.started_at + _CONFIRM_AFTER
    # Only a scheduled run may ask for a confirming run, so each slot has at most one.
    return moment if last.slot and moment < monitor.schedule.after(last.started_at) else None
