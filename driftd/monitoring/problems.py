"""Keep the list of driftd's own problems, and tell the channels when a kind begins and ends."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from driftd.alerts import Delivery, notice, problem_section
from driftd.core import Clock, InputError, one_line
from driftd.incidents import BLIND_SPOTS, Problem, ProblemKind
from driftd.store import SavedState, StateFile, StoreError

_log = logging.getLogger(__name__)
# The state file has little room. A channel that is down for long gets only the latest notices.
_MOST_WAITING = 14
_OF_ONE_MONITOR = (*BLIND_SPOTS, "run", "check")
_FILE_AND_LINE = re.compile(r"[^\s:]+\.\w+:\d+")


class Problems:
    """The problems that last. They are in the state file, so each is told once across processes."""

    def __init__(self, state: StateFile, channels: Collection[str], clock: Clock) -> None:
        self._state, self._channels, self._clock = state, channels, clock

    def of(self, kind: ProblemKind) -> list[Problem]:
        return [each for each in self._state.read().problems if each.kind == kind]

    def begin(self, problem: Problem) -> None:
        self._change(
            problem.kind, lambda old: [*(p for p in old if p.subject != problem.subject), problem]
        )

    def end(self, kind: ProblemKind, subject: str = "") -> None:
        self._change(kind, lambda old: [each for each in old if each.subject != subject])

    def replace_all(self, kind: ProblemKind, problems: Iterable[Problem]) -> None:
        self._change(kind, lambda _: list(problems))

    def forget_removed_monitors(self, subjects: Collection[str]) -> None:
        """`subjects` are those that remain. The others have not recovered, so nothing is told."""

        def changed(state: SavedState) -> SavedState:
            kept = (
                p for p in state.problems if p.kind not in _OF_ONE_MONITOR or p.subject in subjects
            )
            return replace(state, problems=tuple(kept))

        self._state.update(changed)

    def _change(self, kind: ProblemKind, change: Callable[[list[Problem]], list[Problem]]) -> None:
        def changed(state: SavedState) -> SavedState:
            old = {each.subject: each for each in state.problems if each.kind == kind}
            new = [self._continued(each, old.get(each.subject)) for each in change([*old.values()])]
            if {each.subject: each for each in new} == old:
                return state
            others = (each for each in state.problems if each.kind != kind)
            notices = (*state.notices, *self._notices([*old.values()], new, state.revision))
            return replace(state, problems=(*others, *new), notices=_latest(notices))

        self._state.update(changed)

    def _continued(self, problem: Problem, old: Problem | None) -> Problem:
        now = self._clock()
        if old is None:
            _log.error("%s", problem.text)
            return replace(problem, since=now)
        is_announced = problem.is_announced or old.is_announced
        return replace(problem, since=min(old.since or now, now), is_announced=is_announced)

    def _notices(
        self, old: Sequence[Problem], new: Sequence[Problem], revision: int
    ) -> list[Delivery]:
        """One cause often hits many monitors, so only the first and last of a kind are told.

        A blind spot is the monitor's own and may last for months, so each one is told.
        """
        before, after = (
            [each for each in problems if each.is_announced] for problems in (old, new)
        )
        deliveries, now = [], self._clock()
        for problems, others, has_ended in ((after, before, False), (before, after, True)):
            news = [
                each
                for each in problems
                if not any(
                    other.subject == each.subject or each.kind not in BLIND_SPOTS
                    for other in others
                )
            ]
            if not news:
                continue
            section = problem_section(news, has_ended)
            if has_ended:
                _log.warning("%s", section.title)
            key = "problem", news[0].kind, revision, now, has_ended
            alert = notice(key, section, "critical", now)
            failing = {each.subject for each in news if each.kind == "channel"}
            deliveries += [Delivery(alert, name) for name in self._channels if name not in failing]
        return deliveries


def store_problem(error: Exception) -> Problem:
    cause = error.cause if isinstance(error, StoreError) else _unexpected(error)
    return Problem("store", cause, detail=_detail(error))


def config_problem(error: Exception) -> Problem:
    # The message may quote a line of the file, and a mistake can put a secret there.
    place = _FILE_AND_LINE.match(str(error))
    cause = (
        f"an error at {place[0]}" if place else "a file, a setting or a secret is missing or wrong"
    )
    cause += "; `driftd status` and the log have the details"
    return Problem(
        "config", cause if isinstance(error, InputError) else _unexpected(error), "", _detail(error)
    )


def run_problem(subject: str, error: Exception) -> Problem:
    return Problem("run", f"{subject}: {_unexpected(error)}", subject)


def _unexpected(error: Exception) -> str:
    return f"{type(error).__name__}; the log has the details"


def _detail(error: Exception) -> str:
    return one_line(str(error) or repr(error), 600)


def _latest(notices: Sequence[Delivery]) -> tuple[Delivery, ...]:
    return tuple(
        each
        for place, each in enumerate(notices)
        if sum(later.channel == each.channel for later in notices[place:]) <= _MOST_WAITING
    )
