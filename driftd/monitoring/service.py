"""What `daemon`, `tick` and `demo` share: run a monitor, and act on what it finds."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from driftd.checks import Anchor, gave_no_answer
from driftd.core import (
    FingerprintMethod,
    InputError,
    Result,
    Run,
    SeriesKey,
    safety_category,
)
from driftd.detect import SAFETY, DetectorState
from driftd.files import Schema, shown_path
from driftd.incidents import Problem, name_text
from driftd.monitoring.analysis import analyse_new_runs
from driftd.monitoring.dispatch import announce, queue_budget_notice
from driftd.monitoring.due_and_missed_slots import ScheduledRun, Timetable, is_from_wrong_clock
from driftd.monitoring.health import review, subject_of
from driftd.monitoring.problems import Problems, run_problem, store_problem
from driftd.monitoring.runtime import Runtime
from driftd.monitoring.upgrades import Revised, revised_checks_of, with_revised_checks
from driftd.runner import Fingerprinter, SpendingLimit, with_failures_retried, with_judge_tested
from driftd.store import DaySpending, SavedState, Series, StoreError

if TYPE_CHECKING:
    from driftd.monitoring.intake import Intake

_log = logging.getLogger(__name__)
# A run is stuck when it has had no new result for this much longer than a call may take.
_STALLED_AFTER_S = 1800.0


@dataclass(frozen=True)
class _RunContext:
    """What a run needs to know about earlier runs of its series.

    It is kept in memory, because the database may be locked when a run starts.
    """

    has_run: bool = True
    disarmed_cases: frozenset[str] = frozenset()
    anchors: tuple[Anchor, ...] = ()
    revised_checks: Revised = field(default_factory=dict)
    fingerprint_method: FingerprintMethod | None = None


class MonitorService:
    """Runs a project's monitors, analyses the runs and queues the alerts.

    The constructor reads every secret, so a missing one is reported before any call is paid for.
    """

    def __init__(self, runtime: Runtime, spending_limit: SpendingLimit | None = None) -> None:
        self.runtime, self.project, self.store = runtime, runtime.project, runtime.store
        if not self.project.monitors:
            where = shown_path(self.project.config_path or self.project.root)
            raise InputError(f'{where} has no monitors; add one under "monitors:"')
        self.channels = {name: runtime.channel(name) for name in self.project.channels}
        self.heartbeat = runtime.heartbeat()
        self.spending_limit = spending_limit or SpendingLimit(self.project.budget, runtime.clock)
        run_specs = [
            each.run_spec(target)
            for each, target in self.project.monitor_targets
            if not each.is_fed
        ]
        self.runner = runtime.runner(run_specs, self.spending_limit)
        self.problems = Problems(self.store.state, self.channels, runtime.clock)
        self.is_aborted = False
        # For each run under way: when it counts as stuck, on the monotonic clock.
        self._stalled_at: dict[SeriesKey, float] = {}
        self._contexts: dict[SeriesKey, _RunContext] = {}
        self._not_loaded = {
            (monitor.name, target) for monitor, target in self.project.monitor_targets
        }

    def resume(self) -> dict[SeriesKey, Timetable]:
        """Finish the work that the last process left, and return each series' timetable.

        If the database cannot be used, that is told, and monitors go on from the state file.
        """
        self.note_config_in_use()
        midnight = self.runtime.clock().replace(hour=0, minute=0, second=0, microsecond=0)
        (calls, usd), known = (0, 0.0), {}
        with suppress(Exception), self._telling_of_errors():
            self.store_and_analyse()
            calls, usd = self.store.runs.monitors_spending(midnight)
            known = self.store.series.monitored()
        # The state file also counts the runs that could not be stored.
        if (noted := self.store.state.read().spending) and noted.day == midnight.date():
            calls, usd = max(calls, noted.calls), max(usd, noted.usd)
        self.spending_limit.resume(calls, usd)
        spending = DaySpending(midnight.date(), calls, usd)
        self.store.state.update(lambda state: replace(state, spending=spending))
        return self._timetables(known)

    def take_over_from(self, old: "MonitorService") -> None:
        """After a reload, a run may be due before the database can be read again."""
        self._contexts = old._contexts | self._contexts

    def timetables(self) -> dict[SeriesKey, Timetable]:
        with suppress(StoreError):
            return self._timetables(self.store.series.monitored())
        return self._timetables({})

    def _timetables(self, known: Mapping[SeriesKey, Series]) -> dict[SeriesKey, Timetable]:
        timetables = {pair: Timetable(s.last_slot, s.confirm_at) for pair, s in known.items()}
        state, now = self.store.state.read(), self.runtime.clock()
        # While there is a problem, the database may lack runs that were made and paid for.
        if state.problems:
            for monitor, slots in state.slots.items():
                for target, slot in slots.items():
                    stored = timetables.get((monitor, target), Timetable()).last_slot
                    if stored is None or stored < slot or is_from_wrong_clock(stored, now):
                        timetables[monitor, target] = Timetable(slot)
        return timetables

    def note_config_in_use(self) -> None:
        """Remember the channels, so that they can be told if a later config does not load."""
        channels = {
            name: (
                spec.type,
                spec.options.model_dump(mode="json", by_alias=True, exclude_unset=True),
            )
            for name, spec in self.project.channels.items()
            if isinstance(spec.options, Schema)
        }

        def noted(state: SavedState) -> SavedState:
            notices = tuple(each for each in state.notices if each.channel in self.channels)
            slots = {m: slots for m, slots in state.slots.items() if m in self.project.monitors}
            return replace(state, channels=channels, notices=notices, slots=slots)

        self.store.state.update(noted)
        self.problems.end("config")

    @contextmanager
    def reviewed(self) -> Iterator[None]:
        """A session after which the problems are brought up to date. An error in it is one too."""
        with self._telling_of_errors():
            yield
            review(self.project, self.store, self.problems, self.runtime.clock())

    @contextmanager
    def _telling_of_errors(self) -> Iterator[None]:
        try:
            with self.store.session(write=True):
                yield
        except Exception as error:
            self.problems.begin(store_problem(error))
            raise

    def try_to_run(
        self, due: ScheduledRun, on_result: Callable[[Result], None] = lambda _: None
    ) -> Run | None:
        """Run a monitor. What goes wrong is told as a problem, and touches no other monitor."""
        subject = subject_of(due.pair)
        targets = self.project.targets.values()
        longest_call_s = max((each.timeout_s * (each.retries + 1) for each in targets), default=0)

        def expect_progress() -> None:
            self._stalled_at[due.pair] = time.monotonic() + _STALLED_AFTER_S + longest_call_s

        def on_progress(result: Result) -> None:
            expect_progress()
            on_result(result)

        expect_progress()
        try:
            run = self.run_monitor(due, on_progress)
        except Exception as error:
            _log.exception("%s on %s could not run", *due.pair)
            self._note_run(due.pair, due.slot, 0, 0)
            self.problems.begin(run_problem(subject, error))
            return None
        finally:
            del self._stalled_at[due.pair]
        if run and not self.is_aborted:
            self.problems.end("run", subject)
            self._note_silent_checks(subject, run)
        return run

    @property
    def has_runs_under_way(self) -> bool:
        return bool(self._stalled_at)

    def report_stalled_runs(self) -> int:
        """Tell of each run that has long had no new result, and return how many there are."""
        stalled = [pair for pair, at in self._stalled_at.copy().items() if at < time.monotonic()]
        for subject in map(subject_of, stalled):
            self.problems.begin(Problem("run", f"{subject}: a call or a check is stuck", subject))
        return len(stalled)

    def _note_silent_checks(self, subject: str, run: Run) -> None:
        scores = (score for result in run.results for score in result.scores)
        if names := sorted({score.check for score in scores if gave_no_answer(score)}):
            cause = f"{subject}: {name_text(names[0])} hangs or crashes"
            # When no result is known, the outage's own alert names the check.
            is_outage = all(result.is_error for result in run.results)
            self.problems.begin(Problem("check", cause, subject, is_announced=not is_outage))
        elif any(result.scores for result in run.results):
            self.problems.end("check", subject)

    def _note_run(self, pair: SeriesKey, slot: datetime | None, calls: int, usd: float) -> None:
        """Keep the schedule and the budget true for a process that cannot read the database."""
        (monitor, target), today = pair, self.runtime.clock().date()

        def noted(state: SavedState) -> SavedState:
            so_far = state.spending
            so_far = so_far if so_far and so_far.day == today else DaySpending(today, 0, 0)
            slots = {**state.slots.get(monitor, {}), **({target: slot} if slot else {})}
            return replace(
                state,
                slots={**state.slots, monitor: slots},
                spending=DaySpending(today, so_far.calls + calls, so_far.usd + usd),
            )

        self.store.state.update(noted)

    def run_monitor(
        self, due: ScheduledRun, on_result: Callable[[Result], None] = lambda _: None
    ) -> Run | None:
        """Run a monitor and spool the run. This never waits for the database."""
        if due.monitor.is_fed:
            return None
        context = self._contexts.get(due.pair, _RunContext())
        run_spec = with_revised_checks(due.monitor.run_spec(due.target), context.revised_checks)
        if due.monitor.is_fingerprint:
            run = Fingerprinter(self.runner, *due.pair, on_result).run(context.fingerprint_method)
        else:
            run = self.runner.run(run_spec, on_result)
        # A run with no results is dropped, unless the budget stopped it after some calls. Those
        # calls must be stored, so that the next tick counts them.
        if not (run.results or (run.calls and self.spending_limit.exhausted())):
            return None
        # Failures in a monitor's first run are its starting point, so they are not retried.
        if context.has_run:
            run = with_failures_retried(self.runner, run_spec, run, context.disarmed_cases)
        run = with_judge_tested(self.runner, run_spec, run, context.anchors)
        method = run.fingerprint_method or context.fingerprint_method
        self._contexts[due.pair] = replace(context, has_run=True, fingerprint_method=method)
        # A run that shutdown cut short does not fill its slot, so the slot runs again after the
        # restart.
        slot = None if run.partial and not self.spending_limit.exhausted() else due.slot
        run = replace(run, monitored=True, slot=slot)
        self._note_run(due.pair, slot, run.calls, run.spent_usd or 0)
        self.store.spool.put(run)
        _log.info("%s on %s: %s", *due.pair, _outcome_text(run, method))
        if note := run_spec.suite.skipped_note:
            _log.warning("%s", note)
        return run

    def store_and_analyse(self) -> dict[SeriesKey, datetime | None]:
        """Store and analyse finished runs. Returns the time of each series' confirming run."""
        with self.store.session(write=True):
            self.store.store_spooled_runs()
            analysed = analyse_new_runs(self.project, self.store, self.runtime.clock())
            self._load_contexts({*analysed, *self._not_loaded})
        return analysed

    @cached_property
    def intake(self) -> "Intake | None":
        """Only the daemon asks for it, so `tick` needs neither its token nor its libraries."""
        if self.project.listen is None:
            return None
        from driftd.monitoring.intake import Intake

        return Intake(self.runtime)

    def _load_contexts(self, pairs: set[SeriesKey]) -> None:
        known = self.store.series.monitored() if pairs else {}
        for pair in pairs & known.keys():
            monitor, series = self.project.monitors[pair[0]], known[pair]
            is_safety = any(safety_category(case.tags) for case in monitor.suite.cases)
            state = self.store.series.detector_state(series) if is_safety else DetectorState()
            anchors = []
            # Unreadable anchors are skipped here. Analysis reports them as this monitor's error.
            with suppress(ValueError):
                anchors = self.store.series.anchors(series) if monitor.judge else []
            revised = self._contexts.get(pair, _RunContext()).revised_checks
            if pair in self._not_loaded and monitor.has_suite:
                run_spec = monitor.run_spec(series.target)
                revised = revised_checks_of(self.store, series, run_spec, self.runner)
            disarmed = state.of(SAFETY).disarmed
            self._contexts[pair] = _RunContext(
                True, disarmed, tuple(anchors), revised, series.fingerprint_method
            )
        for pair in pairs - known.keys():
            self._contexts.setdefault(pair, _RunContext(has_run=False))
        self._not_loaded = set()

    def announce(self, busy_targets: Collection[str] = ()) -> None:
        now = self.runtime.clock()
        with self.store.transaction():
            announce(self.project, self.store, now, busy_targets)
            if limit := self.spending_limit.exhausted():
                queue_budget_notice(self.project, self.store, limit, now)

    def abort(self) -> None:
        """Stop the runs that are under way at once. They keep the results that they have."""
        self.is_aborted = True
        self.runner.stop()
        self.runtime.model_http.abort()

    def close(self) -> None:
        self.abort()
        self.runner.close()
        self.runtime.close()


def _outcome_text(run: Run, method: FingerprintMethod | None) -> str:
    counts = (run.count(status) for status in ("pass", "fail", "unknown"))
    outcome = "{} passed, {} failed, {} unknown".format(*counts)
    if method and (answered := sum(not each.is_error for each in run.results)):
        outcome = f"{answered} of {len(run.results)} calls answered; {method.text}"
    error = next((f" ({result.error})" for result in run.results if result.error), "")
    return outcome + error + ", stopped early" * run.partial
