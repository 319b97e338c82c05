"""The digest: a summary of all monitors, sent on a schedule."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from driftd.channels import Section
from driftd.core import METRICS, RunTotals, SeriesKey, plural
from driftd.incidents import (
    ProjectStatus,
    all_states,
    change_summary,
    level_text,
    moment_text,
    name_text,
)

_MOST_MONITORS = 20


def digest_section(
    status: ProjectStatus,
    totals: Mapping[SeriesKey, RunTotals],
    period: tuple[datetime, datetime],
    link: str | None,
) -> Section:
    start, end = period
    ranked = sorted(status.monitors, key=lambda each: all_states().index(each.state))
    still_open = sum(len(each.open_incidents) for each in ranked)
    ended = sum(bool(each.ending and start <= each.ending.at < end) for each in status.incidents)
    # The cause of a problem holds no secret, so it may go to a channel.
    facts = [("Problem", f"{p.wording.began}: {p.cause}") for p in status.problems[:_MOST_MONITORS]]
    for each in ranked[:_MOST_MONITORS]:
        total = totals.get((each.monitor, each.target), RunTotals())
        parts = [each.state, plural(total.runs, "run")]
        if total.pass_rate is not None:
            parts.append(f"{level_text(METRICS['pass'], total.pass_rate)} passed")
        parts += map(change_summary, each.open_incidents)
        facts.append((f"{name_text(each.monitor)} on {name_text(each.target)}", ", ".join(parts)))
    if len(ranked) > _MOST_MONITORS:
        facts.append(("And", plural(len(ranked) - _MOST_MONITORS, "more monitor")))
    if spent := sum(total.spent_usd for total in totals.values()):
        facts.append(("Spent", f"${spent:,.2f}"))
    verdict = f"{plural(still_open, 'incident')} open" if still_open else "no incident is open"
    if status.could_miss_drift and not still_open:
        verdict = "drift could go unseen"
    day = moment_text(end, end - start + timedelta(days=2))
    return Section(f"driftd digest to {day}: {verdict}, {ended} ended", tuple(facts), link)
