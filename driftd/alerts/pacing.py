"""Decide what one channel hears about one cause, and when.

The first news of a cause goes out at once. What follows is collected for a summary, and recoveries
wait for each other. Every wait has an end, so no incident stays untold.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from driftd.alerts.causes import Group, interval_of, symptom_of
from driftd.core import SEVERITIES, Project, SeriesKey
from driftd.incidents import Incident, Manner, severity_of

# Each wait is a number of runs of the slowest monitor that is waited for, and a longest time.
_Wait = tuple[int, timedelta]
_FOR_SUMMARY: _Wait = 2, timedelta(hours=6)
_FOR_RECOVERIES: _Wait = 4, timedelta(days=1)
_AFTER_SUMMARY: _Wait = 24, timedelta(days=1)

# An incident, and the manner in which the channel hears of it now.
Decision = tuple[Incident, Manner]


@dataclass(frozen=True)
class Pacer:
    """Paces the alerts about one group, narrowed to the monitors that use one channel."""

    project: Project
    group: Group
    channel: str
    now: datetime

    def openings(self) -> list[Decision]:
        """What to do now about the incidents that have opened or got worse."""
        decided: list[Decision] = []
        first, held = [], []
        for incident in self._open:
            if not incident.has_news_for(self.channel):
                continue
            told = [other for other in self.group.incidents if self._stands_for(other, incident)]
            if not told or len(self.group.exposed) == 1:
                first.append(incident)
            elif incident.is_acknowledged or self._repeats(incident, told):
                decided.append((incident, "covered"))
            else:
                held.append(incident)
        if first:
            decided += [(each, "at once") for each in (*first, *held)]
        elif held and self._is_summary_due(held):
            decided += [(each, "summary") for each in held]
        return decided

    def recoveries(self, broken_again: Collection[str]) -> list[Decision]:
        """The endings to send now, with the incidents that their message names as still open.

        `broken_again` has the ids of the incidents whose monitor has had a new one since.
        """
        ended = [e for e in self.group.incidents if e.ending and e.has_news_for(self.channel)]
        if not ended:
            return []
        rest = [e for e in self._open if e.told_to(self.channel) or e.pending_update]
        if len({each.pair for each in (*ended, *rest)}) == 1:
            rest = []
        # An all-clear that came after the next alert would be read as the end of that one.
        is_urgent = any(e.id in broken_again or e.timeline[-1].what == "accepted" for e in ended)
        was_summarised = any(self._was_told(each, "still open") for each in rest)
        wait = self._length(
            _AFTER_SUMMARY if was_summarised else _FOR_RECOVERIES, (each.pair for each in rest)
        )
        if not (is_urgent or self._has_passed(wait, min(e.timeline[-1].at for e in ended))):
            return []
        decided: list[Decision] = [(each, "at once") for each in ended]
        return decided + [(each, "still open") for each in rest]

    @property
    def _open(self) -> list[Incident]:
        return [each for each in self.group.incidents if not each.ending]

    def _stands_for(self, other: Incident, incident: Incident) -> bool:
        """Whether what the channel has heard of `other` lets the news of `incident` wait."""
        told = other.told_to(self.channel)
        if not told or told[-1].update == "resolved" or other.id == incident.id:
            return False
        if incident.category not in ("", other.category):
            return False
        if SEVERITIES.index(severity_of(other)) < SEVERITIES.index(severity_of(incident)):
            return False
        if self.group.cause.is_outage:
            # An earlier alert about it may have named another cause.
            return any(each.change == other.change_count for each in told)
        if not incident.told_to(self.channel):
            return True
        since = incident.found_at - self._length(_FOR_SUMMARY, self.group.exposed)
        return any(each.update == "worsened" and each.at >= since for each in told)

    def _repeats(self, incident: Incident, told: Iterable[Incident]) -> bool:
        """Whether the same error from the same source has been told. Then nothing is added."""
        is_known_error = self.group.cause.is_outage and incident.latest.cause is not None
        return is_known_error and self._symptom(incident) in map(self._symptom, told)

    def _is_summary_due(self, held: Sequence[Incident]) -> bool:
        symptoms, since = set(map(self._symptom, held)), min(each.found_at for each in held)
        summarised = {
            self._symptom(e) for e in self.group.incidents if self._was_told(e, "summary")
        }
        if symptoms <= summarised and not any(each.told_to(self.channel) for each in held):
            return self._has_passed(self._length(_AFTER_SUMMARY, self.group.exposed), since)
        affected = {
            each.pair
            for each in self.group.incidents
            if self.group.cause.is_outage or self._symptom(each) in symptoms
            if each.change_count >= min(one.change_count for one in held)
        }
        return self._has_passed(self._length(_FOR_SUMMARY, self.group.exposed - affected), since)

    def _symptom(self, incident: Incident) -> object:
        return symptom_of(self.project, self.group.cause, incident)

    def _was_told(self, incident: Incident, manner: Manner) -> bool:
        return any((each.channel, each.manner) == (self.channel, manner) for each in incident.told)

    def _length(self, wait: _Wait, pairs: Iterable[SeriesKey]) -> timedelta:
        intervals = (interval_of(self.project, pair, self.now) for pair in pairs)
        return min(wait[0] * max(intervals, default=timedelta()), wait[1])

    def _has_passed(self, wait: timedelta, since: datetime) -> bool:
        # If the wait begins in the future, the clock has been set back.
        return not since <= self.now < since + wait
