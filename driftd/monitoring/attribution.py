"""Say which attribute explains an open incident."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from driftd.core import metric_named
from driftd.detect import explaining_attribute
from driftd.incidents import Incident, kind_of
from driftd.store import Series, Store, attributes

# The first few runs may not show it yet. After this many more, the data would hardly change.
_RUNS_TO_LOOK = (0, 1, 2, 4, 8, 16, 32)


def with_attributes(
    store: Store, series: Series, incidents: Iterable[Incident]
) -> Iterator[Incident]:
    """Yield those of the incidents for which this changes what is known."""
    for incident in incidents:
        kind = kind_of(incident)
        if incident.ending or kind.meaning != "worse" or not kind.has_level:
            continue
        age = store.runs.count_after(series, incident.found_at)
        if age not in _RUNS_TO_LOOK and not incident.pending_update:
            continue
        onset, shift = incident.latest.onset, incident.latest.shift
        reference = shift.before if incident.latest.limit is None else incident.latest.limit
        results = attributes.around_onset(store.database, series, incident.metric, onset.at)
        direction = 1 if shift.after.value > reference else -1
        cause = explaining_attribute(results, metric_named(incident.metric), onset, direction)
        if cause and cause != incident.attribute:
            yield replace(incident, attribute=cause)
