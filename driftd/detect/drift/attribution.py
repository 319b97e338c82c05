"""Name the cases, tags and checks that account for a change."""

import numpy as np

from driftd.core import MOST_NAMED_CASES, Attribution
from driftd.detect.drift import parameters as p
from driftd.detect.drift.cells import Cells, MetricHistory
from driftd.detect.drift.reference import with_cases
from driftd.detect.drift.scale import Direction, MetricScale
from driftd.detect.drift.state import CaseTotals
from driftd.stats import Floats, ratio

_MOST_OTHERS = 3


class CaseChanges:
    """How each case moved at an onset. Every array has one entry for each case of `recent`."""

    def __init__(
        self,
        earlier: CaseTotals,
        recent: Cells,
        row: int,
        direction: Direction,
        scale: MetricScale,
    ) -> None:
        """Compares the runs of `recent` from `row` on with the `earlier` totals."""
        self.cases, self.direction, self.scale = recent.cases, direction, scale
        self.runs_before, self.runs_after = recent.runs[:row], recent.runs[row:]
        totals, columns = with_cases(earlier, [case.key for case in recent.cases])
        count, total = recent.counts[row:].sum(axis=0), recent.sums[row:].sum(axis=0)
        self.count_before = totals.count[columns]
        self.before = ratio(totals.total[columns], self.count_before)
        self.after = ratio(total, count)
        # Only cases with results on both sides are compared.
        self.count = count * (self.count_before > 0)
        self.excess = (direction * self.count * (self.after - self.before)).round(9)
        if scale.is_binary:
            rate = ratio(totals.total[columns] + total, self.count_before + count)
            self.unit_variance = np.maximum(rate * (1 - rate), 0)
        else:
            # Differences between neighbouring runs are hardly touched by the change itself.
            paired = ratio(
                recent.counts[1:] * recent.counts[:-1], recent.counts[1:] + recent.counts[:-1]
            )
            squares = (np.diff(recent.means, axis=0) ** 2 * paired).sum(axis=0)
            own = ratio(squares, (paired > 0).sum(axis=0))
            self.unit_variance = own + own.mean() / 10 + 1e-24
        self.variance = self.count * self.unit_variance * (1 + ratio(self.count, self.count_before))

    def with_tag(self, tag: str) -> Floats:
        return np.array([tag in case.tags for case in self.cases], float)

    def z(self, members: Floats) -> float:
        return float(ratio(self.excess @ members, np.sqrt(self.variance @ members)))

    def level_before(self, members: Floats) -> float:
        return float(ratio((self.count * self.before) @ members, self.count @ members))

    def top_cases(self, members: Floats) -> tuple[Attribution, ...]:
        """Those that moved furthest for their own noise, so that a flaky case is not the first."""
        z = ratio(self.excess, np.sqrt(self.variance))
        # Outside the group that is reported, a case has to stand out from many more.
        bar = np.where(members > 0, p.CLEAR_SDS, 2 * p.CLEAR_SDS)
        ids = np.array([case.id for case in self.cases])
        order = np.lexsort((ids, -z.round(6), -members))
        named = [i for i in order if z[i] >= bar[i] or (members[i] and i == order[0])]
        named = [i for i in named if self.excess[i] > 0 and not self.cases[i].is_pool]
        whole, unit = max(self.excess.sum(), self.excess[named].sum(), 1e-12), self.scale.to_unit
        return tuple(
            Attribution(
                str(ids[i]),
                unit(self.before[i]),
                unit(self.after[i]),
                float(self.excess[i] / whole),
            )
            for i in named[:MOST_NAMED_CASES]
        )

    def top_tags(self) -> tuple[Attribution, ...]:
        """Those whose cases moved clearly, and at least twice as far as the other cases."""
        found, whole = [], float(self.excess.sum())
        moved = {tag for i in np.flatnonzero(self.excess > 0) for tag in self.cases[i].tags}
        for tag in sorted(moved):
            members = self.with_tag(tag)
            inside, size = float(self.excess @ members), float(self.count @ members)
            others = self.count.sum() - size
            if others <= 0 or self.z(members) <= p.CLEAR_SDS:
                continue
            if inside / size >= 2 * (whole - inside) / others:
                before = self.level_before(members)
                old, new = map(
                    self.scale.to_unit, (before, before + self.direction * inside / size)
                )
                found.append(Attribution(tag, old, new, inside / max(whole, inside)))
        return _largest(found)

    def top_checks(self, source: MetricHistory, members: Floats) -> tuple[Attribution, ...]:
        """The checks that fail more often. Their levels are the share of results that they fail."""
        history = source.history
        if self.scale.metric.name != "pass" or self.direction == 1 or not history.failed_checks:
            return ()
        # Other runs are in period 0, and take no part.
        period = np.zeros(len(history.times_s), np.int64)
        period[self.runs_before - history.first_run] = 1
        period[self.runs_after - history.first_run] = 2
        chosen = {self.cases[i].id for i in np.flatnonzero(members * self.count)}
        is_compared = np.array([case.id in chosen for case in source.columns.cases], float)
        results, *failures = (
            np.bincount(period[seen.run], is_compared[source.columns.of(seen)], 3)[1:]
            for seen in (history.metrics["pass"], *history.failed_checks.values())
        )
        rates = dict(zip(history.failed_checks, ratio(failures, results).tolist(), strict=True))
        whole = sum(max(after - before, 0) for before, after in rates.values())
        return _largest(
            [
                Attribution(name, before, after, (after - before) / whole)
                for name, (before, after) in sorted(rates.items())
                if after - before > whole / 10
            ]
        )


def _largest(parts: list[Attribution]) -> tuple[Attribution, ...]:
    return tuple(sorted(parts, key=lambda part: -part.share)[:_MOST_OTHERS])
