"""Run suites with a progress bar, and store the runs."""

from collections.abc import Sequence

from driftd.cli.output import progress, warn
from driftd.core import Project, Run, RunSpec, system_clock
from driftd.runner import Runner
from driftd.store import Store
from driftd.workflows.run import run_all, runner_for, store_runs


def run_now(project: Project, run_specs: Sequence[RunSpec]) -> list[Run]:
    with runner_for(project, run_specs, system_clock) as runner:
        return run_and_store(project, runner, run_specs)


def run_and_store(project: Project, runner: Runner, run_specs: Sequence[RunSpec]) -> list[Run]:
    for target in dict.fromkeys(
        run_spec.target for run_spec in run_specs if run_spec.judge == run_spec.target
    ):
        warn(f"{target} is judging its own replies; name another with --judge")
    for note in dict.fromkeys(filter(None, (each.suite.skipped_note for each in run_specs))):
        warn(note)
    with progress("running", sum(run_spec.size for run_spec in run_specs)) as advance:
        runs = run_all(runner, run_specs, advance)
    for summary in store_runs(Store(project.data_dir), runs):
        if summary.cache_warning:
            warn(f"{summary.target}: {summary.cache_warning}")
    return runs
