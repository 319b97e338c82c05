"""Notice a drop that comes together with an edit, where no detector can compare across it."""

from dataclasses import dataclass
from statistics import fmean

from driftd.core import RUNS_TO_LEARN, short_hash
from driftd.store import Series, Store

# It takes this many runs since the edit, and a fall of the pass rate by this much.
_LEAST_RUNS, _LEAST_DROP = 3, 0.2


@dataclass(frozen=True)
class DropAtEdit:
    """The pass rate before and after an edit that restarted most cases."""

    # Identifies the cases as they are since the edit.
    edit: str
    before: float
    after: float


def drop_at_edit(store: Store, series: Series, runs_since: int) -> DropAtEdit | None:
    """`runs_since` is the number of runs in the detector's reference."""
    if not _LEAST_RUNS <= runs_since < RUNS_TO_LEARN:
        return None
    runs = store.runs.of_series(series, series.run_count - runs_since - RUNS_TO_LEARN)
    rated = [(run.id, run.pass_rate) for run in runs if run.pass_rate is not None]
    earlier, later = rated[:-runs_since], rated[-runs_since:]
    if len(earlier) < _LEAST_RUNS:
        return None
    before, after = (fmean(rate for _, rate in part) for part in (earlier, later))
    if before - after < _LEAST_DROP:
        return None
    # The reference also restarts when a person accepts a level, and then the cases are the same.
    old, new = (store.runs.load(part[-1][0]) for part in (earlier, later))
    was, now = (sorted({(r.case, r.version) for r in run.results}) for run in (old, new))
    # After an upgrade, the stored replies have shown that the drop comes from driftd's own checks.
    is_upgrade = old.setup.revisions != new.setup.revisions and old.setup.model
    return None if was == now or is_upgrade else DropAtEdit(short_hash(now), before, after)
