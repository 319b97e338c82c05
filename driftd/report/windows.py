"""Which runs and metrics a page draws. This is what bounds its size and its cost."""

from collections.abc import Sequence
from math import ceil

from driftd.core import Incident, Watch
from driftd.report.records import Ledger

MOST_RUNS = 360
QUALITY = ("pass", "score")
COMPANIONS = ("latency_s", "cost_usd", "output_tokens", "refused")
_LEAST_REFERENCE_RUNS = 60


def monitor_window(ledger: Ledger, open_incidents: Sequence[Incident]) -> range:
    """The latest runs, reaching back to before the onset of every open incident."""
    stop = len(ledger.times_s)
    # Without a pass rate there is no chart of the whole history, so this one has to cover it.
    start = stop - MOST_RUNS if ledger.evaluated.any() else 0
    return _thinned(min([start, *(_lead_in(ledger, each, stop) for each in open_incidents)]), stop)


def incident_window(ledger: Ledger, incident: Incident) -> range:
    stop = len(ledger.times_s)
    if incident.ending:
        stop = min(ledger.run_at(incident.ending.at) + 1, stop)
    return _thinned(_lead_in(ledger, incident, stop), stop)


def wanted_metrics(watch: Watch, incidents: Sequence[Incident]) -> set[str] | None:
    """None stands for all, where there is no measure of quality to lead with."""
    if watch.metrics.keys().isdisjoint(QUALITY):
        return None
    return {*QUALITY, *COMPANIONS, *(each.metric for each in incidents)}


def _lead_in(ledger: Ledger, incident: Incident, stop: int) -> int:
    onset = ledger.run_at(min(incident.opening.onset.earliest, incident.latest.onset.earliest))
    return onset - max(stop - onset, _LEAST_REFERENCE_RUNS)


def _thinned(start: int, stop: int) -> range:
    """Evenly spaced runs that end with the last one."""
    start = max(start, 0)
    step = max(ceil((stop - start) / MOST_RUNS), 1)
    # A step that divides a day or a week would show one hour or weekday alone.
    while step > 1 and (step % 2 == 0 or step % 3 == 0 or step % 7 == 0) and step > 4:
        step += 1
    return range(start + (stop - 1 - start) % step, stop, step)
