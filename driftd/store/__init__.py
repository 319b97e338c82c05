"""The database and the spool. Only this package uses SQL."""

from driftd.store.backup import back_up, restore
from driftd.store.database import is_store_fault
from driftd.store.imports import ImportResult
from driftd.store.locking import DAMAGED, StoreError, store_error
from driftd.store.score_files import export_scores, read_parquet
from driftd.store.series import Series
from driftd.store.sql_views import VIEWS, query
from driftd.store.state_file import DaySpending, SavedState, StateFile, spare_states
from driftd.store.store import Store

__all__ = [
    "DAMAGED",
    "VIEWS",
    "DaySpending",
    "ImportResult",
    "SavedState",
    "Series",
    "StateFile",
    "Store",
    "StoreError",
    "back_up",
    "export_scores",
    "is_store_fault",
    "query",
    "read_parquet",
    "restore",
    "spare_states",
    "store_error",
]
