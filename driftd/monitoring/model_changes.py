"""Tell each drift incident what the fingerprint of its target has shown."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from statistics import fmean, median

from driftd.alerts import exposed_to
from driftd.core import FINGERPRINT, METRICS, RUNS_TO_LEARN, Onset, Project, Scope, SeriesKey
from driftd.detect import run_levels
from driftd.incidents import Incident, kind_of, moment_text, name_text
from driftd.store import Series, Store, reference_samples

_RUNS_READ = 16


def note_model_changes(project: Project, store: Store, analysed: Collection[SeriesKey]) -> None:
    """Call it after all monitors are analysed, since the two incidents may open in any order."""
    fingerprints = {(m.name, target) for m, target in project.monitor_targets if m.is_fingerprint}
    if not (fingerprints and analysed):
        return
    series = store.series.monitored()
    for incident in store.incidents.open_or_unannounced():
        if incident.ending or not kind_of(incident).is_estimated:
            continue
        related = exposed_to(project, "model", incident.pair) & fingerprints & series.keys()
        if not related or {incident.pair, *related}.isdisjoint(analysed):
            continue
        own = series[incident.pair]
        if incident.metric == FINGERPRINT:
            notes = _input_tokens(store, own) or incident.notes
        elif incident.pair not in fingerprints:
            nearest = min(related, key=lambda pair: (pair[1] != incident.target, pair))
            notes = (("Model", _model_text(store, incident, own, series[nearest])),)
        else:
            continue
        store.incidents.save([replace(incident, notes=notes)] * (notes != incident.notes))


def _input_tokens(store: Store, series: Series) -> tuple[tuple[str, str], ...]:
    changes = reference_samples.input_token_changes(store.database, series)
    if not (changed := Counter(filter(None, changes))):
        return ()
    [(usual, _)] = changed.most_common(1)
    text = (
        f"{changed.total()} of {len(changes)} calls had another count, mostly {usual:+,}. That "
        "points to a new tokenizer, chat template or hidden prompt."
    )
    return (("Input tokens", text),)


def _model_text(store: Store, incident: Incident, own: Series, fingerprint: Series) -> str:
    name, onset = f"the fingerprint monitor {name_text(fingerprint.suite)}", incident.opening.onset
    start, end = _span(store, own, onset)
    changes = [
        each
        for each in store.incidents.since(start)
        if each.pair == fingerprint.pair and each.metric == FINGERPRINT
    ]
    for change, at in _onsets(changes):
        first, last = _span(store, fingerprint, at)
        if first <= end and start <= last:
            found = f"{name} saw it change on {moment_text(at.at)}"
            return f"It changed near the onset: {found} ({change.id})."
    if changes:
        found = f"{name} saw it change on {moment_text(changes[-1].opening.onset.at)}"
        return f"It changed at another time: {found} ({changes[-1].id})."
    since, method = store.runs.count_after(fingerprint, start), fingerprint.fingerprint_method
    if not method or method.is_blind or fingerprint.reference_runs - since < RUNS_TO_LEARN:
        return f"Not known: {name} had no reference at the onset."
    # The drift may be found before the fingerprint has had the runs that it needs for an incident.
    history = store.history(fingerprint, max(fingerprint.run_count - _RUNS_READ, 0))
    levels = [each for each in run_levels(history, FINGERPRINT, Scope()) if each.count]
    before = [each.mean for each in levels if each.at <= start]
    if not (after := [each.mean for each in levels if each.at >= end]):
        return f"Not known yet: {name} has had no answers since the onset."
    if before and fmean(after) - median(before) >= METRICS[FINGERPRINT].least_effect:
        return f"It may have changed near the onset: {name} has moved too, but needs more runs."
    return f"Unchanged since the onset, says {name}. Look above the model first."


def _onsets(incidents: Sequence[Incident]) -> list[tuple[Incident, Onset]]:
    return [(each, part.onset) for each in incidents for part in (each.opening, each.latest)]


def _span(store: Store, series: Series, onset: Onset) -> tuple[datetime, datetime]:
    """When the change happened. An onset is the first affected run, so it began before that."""
    return store.runs.last_before(series, onset.earliest) or onset.earliest, onset.latest
