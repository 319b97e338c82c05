"""Compose the alerts about incidents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from driftd.channels import Alert, Section
from driftd.core import SEVERITIES, plural, short_hash
from driftd.incidents import (
    Incident,
    Update,
    change_summary,
    facts,
    headline,
    incident_json,
    kind_of,
    name_text,
    series_text,
    severity_of,
    worst_first,
)

_MOST_NAMED = 12
_MOST_IN_FULL = 6
_ACTIONS = {
    "show": "see the cases and their replies",
    "ack": "no more alerts until it ends",
    "silence": "pause its alerts",
    "accept": "close it, and take this level as normal",
}


@dataclass(frozen=True)
class Context:
    """How an alert's incidents relate to the others with the same cause."""

    # What they share, such as `the model gpt-6`.
    source: str
    # How many more monitors share it, and have no such incident yet.
    exposed: int = 0
    # For a summary: the incident that was announced first.
    follows: Incident | None = None
    still_open: tuple[Incident, ...] = ()


def incident_address(incident: Incident) -> str:
    """The address of the incident's page within the report. It never changes."""
    return f"incidents/{incident.id}.html"


def commands(incident: Incident) -> dict[str, str]:
    """The command line of each thing that a person can do about the incident, and what it does."""
    return {
        f"driftd {action} {incident.id}" + " --for 1d" * (action == "silence"): _ACTIONS[action]
        for action in ("show", *kind_of(incident).actions)
    }


def compose(
    incidents: Sequence[Incident],
    update: Update,
    context: Context,
    report_url: str | None,
    now: datetime,
) -> Alert:
    """One alert for incidents that share a source, worst first."""
    ordered = sorted(incidents, key=worst_first)
    first, others = ordered[0], len(ordered) - 1
    notes = _notes(first, update, context)
    if kind_of(first).meaning == "outage" and others:
        sections = [_shared_outage(ordered, report_url)]
        title = sections[0].title
    elif len({each.target for each in ordered}) > 1 or others >= _MOST_IN_FULL:
        sections = [_overview(ordered, context, report_url)]
        title = sections[0].title
    else:
        sections = [_section(each, report_url) for each in ordered]
        title = sections[0].title + (f", and {plural(others, 'more change')}" if others else "")
    suffix = "; follows an earlier alert" if context.follows else ""
    suffix += f"; {len(context.still_open)} still open" if context.still_open else ""
    top = sections[0]
    sections[0] = replace(top, title=top.title + suffix, facts=(*top.facts, *notes))
    return Alert(
        id=short_hash([update, [(each.id, len(each.timeline)) for each in ordered]], 20),
        created_at=now,
        type=update,
        severity=max(map(severity_of, ordered), key=SEVERITIES.index),
        headline=title + suffix,
        sections=tuple(sections),
        incidents=tuple(map(incident_json, ordered)),
    )


def _section(incident: Incident, report_url: str | None) -> Section:
    link = report_url and f"{report_url.rstrip('/')}/{incident_address(incident)}"
    if incident.ending:
        note = [("Note", incident.ending.note)] * bool(incident.ending.note)
        was = ("Incident", f"{incident.id}, {change_summary(incident)}")
        return Section(headline(incident, is_fresh=True), (was, *note), link)
    lines = tuple(f"{line}  # {does}" for line, does in commands(incident).items())
    return Section(headline(incident, is_fresh=True), facts(incident), link, lines)


def _notes(first: Incident, update: Update, context: Context) -> list[tuple[str, str]]:
    """The lines that place an alert among the others about its cause."""
    notes = []
    if earlier := context.follows:
        where = f"{series_text(*earlier.pair)} ({earlier.id})"
        notes.append(("Follows", f"{where}, which began with it and uses {context.source}"))
    elif context.exposed and update == "opened":
        is_outage = kind_of(first).meaning == "outage"
        then = "The same error there is not sent again" if is_outage else "One summary follows"
        condition = "" if is_outage else " if this shows there too"
        shared = f"{context.source} with {plural(context.exposed, 'more monitor')}"
        notes.append(("Shares", f"{shared}. {then}{condition}."))
    if context.still_open:
        named = [f"{series_text(*each.pair)} ({each.id})" for each in context.still_open]
        notes.append(("Still open", listed(named)))
    return notes


def _overview(incidents: Sequence[Incident], context: Context, report_url: str | None) -> Section:
    """The first incident in full, and one line for each of the others."""
    first, *others = incidents
    one = _section(first, report_url)
    lines = [(series_text(*e.pair), f"{_what_happened(e)} ({e.id})") for e in others[:_MOST_NAMED]]
    if (left := len(others) - _MOST_NAMED) > 0:
        lines.append(("And", f"{left} more; `driftd status` and the report have them all"))
    title = (
        f"{_where(incidents)}, with {context.source}: {_what_happened(first)}, "
        f"and {plural(len(others), 'more change')}"
    )
    shown = ("In detail", series_text(*first.pair))
    return replace(one, title=title, facts=(shown, *one.facts, *lines))


def _shared_outage(incidents: Sequence[Incident], report_url: str | None) -> Section:
    one = _section(incidents[0], report_url)
    monitors, targets = _names(incidents)
    named = [("Monitors", listed(monitors))] + [("Targets", listed(targets))] * (len(targets) > 2)
    title = f"{_where(incidents)}: {_what_happened(incidents[0])}"
    return Section(title, (*one.facts, *named), report_url, one.commands)


def _what_happened(incident: Incident) -> str:
    return headline(incident, is_fresh=True).removeprefix(f"{series_text(*incident.pair)}: ")


def _names(incidents: Sequence[Incident]) -> tuple[list[str], list[str]]:
    """The names of the monitors, and of the targets."""
    return (
        sorted({name_text(each.monitor) for each in incidents}),
        sorted({name_text(each.target) for each in incidents}),
    )


def _where(incidents: Sequence[Incident]) -> str:
    monitors, targets = _names(incidents)
    who = monitors[0] if len(monitors) == 1 else plural(len(monitors), "monitor")
    return f"{who} on {', '.join(targets) if len(targets) <= 2 else plural(len(targets), 'target')}"


def listed(names: Sequence[str]) -> str:
    left = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f", and {left} more" if left > 0 else "")
