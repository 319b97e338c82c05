"""Short connections to the DuckDB file, one process at a time."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from driftd.core import Json, one_line
from driftd.files import shown_path
from driftd.store.duckdb_file import UNREADABLE, connect, mend_torn_block, read_everything
from driftd.store.locking import (
    DAMAGED,
    LockedError,
    StoreError,
    is_awaited,
    store_error,
    store_lock,
)
from driftd.store.migrations import is_outdated, migrate, schema_version

FILE_NAME = "driftd.duckdb"
_POLL_S = 0.05
_LONGEST_HOLD_S = 0.5
# DuckDB needs about ten times a JSON text's size in memory to parse it.
_BATCH_CHARACTERS = 4_000_000
_NO_MEMORY = re.compile("Out of Memory|(failed to|could not) (allocate|pin)")
# Errors that are about the file or the disk, and not about the data of any one monitor.
STORE_FAULTS = (
    StoreError,
    OSError,
    duckdb.IOException,
    duckdb.TransactionException,
    duckdb.FatalException,
    duckdb.InternalException,
    duckdb.SerializationException,
)


class Database:
    """The DuckDB file. It is opened for each session, so that other processes can use it too."""

    def __init__(self, data_dir: Path, lock_timeout_s: float = 20) -> None:
        self.path, self.lock_timeout_s = data_dir / FILE_NAME, lock_timeout_s
        self._thread_lock = threading.RLock()
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._held, self._checked_at = ExitStack(), 0.0
        self._kept_open_count = 0
        self._in_session = self._in_transaction = False
        self._may_write = self._is_on_file = False
        self._current_inode: int | None = None
        self._column_types: dict[str, str] = {}

    @contextmanager
    def session(self, write: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
        """Lock the file and connect. Sessions nest; the outermost decides if they may write.

        Another process may use the file between two transactions of one session.
        """
        with self._thread_lock:
            if self._in_session and self._connection:
                yield self._connection
                return
            try:
                with ExitStack() as ending:
                    ending.callback(self._close)
                    if write and not self._may_write:
                        self._close()
                    self._in_session = True
                    yield self._connection or self._reconnect(write)
                    if self._kept_open_count and self._is_on_file and not is_awaited(self.path):
                        ending.pop_all()
            except (duckdb.Error, OSError) as error:
                if is_store_fault(error) or isinstance(error, duckdb.OperationalError):
                    raise store_error(self.path, error) from None
                raise
            finally:
                self._in_session = False

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Let many short sessions share a connection, whose cache speeds them up.

        They run several times faster. Other threads can still use the database between sessions,
        and the connection is closed as soon as another process waits for the file.
        """
        ended = threading.Event()

        def close_when_awaited() -> None:
            while not ended.wait(_POLL_S):
                with self._thread_lock, suppress(OSError):
                    if self._connection and is_awaited(self.path):
                        self._close()

        with self._thread_lock:
            self._kept_open_count += 1
        threading.Thread(target=close_when_awaited, name="store", daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            with self._thread_lock:
                self._kept_open_count -= 1
                if not self._in_session:
                    self._close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.session(write=True) as connection:
            if self._in_transaction:
                yield
                return
            connection.execute("BEGIN")
            self._in_transaction = True
            try:
                yield
                connection.execute("COMMIT")
            except BaseException:
                with suppress(duckdb.Error):
                    connection.execute("ROLLBACK")
                raise
            finally:
                self._in_transaction = False
            self._yield_to_waiting_process()

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self.session() as connection:
            return [*map(_in_utc, _execute(connection, sql, parameters).fetchall())]

    def named_rows(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        """Each row as a dictionary, keyed by column name."""
        with self.session() as connection:
            found = _execute(connection, sql, parameters)
            names = [column[0] for column in found.description]
            return [dict(zip(names, _in_utc(row), strict=True)) for row in found.fetchall()]

    def columns(self, sql: str, *parameters: object) -> list[Any]:
        """A numpy array for each column."""
        with self.session() as connection:
            return [*_execute(connection, sql, parameters).fetchnumpy().values()]

    def change(self, sql: str, *parameters: object) -> None:
        with self.session(write=True) as connection:
            _execute(connection, sql, parameters)

    def insert(self, table: str, rows: Sequence[Mapping[str, Json]]) -> None:
        """Insert rows as JSON texts, which is 100 times faster than a statement per row."""
        if not rows:
            return
        with self.transaction():
            if table not in self._column_types:
                columns = self.rows(f"DESCRIBE {table}")
                self._column_types[table] = json.dumps([{name: kind for name, kind, *_ in columns}])
            sql = f"INSERT INTO {table} SELECT row.* FROM (SELECT unnest(from_json(?, ?)) AS row)"
            for text in _batches(rows):
                self.change(sql, text, self._column_types[table])

    def prove_writable(self) -> None:
        """Raise StoreError unless a commit, and a checkpoint after it, reach the disk."""
        with self.session(write=True) as connection:
            connection.execute("UPDATE schema_versions SET version = version; CHECKPOINT")

    def prove_readable(self) -> None:
        with self.session() as connection:
            read_everything(connection)

    def _yield_to_waiting_process(self) -> None:
        """Release the file between two transactions of a long session, if a process waits.

        Without this, `driftd status` would have to wait for the whole session to end.
        """
        if time.monotonic() - self._checked_at < _LONGEST_HOLD_S:
            return
        if is_awaited(self.path):
            self._reconnect(write=True)
        self._checked_at = time.monotonic()

    def _reconnect(self, write: bool) -> duckdb.DuckDBPyConnection:
        self._close()
        self._connection, self._may_write = self._held.enter_context(self._connect(write)), write
        return self._connection

    def _close(self) -> None:
        self._connection = None
        self._held.close()

    @contextmanager
    def _connect(self, write: bool) -> Iterator[duckdb.DuckDBPyConnection]:
        if not write and not self.path.exists():
            # Use an empty database in memory, so that reading a project that has never run creates
            # no file.
            with connect(":memory:") as connection:
                migrate(connection, 0)
                self._is_on_file = False
                yield connection
            return
        deadline = time.monotonic() + self.lock_timeout_s
        with store_lock(self.path, self.lock_timeout_s):
            if not self.path.exists():
                self._create()
            elif self._log_path.exists():
                # The log is left only if the last writer did not finish its checkpoint.
                mend_torn_block(self.path)
            # The file may have been replaced, perhaps by an older one, since it was last opened.
            if (inode := self.path.stat().st_ino) != self._current_inode:
                self._upgrade(deadline)
                self._current_inode = inode
            with self._open(write, deadline) as connection:
                self._checked_at, self._is_on_file = time.monotonic(), True
                yield connection

    def _open(self, write: bool, deadline: float) -> Any:
        while True:
            try:
                return connect(self.path, read_only=not write)
            except UNREADABLE as error:
                if not re.search(r"\block\b", str(error), re.IGNORECASE):
                    raise self._cannot_open(error) from None
                if time.monotonic() > deadline:
                    raise LockedError(
                        f"another program has {shown_path(self.path)} open; close it, and query "
                        f"an export instead. DuckDB says: {one_line(str(error), 300)}"
                    ) from None
                time.sleep(_POLL_S)

    def _cannot_open(self, error: Exception) -> StoreError:
        problem = store_error(self.path, error)
        if isinstance(error, duckdb.OperationalError) and problem.cause != DAMAGED:
            return problem
        fix = "Put a backup in its place with `driftd restore`"
        if self._log_path.exists():
            fix += f", or move {shown_path(self._log_path)} away to give up the latest commits"
        return StoreError(f"{str(problem).rstrip('.')}. {fix}.", DAMAGED)

    @property
    def _log_path(self) -> Path:
        return Path(f"{self.path}.wal")

    def _create(self) -> None:
        """Build the database under a temporary name, so a crash cannot leave half of one."""
        temporary = self.path.with_suffix(".new")
        for leftover in (temporary, temporary.with_suffix(".new.wal")):
            leftover.unlink(missing_ok=True)
        with connect(temporary) as connection:
            migrate(connection, 0)
            connection.execute("CHECKPOINT")
        # The log of a database that has gone must not be replayed into the new one.
        with suppress(FileNotFoundError):
            self._log_path.replace(self.path.with_name(f"orphaned-{os.urandom(4).hex()}.wal"))
        temporary.replace(self.path)
        self._current_inode = self.path.stat().st_ino

    def _upgrade(self, deadline: float) -> None:
        with self._open(False, deadline) as connection:
            version = schema_version(connection, self.path)
        if is_outdated(version):
            with self._open(True, deadline) as connection:
                migrate(connection, version)


def is_store_fault(error: Exception) -> bool:
    """Whether the error is about the file or the disk, and not about the data at hand."""
    if isinstance(error, duckdb.TransactionException) and _NO_MEMORY.search(str(error)):
        return False
    # DuckDB reports a wrong checksum with its base class.
    return isinstance(error, STORE_FAULTS) or type(error) is duckdb.Error


def _batches(rows: Sequence[Mapping[str, Json]]) -> Iterator[str]:
    """The rows as JSON arrays of a bounded size."""
    text = json.dumps(rows, default=lambda moment: str(_stored(moment)), allow_nan=False)
    if len(text) <= _BATCH_CHARACTERS or len(rows) == 1:
        yield text
        return
    size = max(len(rows) * _BATCH_CHARACTERS // (2 * len(text)), 1)
    del text
    for start in range(0, len(rows), size):
        yield from _batches(rows[start : start + size])


def _execute(connection: duckdb.DuckDBPyConnection, sql: str, parameters: Sequence[object]) -> Any:
    return connection.execute(sql, [*map(_stored, parameters)])


def _in_utc(row: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(each.replace(tzinfo=UTC) if type(each) is datetime else each for each in row)


def _stored(value: object) -> object:
    return value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) else value


def literal(text: str) -> str:
    """Quote a text as an SQL string, for the few statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
