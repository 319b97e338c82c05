"""A project's stored state, behind one object."""

import os
from pathlib import Path
from tempfile import TemporaryFile

from driftd.core import History
from driftd.store.database import Database, is_store_fault
from driftd.store.histories import load_history
from driftd.store.imports import Imports
from driftd.store.inbox import Inbox
from driftd.store.incidents import IncidentsTable
from driftd.store.outbox import Outbox, ProblemOutbox
from driftd.store.runs import RunsTable
from driftd.store.series import Series, SeriesTable
from driftd.store.spool import Spool
from driftd.store.state_file import StateFile
from driftd.store.waiting import Waiting


class Store:
    """A project's database, spool and state file.

    Each call opens its own connection. To share one, wrap calls in `session` or `transaction`.
    """

    def __init__(
        self, data_dir: Path, lock_timeout_s: float = 20, config_path: Path | None = None
    ) -> None:
        """With `config_path`, the state file has a spare copy outside the data folder."""
        self.state = StateFile(data_dir, config_path)
        self.problem_outbox = ProblemOutbox(self.state)
        self.database = database = Database(data_dir, lock_timeout_s)
        self.session, self.transaction = database.session, database.transaction
        self.series, self.runs = SeriesTable(database), RunsTable(database)
        self.incidents, self.outbox = IncidentsTable(database), Outbox(database, self.state)
        self.spool, self.imports = Spool(data_dir), Imports(database)
        self.inbox = Inbox(data_dir)
        self.waiting = Waiting(database, self.inbox)

    def history(self, series: Series, first_run: int = 0, stop: int | None = None) -> History:
        return load_history(self.database, series, first_run, stop)

    def store_spooled_runs(self) -> int:
        """Move finished runs and the inbox into the database, and say how many runs there were.

        A run that cannot be stored, although the database works, is set aside. Otherwise it would
        hold up every later run.
        """
        with self.session(write=True):
            self.waiting.take_inbox()
            waiting = self.spool.waiting()
            for run in waiting:
                try:
                    self.runs.add(run)
                except Exception as error:
                    if is_store_fault(error):
                        raise
                    self.spool.set_aside(run, error)
                else:
                    self.spool.remove(run)
        return len(waiting)

    def prove_room(self, size: int) -> None:
        """Raise OSError unless the data folder has room for this many more bytes."""
        with TemporaryFile(dir=self.database.path.parent) as file:
            # Random bytes need room even on a file system that compresses.
            file.write(os.urandom(size))
