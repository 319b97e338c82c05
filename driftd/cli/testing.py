"""What `run`, `compare`, `seal` and `ci` share."""

from collections.abc import Sequence
from pathlib import Path

from driftd.cli.output import print_table, progress, say, start_logging, warn
from driftd.compare import Difference
from driftd.config import Choice
from driftd.core import Json, Order, Project, Run, system_clock, write_whole
from driftd.report import Sheet
from driftd.runner import Runner
from driftd.store import Store
from driftd.workflows.run import keep, run_orders, runner_for


def choose(
    config: Path | None,
    suites: list[str] | None,
    targets: list[str] | None,
    graders: tuple[str | None, str | None],
    effort: tuple[int | None, int | None],
    filters: Sequence[list[str] | None],
) -> Choice:
    """`graders` are the judge and the embedder, and `effort` the repeats and the concurrency."""
    start_logging()
    tags, exclude_tags, cases, skip_cases = (
        [word.strip() for each in given or () for word in each.split(",") if word.strip()]
        for given in filters
    )
    return Choice(
        config,
        suites or (),
        targets or (),
        *graders,
        *effort,
        tags,
        exclude_tags,
        cases,
        skip_cases,
    )


def run_now(project: Project, orders: Sequence[Order]) -> list[Run]:
    with runner_for(project, orders, system_clock) as runner:
        return run_and_keep(project, runner, orders)


def run_and_keep(project: Project, runner: Runner, orders: Sequence[Order]) -> list[Run]:
    for target in dict.fromkeys(order.target for order in orders if order.judge == order.target):
        warn(f"{target} is judging its own replies; name another with --judge")
    with progress("running", sum(order.size for order in orders)) as advance:
        runs = run_orders(runner, orders, advance)
    for summary in keep(Store(project.data_dir), runs):
        if summary.cache_warning:
            warn(f"{summary.target}: {summary.cache_warning}")
    return runs


def print_sheets(sheets: Sequence[Sheet]) -> None:
    for index, sheet in enumerate(sheets):
        say("\n" * bool(index) + sheet.title, "bold")
        print_table(sheet.header, sheet.rows)
        for note in sheet.notes:
            say(note)


def write_page(path: Path, content: str | bytes) -> None:
    write_whole(path, content.encode() if isinstance(content, str) else content)


def differences_json(differences: Sequence[Difference]) -> Json:
    """The gravest comparison's fields stand at the top, and `comparisons` has them all."""
    entries = [
        {
            "suite": each.later.suite,
            "model": each.later.target,
            "verdict": each.verdict,
            "before": each.before,
            "after": each.after,
            "p_value": each.p_value,
            "served_model_change": each.served_model_change,
            "cases": [
                {
                    "case": c.case,
                    "change": c.change,
                    "before": c.before and c.before.rate,
                    "after": c.after and c.after.rate,
                }
                for c in each.cases
            ],
        }
        for each in differences
    ]
    order = ("regression", "improvement", "stable")
    gravest = min(differences, key=lambda each: (order.index(each.verdict), each.p_value))
    return entries[differences.index(gravest)] | {"comparisons": entries}
