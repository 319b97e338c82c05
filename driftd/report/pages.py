"""Render the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from driftd.core import WORST_FIRST, History, Incident, InputError, State, shown_path, write_whole
from driftd.incidents import facts, headline, incident_page, moment_text
from driftd.report.charts import trend_chart

_MARK = b'<meta name="generator" content="driftd">'


@dataclass(frozen=True)
class SeriesView:
    monitor: str
    target: str
    state: State
    history: History | None
    incidents: tuple[Incident, ...]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("driftd.report"), autoescape=True, undefined=StrictUndefined
    )
    environment.globals.update(
        facts=facts, headline=headline, moment=moment_text, chart=trend_chart, page_of=incident_page
    )
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html.j2").render(values)


def write_report(folder: Path, views: Sequence[SeriesView], now: datetime) -> Path:
    for view in views:
        for incident in view.incidents:
            _write(
                folder / incident_page(incident), render("incident", view=view, incident=incident)
            )
    ordered = sorted(views, key=lambda view: WORST_FIRST.index(view.state))
    _write(folder / "index.html", render("index", views=ordered, now=now))
    return folder / "index.html"


def _write(path: Path, page: str) -> None:
    if path.exists() and _MARK not in path.read_bytes():
        raise InputError(
            f"{shown_path(path)} was not written by driftd; move it, or change report.dir"
        )
    write_whole(path, page.encode())
