"""The table of incident kinds. Everything that differs between kinds is in a kind's row."""

from dataclasses import dataclass, replace
from typing import Literal

from driftd.core import FINGERPRINT, QUALITY_METRICS, WORDING, Level, Severity, metric_named
from driftd.incidents import wording
from driftd.incidents.incident import Incident

Action = Literal["ack", "silence", "accept"]


@dataclass(frozen=True)
class Kind:
    """How incidents of one kind are ranked, shown and worded."""

    # What JSON and the SQL view call it.
    public_name: str
    # The state of a monitor that has such an incident open.
    state: str
    # The severity for a quality metric (`pass` or `score`), and for any other metric.
    severities: tuple[Severity, Severity]
    actions: tuple[Action, ...]
    words: wording.Wording
    # `worse`: the product got worse. `outage`: driftd cannot see how the product does.
    meaning: Literal["worse", "outage"] = "worse"
    # A statistical test found it, so it has a reference level, intervals and an uncertain onset.
    is_estimated: bool = False
    # Its level can be measured again from later runs, so a page can show the current level.
    has_level: bool = True

    @property
    def tone(self) -> str:
        """The colour of its state on a page."""
        return "bad" if self.meaning == "worse" else "warn"


_CRITICAL: tuple[Severity, Severity] = ("critical", "critical")
_ALL: tuple[Action, ...] = ("ack", "silence", "accept")

# Worst first: a kind's rank is its place in this table.
KINDS = {
    "safety": Kind("breach", "breach", _CRITICAL, _ALL, wording.SAFETY, has_level=False),
    "breach": Kind("breach", "breach", _CRITICAL, _ALL, wording.BREACH),
    "drift": Kind(
        "drift", "drifting", ("critical", "warning"), _ALL, wording.DRIFT, is_estimated=True
    ),
    "outage": Kind(
        "outage", "outage", _CRITICAL, ("ack", "silence"), wording.OUTAGE, meaning="outage"
    ),
}


# Drift in a distance says that something changed, and not that it got worse.
_DRIFT_IN = {
    FINGERPRINT: replace(KINDS["drift"], words=wording.NEW_MODEL),
    WORDING: replace(KINDS["drift"], words=wording.NEW_WORDING),
}


def kind_of(incident: Incident) -> Kind:
    kind = KINDS[incident.kind]
    return _DRIFT_IN.get(incident.metric, kind) if incident.kind == "drift" else kind


def severity_of(incident: Incident) -> Severity:
    for_quality, for_others = kind_of(incident).severities
    return for_quality if incident.metric in QUALITY_METRICS else for_others


def worst_first(incident: Incident) -> tuple[int, bool, bool, str, str]:
    """The sort key of incidents, wherever several are listed."""
    return (
        list(KINDS).index(incident.kind),
        severity_of(incident) != "critical",
        incident.metric != "pass",
        incident.monitor,
        incident.metric,
    )


def change_summary(incident: Incident, is_fresh: bool = False) -> str:
    """What happened, in a few words: `pass rate 94% -> 86% since 4 Jan 2027`.

    `is_fresh` is for an alert. Unless later runs have come, that may say `over 19 days`.
    """
    incident = incident.as_found() if incident.ending else incident
    return kind_of(incident).words.summary(incident, is_fresh and not incident.now)


def level_of(incident: Incident) -> Level:
    """The level now or, if no run has come since, the estimate with which it was found."""
    return incident.now or Level(incident.latest.followed.after.value, incident.found_at, 0)


def is_for_the_worse(incident: Incident) -> bool:
    """False for a change in a metric of which driftd does not know which way is better."""
    metric = metric_named(incident.metric)
    return not kind_of(incident).is_estimated or not (metric.worse == "both" or metric.is_distance)


def ending_text(incident: Incident) -> str:
    return wording.ending_text(incident, kind_of(incident).words)


def facts(incident: Incident) -> wording.Facts:
    own = kind_of(incident).words.facts(incident.as_found() if incident.ending else incident)
    return *own, *incident.notes


def headline(incident: Incident, is_fresh: bool = False) -> str:
    where = wording.series_text(*incident.pair)
    if incident.ending:
        return f"{where}: {ending_text(incident)}"
    lead = kind_of(incident).words.worsened if is_for_the_worse(incident) else "further, "
    has_moved = incident.latest != incident.opening
    return f"{where}: {lead if has_moved else ''}{change_summary(incident, is_fresh)}"
