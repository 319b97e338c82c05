"""The options that tell `run`, `compare`, `seal` and `ci` what to run."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from driftd.cli.logs import start_logging
from driftd.cli.options import Config
from driftd.config import SelectionArgs

Suites = Annotated[
    list[str] | None,
    Argument(metavar="SUITE", help="Files, folders, globs or monitors. Default: every monitor."),
]
Targets = Annotated[
    list[str] | None,
    Option("-p", "--provider", help="PROVIDER:MODEL, or a target's name. May be given again."),
]
Judge = Annotated[
    str | None, Option("--judge", help="The model that grades judged checks. Same form as -p.")
]
Embedder = Annotated[
    str | None, Option("--embedder", help="The model for embeddings. Same form as -p.")
]
Repeat = Annotated[
    int | None, Option("--repeat", min=1, max=1000, help="How many times to run each case.")
]
Concurrency = Annotated[
    int | None,
    Option(
        "-c",
        "--concurrency",
        min=1,
        max=256,
        help="The most calls in progress at once, for each target.",
    ),
]
Tags = Annotated[
    list[str] | None, Option("--tags", help="Run only cases with any of these tags, such as a,b.")
]
ExcludeTags = Annotated[
    list[str] | None, Option("--exclude-tags", help="Skip cases with any of these tags.")
]
Cases = Annotated[
    list[str] | None,
    Option("--case", help="Run only the cases with these ids. * matches any text."),
]
SkipCases = Annotated[
    list[str] | None, Option("--skip-case", help="Skip the cases with these ids.")
]
SkipUnsupported = Annotated[
    bool,
    Option("--skip-unsupported", help="Skip the checks of a promptfoo config that cannot be run."),
]


def with_choice(command: Callable[..., None]) -> Callable[..., None]:
    """Add these options to a command, which receives them as one SelectionArgs argument."""
    shared = inspect.signature(_choice).parameters
    _, *own = inspect.signature(command).parameters.values()

    def chosen(**given: Any) -> None:
        start_logging()
        command(_choice(**{name: given.pop(name) for name in shared}), **given)

    # Typer reads a command's options from its signature, and its help from its docstring.
    vars(chosen)["__signature__"] = inspect.Signature([*shared.values(), *own])
    chosen.__doc__ = command.__doc__
    return chosen


def _choice(
    suites: Suites = None,
    targets: Targets = None,
    judge: Judge = None,
    embedder: Embedder = None,
    repeat: Repeat = None,
    concurrency: Concurrency = None,
    tags: Tags = None,
    exclude_tags: ExcludeTags = None,
    cases: Cases = None,
    skip_cases: SkipCases = None,
    skip_unsupported: SkipUnsupported = False,
    config: Config = None,
) -> SelectionArgs:
    return SelectionArgs(
        config=config,
        suites=suites or (),
        targets=targets or (),
        judge=judge,
        embedder=embedder,
        repeats=repeat,
        concurrency=concurrency,
        tags=_split_commas(tags),
        exclude_tags=_split_commas(exclude_tags),
        cases=cases or (),
        skip_cases=skip_cases or (),
        skips_unsupported=skip_unsupported,
    )


def _split_commas(given: list[str] | None) -> list[str]:
    return [word.strip() for each in given or () for word in each.split(",") if word.strip()]
