"""Notice what was different in a run from the runs before it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from driftd.core import Event

# Providers rotate among a few fingerprints, so one is news only if it has not been seen lately.
FINGERPRINT_MEMORY_RUNS = 50


# What is compared between runs, in the order in which `events_between` takes the values.
_WATCHED: tuple[Any, ...] = (
    "model",
    "served model",
    "fingerprint",
    "prompt",
    "parameters",
    "judge",
    "revision",
)


def events_between(runs: Iterable[tuple[datetime, Sequence[str | None]]]) -> Iterator[Event]:
    """Each run is given by its time and by its value of everything that is compared."""
    latest: dict[str, str] = {}
    last_seen: dict[str, int] = {}
    for number, (at, values) in enumerate(runs):
        for what, value in zip(_WATCHED, values, strict=True):
            if not value:
                continue
            is_new = latest.setdefault(what, value) != value
            if what == "fingerprint":
                is_new &= number - last_seen.get(value, -(2**31)) > FINGERPRINT_MEMORY_RUNS
                last_seen[value] = number
            if is_new and what == "revision":
                old, new = json.loads(latest[what]), json.loads(value)
                revised = sorted(name for name in new if old.get(name) != new[name])
                yield Event(at, what, "", ", ".join(revised))
            elif is_new:
                yield Event(at, what, latest[what], value)
            latest[what] = value
