"""Work out which incidents have one cause: they share a source, and they began together."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from driftd.core import JUDGE_AGREEMENT, Project, SeriesKey, Target, failure_identity
from driftd.incidents import Incident, kind_of, name_text

# The part of a monitor's setup that is at fault.
Part = Literal["endpoint", "account", "model", "judge", "check"]

_PARTS: dict[str, Part] = {
    "unreachable": "endpoint",
    "timeout": "endpoint",
    "overloaded": "endpoint",
    "garbled": "endpoint",
    "key": "account",
    "quota": "account",
}
# The changes that a user makes, as opposed to those that a provider makes.
_EDITS = ("model", "prompt", "parameters")
_WORD_WITH_A_DIGIT = re.compile(r"\S*\d\S*")


@dataclass(frozen=True)
class Cause:
    """What an incident is blamed on. The source may hold a token, so it is never shown."""

    part: Part
    source: tuple[object, ...]
    # What tells it from other problems with the same source, such as the error.
    detail: tuple[object, ...]
    is_outage: bool


@dataclass(frozen=True)
class Group:
    """Incidents with one cause."""

    cause: Cause
    incidents: tuple[Incident, ...]
    # Every monitor and target that depends on the source, whether it has an incident or not.
    exposed: frozenset[SeriesKey]


def groups_of(project: Project, incidents: Iterable[Incident]) -> list[Group]:
    found = defaultdict[Cause, list[list[tuple[Incident, _Span]]]](list)
    for incident in sorted(incidents, key=lambda each: each.opened_at):
        groups, span = found[_cause_of(project, incident)], _start_of(project, incident)
        for members in groups:
            # One match is not enough, because a chain of them could join problems days apart.
            if 2 * sum(span.overlaps(other) for _, other in members) > len(members):
                members.append((incident, span))
                break
        else:
            groups.append([(incident, span)])
    return [
        Group(cause, tuple(incident for incident, _ in members), exposed)
        for cause, groups in found.items()
        for exposed in [exposed_to(project, cause.part, groups[0][0][0].pair)]
        for members in groups
    ]


def exposed_to(project: Project, part: Part, pair: SeriesKey) -> frozenset[SeriesKey]:
    """The monitors and targets that share this part with the given one, and that one itself."""
    source = source_of(project, part, pair)
    pairs = ((monitor.name, target) for monitor, target in project.monitor_targets)
    return frozenset([pair, *(each for each in pairs if source_of(project, part, each) == source)])


def source_of(project: Project, part: Part, pair: SeriesKey) -> tuple[object, ...]:
    """A value that is equal for monitors and targets that share this part."""
    if part == "check":
        return ()
    target = _target_of(project, part, pair)
    if target is None:
        # Imported scores name their model. Live traffic names an environment, such as "production".
        monitor = project.monitors.get(pair[0])
        return pair if monitor and monitor.feed.window else (pair[1],)
    if part == "endpoint":
        return (target.endpoint,)
    if part == "account":
        return target.endpoint, target.api_key_env, *sorted(target.headers_env.values())
    return target.endpoint, _model_of(target)


def source_text(project: Project, part: Part, pair: SeriesKey) -> str:
    """Name the shared part for a reader: `the model gpt-6`."""
    target = _target_of(project, part, pair)
    if part in ("model", "judge") and target and (model := _model_of(target)):
        return f"the {part} {name_text(model)}"
    return f"the same {'endpoint' if part == 'model' and target else part}"


def symptom_of(project: Project, cause: Cause, incident: Incident) -> tuple[object, ...]:
    """A value that is equal for incidents of one group that tell the reader the same thing."""
    failure = incident.latest.cause[0] if incident.latest.cause else None
    if not cause.is_outage:
        return incident.metric, incident.category
    if cause.part == "endpoint" and failure != "unreachable":
        # An endpoint can fail for one of its models only, so each further model is news.
        return failure, source_of(project, "model", incident.pair)
    return (failure,)


def interval_of(project: Project, pair: SeriesKey, moment: datetime) -> timedelta:
    """The time between the monitor's runs around this moment, or zero if it has no schedule."""
    monitor = project.monitors.get(pair[0])
    if monitor is None or monitor.is_fed:
        return timedelta()
    slot = monitor.schedule.latest(moment)
    return slot - monitor.schedule.latest(slot - timedelta(seconds=1))


def _cause_of(project: Project, incident: Incident) -> Cause:
    part, detail = _blame(incident)
    source = source_of(project, part, incident.pair)
    return Cause(part, source, detail, kind_of(incident).meaning == "outage")


def _blame(incident: Incident) -> tuple[Part, tuple[object, ...]]:
    failure, message = incident.latest.cause or ("", "")
    if failure == "judge" or incident.metric == JUDGE_AGREEMENT:
        return "judge", ()
    if not failure:
        # A drop that follows the user's own edit is not the model's doing.
        return "model", tuple(sorted({e.what for e in incident.opening.events} & {*_EDITS}))
    if part := _PARTS.get(failure):
        return part, (failure,) if part == "account" else ()
    identity = failure_identity(failure, message)
    if failure == "check":
        return ("judge" if identity.startswith("judge") else "check"), (identity,)
    # One monitor's bad request must not hide another's, so the server's words must match too. Ids
    # and counts in them differ from call to call.
    return "model", (identity, _WORD_WITH_A_DIGIT.sub("", message))


def _target_of(project: Project, part: Part, pair: SeriesKey) -> Target | None:
    monitor = project.monitors.get(pair[0])
    judge = monitor.judge if monitor and part == "judge" else None
    return project.targets.get(judge or pair[1])


def _model_of(target: Target) -> str | None:
    # An application that names no model is given its target's name, which says nothing about it.
    return None if target.request is not None and target.model == target.name else target.model


@dataclass(frozen=True)
class _Span:
    """The time in which a problem may have begun."""

    earliest: datetime
    latest: datetime

    def overlaps(self, other: "_Span") -> bool:
        return self.earliest <= other.latest and other.earliest <= self.latest


def _start_of(project: Project, incident: Incident) -> _Span:
    """From half a run before the last good run, up to the first bad one.

    The half run allows for monitors that are due together, but start one after the other.
    """
    onset = incident.opening.onset
    gap = interval_of(project, incident.pair, onset.earliest)
    if kind_of(incident).meaning != "outage":
        # The onset of a change that took many runs to find is often placed too early. So a problem
        # counts as a later one only if it began after this one could be seen.
        return _Span(onset.earliest - 1.5 * gap, max(onset.latest, incident.opened_at - gap))
    if incident.found_at != incident.opened_at:
        # Its cause has changed, which takes two runs to see.
        return _Span(incident.found_at - 2.5 * gap, incident.found_at - gap)
    if onset.earliest == onset.at:
        # The monitor has never had an answer, so the outage may be of any age.
        return _Span(datetime.min.replace(tzinfo=UTC), onset.at)
    return _Span(onset.earliest - (onset.at - onset.earliest) / 2, onset.at)
