"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Config = Annotated[Path | None, Option("--config", help="The driftd.yaml to use.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Html = Annotated[Path | None, Option("--html", help="Also write a self-contained page.")]
Baseline = Annotated[Path | None, Option("--baseline", help="In place of driftd.baseline.json.")]
Subject = Annotated[str, Argument(help="An incident's id, or a monitor for all of its incidents.")]

Suites = Annotated[
    list[str] | None,
    Argument(
        metavar="[SUITE]...", help="Files, folders, globs or monitors. Default: every monitor."
    ),
]
Targets = Annotated[
    list[str] | None,
    Option("-p", "--provider", help="PROVIDER:MODEL, or a target's name. May be given again."),
]
Judge = Annotated[str | None, Option("--judge", help="Grades judged checks. Written like -p.")]
Embedder = Annotated[str | None, Option("--embedder", help="Gives embeddings. Written like -p.")]
Repeat = Annotated[int | None, Option("--repeat", min=1, max=1000, help="Results per case.")]
Concurrency = Annotated[
    int | None, Option("-c", "--concurrency", min=1, max=256, help="Calls at once to each target.")
]
Tags = Annotated[list[str] | None, Option("--tags", help="Only cases with any of these, as a,b.")]
ExcludeTags = Annotated[
    list[str] | None, Option("--exclude-tags", help="No cases with any of these.")
]
Cases = Annotated[list[str] | None, Option("--case", help="Only these ids. * matches anything.")]
SkipCases = Annotated[list[str] | None, Option("--skip-case", help="Not these ids.")]
