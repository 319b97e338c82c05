"""The page of one monitor on one target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftd.core import ERRORS, QUALITY_METRICS, History, RunSummary, from_epoch, metric_named
from driftd.detect import DRIFT, DetectorState
from driftd.incidents import kind_of
from driftd.report import labels
from driftd.report.archive import LENGTHS, Period
from driftd.report.cards import Card, card_of, improvement_of, lead_metric
from driftd.report.cases_page import MOST_CASES, CaseStory, case_stories, cases_page, cases_to_show
from driftd.report.charts import Annotations, Axis, Chart, draw, marked_events, time_axis
from driftd.report.folder import Rendered, cases_address, monitor_address, table_address
from driftd.report.heatmap import HeatMap, heat_map
from driftd.report.inputs import (
    SECONDARY_METRICS,
    RunCounts,
    SeriesInfo,
    Site,
    monitor_window,
    wanted_metrics,
)
from driftd.report.rendering import render
from driftd.report.replies import oldest_shown
from driftd.report.tables import LISTED_RUNS, RunRow, case_figures, cases_csv, run_rows, runs_csv
from driftd.report.trends import Trend, during, pooled_pass_rate, reference_runs, trend_of
from driftd.stats import Bools, Floats

_HEAT_ROWS = 20
_MOST_CHARTS = 10
_WHOLE_HISTORY_POINTS = 180


@dataclass(frozen=True)
class MonitorPage:
    """The data for a monitor's page. Its cases' page and its tables are written with it."""

    site: Site
    series: SeriesInfo
    targets: Sequence[str]
    run_counts: RunCounts
    detector_state: DetectorState
    window: range
    history: History
    # The latest runs, none of them skipped.
    recent: History
    summaries: Sequence[RunSummary]

    def render(self) -> Rendered:
        series, history = self.series, self.history
        trends = self._trends()
        lead, x = trends[0], time_axis(history.times_s.min(), history.times_s.max())
        reference = self._reference(lead)
        card = card_of(series, history, self.recent, self.detector_state, lead, reference)
        later = _later(card, lead.times_s, lead.latest(reference))
        figures = case_figures(history)
        heat = heat_map(history, lead.metric.name, reference, later, MOST_CASES)
        runs = run_rows(self.recent, lead.metric.name, self.summaries)
        stories = self._stories(heat, [each.case.id for each in figures[:8]], runs)
        since = self.recent.times_s[-LISTED_RUNS:][0]
        failures = [
            each for story in stories if (each := story.failure) and each.at.timestamp() >= since
        ]
        # The sort is stable, so among those of one run, the cases that moved most stay first.
        failures.sort(key=lambda each: each.at, reverse=True)
        page = render(
            "monitor",
            site=self.site,
            series=series,
            targets=self.targets,
            card=card,
            window=self.window,
            stretch=labels.stretch(history.times_s.min(), history.times_s.max()),
            charts=[self._chart(each, x, each is not lead) for each in trends[:_MOST_CHARTS]],
            uncharted=len(trends[_MOST_CHARTS:]),
            events=marked_events(history.events, x),
            whole=self._whole_history(),
            heat=heat and replace(heat, rows=heat.rows[:_HEAT_ROWS]),
            linked={each.name for each in stories},
            periods=[Period.containing(from_epoch(history.times_s[-1]).date(), n) for n in LENGTHS],
            figures=figures,
            amounts=[name for name in ("latency_s", "cost_usd") if name in history.metrics],
            failures=failures,
            runs=runs,
        )
        # The tables come first, so that the page never links to one that is not there yet.
        files = {
            table_address(*series.pair, "runs"): runs_csv(series.pair, trends),
            table_address(*series.pair, "cases"): cases_csv(series.pair, figures),
            cases_address(*series.pair): cases_page(self.site, series, stories, heat, len(figures)),
            monitor_address(*series.pair): page,
        }
        shown = (reply for story in stories for _, reply in story.replies)
        return Rendered(files, card, oldest_shown(shown))

    def _stories(
        self, heat: HeatMap | None, slowest: list[str], runs: Sequence[RunRow]
    ) -> list[CaseStory]:
        named = [row.case for row in heat.rows[:_HEAT_ROWS]] if heat else []
        named += slowest + [
            n for run in runs[:8] for n in (*run.now_failing[:3], *run.now_passing[:3])
        ]
        names = cases_to_show(self.series, self.history, named)
        searched = range(self.window.start, self.window.stop)[-self.run_counts.most_runs :]
        examples = self.site.reader.examples(self.series.pair, searched, names)
        return case_stories(names, self.history, heat, examples, self.site.reply_policy)

    def _trends(self) -> list[Trend]:
        """The trends to chart: the leading metric, quality, those with incidents, the rest."""
        history, series = self.history, self.series
        with_incidents = [each.metric for each in (*series.open_incidents, *series.incidents[::-1])]
        names = [
            lead_metric(series, history, self.detector_state),
            *QUALITY_METRICS,
            *with_incidents,
            *SECONDARY_METRICS,
        ]
        if history.metrics.keys().isdisjoint(QUALITY_METRICS):
            names += sorted(history.metrics)
        # A file of run means has no results that could be unknown.
        names += [ERRORS.name] * (len(history.cases) > 1 or bool(history.errors.value.any()))
        drawn = {*history.metrics, ERRORS.name}
        return [trend_of(history, name) for name in dict.fromkeys(names) if name in drawn]

    def _reference(self, trend: Trend) -> Bools:
        runs, name = reference_runs(trend, self.series.incidents), trend.metric.name
        if state := self.detector_state.of(DRIFT).metrics.get(name):
            # The detector starts a new reference after a bad start or a lasting improvement.
            runs &= np.array(self.window) >= state.normal.first_run
        if improvement := improvement_of(self.detector_state, name):
            runs &= ~during(trend.times_s, improvement.onset.at, None)
        return runs

    def _chart(self, trend: Trend, x: Axis, is_small: bool) -> Chart:
        name, policy = trend.metric.name, self.series.policy
        reference = self._reference(trend)
        # What moved the leading metric may have moved the others, without an incident of their
        # own. Their bands would then stretch over the change and call it normal.
        for each in self.series.open_incidents if is_small else ():
            if kind_of(each).is_estimated:
                reference &= ~during(trend.times_s, each.opening.onset.at, None)
        annotations = Annotations(
            reference=None if name == ERRORS.name else reference,
            incidents=self.series.incidents,
            improvement=improvement_of(self.detector_state, name),
            events=marked_events(self.history.events, x),
            limits=[each[name] for each in (policy.floors, policy.ceilings) if name in each],
        )
        # The page also gives the figures of a tag or a case that changed, and this is not theirs.
        scopes = {i.latest.shift.scope.kind for i in self.series.open_incidents if i.metric == name}
        whose = " of the whole suite" if scopes & {"tag", "case"} else ""
        return draw(trend, x, annotations, labels.sentence(trend.metric.label) + whose, is_small)

    def _whole_history(self) -> Chart | None:
        if len(self.window) == len(self.run_counts.times_s) or not self.run_counts.evaluated.any():
            return None
        trend = pooled_pass_rate(self.run_counts, _WHOLE_HISTORY_POINTS)
        x = time_axis(self.run_counts.times_s.min(), self.run_counts.times_s.max())
        title = f"{labels.sentence(metric_named('pass').label)}, with neighbouring runs pooled"
        return draw(trend, x, Annotations(incidents=self.series.incidents), title, is_small=True)


@dataclass(frozen=True)
class NoRunsPage:
    """The page of a monitor that has not run yet."""

    site: Site
    series: SeriesInfo
    targets: Sequence[str]

    def render(self) -> Rendered:
        card = Card(note="It has not run yet.")
        page = render("monitor_base", site=self.site, series=self.series, targets=self.targets)
        return Rendered({monitor_address(*self.series.pair): page}, card)


def load_monitor_page(
    site: Site, series: SeriesInfo, targets: Sequence[str]
) -> MonitorPage | NoRunsPage:
    if not series.run_count:
        return NoRunsPage(site, series, targets)
    reader, pair = site.reader, series.pair
    run_counts, detector_state = reader.run_counts(pair), reader.detector_state(pair)
    window = monitor_window(run_counts, series.open_incidents)
    metrics = wanted_metrics(detector_state, series.incidents)
    history = reader.history(pair, window, metrics)
    listed = range(max(window.stop - LISTED_RUNS - 1, 0), window.stop)
    return MonitorPage(
        site,
        series,
        targets,
        run_counts,
        detector_state,
        window,
        history,
        recent=history if window.step == 1 else reader.history(pair, listed, metrics),
        summaries=reader.summaries(pair, listed.start),
    )


def _later(card: Card, times_s: Floats, latest: Bools) -> Bools:
    """The runs since the onset or, if no change was found, the latest runs."""
    since_s = card.onset_s or times_s[latest.argmax()]
    return times_s >= since_s - 5e-4
