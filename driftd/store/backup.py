"""Copy the database while it is in use, and put a copy back."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from driftd.core import InputError, one_line
from driftd.files import apply_normal_umask, shown_path, writing_in
from driftd.store.database import Database, literal
from driftd.store.duckdb_file import connect, read_everything
from driftd.store.locking import store_lock
from driftd.store.migrations import migrate, schema_version


def back_up(db: Database, path: Path) -> None:
    """Copy the database through DuckDB. A file copy would miss commits still in the log."""
    with writing_in(path.parent), TemporaryDirectory(prefix=".driftd-", dir=path.parent) as private:
        temporary = Path(private, "backup.duckdb")
        with db.session(write=True) as connection:
            connection.execute(
                f"ATTACH {literal(str(temporary))} AS copy (STORAGE_VERSION 'v1.4.0');"
                "COPY FROM DATABASE driftd TO copy; CHECKPOINT copy; DETACH copy"
            )
        # The backup holds replies and is outside the protected data folder, so it needs strict
        # permissions of its own.
        temporary.chmod(temporary.stat().st_mode & 0o660)
        apply_normal_umask(temporary, path.parent)
        temporary.replace(path)


def restore(db: Database, path: Path, old_copy: Path) -> None:
    """Replace the database with a backup. The current database is moved to `old_copy`."""
    if not path.is_file():
        raise InputError(f"{shown_path(path)} is not a usable backup: there is no such file")
    temporary = db.path.with_suffix(".new")
    with store_lock(db.path, db.lock_timeout_s):
        try:
            Path(f"{temporary}.wal").unlink(missing_ok=True)
            shutil.copyfile(path, temporary)
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            # The copy is what will be used, so the copy is what is checked.
            _require_whole(temporary, path)
            for suffix in (".wal", ""):
                if (old := Path(f"{db.path}{suffix}")).exists():
                    old.replace(f"{old_copy}{suffix}")
            temporary.replace(db.path)
        finally:
            temporary.unlink(missing_ok=True)


def _require_whole(copy: Path, backup: Path) -> None:
    tables = "SELECT table_name, column_name FROM duckdb_columns() WHERE NOT internal"
    try:
        with connect(copy, read_only=True) as connection, connect(":memory:") as expected:
            migrate(expected, 0, schema_version(connection, backup))
            missing = {*expected.execute(tables).fetchall()} - {
                *connection.execute(tables).fetchall()
            }
            read_everything(connection)
    except (duckdb.Error, UnicodeError) as error:
        problem = one_line(str(error).replace(str(copy), shown_path(backup)))
    else:
        if not missing:
            return
        problem = f"it lacks {'.'.join(min(missing))}"
    raise InputError(f"{shown_path(backup)} is not a usable backup: {problem}")
