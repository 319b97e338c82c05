"""Replay a history as the daemon would have seen it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from driftd.core import History, InputError, Policy
from driftd.detect import DetectorState
from driftd.importers import (
    Scores,
)
from driftd.incidents import Incident, MonitorState, state_of
from driftd.monitoring.replay import find_incidents
from driftd.store import Store


@dataclass(frozen=True)
class Replay:
    """A replayed history of one suite on one target, with the incidents found in it."""

    suite: str
    target: str
    history: History
    detector_state: DetectorState
    incidents: list[Incident]

    def without_scores(self) -> "Replay":
        """Drop the scores, so that a file with many histories is not held in memory twice."""
        return replace(
            self,
            history=replace(self.history, metrics={}, errors=self.history.errors.between(0, 0)),
        )

    @property
    def state(self) -> MonitorState:
        return state_of([each for each in self.incidents if not each.ending], self.detector_state)


def replay(suite: str, target: str, history: History, policy: Policy) -> Replay:
    return Replay(
        suite,
        target,
        history,
        *find_incidents((suite, target), history, DetectorState(), (), policy),
    )


def replay_scores(scores: Scores, policy: Policy) -> Iterator[Replay]:
    for each in scores.series():
        yield replay(each.suite, each.model, each.history(), policy)


def replay_monitor(store: Store, name: str, policy: Policy) -> Iterator[Replay]:
    series = [each for each in store.series.monitored().values() if each.suite == name]
    if not series:
        raise InputError(f'the monitor "{name}" has not run yet, so there is nothing to replay')
    for each in series:
        yield replay(name, each.target, store.history(each), policy)
