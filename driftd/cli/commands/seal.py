from driftd.cli import options as o
from driftd.cli.output import print_json, say
from driftd.cli.records import run_json
from driftd.cli.testing import choose, run_now
from driftd.compare import SEAL_REPEATS
from driftd.config import Selection
from driftd.core import RunSummary, plural, shown_path
from driftd.workflows.baselines import baseline_path, load_baseline, seal


def command(
    suites: o.Suites = None,
    targets: o.Targets = None,
    judge: o.Judge = None,
    embedder: o.Embedder = None,
    repeat: o.Repeat = SEAL_REPEATS,
    concurrency: o.Concurrency = None,
    tags: o.Tags = None,
    exclude_tags: o.ExcludeTags = None,
    cases: o.Cases = None,
    skip_cases: o.SkipCases = None,
    baseline: o.Baseline = None,
    config: o.Config = None,
    as_json: o.AsJson = False,
) -> None:
    """Run every case ten times, and write how often it passed to a small file meant for git.

    The repeats are how `ci` later tells a flaky case from a broken one.

    Example: driftd seal && git add driftd.baseline.json
    """
    filters = tags, exclude_tags, cases, skip_cases
    choice = choose(config, suites, targets, (judge, embedder), (repeat, concurrency), filters)
    selection = Selection(choice)
    orders, path = selection.orders(), baseline_path(selection.project, baseline)
    earlier = load_baseline(path) if path.exists() else []
    runs = run_now(selection.project, orders)
    sealed = seal(path, earlier, runs, choice.is_filtered)
    if as_json:
        print_json({"baseline": str(path), "runs": [run_json(RunSummary.of(run)) for run in runs]})
        return
    for each in sealed:
        rates = [counts.rate for counts in each.cases.values()]
        always, never = rates.count(1), rates.count(0)
        mix = f"{always} always passed, {len(rates) - always - never} sometimes, {never} never"
        say(f"{each.suite} on {each.target}: of {plural(len(rates), 'case')}, {mix}")
    say(f"Wrote {shown_path(path)}. Commit it, and `driftd ci` needs no history.")
