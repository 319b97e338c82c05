"""Short connections to the DuckDB file, one process at a time.

DuckDB refuses a second process outright, so driftd's own processes queue on a lock file. They
pass a gate first and hold it while they wait, which keeps a busy one from starving the others.
"""

import json
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock, Timeout

from driftd.core import DriftdError, InputError, Json, one_line, shown_path
from driftd.store.migrations import MIGRATIONS

FILE_NAME = "driftd.duckdb"
_POLL_S = 0.02
_LONGEST_HOLD_S = 0.5
SETTINGS: dict[str, Any] = {
    # driftd contacts only what the config names.
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # So that DuckDB 1.4 and later can read the file.
    "storage_compatibility_version": "v1.4.0",
    "memory_limit": "512MB",
}


class StoreError(DriftdError):
    """The store cannot be used just now. Nothing in it has been harmed."""


class Database:
    def __init__(self, data_dir: Path, patience_s: float = 20) -> None:
        self.path, self.patience_s = data_dir / FILE_NAME, patience_s
        self._turn = threading.RLock()
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._held, self._looked_at = ExitStack(), 0.0
        self._in_transaction = self._is_current = False
        self._shapes: dict[str, str] = {}

    @contextmanager
    def session(self, write: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
        """Hold the file. Sessions nest, and the outermost one decides whether they may write.

        Another process may come between two transactions of one session.
        """
        with self._turn:
            if self._connection:
                yield self._connection
                return
            try:
                with self._held:
                    self._connection = self._held.enter_context(self._connect(write))
                    yield self._connection
            except (duckdb.OperationalError, duckdb.FatalException, OSError) as error:
                problem = one_line(str(error), 400)
                raise StoreError(f"cannot use {shown_path(self.path)}: {problem}") from None
            finally:
                self._connection = None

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
            self._let_others_in()

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self.session() as connection:
            rows = connection.execute(sql, [_stored(each) for each in parameters]).fetchall()
        return [
            tuple(v.replace(tzinfo=UTC) if type(v) is datetime else v for v in row) for row in rows
        ]

    def columns(self, sql: str, *parameters: object) -> list[Any]:
        """A numpy array for each column."""
        with self.session() as connection:
            return [
                *connection.execute(sql, [_stored(p) for p in parameters]).fetchnumpy().values()
            ]

    def change(self, sql: str, *parameters: object) -> None:
        with self.session(write=True) as connection:
            connection.execute(sql, [_stored(each) for each in parameters])

    def insert(self, table: str, rows: Sequence[Mapping[str, Json]]) -> None:
        """As one JSON text, which is a hundred times faster than a statement per row."""
        if not rows:
            return
        text = json.dumps(rows, default=lambda moment: str(_stored(moment)), allow_nan=False)
        with self.session(write=True):
            if table not in self._shapes:
                columns = self.rows(f"DESCRIBE {table}")
                self._shapes[table] = json.dumps([{name: kind for name, kind, *_ in columns}])
            self.change(
                f"INSERT INTO {table} SELECT row.* FROM (SELECT unnest(from_json(?, ?)) AS row)",
                text,
                self._shapes[table],
            )

    def _let_others_in(self) -> None:
        """Between the transactions of a long session, so that `status` need not wait it out."""
        if time.monotonic() - self._looked_at < _LONGEST_HOLD_S:
            return
        try:
            with FileLock(self.path.with_name("gate.lock"), timeout=0, mode=0o660):
                pass
        except Timeout:
            self._held.close()
            self._connection = self._held.enter_context(self._connect(write=True))
        self._looked_at = time.monotonic()

    @contextmanager
    def _connect(self, write: bool) -> Iterator[duckdb.DuckDBPyConnection]:
        if not write and not self.path.exists():
            # Reading a project that has never run leaves nothing behind.
            with connect(":memory:") as connection:
                _migrate(connection, 0)
                yield connection
            return
        deadline = time.monotonic() + self.patience_s
        with self.locked():
            if not self.path.exists():
                self._create()
            if not self._is_current:
                self._upgrade(deadline)
            with self._open(write, deadline) as connection:
                self._looked_at = time.monotonic()
                yield connection

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep driftd's other processes away from the file."""
        deadline = time.monotonic() + self.patience_s
        self.path.parent.mkdir(parents=True, exist_ok=True)

        def wait_for(name: str) -> Any:
            lock = FileLock(self.path.with_name(name), mode=0o660)
            return lock.acquire(max(deadline - time.monotonic(), 0), poll_interval=_POLL_S)

        with ExitStack() as held:
            try:
                with wait_for("gate.lock"):
                    held.enter_context(wait_for("store.lock"))
            except Timeout:
                raise StoreError(
                    f"another driftd is holding {shown_path(self.path)}; try again"
                ) from None
            yield

    def _open(self, write: bool, deadline: float) -> Any:
        while True:
            try:
                return connect(self.path, read_only=not write)
            except duckdb.IOException as error:
                if "lock" not in str(error).lower():
                    raise
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"another program has {shown_path(self.path)} open; close it, and query "
                        f"an export instead. DuckDB says: {one_line(str(error), 300)}"
                    ) from None
                time.sleep(5 * _POLL_S)

    def _create(self) -> None:
        """Built aside, so that a crash cannot leave a file that is half a database."""
        draft = self.path.with_suffix(".new")
        for leftover in (draft, draft.with_suffix(".new.wal")):
            leftover.unlink(missing_ok=True)
        with connect(draft) as connection:
            _migrate(connection, 0)
            connection.execute("CHECKPOINT")
        draft.replace(self.path)

    def _upgrade(self, deadline: float) -> None:
        with self._open(False, deadline) as connection:
            version = schema_version(connection, self.path)
        if version < len(MIGRATIONS):
            with self._open(True, deadline) as connection:
                _migrate(connection, version)
        self._is_current = True


def connect(path: Path | str, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(str(path), read_only=read_only, config=SETTINGS)


def schema_version(connection: duckdb.DuckDBPyConnection, path: Path) -> int:
    try:
        [(version,)] = connection.execute("SELECT max(version) FROM schema_versions").fetchall()
    except duckdb.CatalogException:
        raise InputError(f"{shown_path(path)} is not a driftd database") from None
    if version > len(MIGRATIONS):
        raise InputError(
            f"{shown_path(path)} was written by a newer driftd (schema {version}; this one knows "
            f"{len(MIGRATIONS)}). It has not been touched. Upgrade driftd to use it."
        )
    return int(version)


def _migrate(connection: duckdb.DuckDBPyConnection, version: int) -> None:
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.execute(
            "BEGIN; CREATE TABLE IF NOT EXISTS schema_versions (version INTEGER);"
            f"{script}; INSERT INTO schema_versions VALUES ({number}); COMMIT"
        )


def _stored(value: object) -> object:
    return value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) else value
