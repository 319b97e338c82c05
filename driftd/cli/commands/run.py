from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from driftd.cli.json_output import full_run_json
from driftd.cli.options import AsJson, Html
from driftd.cli.output import print_json, print_table
from driftd.cli.running import run_now
from driftd.cli.selection_options import with_choice
from driftd.cli.summaries import print_summaries
from driftd.config import Selection, SelectionArgs
from driftd.files import write_atomically
from driftd.formatting import junit_xml, run_summary


@with_choice
def command(
    choice: SelectionArgs,
    flaky_pass_rate: Annotated[
        float | None,
        Option(
            min=0.001, max=1, help="The share of its repeats that a case must pass. Default: 1."
        ),
    ] = None,
    only_list: Annotated[
        bool, Option("--list", help="List the cases without running them.")
    ] = False,
    fail_fast: Annotated[
        bool, Option("--fail-fast", help="Start no more calls after a failure.")
    ] = False,
    junit: Annotated[Path | None, Option("--junit", help="Also write JUnit XML.")] = None,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Run suites now. The runs are stored, but no monitor uses them.

    Exits 1 if a case fails, and otherwise 3 if one could not be evaluated.

    Example: driftd run suites/ -p openai:gpt-6-luna --repeat 3
    """
    selection = Selection(choice)
    if only_list:
        listed = [(suite.name, case) for suite in selection.suites for case in suite.cases]
        if as_json:
            print_json(
                {"cases": [{"suite": name, "case": c.id, "tags": c.tags} for name, c in listed]}
            )
        else:
            rows = (
                (name, c.id, ", ".join(c.tags), ", ".join(k.label for k in c.checks))
                for name, c in listed
            )
            print_table(("suite", "case", "tags", "checks"), rows)
        return
    least_rate = flaky_pass_rate or selection.defaults.flaky_pass_rate()
    run_specs = [
        replace(run_spec, stop_below=least_rate if fail_fast else 0)
        for run_spec in selection.run_specs()
    ]
    runs = run_now(selection.project, run_specs)
    summaries = [run_summary(run, least_rate) for run in runs]
    if junit:
        write_atomically(junit, junit_xml(runs, least_rate))
    if html:
        from driftd.report import run_page

        write_atomically(html, run_page(runs, least_rate, selection.project.report.replies))
    if as_json:
        print_json({"runs": [full_run_json(run) for run in runs]})
    else:
        print_summaries([summary.for_terminal() for summary in summaries])
    statuses = {row[0] for summary in summaries for row in summary.rows}
    raise Exit(1 if "fail" in statuses else 3 if "unknown" in statuses else 0)
