"""Options that several commands take."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Context, Option

from driftd.core import DriftdError, parse_duration
from driftd.files import DecimalMark


def monitor_names(ctx: Context) -> list[str]:
    """The names for shell completion. Errors are ignored, because they would spoil the prompt."""
    from driftd.config import require_project

    try:
        return [*require_project(ctx.params.get("config"), with_suites=False).monitors]
    except DriftdError:
        return []


Config = Annotated[Path | None, Option("--config", help="The driftd.yaml to use.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Html = Annotated[Path | None, Option("--html", help="Also write a self-contained HTML page.")]
Baseline = Annotated[
    Path | None, Option("--baseline", help="The baseline file. Default: driftd.baseline.json.")
]
Dates = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    Option(help="The order of day, month and year in dates such as 03/04/26."),
]
Decimals = Annotated[DecimalMark | None, Option(help="The decimal mark in numbers such as 1,250.")]
ColumnMapping = Annotated[
    str | None,
    Option("--columns", help="The file's names for columns, such as time=created_at,value=score."),
]


def _duration(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise BadParameter(str(error)) from None


Window = Annotated[
    timedelta | None,
    Option(
        parser=_duration,
        metavar="DURATION",
        help="Gather rows into one run for each such span, such as 1h. For live traffic.",
    ),
]
IncidentOrMonitor = Annotated[
    str,
    Argument(
        help="An incident's id, or a monitor for all of its incidents.",
        autocompletion=monitor_names,
    ),
]
OneSuite = Annotated[
    str | None, Argument(help="Only this monitor or suite.", autocompletion=monitor_names)
]
