from typing import Annotated

from typer import Argument, Exit

from driftd.cli.json_output import differences_json
from driftd.cli.options import AsJson, Baseline, Config, Html
from driftd.cli.output import print_json
from driftd.cli.summaries import print_summaries
from driftd.config import load_project_and_defaults
from driftd.core import InputError
from driftd.files import shown_path, write_atomically
from driftd.formatting import diff_summary
from driftd.report import diff_page
from driftd.store import Store
from driftd.workflows.baselines import baseline_path, diff_latest, diff_named


def command(
    first: Annotated[
        str | None,
        Argument(
            metavar="A",
            help='A run\'s id or id prefix, "previous", "baseline" or a baseline file.',
        ),
    ] = None,
    second: Annotated[
        str, Argument(metavar="B", help='A run\'s id or id prefix, or "latest".')
    ] = "latest",
    baseline: Baseline = None,
    html: Html = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Compare two runs case by case, with a paired test. It calls no model.

    With no arguments, the latest runs are compared with the baseline, or if there is none, with
    the runs before them. Exits 1 on a regression, and 3 if no case can be compared.

    Example: driftd diff previous latest
    """
    project, _ = load_project_and_defaults(config, with_suites=False)
    store, path = Store(project.data_dir), baseline_path(project, baseline)
    if baseline and not path.exists():
        raise InputError(f"there is no baseline {shown_path(path)}; write one with `driftd seal`")
    found = [diff_named(store, path, first, second)] if first else diff_latest(project, store, path)
    if html:
        write_atomically(html, diff_page(found, project.report))
    if as_json:
        print_json(differences_json(found))
    else:
        print_summaries([diff_summary(each) for each in found])
    is_regression = any(each.verdict == "regression" for each in found)
    raise Exit(1 if is_regression else 3 if any(each.after is None for each in found) else 0)
