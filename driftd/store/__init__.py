"""Everything that is kept. Only this package speaks SQL."""

from driftd.store.backup import back_up, restore
from driftd.store.database import StoreError
from driftd.store.parquet import read_parquet
from driftd.store.store import Store

__all__ = ["Store", "StoreError", "back_up", "read_parquet", "restore"]
