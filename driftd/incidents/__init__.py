"""Incidents: their kinds, their lifecycle and their wording. Pure functions."""

from driftd.incidents.figures import (
    change_of,
    change_text,
    day_text,
    level_text,
    moment_text,
    movement_text,
    now_text,
)
from driftd.incidents.incident import Incident, Manner, Silence, TimelineEntry, Told, Update
from driftd.incidents.json_form import incident_json
from driftd.incidents.kinds import (
    KINDS,
    change_summary,
    ending_text,
    facts,
    headline,
    is_for_the_worse,
    kind_of,
    level_of,
    severity_of,
    worst_first,
)
from driftd.incidents.lifecycle import accepted, acknowledged, apply_findings, with_cause_of
from driftd.incidents.problems import BLIND_SPOTS, Problem, ProblemKind
from driftd.incidents.status import (
    ChannelStatus,
    MonitorStatus,
    ProjectStatus,
    State,
    all_states,
    state_of,
)
from driftd.incidents.wording import (
    SHAPE_TEXTS,
    averaged_text,
    event_text,
    name_text,
    scope_text,
    series_text,
)

__all__ = [
    "BLIND_SPOTS",
    "KINDS",
    "SHAPE_TEXTS",
    "ChannelStatus",
    "Incident",
    "Manner",
    "MonitorStatus",
    "Problem",
    "ProblemKind",
    "ProjectStatus",
    "Silence",
    "State",
    "TimelineEntry",
    "Told",
    "Update",
    "accepted",
    "acknowledged",
    "all_states",
    "apply_findings",
    "averaged_text",
    "change_of",
    "change_summary",
    "change_text",
    "day_text",
    "ending_text",
    "event_text",
    "facts",
    "headline",
    "incident_json",
    "is_for_the_worse",
    "kind_of",
    "level_of",
    "level_text",
    "moment_text",
    "movement_text",
    "name_text",
    "now_text",
    "scope_text",
    "series_text",
    "severity_of",
    "state_of",
    "with_cause_of",
    "worst_first",
]
