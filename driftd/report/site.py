"""Decide which pages are out of date, and render only those.

Each page has a hash of its inputs, which can be computed without reading any history. A page is out
of date when that hash differs from the one in the report folder.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from driftd.alerts import incident_address
from driftd.core import SeriesKey, short_hash
from driftd.incidents import Incident
from driftd.report.archive import incidents_in, load_period_page, neighbours_of, periods_of
from driftd.report.cards import Card
from driftd.report.folder import ARCHIVE, OVERVIEW, Rendered, ReportFolder, monitor_address
from driftd.report.incident_page import load_incident_page
from driftd.report.inputs import SeriesInfo, Site
from driftd.report.monitor_page import load_monitor_page
from driftd.report.overview import overview_page
from driftd.report.rendering import code_hash, render
from driftd.report.targets_page import load_targets_page


class _LoadedPage(Protocol):
    """A page whose data has been read from the store."""

    def render(self) -> Rendered: ...


@dataclass(frozen=True)
class _PlannedPage:
    """A page of the report, and how to load its data if it is out of date."""

    address: str
    # What the page is made from. If this is None, the page is always rendered again.
    inputs: object
    load: Callable[[], _LoadedPage]


@dataclass(frozen=True)
class _SimplePage:
    """A page that needs nothing from the store."""

    address: str
    text: Callable[[], str]

    def render(self) -> Rendered:
        return Rendered({self.address: self.text()})


def write_site(folder: ReportFolder, site: Site) -> Path:
    """Write the pages that are out of date, and return the path of the overview.

    If a page fails, the others are still written, and the first error is raised at the end.
    """
    by_monitor = defaultdict(list)
    for series in site.all_series:
        by_monitor[series.monitor].append(series)
    # Incidents first, since an alert that links to one may already be on its way.
    pages = [*_incident_pages(site), *_monitor_pages(site, by_monitor), *_archive_pages(site)]
    errors = _refresh(folder, site, pages)
    entries = {s.pair: folder.entries.get(monitor_address(*s.pair)) for s in site.all_series}
    cards = {pair: (entry and entry.card) or Card() for pair, entry in entries.items()}
    summaries = [*_summary_pages(site, by_monitor, cards)]
    errors += _refresh(folder, site, summaries)
    folder.keep_only([page.address for page in (*pages, *summaries)])
    if errors:
        raise errors[0]
    return folder.path / OVERVIEW


def _refresh(folder: ReportFolder, site: Site, pages: Sequence[_PlannedPage]) -> list[Exception]:
    common, errors = (
        (code_hash(), site.reply_policy.replies, site.reply_policy.trace_url, site.is_backtest),
        [],
    )
    for page in pages:
        input_hash = "" if page.inputs is None else short_hash([common, page.inputs], 20)
        is_current = input_hash and folder.has(page.address, input_hash)
        if not is_current or site.reply_policy.has_expired(
            folder.entries[page.address].oldest_reply_at
        ):
            try:
                folder.put(page.address, input_hash, page.load().render())
            except Exception as error:
                errors.append(error)
    return errors


def _incident_pages(site: Site) -> Iterator[_PlannedPage]:
    for series in site.all_series:
        for incident in series.incidents:
            # Later runs add nothing to an incident that has ended.
            runs = None if incident.ending else series.revision
            inputs = series.revision and [
                _as_shown(incident),
                runs,
                series.is_retired,
                runs and series.silences,
            ]
            load = partial(load_incident_page, site, series, incident)
            yield _PlannedPage(incident_address(incident), inputs, load)


def _monitor_pages(
    site: Site, by_monitor: Mapping[str, Sequence[SeriesInfo]]
) -> Iterator[_PlannedPage]:
    for all_series in by_monitor.values():
        targets = [each.target for each in all_series]
        for series in all_series:
            load = partial(load_monitor_page, site, series, targets)
            inputs = series.revision and [_inputs(series), targets]
            yield _PlannedPage(monitor_address(*series.pair), inputs, load)


def _archive_pages(site: Site) -> Iterator[_PlannedPage]:
    if site.is_backtest:
        return
    activity, now = site.reader.activity(), site.status.at
    incidents = [each for series in site.all_series for each in series.incidents]
    listed = [(each, incidents_in(each, incidents)) for each in periods_of(activity, now.date())]
    for period, own in listed:
        days = [activity.get(day) for day in (*period.previous.days, *period.days)]
        timelines = [(each.id, each.monitor, each.target, len(each.timeline)) for each in own]
        neighbours = neighbours_of(period, [each for each, _ in listed])
        load = partial(load_period_page, site, period, own, neighbours)
        yield _PlannedPage(period.address, [days, timelines, period.end <= now, neighbours], load)
    counted = [(period, len(own)) for period, own in listed]
    yield _simple_page(ARCHIVE, counted, partial(render, "archive", site=site, periods=counted))


def _summary_pages(
    site: Site, by_monitor: Mapping[str, Sequence[SeriesInfo]], cards: Mapping[SeriesKey, Card]
) -> Iterator[_PlannedPage]:
    for monitor, all_series in by_monitor.items():
        if len(all_series) > 1:
            inputs = all_series[0].revision and [*map(_inputs, all_series)]
            load = partial(load_targets_page, site, all_series)
            yield _PlannedPage(monitor_address(monitor), inputs, load)
    yield _simple_page(OVERVIEW, None, partial(overview_page, site, cards))


def _simple_page(address: str, inputs: object, text: Callable[[], str]) -> _PlannedPage:
    return _PlannedPage(address, inputs, partial(_SimplePage, address, text))


def _as_shown(incident: Incident) -> Incident:
    """The incident without its alerting state, which no page shows."""
    return replace(incident, pending_update=None, announced=True)


def _inputs(series: SeriesInfo) -> object:
    # Leave out `ignore`: a set has a different order in every process, which would change the hash.
    policy = replace(series.policy, ignore=frozenset())
    return replace(series, incidents=tuple(map(_as_shown, series.incidents)), policy=policy)
