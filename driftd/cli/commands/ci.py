import os
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from driftd.cli.json_output import differences_json
from driftd.cli.options import AsJson, Baseline, Html
from driftd.cli.output import print_json, progress
from driftd.cli.running import run_and_store
from driftd.cli.selection_options import with_choice
from driftd.cli.summaries import print_summaries
from driftd.compare import below_minimum, gate_outcome
from driftd.config import Selection, SelectionArgs
from driftd.core import system_clock
from driftd.files import write_atomically
from driftd.formatting import Summary, gate_summary, markdown
from driftd.report import gate_page
from driftd.workflows.baselines import baseline_path, load_baseline, sealed_for
from driftd.workflows.ci import gate
from driftd.workflows.run import runner_for

_EXIT_CODES = {"passed": 0, "failed": 1, "could not evaluate": 3}


@with_choice
def command(
    choice: SelectionArgs,
    min_pass_rate: Annotated[
        float | None, Option(min=0, max=1, help="Also fail if the pass rate is below this.")
    ] = None,
    baseline: Baseline = None,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Gate a change: run the suites and compare the results with the baseline.

    Cases that may have regressed are run again until the result is clear. Exits 1 on a
    regression, and 3 if it could not evaluate. It also writes GitHub's step summary.

    Example: driftd ci
    """
    selection = Selection(choice)
    rules = selection.defaults.gate_rules()
    if min_pass_rate is None:
        min_pass_rate = rules.min_pass_rate
    run_specs, path = selection.run_specs(), baseline_path(selection.project, baseline)
    entries = load_baseline(path)
    sealed = [
        sealed_for(entries, path, run_spec.suite.name, run_spec.target) for run_spec in run_specs
    ]
    if choice.is_filtered:
        sealed = [
            each.only(c.id for c in run_spec.suite.cases)
            for each, run_spec in zip(sealed, run_specs, strict=True)
        ]
    with runner_for(selection.project, run_specs, system_clock) as runner:
        runs = run_and_store(selection.project, runner, run_specs)
        with progress("running suspect cases again", None) as advance:
            gated = [
                gate(runner, *each, advance) for each in zip(run_specs, runs, sealed, strict=True)
            ]
    found = [each.difference for each in gated]
    outcome = gate_outcome(gated, min_pass_rate, rules.fails_on_regression)
    low = [
        f"{each.suite} on {each.target} passed {rate:.1%}, below the "
        f"minimum of {min_pass_rate:.1%}."
        for each, rate in below_minimum(gated, min_pass_rate)
    ]
    summaries = [*map(gate_summary, gated), Summary(f"driftd ci: {outcome}", notes=tuple(low))]
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(step_summary).open("a", encoding="utf-8") as file:
            file.writelines(markdown(summary) for summary in (summaries[-1], *summaries[:-1]))
    if html:
        write_atomically(html, gate_page(gated, outcome, low, selection.project.report))
    if as_json:
        undecided = [name for each in gated for name in each.undecided]
        print_json(differences_json(found) | {"outcome": outcome, "undecided": undecided})
    else:
        print_summaries(summaries)
    raise Exit(_EXIT_CODES[outcome])
