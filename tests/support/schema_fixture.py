"""Save a database of the current schema as a fixture. Run it once for each new migration."""

import gzip
import os
import tempfile
from datetime import timedelta
from pathlib import Path

from driftd.core import Silence
from driftd.store import back_up
from driftd.store.migrations import MIGRATIONS
from tests.support.servers import Answer, Server
from tests.support.world import World, failing


def main():
    fixture = Path(__file__).absolute().parents[1] / f"fixtures/schema-{len(MIGRATIONS)}.duckdb.gz"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # The channel is down, so that the outbox has something in it.
        world = World(Server(None), Server(lambda _: Answer(503)))
        world.configure()
        world.advance(9, failing(0))
        world.advance(3, failing(6))
        world.store.incidents.silence(Silence("other", world.now + timedelta(days=9)))
        back_up(world.store.database, Path("copy.duckdb"))
        with fixture.open("xb") as file:
            file.write(gzip.compress(Path("copy.duckdb").read_bytes(), mtime=0))
        world.close()


if __name__ == "__main__":
    main()
