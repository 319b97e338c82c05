from typer import Exit

from driftd.cli.json_output import full_run_json
from driftd.cli.options import AsJson, Html
from driftd.cli.output import print_json
from driftd.cli.running import run_now
from driftd.cli.selection_options import with_choice
from driftd.cli.summaries import print_summaries
from driftd.compare import Matrix, matrix
from driftd.config import Selection, SelectionArgs
from driftd.core import InputError, Json
from driftd.files import write_atomically
from driftd.formatting import matrix_summary
from driftd.report import matrix_page


@with_choice
def command(
    choice: SelectionArgs,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Run a suite on several models, and show which is best or that they differ only by noise.

    Example: driftd compare suites/support.yaml -p openai:gpt-6-sol -p anthropic:claude-haiku-5-5
    """
    selection = Selection(choice)
    run_specs = selection.run_specs()
    names = [run_spec.suite.name for run_spec in run_specs]
    if not (compared := [name for name in dict.fromkeys(names) if names.count(name) > 1]):
        raise InputError("there is only one target to compare; give -p twice or more")
    runs = run_now(
        selection.project, [run_spec for run_spec in run_specs if run_spec.suite.name in compared]
    )
    matrices = [matrix([run for run in runs if run.suite == name]) for name in compared]
    if html:
        write_atomically(html, matrix_page(matrices, selection.project.report))
    if as_json:
        print_json({"comparisons": [*map(_as_json, matrices)], "runs": [*map(full_run_json, runs)]})
    else:
        print_summaries([matrix_summary(each) for each in matrices])
    raise Exit(0 if all(each.recommended for each in matrices) else 3)


def _as_json(found: Matrix) -> Json:
    return {
        "suite": found.suite,
        "recommended": found.recommended,
        "within_noise": found.is_within_noise,
        "recommendation": found.recommendation,
        "models": [
            {
                "model": each.counts.target,
                "pass_rate": each.pass_rate,
                "interval": each.interval,
                "cost_usd": each.usd_per_result,
                "latency_s": each.median_latency_s,
                "signs": {name: means[place] for name, means in found.signs.items()},
            }
            for place, each in enumerate(found.targets)
        ],
    }
