"""The overview. It is made from cards alone, so it reads no history."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from driftd.core import SeriesKey, metric_named
from driftd.incidents import (
    ProjectStatus,
    all_states,
    is_for_the_worse,
    kind_of,
    worst_first,
)
from driftd.report.archive import LENGTHS, Period
from driftd.report.cards import Card
from driftd.report.charts import Sparkline, sparkline
from driftd.report.inputs import SeriesInfo, Site
from driftd.report.rendering import render

_ENDED_SHOWN = 10
# How long after a run was due the page starts to tell its reader that it is out of date.
_STALE_AFTER = timedelta(hours=2)


@dataclass(frozen=True)
class Row:
    """One series on the overview."""

    series: SeriesInfo
    card: Card
    sparkline: Sparkline | None


def overview_page(site: Site, cards: Mapping[SeriesKey, Card]) -> str:
    watched = [each for each in site.all_series if not each.is_retired]
    rows = []
    for each in watched:
        card = cards[each.pair]
        line = sparkline(metric_named(card.metric), card.scope_points or card.points, card.onset_s)
        rows.append(Row(each, card, line))
    rows.sort(key=_worst_first)
    counts, status = Counter(each.state for each in watched), site.status
    ended = [(i.ending.at, i) for each in site.all_series for i in each.incidents if i.ending]
    ended.sort(key=lambda each: each[0], reverse=True)
    due = min((each.next_run_at for each in status.monitors if each.next_run_at), default=None)
    tone, headline = verdict(rows, status)
    return render(
        "overview",
        root="",
        site=site,
        tone=tone,
        verdict=headline,
        counts=[(state, counts[state]) for state in all_states() if counts[state]],
        rows=rows,
        due=due,
        has_runs=any(each.run_count for each in watched),
        periods=[Period.containing(status.at.date(), length) for length in LENGTHS],
        stale_at=max(due, status.at) + _STALE_AFTER if due and site.expects_updates else None,
        overdue={(m.monitor, m.target): m.next_run_at for m in status.monitors if m.is_overdue},
        problems=[each for each in status.problems if each.kind != "channel"],
        ended=[incident for _, incident in ended[:_ENDED_SHOWN]],
        retired=[each for each in site.all_series if each.is_retired],
    )


def verdict(rows: Sequence[Row], status: ProjectStatus) -> tuple[str, str]:
    """The tone and text of the overview's headline. Each target counts as one monitor."""
    counts, total = Counter(row.series.state for row in rows), len(rows)

    def some(count: int, one: str, many: str) -> str:
        if total == 1:
            return f"The monitor {one}"
        whole = (
            f"{count:,} of {total:,}"
            if count < total
            else "Both"
            if total == 2
            else f"All {total:,}"
        )
        return f"{whole} monitors {one if count == 1 else many}"

    # Every kind of trouble is named, since an outage on a drifting monitor is news of its own.
    affected: dict[tuple[str, str], set[SeriesKey]] = {}
    incidents = sorted((i for row in rows for i in row.series.open_incidents), key=worst_first)
    for each in sorted(incidents, key=lambda each: not is_for_the_worse(each)):
        if is_for_the_worse(each):
            affected.setdefault(kind_of(each).words.verdicts, set()).add(each.pair)
        elif not any(each.pair in pairs for pairs in affected.values()):
            affected.setdefault(("has changed", "have changed"), set()).add(each.pair)
    if affected:
        (words, pairs), *others = affected.items()
        rest = [w[0] if total == 1 else f"{len(p):,} {w[len(p) > 1]}" for w, p in others]
        return kind_of(incidents[0]).tone, ", and ".join([some(len(pairs), *words), *rest])
    if counts["blind"]:
        return "warn", some(counts["blind"], "cannot see drift", "cannot see drift")
    if status.problems:
        return "warn", "driftd has a problem, so drift could go unseen"
    if counts["error"]:
        return "warn", some(counts["error"], "cannot be analysed", "cannot be analysed")
    if any(each.is_overdue for each in status.monitors):
        return "warn", "Runs are overdue, so drift could go unseen"
    if not status.is_working:
        return "warn", "No drift was found, but alerts are not arriving"
    if count := sum(bool(row.card.unknowns) for row in rows):
        return "warn", some(count, "has many unknown results", "have many unknown results")
    if counts["no data"] == total:
        return "quiet", "No results yet"
    if not counts["steady"] + counts["improving"]:
        return "quiet", "Too early to tell"
    has_had_any = any(row.series.incidents for row in rows)
    return "good", "No incident is open" if has_had_any else "No drift was found"


def _worst_first(row: Row) -> tuple[object, ...]:
    series = row.series
    incidents = [worst_first(each)[:3] for each in series.open_incidents[:1]]
    return all_states().index(series.state), incidents, not row.card.unknowns, series.pair
