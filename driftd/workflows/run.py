"""Run suites now, outside any monitor's history."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from driftd.core import Clock, Order, Project, Result, Run, RunSummary
from driftd.runner import Runner
from driftd.store import Store, StoreError
from driftd.workflows.services import Services

_log = logging.getLogger(__name__)
_SUITES_AT_ONCE = 16


@contextmanager
def runner_for(project: Project, orders: Sequence[Order], clock: Clock) -> Iterator[Runner]:
    services = Services(project, clock)
    runner = services.runner(orders)
    try:
        yield runner
    finally:
        runner.stop()
        services.close()
        runner.close()


def run_orders(
    runner: Runner, orders: Sequence[Order], on_result: Callable[[Result], None]
) -> list[Run]:
    pool = ThreadPoolExecutor(_SUITES_AT_ONCE)
    try:
        return list(pool.map(lambda order: runner.run(order, on_result), orders))
    finally:
        # Not waited for, or Ctrl-C would have to sit through the rest of the run.
        pool.shutdown(wait=False, cancel_futures=True)


def keep(store: Store, runs: Sequence[Run]) -> list[RunSummary]:
    """Results that were paid for are shown even if they cannot be stored just now."""
    for run in (run for run in runs if run.results):
        store.spool.put(run)
    try:
        with store.session(write=True):
            store.take_in_spool()
            return [each for run in runs for each in store.runs.newest(1, id_prefix=run.id)]
    except StoreError as error:
        fate = "are not stored" if store.spool.unwritten else "will be stored by the next run"
        _log.warning("these results %s: %s", fate, error)
        return []
