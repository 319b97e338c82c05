from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from driftd.cli.options import AsJson, ColumnMapping, Config, Dates, Decimals, Window
from driftd.cli.output import print_json, print_table, progress, say, warn
from driftd.config import find_config, require_project
from driftd.core import InputError, Policy, plural, system_clock, unknown_name
from driftd.files import shown_path
from driftd.importers import ColumnNames
from driftd.incidents import (
    Incident,
    change_summary,
    ending_text,
    facts,
    incident_json,
    moment_text,
)
from driftd.store import Store
from driftd.workflows.backtest import Replay, replay_monitor, replay_scores
from driftd.workflows.backtest_report import report_replays
from driftd.workflows.score_files import ReadOptions, read_scores


def command(
    source: Annotated[
        str,
        Argument(metavar="FILE", help="A scores file (CSV, JSON Lines, Parquet), or a monitor."),
    ],
    false_alerts_per_year: Annotated[
        float | None, Option(min=1e-6, max=12, help="The budget of false alerts. Default: 0.1.")
    ] = None,
    report: Annotated[
        Path | None, Option(help="Also write the HTML report to this folder.")
    ] = None,
    columns: ColumnMapping = None,
    window: Window = None,
    dates: Dates = None,
    decimal: Decimals = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Replay a history through the daemon's own detectors, and show the alerts that it gives.

    To replay a file you need no config. The file must have the columns time and value.
    Nothing is stored or sent.

    Example: driftd backtest scores.csv --report backtest/
    """

    def adjusted(policy: Policy) -> Policy:
        return replace(
            policy, false_alerts_per_year=false_alerts_per_year or policy.false_alerts_per_year
        )

    if Path(source).is_file() or not find_config(config):
        scores = read_scores(
            Path(source), ReadOptions(dates, decimal, ColumnNames.parse(columns), window)
        )
        for note in scores.notes():
            warn(note)
        replays = replay_scores(scores, adjusted(Policy()))
    else:
        project = require_project(config, with_suites=False)
        if source not in project.monitors:
            raise InputError(
                f"there is no file {source}, and "
                f"{unknown_name('monitor', source, project.monitors)}"
            )
        replays = replay_monitor(
            Store(project.data_dir), source, adjusted(project.monitors[source].policy)
        )
    done = []
    with progress("replaying", None) as advance:
        for each in replays:
            done.append(each if report else each.without_scores())
            advance()
    index = report_replays(report, done, system_clock()) if report else None
    if as_json:
        incidents = sorted((i for each in done for i in each.incidents), key=lambda i: i.opened_at)
        histories = [
            {"suite": e.suite, "model": e.target, "runs": e.history.next_run, "state": e.state}
            for e in done
        ]
        print_json(
            {"alerts": [incident_json(i, i.opening) for i in incidents], "histories": histories}
        )
        return
    _print(done)
    if index:
        say(f"\nReport: {shown_path(index)}")


def _print(replays: list[Replay]) -> None:
    if not replays:
        say("No data: the file has no scores.")
    states = {"learning": "still learning"}
    rows = [
        (
            e.suite,
            e.target,
            str(e.history.next_run),
            str(len(e.incidents)),
            states.get(e.state, e.state),
        )
        for e in replays
    ]
    print_table(("suite", "model", "runs", "incidents", "at the end"), rows)
    for incident in (incident for each in replays for incident in each.incidents):
        opening = replace(incident, latest=incident.opening, timeline=incident.timeline[:1])
        say(
            f"\n{moment_text(incident.opened_at)}  {incident.monitor} on "
            f"{incident.target}: {change_summary(opening.as_found(), is_fresh=True)}",
            "bold",
        )
        print_table(("", ""), [*facts(opening), ("Then", _what_followed(incident))])


def _what_followed(incident: Incident) -> str:
    worse = sum(moment.what == "worsened" for moment in incident.timeline)
    end = (
        f"{ending_text(incident)}, on {moment_text(incident.ending.at)}"
        if incident.ending
        else "still open"
    )
    return f"worsened {plural(worse, 'time')}; {end}" if worse else end
