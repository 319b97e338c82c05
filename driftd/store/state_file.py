"""The little that driftd must remember even while its database cannot be used.

A full disk refuses new files, but lets an old one be overwritten. So the state is written in place,
into files that were made larger than needed. Two files take turns, and each has a checksum, so a
reader or a crash in the middle of a write still finds the state before it.

A spare copy lives outside the data folder, for when that folder is full, read-only or gone, or when
a broken config does not say where it is.
"""

import os
import stat
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path

from driftd.alerts import Delivery
from driftd.core import (
    Json,
    Refusal,
    decode_versioned,
    encode_versioned,
    short_hash,
    stored_fields,
)
from driftd.files import writing_in
from driftd.incidents import Problem

_FORMAT = 1
_NAMES = ("state.0", "state.1")
_SPARE_BYTES = 64 * 1024


@stored_fields("day calls usd")
@dataclass(frozen=True)
class DaySpending:
    """What monitors spent on one UTC day."""

    day: date
    calls: int
    usd: float


@stored_fields("delivery delivered_at")
@dataclass(frozen=True)
class Attempt:
    """The outcome of trying to send an alert."""

    delivery: Delivery
    delivered_at: datetime | None


@stored_fields(
    "revision data_dir config_changed_ns channels problems notices attempts newest_run slots "
    "spending awaited_since refusals"
)
@dataclass(frozen=True)
class SavedState:
    """What the process that runs the monitors leaves for the next one, and for `status`."""

    revision: int = 0
    data_dir: str = ""
    config_changed_ns: int | None = None
    # The type and options of each channel in the last config that worked. They hold no secret.
    channels: Mapping[str, tuple[str, Json]] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()
    # The notices about problems that have not been delivered yet.
    notices: tuple[Delivery, ...] = ()
    # The attempts that the database's outbox does not know of yet.
    attempts: tuple[Attempt, ...] = ()
    # The id of a run that was stored. A database without it has lost runs.
    newest_run: str | None = None
    # The last slot that ran, by monitor and target.
    slots: Mapping[str, Mapping[str, datetime]] = field(default_factory=dict)
    spending: DaySpending | None = None
    # For each fed monitor and target without any score: since when driftd has waited for one.
    awaited_since: Mapping[str, datetime] = field(default_factory=dict)
    # What the daemon has lately refused to take in.
    refusals: tuple[Refusal, ...] = ()


class StateFile:
    """Reads and writes the state. Only the holder of the scheduler lock writes."""

    def __init__(self, data_dir: Path, config_path: Path | None = None) -> None:
        self._data_dir, self._config_path = data_dir.absolute(), config_path
        self._lock = threading.RLock()
        # If no file can be written, this process at least remembers.
        self._written = SavedState()

    def read(self) -> SavedState:
        with self._lock:
            states = [*_states_in(self._data_dir), self._written]
            is_known = any(state.revision for state in states)
            # A project that was made anew in the same place must not inherit the old one's state.
            # Its config file is newer, which is not so when only the data folder is lost.
            states += [
                state
                for state in spare_states(self._config_path)
                if state.data_dir == str(self._data_dir)
                if is_known or state.config_changed_ns == self._config_changed_ns()
            ]
            return max(states, key=lambda state: state.revision)

    def update(self, change: Callable[[SavedState], SavedState]) -> None:
        """Replace the state with what `change` makes of it. A failure to write raises nothing."""
        with self._lock:
            old = self.read()
            new = replace(
                change(old),
                data_dir=str(self._data_dir),
                config_changed_ns=self._config_changed_ns(),
            )
            if new == old and (self._data_dir / _NAMES[old.revision % 2]).exists():
                return
            self._written = new = replace(new, revision=old.revision + 1)
            text = encode_versioned(new, _FORMAT).encode()
            line = b"%08x%s\n" % (zlib.crc32(text), text)
            for folder in (self._data_dir, _spare_folder(self._config_path, create=True)):
                if folder:
                    with suppress(OSError), writing_in(folder):
                        _write(folder, new.revision, line)

    def _config_changed_ns(self) -> int | None:
        with suppress(OSError):
            return self._config_path.stat().st_mtime_ns if self._config_path else None
        return None


def spare_states(config_path: Path | None) -> list[SavedState]:
    """The spare copies of the state of the project that has this config file."""
    folder = _spare_folder(config_path)
    return list(_states_in(folder)) if folder else []


def _spare_folder(config_path: Path | None, create: bool = False) -> Path | None:
    if config_path is None or not hasattr(os, "geteuid"):
        return None
    with suppress(OSError):
        # systemd gives each start of a unit a new /tmp, and names a lasting folder instead.
        base = os.environ.get("CACHE_DIRECTORY", "").partition(":")[0] or tempfile.gettempdir()
        own = Path(base, f"driftd-{os.geteuid()}")
        if create:
            own.mkdir(0o700, exist_ok=True)
        # Another user could have made this folder first, to read or to plant a state.
        status = own.lstat()
        is_private = status.st_uid == os.geteuid() and not status.st_mode & 0o077
        if stat.S_ISDIR(status.st_mode) and is_private:
            return own / short_hash(os.path.normpath(config_path.absolute()))
    return None


def _states_in(folder: Path) -> Iterator[SavedState]:
    for name in _NAMES:
        with suppress(OSError, ValueError), (folder / name).open("rb") as file:
            line = file.readline().removesuffix(b"\n")
            if int(line[:8], 16) == zlib.crc32(line[8:]):
                yield decode_versioned(SavedState, line[8:], _FORMAT)


def _write(folder: Path, revision: int, line: bytes) -> None:
    for name in _NAMES:
        with suppress(OSError), (folder / name).open("ab") as file:
            if file.tell() < len(line) + _SPARE_BYTES // 2:
                file.write(b"\n" * (len(line) + _SPARE_BYTES - file.tell()))
    with (folder / _NAMES[revision % 2]).open("r+b") as file:
        if file.seek(0, os.SEEK_END) >= len(line):
            file.seek(0)
            file.write(line)
