"""Say which attribute explains an open incident."""

from dataclasses import replace

from driftd.core import metric_named
from driftd.detect import explaining_attribute
from driftd.incidents import Incident, kind_of
from driftd.store import Series, Store, attributes

# The first few runs may not show it yet. After this many more, the data would hardly change.
_RUNS_TO_LOOK = (0, 1, 2, 4, 8, 16, 32)


def with_attribute(
    store: Store, series: Series, incident: Incident, at_any_age: bool = False
) -> Incident:
    kind, explanation = kind_of(incident), incident.latest
    if kind.meaning != "worse" or not kind.has_level:
        return incident
    age = store.runs.count_after(series, incident.found_at)
    if age not in _RUNS_TO_LOOK and not (incident.pending_update or at_any_age):
        return incident
    reference = explanation.shift.before if explanation.limit is None else explanation.limit
    direction = 1 if explanation.shift.after.value > reference else -1
    results = attributes.around_onset(store.database, series, incident.metric, explanation.onset.at)
    cause = explaining_attribute(
        results, metric_named(incident.metric), explanation.onset, direction
    )
    return replace(incident, attribute=cause or incident.attribute)
