from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from driftd.cli.options import AsJson, ColumnMapping, Config, Dates, Decimals, Window
from driftd.cli.output import print_json, print_table, progress, say, warn
from driftd.config import load_project_and_defaults
from driftd.core import InputError, Json, plural, system_clock
from driftd.files import shown_path
from driftd.importers import ColumnNames
from driftd.store import Store
from driftd.workflows.destinations import ImportScope, check_scope
from driftd.workflows.importing import Imported, Importer
from driftd.workflows.score_files import ReadOptions

# Looking for drift in more results than this is slow, so it is done only with --verdict.
_MOST_RESULTS_BY_DEFAULT = 50_000
_COUNTS = ("runs", "known_runs", "passed", "failed", "unknown")


def command(
    paths: Annotated[list[Path], Argument(metavar="PATH", help="Files or folders.")],
    monitor: Annotated[str | None, Option(help="Add the history to this monitor.")] = None,
    target: Annotated[
        str | None, Option(help="The monitor's target that gets the history.")
    ] = None,
    suite: Annotated[str | None, Option(help="Import only this suite of the file.")] = None,
    model: Annotated[str | None, Option(help="Import only this model of the file.")] = None,
    pass_metric: Annotated[
        str | None, Option(help="Use this metric as pass, if a scores file has no pass metric.")
    ] = None,
    columns: ColumnMapping = None,
    window: Window = None,
    dates: Dates = None,
    decimal: Decimals = None,
    verdict: Annotated[
        bool | None, Option(help="Look for drift. Default: yes, unless that would be slow.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Import scores, also Langfuse's, or runs of PromptSeal, PromptCheck, PromptVault or promptfoo.

    It needs no config. Each file is imported completely or not at all, and nothing is imported
    twice. Exits 2 if a file could not be imported.

    Example: driftd import .promptseal --monitor support
    """
    project, _ = load_project_and_defaults(config, with_suites=monitor is not None)
    scope, read_options = (
        ImportScope(suite, model, monitor, target),
        ReadOptions(dates, decimal, ColumnNames.parse(columns), window, pass_metric),
    )
    check_scope(project, scope)
    importer = Importer(project, Store(project.data_dir), scope, read_options, system_clock())
    done = []
    for source in importer.sources(paths):
        with progress("importing, %", 100) as advance:
            if imported := importer.import_file(source, _in_percent(advance)):
                done.append(imported)
    if importer.problems and not any(each.results for each in done):
        raise InputError("\n".join(importer.problems))
    histories = _histories(importer, done, verdict)
    if as_json:
        files = [
            {"path": shown_path(e.source.path), "format": e.source.kind, "notes": e.notes}
            for e in done
        ]
        others = {"skipped": importer.skipped, "problems": importer.problems}
        print_json({"histories": histories, "files": files, **others})
    else:
        _print(done, histories, importer.skipped)
    for problem in importer.problems:
        warn(f"not imported: {problem}")
    raise Exit(InputError.exit_code if importer.problems else 0)


def _in_percent(advance: Callable[[], None]) -> Callable[[float], None]:
    shown = 0

    def move_to(share: float) -> None:
        nonlocal shown
        while shown < int(100 * share):
            advance()
            shown += 1

    return move_to


def _histories(importer: Importer, done: list[Imported], verdict: bool | None) -> list[Json]:
    keys = sorted({key for each in done for key in each.results})
    most = {True: inf, False: -1, None: _MOST_RESULTS_BY_DEFAULT / max(len(keys), 1)}[verdict]
    histories = []
    with importer.store.session(), progress("looking for drift", len(keys)) as advance:
        for key in keys:
            results = [each.results[key] for each in done if key in each.results]
            counts = {name: sum(getattr(each, name) for each in results) for name in _COUNTS}
            names = dict(zip(("suite", "model", "monitored"), key, strict=True))
            histories.append(names | counts | {"state": importer.state(*key, most)})
            advance()
    return histories


def _print(done: list[Imported], histories: list[Json], skipped: list[str]) -> None:
    for each in done:
        runs = sum(result.runs for result in each.results.values())
        say(f"{shown_path(each.source.path)} ({each.source.kind}): {plural(runs, 'new run')}")
        for note in each.notes:
            say(f"  {note}", "dim")
    for reason in skipped:
        say(f"Skipped: {reason}", "dim")
    say()
    rows = (
        (h["suite"], h["model"], *(f"{h[name]:,}" for name in _COUNTS), h["state"] or "-")
        for h in histories
    )
    counts = ("new runs", "already there", "passed", "failed", "unknown")
    print_table(("suite", "model", *counts, "at the end"), rows)
    if any(each["monitored"] for each in histories):
        say("\n`driftd status` shows the monitor's incidents.")
    elif histories:
        say("\nFor every incident: driftd export all.parquet && driftd backtest all.parquet")
