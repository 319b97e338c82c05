"""Render templates. Every value is escaped, and characters that reorder a line are replaced."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftd import alerts, incidents
from driftd.core import metric_named, plural, printable
from driftd.report import labels
from driftd.report.folder import (
    case_address,
    cases_address,
    fragment_id,
    monitor_address,
    table_address,
)
from driftd.version import __version__

_HERE = Path(__file__).parent


def render(template: str, root: str | None = "../", **values: object) -> str:
    """Render a page. `root` is the path to the overview's folder, or None for a lone page."""
    return _environment().get_template(f"{template}.html.j2").render(values, root=root)


@cache
def code_hash() -> str:
    """A hash of the code that draws pages, so that an upgrade renders them all again."""
    sources = sorted([*_HERE.glob("*.py"), *_HERE.glob("templates/*")])
    return sha256(b"".join([__version__.encode(), *map(Path.read_bytes, sources)])).hexdigest()


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("driftd.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    style, script = ((_HERE / "templates" / f).read_text("utf-8") for f in ("page.css", "page.js"))
    environment.globals.update(
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        monitor_address=monitor_address,
        table_address=table_address,
        incident_address=alerts.incident_address,
        change_summary=incidents.change_summary,
        ending=incidents.ending_text,
        event_text=incidents.event_text,
        moment=incidents.moment_text,
        look=labels.look,
        kind_of=incidents.kind_of,
        commands=alerts.commands,
        metric_named=metric_named,
        plural=plural,
        level=labels.level,
        day=incidents.day_text,
        case_address=case_address,
        cases_address=cases_address,
        fragment_id=fragment_id,
        step=labels.step,
        incident_state=labels.incident_state,
    )
    environment.filters.update(arrows=labels.arrows, sentence=labels.sentence)
    return environment
