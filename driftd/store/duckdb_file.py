"""Open a DuckDB file, check it, and mend what a crash in a checkpoint does to it."""

import logging
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import duckdb

_log = logging.getLogger(__name__)
SETTINGS: dict[str, Any] = {
    # DuckDB must not download extensions: driftd contacts only hosts that the config names.
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # So that DuckDB 1.4 and later can read the file.
    "storage_compatibility_version": "v1.4.0",
    "memory_limit": "512MB",
}
# The file has three headers and then blocks, each of which begins with its checksum.
_HEADERS_SIZE, _BLOCK_SIZE, _CHECKSUM_SIZE = 3 * 4096, 2**18, 8
# What DuckDB raises when it opens a damaged file.
UNREADABLE = duckdb.Error, UnicodeError, MemoryError


def connect(path: Path | str, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(str(path), read_only=read_only, config=SETTINGS)


def read_everything(connection: duckdb.DuckDBPyConnection) -> None:
    """Read every stored value. DuckDB notices a damaged or missing block only when it reads it."""
    for (table,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall():
        name = table.replace('"', '""')
        connection.execute(f'SELECT max(hash(COLUMNS(*))) FROM "{name}"').fetchall()


def mend_torn_block(path: Path) -> None:
    """Give a new checksum to the metadata block that a crash left half written, if there is one.

    A checkpoint overwrites metadata blocks in place, and a kill can end that write halfway. The
    checkpoint changes only their unused parts, so all that the file needs is still there. But the
    checksum is wrong, and DuckDB refuses the file for good. Any other damage is left as it is.
    """
    try:
        with connect(path, read_only=True) as connection:
            suspects = _metadata_offsets(connection)
    except UNREADABLE as error:
        suspects = [*map(int, re.findall(r"checksum \d+ in block at location (\d+)", str(error)))]
    # A user who may only read the file gets DuckDB's own error afterwards.
    with suppress(PermissionError), path.open("rb") as file:
        checksums = {offset: _checksums(file, offset) for offset in suspects}
        torn = [offset for offset, (stored, computed) in checksums.items() if stored != computed]
        if len(torn) != 1:
            return
        stored, computed = checksums[torn[0]]
        _overwrite(path, torn[0], computed)
        if _is_whole_with_metadata_at(path, torn[0]):
            _log.warning("a crash had interrupted a write to %s; it is mended", path)
        else:
            _overwrite(path, torn[0], stored)


def _metadata_offsets(connection: duckdb.DuckDBPyConnection) -> list[int]:
    blocks = connection.execute("SELECT block_id FROM pragma_metadata_info()").fetchall()
    return [_HEADERS_SIZE + block * _BLOCK_SIZE for (block,) in blocks]


def _checksums(file: BinaryIO, offset: int) -> tuple[bytes, bytes]:
    """The one that is stored, and the one that DuckDB computes from the block's 64-bit words."""
    import numpy as np

    block = os.pread(file.fileno(), _BLOCK_SIZE, offset).ljust(_BLOCK_SIZE, b"\0")
    words = np.frombuffer(block, "<u8", offset=_CHECKSUM_SIZE) * np.uint64(0xBF58476D1CE4E5B9)
    computed = 5381 ^ int(np.bitwise_xor.reduce(words))
    return block[:_CHECKSUM_SIZE], computed.to_bytes(_CHECKSUM_SIZE, "little")


def _overwrite(path: Path, offset: int, content: bytes) -> None:
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), content, offset)
        os.fsync(file.fileno())


def _is_whole_with_metadata_at(path: Path, offset: int) -> bool:
    with suppress(*UNREADABLE), connect(path, read_only=True) as connection:
        read_everything(connection)
        return offset in _metadata_offsets(connection)
    return False
