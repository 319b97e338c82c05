import os
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from driftd.cli import options as o
from driftd.cli.output import print_json, progress
from driftd.cli.testing import choose, differences_json, print_sheets, run_and_keep, write_page
from driftd.config import Selection
from driftd.core import InputError, system_clock
from driftd.report import Sheet, diff_page, gate_sheet, markdown
from driftd.workflows.baselines import baseline_path, load_baseline, sealed_for
from driftd.workflows.ci import gate
from driftd.workflows.run import runner_for

_OUTCOMES = {0: "passed", 1: "failed", 3: "could not evaluate"}


def command(
    suites: o.Suites = None,
    targets: o.Targets = None,
    judge: o.Judge = None,
    embedder: o.Embedder = None,
    repeat: o.Repeat = None,
    concurrency: o.Concurrency = None,
    tags: o.Tags = None,
    exclude_tags: o.ExcludeTags = None,
    cases: o.Cases = None,
    skip_cases: o.SkipCases = None,
    min_pass_rate: Annotated[
        float | None, Option(min=0, max=1, help="Also fail below this rate.")
    ] = None,
    baseline: o.Baseline = None,
    html: o.Html = None,
    config: o.Config = None,
    as_json: o.AsJson = False,
) -> None:
    """Gate a change: compare a run with the baseline, running suspect cases again until sure.

    Exits 1 on a regression, and 3 if it could not evaluate. It writes GitHub's step summary.

    Example: driftd ci
    """
    filters = tags, exclude_tags, cases, skip_cases
    choice = choose(config, suites, targets, (judge, embedder), (repeat, concurrency), filters)
    selection, fails_on_regression = Selection(choice), True
    if promptseal := selection.promptseal:
        if promptseal.ci.alert_webhook:
            raise InputError(
                "promptseal.yaml: ci.alert_webhook is not supported; remove "
                "it, and post `ci --json`"
            )
        min_pass_rate = promptseal.ci.min_pass_rate if min_pass_rate is None else min_pass_rate
        fails_on_regression = promptseal.ci.fail_on_regression
    orders, path = selection.orders(), baseline_path(selection.project, baseline)
    entries = load_baseline(path)
    sealed = [sealed_for(entries, path, order.suite.name, order.target) for order in orders]
    if choice.is_filtered:
        sealed = [
            each.only(c.id for c in order.suite.cases)
            for each, order in zip(sealed, orders, strict=True)
        ]
    with runner_for(selection.project, orders, system_clock) as runner:
        runs = run_and_keep(selection.project, runner, orders)
        with progress("running suspect cases again", None) as advance:
            gated = [
                gate(runner, *each, advance) for each in zip(orders, runs, sealed, strict=True)
            ]
    found = [each.difference for each in gated]
    low = [
        f"{d.later.suite} on {d.later.target} passed {rate:.1%}, below the "
        f"minimum of {min_pass_rate:.1%}."
        for d in found
        if min_pass_rate and (rate := d.later.rate()) is not None and rate < min_pass_rate - 1e-9
    ]
    has_regressed = fails_on_regression and any(each.verdict == "regression" for each in found)
    code = (
        1
        if has_regressed or low
        else 3
        if any(e.undecided or e.difference.after is None for e in gated)
        else 0
    )
    sheets = [*map(gate_sheet, gated), Sheet(f"driftd ci: {_OUTCOMES[code]}", notes=tuple(low))]
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.writelines(markdown(sheet) for sheet in (sheets[-1], *sheets[:-1]))
    if html:
        write_page(html, diff_page(found))
    if as_json:
        undecided = [name for each in gated for name in each.undecided]
        print_json(differences_json(found) | {"outcome": _OUTCOMES[code], "undecided": undecided})
    else:
        print_sheets(sheets)
    raise Exit(code)
