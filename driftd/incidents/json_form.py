"""An incident as JSON, for `status`, `backtest` and webhooks. docs/alerts.md lists the fields."""

from dataclasses import asdict

from driftd.core import Explanation, Json, iso
from driftd.incidents.incident import Incident
from driftd.incidents.kinds import headline, kind_of, severity_of


def incident_json(incident: Incident, explanation: Explanation | None = None) -> Json:
    """The figures come from `explanation`, which by default is the incident's latest."""
    incident = incident.as_found() if explanation or incident.ending else incident
    explanation, ending, now = explanation or incident.latest, incident.ending, incident.now
    return {
        "id": incident.id,
        "kind": kind_of(incident).public_name,
        "severity": severity_of(incident),
        "summary": headline(incident, is_fresh=True),
        "suite": incident.monitor,
        "model": incident.target,
        "metric": incident.metric,
        "opened_at": iso(incident.opened_at),
        "resolved_at": iso(ending.at) if ending else None,
        "resolution": ending.what if ending else None,
        "acknowledged": incident.is_acknowledged,
        "onset_at": iso(explanation.onset.at),
        "onset_range": [iso(explanation.onset.earliest), iso(explanation.onset.latest)],
        "shape": explanation.shape,
        "scope": asdict(explanation.shift.scope),
        "before": explanation.shift.before,
        "after": explanation.shift.after.value,
        "after_range": [explanation.shift.after.low, explanation.shift.after.high],
        "found_at": iso(incident.found_at),
        "now": now and asdict(now) | {"at": iso(now.at)},
        "slope_per_week": explanation.slope_per_week and asdict(explanation.slope_per_week),
        "limit": explanation.limit,
        "cause": explanation.cause and explanation.cause[0],
        "attribute": incident.attribute and asdict(incident.attribute),
        "notes": dict(incident.notes),
        "timeline": [asdict(entry) | {"at": iso(entry.at)} for entry in incident.timeline],
        "cases": [case.name for case in explanation.cases],
        "tags": [tag.name for tag in explanation.tags],
        "checks": [check.name for check in explanation.checks],
        "events": [asdict(event) | {"at": iso(event.at)} for event in explanation.events],
    }
