"""Run a suite on a target."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from queue import SimpleQueue

from driftd.checks import CHECK_REVISIONS, METRIC_REVISIONS, Anchor, needs_embedder, needs_judge
from driftd.core import (
    PRICES,
    Case,
    CheckSpec,
    Clock,
    Price,
    Redactor,
    Result,
    Run,
    RunSpec,
    Setup,
    Target,
    run_id,
    short_hash,
)
from driftd.providers import Provider, prices_revision
from driftd.runner.caller import Caller, Spending
from driftd.runner.jobs import Job, run_job
from driftd.runner.spending_limit import Halted, SpendingLimit


class Runner:
    """Runs suites on targets.

    It is safe to use from many threads. Each target has one pool of workers, which all runs share.
    """

    def __init__(
        self,
        providers: Mapping[str, tuple[Target, Provider]],
        prices: Mapping[str, Price],
        spending_limit: SpendingLimit,
        redact: Redactor,
        clock: Clock,
    ) -> None:
        self.spending_limit, self._redact, self._clock = spending_limit, redact, clock
        self._prices, self._stopping = prices, threading.Event()
        self.callers = {
            name: Caller(target, provider, prices, spending_limit, self._stopping)
            for name, (target, provider) in providers.items()
        }
        self._executors: dict[str, Executor] = {
            name: ThreadPoolExecutor(target.concurrency, f"call-{name}")
            for name, (target, _) in providers.items()
        }

    def run(self, run_spec: RunSpec, on_result: Callable[[Result], None] = lambda _: None) -> Run:
        cases = [self.versioned(case, run_spec) for case in run_spec.suite.cases]
        names = run_spec.target, run_spec.judge, run_spec.embedder
        jobs = [Job(case, repeat, *names) for repeat in range(run_spec.repeats) for case in cases]
        if any(case.is_fingerprint for case in cases):
            # Nearly all of such a call's work is its prompt, which a server may still have cached.
            jobs.sort(key=lambda job: job.case.id)
        return self._run(run_spec, jobs, on_result)

    def judge_again(self, run_spec: RunSpec, anchors: Sequence[Anchor]) -> Run:
        cases = {case.id: case for case in run_spec.suite.cases}
        jobs = [
            Job(cases[each.case], 0, run_spec.target, run_spec.judge, anchor=each)
            for each in anchors
        ]
        return self._run(run_spec, jobs, lambda _: None)

    def _run(
        self, run_spec: RunSpec, jobs: Sequence[Job], on_result: Callable[[Result], None]
    ) -> Run:
        started, finished = self._clock(), {}
        calls, costs = 0, []
        for position, result, spending in self._results(run_spec, enumerate(jobs)):
            calls += spending.calls
            costs += spending.costs
            if result:
                finished[position] = result
                on_result(result)
        return Run(
            id=run_id(started),
            suite=run_spec.suite.name,
            target=run_spec.target,
            started_at=started,
            finished_at=self._clock(),
            results=tuple(finished[position] for position in sorted(finished)),
            setup=self._setup(run_spec),
            partial=len(finished) < len(jobs),
            calls=calls,
            spent_usd=sum(costs) if costs else None,
        )

    def stop(self) -> None:
        """Make no further call. Runs under way end early, with the results that they have."""
        self._stopping.set()
        for caller in self.callers.values():
            caller.close()

    def close(self) -> None:
        self.stop()
        for executor in self._executors.values():
            executor.shutdown()

    def _results(
        self, run_spec: RunSpec, jobs: Iterator[tuple[int, Job]]
    ) -> Iterator[tuple[int, Result | None, Spending]]:
        """Run the jobs, and yield each outcome when it is ready.

        A run queues only as many jobs as the pool has workers, so a large run cannot block a small
        one.
        """
        done: SimpleQueue[Future[tuple[int, Result | None, Spending]]] = SimpleQueue()
        most_pending, pending, may_continue = (
            self.callers[run_spec.target].target.concurrency,
            0,
            True,
        )
        failures = Counter[str]()
        while True:
            while may_continue and pending < most_pending and (job := next(jobs, None)):
                self._executors[run_spec.target].submit(self._run_job, *job).add_done_callback(
                    done.put
                )
                pending += 1
            if not pending:
                return
            position, result, spending = done.get().result()
            pending -= 1
            if result is None:
                may_continue = False
            elif result.status == "fail":
                failures[result.case] += 1
                may_continue &= (
                    1 - failures[result.case] / run_spec.repeats >= run_spec.stop_below - 1e-9
                )
            yield position, result, spending

    def _run_job(self, position: int, job: Job) -> tuple[int, Result | None, Spending]:
        spending = Spending()
        try:
            return position, run_job(job, self.callers, spending, self._redact), spending
        except Halted:
            return position, None, spending

    def versioned(self, case: Case, run_spec: RunSpec) -> Case:
        """Include the judge and embedder in the version of each case and check that uses them.

        Scores from different graders cannot be compared, so a new grader restarts its checks. So
        does a revision that grades the case's replies differently.
        """

        def graders_of(checks: Sequence[CheckSpec]) -> list[str]:
            uses = (run_spec.judge, needs_judge), (run_spec.embedder, needs_embedder)
            names = [self._grader_identity(n) for n, needs in uses if n and any(map(needs, checks))]
            revised = case.revised_checks
            return names + [f"{c.label} {revised[c.label]}" for c in checks if c.label in revised]

        ids = tuple(f"{c.label}:{short_hash([c.identity, *graders_of([c])])}" for c in case.checks)
        graders = graders_of(case.checks)
        version = short_hash([case.version, *graders]) if graders else case.version
        return replace(case, version=version, check_ids=ids)

    def _grader_identity(self, name: str) -> str:
        target = self.callers[name].target
        return f"{target.identity} {json.dumps(target.params, sort_keys=True)}".removesuffix(" {}")

    def _setup(self, run_spec: RunSpec) -> Setup:
        target, suite = self.callers[run_spec.target].target, run_spec.suite
        if any(case.is_fingerprint for case in suite.cases):
            target = replace(target, system=None, params={})
        params = {**target.params, **suite.params}
        if "tools" in params:
            params["tools"] = short_hash(params["tools"], 8)
        prices = prices_revision(target, self._prices)
        revisions = {**CHECK_REVISIONS, **METRIC_REVISIONS, PRICES: prices}
        return Setup(
            model=target.identity,
            prompt=short_hash([target.system, target.request, suite.prompt_version], 8),
            parameters=self._redact(json.dumps(params, sort_keys=True)),
            judge=self._grader_identity(run_spec.judge) if run_spec.judge else "",
            revisions=json.dumps(revisions, sort_keys=True),
        )
