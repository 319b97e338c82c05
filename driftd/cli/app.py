"""The list of commands. Each is imported only when it is called, so that `--help` is quick."""

import atexit
import gc
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from driftd.version import __version__

COMMANDS = {
    "Get started": {
        "demo": "See driftd catch a simulated drift. Needs no key.",
        "init": "Start a project.",
        "doctor": "Test the config, targets and channels.",
        "plan": "Show what a monitor can detect, and what it costs.",
        "schemas": "Write JSON Schemas, for completion in an editor.",
        "safety": "Show what the safety templates send.",
    },
    "Watch": {
        "daemon": "Run the monitors on their schedules, until stopped.",
        "tick": "Run the monitors that are due, then exit. For cron.",
        "status": "Show monitors, incidents and channels.",
        "runs": "List stored runs.",
        "history": "Show pass rates over time.",
        "report": "Write the HTML report.",
        "serve": "Serve an up-to-date report on 127.0.0.1.",
    },
    "Act on an incident": {
        "show": "Print an incident in full, with replies from before and now.",
        "ack": "Acknowledge an incident, to stop alerts until it is resolved.",
        "silence": "Hold back alerts for a given time.",
        "accept": "Close an incident, and treat the new level as normal.",
    },
    "Test now": {
        "run": "Run suites, with or without a config.",
        "compare": "Run a suite on several models, side by side.",
        "seal": "Write a baseline file to commit to git.",
        "diff": "Compare two runs, or a run with the baseline.",
        "ci": "Fail if a change makes results worse than the baseline.",
    },
    "Data": {
        "import": "Import scores files, or another tool's history.",
        "export": "Write the history as a scores file.",
        "sql": "Query the history, also while the daemon runs.",
        "backtest": "Replay a history as the daemon would have seen it.",
        "record": "Turn real traffic into draft cases.",
        "backup": "Copy the database, also while the daemon runs.",
        "restore": "Replace the database with a backup.",
        "rename": "Move history to the new name of a monitor or target.",
    },
}

# The commands that share a module with others. The rest have a module of their own name.
_SHARED_MODULES = {
    "init": "init",
    "schemas": "init",
    "runs": "history",
    "history": "history",
    "ack": "incidents",
    "silence": "incidents",
    "accept": "incidents",
    "backup": "backup",
    "restore": "backup",
}
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def _load_command(name: str) -> Any:
    if module := _SHARED_MODULES.get(name):
        return getattr(import_module(f"driftd.cli.commands.{module}"), f"{name}_command")
    return import_module(f"driftd.cli.commands.{name}").command


class _LazyGroup(TyperGroup):
    """Lists every command from `COMMANDS`, and imports only the one that is called."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for commands in COMMANDS.values():
            for name, summary in commands.items():
                self.add_command(TyperCommand(name, help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        if name is None:
            return None, None, rest
        command_app = typer.Typer(add_completion=False, rich_markup_mode=None)
        command = _load_command(name)
        if isinstance(command, typer.Typer):
            return name, typer.main.get_command(command), rest
        command_app.command(name)(command)
        return name, typer.main.get_command(command_app), rest

    def invoke(self, ctx: Any) -> Any:
        with _usage_errors_for_json():
            return super().invoke(ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _usage_errors_for_json():
            return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, commands in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(8), summary) for name, summary in commands.items()])


app = typer.Typer(
    cls=_LazyGroup,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@contextmanager
def _usage_errors_for_json() -> Iterator[None]:
    try:
        yield
    except typer.TyperException as error:
        _print_for_json(error)
        raise


def _print_for_json(error: Exception) -> None:
    if "--json" in sys.argv:
        print(json.dumps({"error": getattr(error, "format_message", error.__str__)()}))


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"driftd {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    config: Annotated[Path | None, typer.Option(help="The driftd.yaml to use.")] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """driftd watches LLM products for slow drift. Start with `driftd demo`."""
    if config:
        os.environ["DRIFTD_CONFIG"] = str(config)


def main() -> None:
    # driftd's arrays are small, so more BLAS threads would use CPU and save no time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and results create many objects but few cycles, so collect garbage less often.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Skip the garbage collection at exit, which only makes the command slower.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A case's name must not crash a command on a terminal that cannot show it.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="driftd")
    except Exception as error:
        from driftd.core import DriftdError, printable

        if isinstance(error, OSError):
            error = DriftdError(f"{error.filename or 'input or output'}: {error.strerror or error}")
        if not isinstance(error, DriftdError):
            # Python would exit with 1, but driftd uses that code to report a regression.
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(DriftdError.exit_code)
        print(f"driftd: {printable(str(error))}", file=sys.stderr)
        _print_for_json(error)
        sys.exit(error.exit_code)
