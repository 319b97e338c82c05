"""Results from outside wait here for the database, so that a sender never has to."""

import json
import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from driftd.core import Arrival, Json, TrackedCase
from driftd.files import write_atomically

_log = logging.getLogger(__name__)
# The 1 is the version of the format. A file in a later one is left alone.
_ENDING, _DAMAGED = ".1.json", ".damaged"
# DuckDB needs about ten times a JSON text's size in memory to parse it.
_BYTES_AT_ONCE, _ROWS_IN_A_FILE = 2_000_000, 2000


class Inbox:
    """A folder with one file for each batch. Any process may add one."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "inbox"

    def put(self, arrivals: Sequence[Arrival]) -> None:
        """Returns once they would survive a power cut. Raises OSError otherwise."""
        for text in as_texts(arrivals):
            name = f"{time.time_ns()}-{os.urandom(4).hex()}{_ENDING}"
            write_atomically(self._folder / name, text, durable=True)

    def sizes(self) -> dict[Path, int]:
        """The bytes of each file that waits, oldest first."""
        found = {}
        for path in sorted(self._folder.glob(f"*{_ENDING}")):
            with suppress(FileNotFoundError):
                found[path] = path.stat().st_size
        return found

    def batches(self) -> Iterator[list[Path]]:
        """The files that wait now, in groups that are small enough to be stored at once."""
        batch, total = list[Path](), 0
        for path, size in self.sizes().items():
            if batch and total + size > _BYTES_AT_ONCE:
                yield batch
                batch, total = [], 0
            batch.append(path)
            total += size
        if batch:
            yield batch

    @staticmethod
    def read(paths: Sequence[Path]) -> str:
        """The rows of these files as one JSON array. Another process may have taken some."""
        parts = []
        for path in paths:
            with suppress(FileNotFoundError):
                parts.append(path.read_text("ascii")[1:-1])
        return f"[{','.join(parts)}]"

    @staticmethod
    def set_aside(path: Path) -> None:
        _log.error("%s cannot be stored, and is kept as %s%s", path, path.stem, _DAMAGED)
        path.replace(path.with_suffix(_DAMAGED))

    def files_set_aside(self) -> list[Path]:
        return sorted(self._folder.glob(f"*{_DAMAGED}"))


def as_texts(arrivals: Sequence[Arrival]) -> Iterator[str]:
    """JSON arrays of a bounded size. The names in them are part of the stored format."""
    if not arrivals:
        return
    if len(arrivals) <= _ROWS_IN_A_FILE:
        text = json.dumps([*map(_row, arrivals)], separators=(",", ":"), allow_nan=False)
        if len(text) <= _BYTES_AT_ONCE or len(arrivals) == 1:
            yield text
            return
    yield from as_texts(arrivals[: len(arrivals) // 2])
    yield from as_texts(arrivals[len(arrivals) // 2 :])


def _row(each: Arrival) -> dict[str, Json]:
    row = {
        "id": each.id,
        "monitor": each.monitor,
        "target": each.target,
        "time_s": each.time_s,
        "metrics": each.metrics,
        "error": each.error,
        "own_case": each.case,
        "pool": TrackedCase.pool(each.tags).id,
        "tags": each.tags,
        "served_model": each.served_model,
        "input_tokens": each.input_tokens,
        "attributes": json.dumps(each.attributes) if each.attributes else None,
        "trace_id": each.trace_id,
        "prompt": each.prompt,
        "reply": each.reply,
        "span": each.span,
        "response": each.response,
        "is_call": each.is_call or None,
        "is_undated": each.is_undated or None,
    }
    return {name: value for name, value in row.items() if value is not None}
