"""The latest runs, each with what changed since the one before."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from driftd.core import Event, History, RunSummary, from_epoch
from driftd.report.trends import observed, trend_of

LISTED_RUNS = 40


@dataclass(frozen=True)
class RunRow:
    at: datetime
    level: float | None
    difference: float | None
    unknown: int
    now_failing: list[str]
    now_passing: list[str]
    added: int
    events: list[Event]
    summary: RunSummary | None


def run_rows(history: History, metric: str, summaries: Sequence[RunSummary]) -> list[RunRow]:
    """Newest first. The history holds consecutive runs."""
    trend, size = trend_of(history, metric), len(history.times_s)
    stored = {each.started_at: each for each in summaries}
    first = max(size - LISTED_RUNS, 0)
    # A case is compared with its last known result, so an unknown one in between hides nothing.
    failed: dict[int, bool] = {}
    present: set[int] = set()
    rows, level_before = [], None
    for run in range(max(first - 1, 0), size):
        at, results = from_epoch(history.times_s[run]), history.errors.between(run, run + 1)
        seen = observed(history, "pass").between(run, run + 1)
        now = dict.fromkeys(seen.case.tolist(), False)
        now |= dict.fromkeys(seen.case[seen.value < 1].tolist(), True)
        turned = [case for case in sorted(now) if failed.get(case, now[case]) != now[case]]
        level = float(trend.levels[run]) if trend.counts[run] else None
        row = RunRow(
            at=at,
            level=level,
            difference=None if level is None or level_before is None else level - level_before,
            unknown=int(np.sum(results.value)),
            now_failing=[history.cases[case].id for case in turned if now[case]],
            now_passing=[history.cases[case].id for case in turned if not now[case]],
            added=len(set(results.case.tolist()) - present) if present else 0,
            events=[each for each in history.events if each.at == at],
            summary=stored.get(at),
        )
        rows += [row] if run >= first else []
        failed |= now
        present.update(results.case.tolist())
        level_before = level_before if level is None else level
    return rows[::-1]
