"""How findings and people change incidents."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from driftd.core import Finding, failure_identity, short_hash
from driftd.incidents.incident import Incident, TimelineEntry, Update
from driftd.incidents.kinds import KINDS


def apply_findings(
    monitor: str, target: str, open_incidents: Iterable[Incident], findings: Iterable[Finding]
) -> list[Incident]:
    """The incidents that the findings opened or changed, as they now stand."""
    current = {each.key: each for each in open_incidents}
    changed: dict[str, Incident] = {}
    for finding in findings:
        key, explanation = (finding.kind, finding.metric, finding.category), finding.explanation
        entry = TimelineEntry(
            finding.at,
            finding.change,
            explanation.shift.after.value if explanation else finding.level,
        )
        if finding.change == "opened" and explanation:
            # The id is derived from the run, so analysing the run again after a crash does not open
            # a second incident.
            incident_id = short_hash(
                [
                    monitor,
                    target,
                    KINDS[finding.kind].public_name,
                    *key[1:],
                    finding.run,
                    finding.at,
                ],
                8,
            )
            incident = Incident(
                incident_id,
                finding.kind,
                monitor,
                target,
                finding.metric,
                explanation,
                explanation,
                (entry,),
                category=finding.category,
            )
        elif (earlier := current.pop(key, None)) is None:
            continue  # A person has already closed this incident.
        elif explanation:
            pending_update = earlier.pending_update or (
                None if earlier.is_acknowledged else "worsened"
            )
            events = tuple(dict.fromkeys([*earlier.latest.events, *explanation.events]))
            incident = replace(
                earlier,
                latest=replace(explanation, events=events),
                now=None,
                worse_case=None,
                timeline=(*earlier.timeline, entry),
                pending_update=pending_update,
            )
        else:
            incident = replace(
                earlier, timeline=(*earlier.timeline, entry), pending_update="resolved"
            )
        changed[incident.id] = incident
        if incident.ending is None:
            current[key] = incident
    return list(changed.values())


def with_cause_of(stored: Incident, replayed: Incident) -> Incident:
    """A stored incident, with the new cause that a replay of its runs found, if there is one."""
    old, new = stored.latest.cause, replayed.latest.cause
    if not (old and new) or failure_identity(*old) == failure_identity(*new):
        return stored
    at, latest = max(replayed.found_at, stored.found_at), replayed.latest
    finding = Finding(stored.kind, stored.metric, "worsened", 0, at, latest, None, stored.category)
    return apply_findings(*stored.pair, [stored], [finding])[0]


def acknowledged(incident: Incident, now: datetime, by: str = "", note: str = "") -> Incident:
    """Stop further alerts for this incident, except the one that says it is resolved."""
    if incident.is_acknowledged and not note:
        return incident
    entry = TimelineEntry(now, "acknowledged", None, by, note)
    return replace(incident, timeline=(*incident.timeline, entry))


def accepted(incident: Incident, now: datetime, by: str = "", note: str = "") -> Incident:
    """End the incident, because a person has accepted its level as the new normal."""
    level = incident.now.value if incident.now else incident.latest.shift.after.value
    entry = TimelineEntry(now, "accepted", level, by, note)
    pending_update: Update | None = "resolved" if incident.announced else None
    return replace(incident, timeline=(*incident.timeline, entry), pending_update=pending_update)
