"""Find the first run at which a metric has moved, with lone runs set aside."""

from dataclasses import dataclass

import numpy as np

from driftd.core import Episode, History, Scope
from driftd.detect.budget import shares_per_run, thresholds
from driftd.detect.explain import describe
from driftd.detect.gauge import Direction
from driftd.detect.lone_runs import sort_runs
from driftd.detect.panel import Panel
from driftd.detect.scan import Scanner


@dataclass(frozen=True)
class Alarm:
    run: int
    scope: Scope
    direction: Direction


class Lookout:
    def __init__(self, history: History, panel: Panel) -> None:
        self._history = history
        self._whole = facing = panel.facing(panel.gauge.bad_directions[0])
        self._sorting = sorting = sort_runs(facing)
        self.panel = facing.only(sorting.counted)
        self.awaits_confirmation = sorting.waiting in panel.gauge.bad_directions
        shares = shares_per_run(history, panel.gauge.metric.name)
        needed = thresholds(self.panel, shares[self.panel.runs - history.first_run])
        self.thresholds = np.where(sorting.settled[sorting.counted], needed, np.inf)

    def first_alarm(
        self, directions: tuple[Direction, ...], from_run: int, suite_credit: float = 0
    ) -> Alarm | None:
        first_row = int(np.searchsorted(self.panel.runs, from_run))
        alarms = []
        for direction in directions:
            is_good = direction == self.panel.gauge.good_direction
            scanner = Scanner(self.panel.facing(direction), is_good, suite_credit)
            if found := scanner.first_alarm(self.thresholds, first_row):
                alarms.append(Alarm(int(self.panel.runs[found[0]]), found[1], direction))
        return min(alarms, key=lambda alarm: alarm.run, default=None)

    def describe(self, alarm: Alarm) -> Episode:
        rows = self._sorting.in_hindsight(int(np.searchsorted(self._whole.runs, alarm.run)))
        known = self._whole.only(rows).facing(alarm.direction)
        return describe(self._history, known, alarm.scope)
