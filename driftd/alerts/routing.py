"""Decide which channels get an alert about which incidents, and when."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from driftd.alerts.causes import Cause, Group, groups_of, source_text
from driftd.alerts.compose import Context, compose
from driftd.alerts.pacing import Decision, Pacer
from driftd.alerts.retries import Delivery
from driftd.core import QUALITY_METRICS, SEVERITIES, WORDING, Project, SeriesKey, Severity
from driftd.incidents import Incident, Silence, Told, Update, severity_of


@dataclass(frozen=True)
class Announcements:
    """The alerts to put in the outbox, and the incidents to save with them."""

    deliveries: list[Delivery]
    # The incidents whose pending update has been sent or dropped, for some channels or for all.
    incidents: list[Incident]


def channels_for(project: Project, monitor: str | None, severity: Severity) -> list[str]:
    """The monitor's channels that accept this severity.

    With no monitor, or one that is no longer in the config, all channels are considered.
    """
    known = project.monitors.get(monitor or "")
    names = known.channels if known else project.channels
    rank = SEVERITIES.index(severity)
    return [n for n in names if SEVERITIES.index(project.channels[n].min_severity) <= rank]


def plan_announcements(
    project: Project,
    incidents: Sequence[Incident],
    silences: Sequence[Silence],
    busy_targets: Collection[str],
    now: datetime,
) -> Announcements:
    """Turn the pending updates of incidents into alerts.

    `incidents` are those that are open or have a pending update. An update waits while it is
    silenced, and one about wording waits while the same monitor has an incident about quality. An
    update also waits while targets that share its source have runs under way, because they may find
    more that belongs in the same alert.
    """
    if not any(each.pending_update for each in incidents):
        return Announcements([], [])
    active = [silence for silence in silences if silence.until > now]
    current, dropped = {}, []
    # Replies that got worse also read differently, and nobody needs to hear that twice.
    worse = {each.pair for each in incidents if each.metric in QUALITY_METRICS and not each.ending}
    for each in incidents:
        is_repeat = each.metric == WORDING and each.pair in worse and not each.ending
        is_repeat |= each.metric == WORDING and bool(each.ending) and not each.announced
        if not (is_repeat or any(silence.covers(each.id, *each.pair) for silence in active)):
            current[each.id] = _with_record(project, each)
        elif each.ending and not each.announced:
            # Nobody needs an all-clear for a problem that they never heard of.
            dropped.append(replace(each, pending_update=None))
    unchanged, deliveries = dict(current), list[Delivery]()
    groups = [
        group
        for group in groups_of(project, current.values())
        if not any(target in busy_targets for _, target in group.exposed)
    ]
    broken_again = _broken_again(list(current.values()))
    for channel in project.channels:
        for message in _messages(project, groups, channel, broken_again, now):
            for incident, manner in message.decisions:
                told = Told(channel, now, message.update, incident.change_count, manner)
                current[incident.id] = current[incident.id].after(told)
            deliveries += _deliveries(project, message, channel, now)
    for each in (current[incident.id] for group in groups for incident in group.incidents):
        if each.pending_update and not any(map(each.has_news_for, _channels(project, each))):
            current[each.id] = replace(each, pending_update=None, announced=True)
    changed = [each for each in current.values() if each != unchanged[each.id]]
    return Announcements(deliveries, dropped + changed)


@dataclass(frozen=True)
class _Message:
    """What one channel is told about one source at one moment."""

    update: Update
    cause: Cause
    exposed: frozenset[SeriesKey]
    decisions: list[Decision]
    # The incidents of the same groups that the channel has heard of before.
    earlier: list[Incident]


def _messages(
    project: Project,
    groups: Sequence[Group],
    channel: str,
    broken_again: Collection[str],
    now: datetime,
) -> list[_Message]:
    messages: dict[tuple[Update, Cause], _Message] = {}
    for group in groups:
        members = tuple(each for each in group.incidents if channel in _channels(project, each))
        exposed = frozenset(
            pair for pair in group.exposed if channel in channels_for(project, pair[0], "critical")
        )
        pacer = Pacer(project, Group(group.cause, members, exposed), channel, now)
        by_update = defaultdict[Update, list[Decision]](list)
        for decision in pacer.recoveries(broken_again):
            by_update["resolved"].append(decision)
        for incident, manner in pacer.openings():
            update: Update = "worsened" if incident.told_to(channel) else "opened"
            by_update[update].append((incident, manner))
        for update, decisions in by_update.items():
            empty = _Message(update, group.cause, exposed, [], [])
            message = messages.setdefault((update, group.cause), empty)
            message.decisions.extend(decisions)
            message.earlier.extend(each for each in members if each.told_to(channel))
    # Alerts about resolved incidents go first, because a new incident may be the successor of one
    # of them.
    return sorted(messages.values(), key=lambda message: message.update != "resolved")


def _deliveries(
    project: Project, message: _Message, channel: str, now: datetime
) -> Iterator[Delivery]:
    """The message's alert, unless an earlier one covers all of its incidents."""
    sent = [each for each, manner in message.decisions if manner in ("at once", "summary")]
    if not sent:
        return
    is_summary = all(manner != "at once" for _, manner in message.decisions)
    affected = {each.pair for each in (*sent, *message.earlier)}
    context = Context(
        source=source_text(project, message.cause.part, sent[0].pair),
        # A check is not tied to a target, so there is no telling how many monitors share it.
        exposed=0 if message.cause.part == "check" else len(message.exposed - affected),
        follows=message.earlier[0] if is_summary and message.earlier else None,
        still_open=tuple(each for each, manner in message.decisions if manner == "still open"),
    )
    alert = compose(sent, message.update, context, project.report.url, now)
    yield Delivery(alert, channel, next_try_at=now)


def _channels(project: Project, incident: Incident) -> list[str]:
    channels = channels_for(project, incident.monitor, severity_of(incident))
    return [n for n in channels if project.channels[n].send_resolved or not incident.ending]


def _with_record(project: Project, incident: Incident) -> Incident:
    """Earlier versions stored only that an incident was announced, which was to all channels."""
    if incident.told or not incident.announced:
        return incident
    change = incident.change_count - bool(incident.pending_update)
    channels = channels_for(project, incident.monitor, severity_of(incident))
    told = (Told(name, incident.opened_at, "opened", change, "at once") for name in channels)
    return replace(incident, told=tuple(told))


def _broken_again(incidents: Sequence[Incident]) -> set[str]:
    """The ids of the ended incidents whose monitor and target have had a new incident since."""
    newest = {each.pair: each.opened_at for each in sorted(incidents, key=lambda e: e.opened_at)}
    return {each.id for each in incidents if each.ending and newest[each.pair] >= each.ending.at}
