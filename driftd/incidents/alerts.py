"""Compose the alerts that tell of incidents."""

from collections.abc import Sequence
from datetime import datetime

from driftd.core import SEVERITIES, Alert, Incident, News, Section, Severity, digest, plural
from driftd.incidents.records import incident_json
from driftd.incidents.wording import facts, finding_text, headline, name_text

_NAMED_MONITORS = 12


def incident_page(incident: Incident) -> str:
    """Its address within the report. It never changes."""
    return f"incidents/{incident.id}.html"


def compose(
    incidents: Sequence[Incident], news: News, report_url: str | None, now: datetime
) -> Alert:
    """One alert for incidents that share a target and a moment, the gravest first."""
    ordered = sorted(incidents, key=_gravity)
    first, others = ordered[0], len(ordered) - 1
    if first.kind == "outage" and others:
        sections = [_shared_outage(ordered, report_url)]
        title = sections[0].title
    else:
        sections = [_section(each, report_url) for each in ordered]
        title = sections[0].title + (f", and {plural(others, 'more change')}" if others else "")
    return Alert(
        id=digest([news, [(each.id, len(each.timeline)) for each in ordered]], 20),
        created_at=now,
        type=news,
        severity=first.severity,
        headline=title,
        sections=tuple(sections),
        incidents=tuple(map(incident_json, ordered)),
    )


def notice(key: object, section: Section, severity: Severity, now: datetime) -> Alert:
    """An alert about no incident. A channel gets one for each key, however often it is raised."""
    return Alert(digest(["notice", key], 20), now, "notice", severity, section.title, (section,))


def _gravity(incident: Incident) -> tuple[int, bool, str, str]:
    rank = -SEVERITIES.index(incident.severity)
    return rank, incident.metric != "pass", incident.monitor, incident.metric


def _section(incident: Incident, report_url: str | None) -> Section:
    link = report_url and f"{report_url.rstrip('/')}/{incident_page(incident)}"
    if incident.ending:
        return Section(
            headline(incident), (("Incident", f"{incident.id}, {finding_text(incident)}"),), link
        )
    commands = [f"driftd ack {incident.id}", f"driftd silence {incident.id} --for 1d"]
    if incident.kind != "outage":
        commands.append(f"driftd accept {incident.id}")
    return Section(headline(incident), facts(incident), link, tuple(commands))


def _shared_outage(incidents: Sequence[Incident], report_url: str | None) -> Section:
    one = _section(incidents[0], report_url)
    monitors = sorted({name_text(each.monitor) for each in incidents})
    targets = sorted({name_text(each.target) for each in incidents})
    where = ", ".join(targets) if len(targets) <= 2 else plural(len(targets), "target")
    what = one.title.removeprefix(
        f"{name_text(incidents[0].monitor)} on {name_text(incidents[0].target)}"
    )
    named = ", ".join(monitors[:_NAMED_MONITORS]) + ", and more" * (len(monitors) > _NAMED_MONITORS)
    title = f"{plural(len(monitors), 'monitor')} on {where}{what}"
    return Section(title, (*one.facts, ("Monitors", named)), report_url, one.commands)
