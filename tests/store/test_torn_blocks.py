"""A kill in a checkpoint can leave a block of the file half written."""

from pathlib import Path

import pytest

from driftd.store import StoreError
from driftd.store.database import Database

HEADERS, BLOCK, PAGE = 3 * 4096, 2**18, 4096
FILE, LOG = Path("driftd.duckdb"), Path("driftd.duckdb.wal")


def interrupted_checkpoint(tables):
    """The file and the log before a checkpoint, and the file after it."""
    db = Database(Path())
    with db.session(write=True):
        for number in range(tables):
            db.change(f"CREATE TABLE t{number} AS SELECT random() AS value FROM range(500)")
    with db.session(write=True):
        for number in range(tables):
            db.change(f"INSERT INTO t{number} VALUES (1)")
        before, log = FILE.read_bytes(), LOG.read_bytes()
    return before, log, FILE.read_bytes()


def blocks_in_use(kind):
    sql = {"metadata": "pragma_metadata_info()", "data": "pragma_storage_info('t0')"}[kind]
    rows = Database(Path()).rows(f"SELECT DISTINCT block_id FROM {sql} WHERE block_id >= 0")
    return [HEADERS + block * BLOCK for (block,) in rows]


@pytest.mark.parametrize("tables", [1, 100])
def test_no_commit_is_lost_wherever_the_write_of_a_block_ends(tables, caplog):
    before, log, after = interrupted_checkpoint(tables)
    FILE.write_bytes(before)
    for start in blocks_in_use("metadata"):
        for end in (start + pages * PAGE for pages in (1, 20, 50)):
            FILE.write_bytes(before[:start] + after[start:end] + before[end:])
            LOG.write_bytes(log)
            db = Database(Path())
            db.prove_writable()
            db.prove_readable()

            assert db.rows(f"SELECT count(*) FROM t{tables - 1}") == [(501,)]
    assert "it is mended" in caplog.text


@pytest.mark.parametrize("kind", ["metadata", "data"])
def test_other_damage_is_refused_and_left_as_it_is(kind):
    before, log, _ = interrupted_checkpoint(1)
    FILE.write_bytes(before)
    start = blocks_in_use(kind)[0] + 8
    size = {"metadata": BLOCK - 8, "data": 1}[kind]
    flipped = bytes(byte ^ 255 for byte in before[start : start + size])
    FILE.write_bytes(damaged := before[:start] + flipped + before[start + size :])
    LOG.write_bytes(log)

    with pytest.raises(StoreError, match="checksum"):
        Database(Path()).prove_readable()
    assert FILE.read_bytes() == damaged
