"""The page that an alert links to."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from driftd.alerts import incident_address
from driftd.core import History, Scope, metric_named
from driftd.incidents import (
    Incident,
    TimelineEntry,
    ending_text,
    event_text,
    facts,
    is_for_the_worse,
    kind_of,
    scope_text,
)
from driftd.report import labels
from driftd.report.archive import Period
from driftd.report.cards import incident_card
from driftd.report.charts import Annotations, Chart, draw, marked_events, time_axis
from driftd.report.folder import Rendered
from driftd.report.heatmap import HeatMap, heat_map
from driftd.report.inputs import SeriesInfo, Site, TimedResult, incident_window
from driftd.report.rendering import render
from driftd.report.replies import ShownReply, before_and_after, oldest_shown
from driftd.report.trends import Trend, during, reference_runs, trend_of
from driftd.stats import Bools

_EXAMPLE_CASES = 3
_SEARCHED_RUNS = 30
_HEAT_ROWS = 12
# These facts are not listed, because the page shows them at the top or in the heat map.
_SHOWN_ELSEWHERE = (
    "Now",
    "Last known",
    "When found",
    "At the last alert",
    "Change",
    "Onset",
    "Since",
    "Cases",
)


@dataclass(frozen=True)
class IncidentPage:
    """The data for the page of one incident."""

    site: Site
    series: SeriesInfo
    incident: Incident
    window: range
    history: History
    earlier: Sequence[TimedResult]
    recent: Sequence[TimedResult]

    def render(self) -> Rendered:
        incident, history = self.incident, self.history
        metric, pairs = metric_named(incident.metric), self.pairs()
        charts = self._charts()
        source = "FILE" if self.site.is_backtest else shlex.quote(incident.monitor)
        page = render(
            "incident",
            site=self.site,
            series=self.series,
            incident=incident,
            metric=metric,
            card=incident_card(incident),
            silences=[]
            if incident.ending
            else [s for s in self.series.silences if s.covers(incident.id, *incident.pair)],
            week=Period.containing(incident.opened_at.date(), "week"),
            facts=self._facts(),
            window=self.window,
            charts=charts,
            events=marked_events(history.events, charts[0].x) if charts else [],
            heat=_cases_by_change(self.series, incident, history, _HEAT_ROWS),
            pairs=pairs,
            timeline=timeline_of(incident),
            command=f"driftd backtest {'-- ' * source.startswith('-')}{source}",
        )
        shown = [each for pair in pairs for each in pair if each]
        return Rendered({incident_address(incident): page}, oldest_reply_at=oldest_shown(shown))

    def _charts(self) -> list[Chart]:
        """A chart of the tag or case that changed, if there is one, and one of the suite."""
        incident, history, found = self.incident, self.history, self.incident.latest.shift.scope
        limit, charts = incident.latest.limit, list[Chart]()
        for scope in [*[found] * (found.kind in ("tag", "case")), Scope()]:
            trend = trend_of(history, incident.metric, scope)
            if not trend.known.any():
                continue
            x = time_axis(history.times_s.min(), history.times_s.max())
            annotations = Annotations(
                reference=_reference(self.series, incident, trend)
                if kind_of(incident).is_estimated
                else None,
                incidents=[incident],
                events=marked_events(history.events, x),
                limits=[] if limit is None else [limit],
            )
            whose = scope_text(scope) or " of the whole suite" * (found != scope)
            title = labels.sentence(trend.metric.label) + whose
            charts.append(draw(trend, x, annotations, title, is_small=bool(charts)))
        return charts

    def _facts(self) -> list[tuple[str, str]]:
        incident, cause = self.incident, self.incident.latest.cause
        may_show_replies = all(
            self.site.reply_policy.allows(case.tags) for case in self.history.cases
        )
        if cause and cause[0] in ("check", "garbled") and not may_show_replies:
            # Such a message can hold a piece of the reply that could not be read.
            incident = replace(incident, latest=replace(incident.latest, cause=None))
        return [fact for fact in facts(incident) if fact[0] not in _SHOWN_ELSEWHERE]

    def pairs(self) -> list[tuple[ShownReply | None, ShownReply]]:
        """For a few of the cases: a typical reply from before, and one that shows the change."""
        incident, shift = self.incident, self.incident.latest.shift
        worse = metric_named(incident.metric).worse
        has_risen = shift.after.value > shift.before if worse == "both" else worse == "up"
        pairs = (
            before_and_after(
                [each for each in self.earlier if each[1].case == case],
                [each for each in self.recent if each[1].case == case],
                incident.metric,
                has_risen,
                self.site.reply_policy,
            )
            for case in dict.fromkeys(_example_cases(self.series, incident, self.history))
        )
        return [pair for pair in pairs if pair]


def load_incident_page(site: Site, series: SeriesInfo, incident: Incident) -> IncidentPage:
    reader, pair, onset = site.reader, series.pair, incident.latest.onset
    run_counts = reader.run_counts(pair)
    window = incident_window(run_counts, incident)
    history = reader.history(pair, window, [incident.metric])
    earlier: Sequence[TimedResult] = ()
    recent: Sequence[TimedResult] = ()
    if cases := _example_cases(series, incident, history):
        normal_stop = run_counts.run_at(min(onset.earliest, incident.opening.onset.earliest))
        # The last runs of an incident that has ended show the recovery, and not the fault.
        stop = run_counts.run_at(incident.found_at) + 1 if incident.ending else window.stop
        start = max(run_counts.run_at(onset.at), stop - _SEARCHED_RUNS)
        earlier = reader.results(
            pair, range(normal_stop - _SEARCHED_RUNS, normal_stop), cases, incident.metric
        )
        recent = reader.results(pair, range(start, stop), cases, incident.metric)
    return IncidentPage(site, series, incident, window, history, earlier, recent)


def _example_cases(series: SeriesInfo, incident: Incident, history: History) -> list[str]:
    if kind_of(incident).meaning == "outage":
        return []
    names = [each.name for each in incident.latest.cases]
    if not names:
        # A breach of a floor names no cases, so use the cases that moved most.
        heat = _cases_by_change(series, incident, history, _EXAMPLE_CASES)
        names = [row.case for row in heat.rows] if heat else [each.id for each in history.cases]
    return names[:_EXAMPLE_CASES]


def _cases_by_change(
    series: SeriesInfo, incident: Incident, history: History, most: int
) -> HeatMap | None:
    if kind_of(incident).meaning == "outage":
        return None
    reference = _reference(series, incident, trend_of(history, incident.metric))
    later = during(history.times_s, incident.latest.onset.at, None)
    return heat_map(history, incident.metric, reference, later, most)


def _reference(series: SeriesInfo, incident: Incident, trend: Trend) -> Bools:
    earlier = [each for each in series.incidents if each.opened_at < incident.opened_at]
    return reference_runs(trend, earlier) & ~during(trend.times_s, incident.opening.onset.at, None)


def timeline_of(incident: Incident) -> list[tuple[datetime, str, str]]:
    """The entries of the page's timeline. Each has a time, a tone and a text."""
    explanation = incident.latest
    began = "the likeliest onset" if kind_of(incident).is_estimated else "the first affected run"
    moments = [
        (event.at, "quiet", event_text(event).rpartition(" on ")[0]) for event in explanation.events
    ]
    moments.append((min(explanation.onset.at, incident.opening.onset.at), "warn", began))
    for each in incident.timeline:
        note = f": {each.note}" if each.note else ""
        if each is incident.ending:
            moments.append((each.at, "good", ending_text(incident) + note))
        elif each.what == "acknowledged":
            moments.append((each.at, "info", f"acknowledged by {each.by or 'somebody'}{note}"))
        else:
            moments.append((each.at, "bad", _change_text(incident, each)))
    return sorted(moments, key=lambda each: each[0])


def _change_text(incident: Incident, entry: TimelineEntry) -> str:
    further = "got worse" if is_for_the_worse(incident) else "moved further"
    level = labels.level(metric_named(incident.metric), entry.level)
    first, last = (each.shift.scope for each in (incident.opening, incident.latest))
    if entry.what == "opened":
        return f"opened, at {level}{_for(first)}"
    # The scope is stored only for the first and the latest change, so others show no level.
    is_known = first == last or entry.at == incident.found_at
    return f"{further}, at {level}{_for(last)}" if is_known else further


def _for(scope: Scope) -> str:
    return scope_text(scope).replace(" of ", " for ", 1)
