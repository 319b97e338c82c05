"""Move histories to the new name of a monitor or target."""

from driftd.core import require_known
from driftd.store import Store


def rename(store: Store, kind: str, old: str, new: str) -> int:
    """Returns how many histories were moved."""
    # What waits outside the database still has the old name.
    store.store_spooled_runs()
    with store.transaction():
        known, place = store.series.monitored(), ("monitor", "target").index(kind)
        moving = {
            pair: (new, pair[1]) if place == 0 else (pair[0], new)
            for pair in known
            if pair[place] == old
        }
        require_known(f"{kind} in the history", [old], {pair[place] for pair in known})
        for pair, renamed in moving.items():
            if renamed in known:
                # Runs that were already made under the new name are kept, but not analysed.
                store.series.retire(known[renamed])
            store.series.rename(known[pair], *renamed)
    return len(moving)
