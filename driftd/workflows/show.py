"""Gather all that is known about one incident."""

import glob
import shlex
from dataclasses import dataclass, replace
from datetime import datetime

from driftd.core import Project
from driftd.incidents import Incident, Silence, worst_first
from driftd.monitoring.publish import stored_site
from driftd.report import ShownReply, load_incident_page
from driftd.store import Store
from driftd.workflows.incident_actions import named_incidents


@dataclass(frozen=True)
class IncidentDetail:
    incident: Incident
    # For a few cases: a typical reply from before, and one that shows the change.
    examples: list[tuple[ShownReply | None, ShownReply]]
    silences: list[Silence]
    # The command that runs its cases again, if driftd runs them.
    rerun: str | None
    # The monitor's other open incidents, if it was named in place of an id.
    others: list[Incident]


def incident_detail(
    project: Project, store: Store, id_or_monitor: str, now: datetime
) -> IncidentDetail:
    with store.session():
        incident, *others = sorted(named_incidents(store, id_or_monitor), key=worst_first)
        site = stored_site(project, store, now)
        [series] = [each for each in site.all_series if each.pair == incident.pair]
        # `replies: none` is about pages, which others may read. Safety replies stay hidden.
        if site.reply_policy.replies == "none":
            site = replace(site, reply_policy=replace(site.reply_policy, replies="suites"))
        examples = load_incident_page(site, series, incident).pairs()
    silences = [each for each in series.silences if each.covers(incident.id, *incident.pair)]
    cases = [each.name for each in incident.latest.cases] or [new.case for _, new in examples]
    rerun = None
    if not series.is_retired and project.monitors[incident.monitor].has_suite:
        words = ["driftd", "run", incident.monitor, "-p", incident.target]
        rerun = shlex.join([*words, *(f"--case={glob.escape(each)}" for each in cases)])
    return IncidentDetail(incident, examples, silences, rerun, others)
