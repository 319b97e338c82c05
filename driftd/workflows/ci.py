"""Gate a change: run once, then run suspect cases again until they are decided."""

from collections.abc import Callable
from dataclasses import replace

from driftd.compare import (
    GateResult,
    SuiteCounts,
    count_results,
    difference,
    resampling_budget,
    suspects,
    undecided,
)
from driftd.core import Result, Run, RunSpec
from driftd.runner import Runner


def gate(
    runner: Runner,
    run_spec: RunSpec,
    first: Run,
    baseline: SuiteCounts,
    on_result: Callable[[Result], None] = lambda _: None,
) -> GateResult:
    results, budget = list(first.results), resampling_budget(len(first.results))
    while names := suspects(baseline, count_results(results))[:budget]:
        cases = tuple(case for case in run_spec.suite.cases if case.id in names)
        again = runner.run(
            replace(run_spec, suite=replace(run_spec.suite, cases=cases), repeats=1), on_result
        )
        results += again.results
        budget -= len(names)
    whole = replace(first, results=tuple(results))
    with_reruns = SuiteCounts.of(whole)
    return GateResult(
        difference=replace(
            difference(baseline, SuiteCounts.of(first), with_reruns), runs=(None, whole)
        ),
        undecided=tuple(undecided(baseline, with_reruns.cases)),
        resampled=len(results) - len(first.results),
        reasons={result.case: result.reason for result in reversed(results) if result.reason},
    )
