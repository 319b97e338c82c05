"""Read results from scores files and from other tools."""

from driftd.importers.admission import Admission
from driftd.importers.calls import call_result
from driftd.importers.column_names import OF_ONE_RESULT, ColumnNames
from driftd.importers.dates import DateOrder
from driftd.importers.score_columns import (
    columns_of,
    columns_of_rows,
    is_parquet,
    read_text_columns,
)
from driftd.importers.score_series import with_verdicts
from driftd.importers.scores import Scores
from driftd.importers.sources import NoHistoryError, Source, find_sources, read_runs

__all__ = [
    "OF_ONE_RESULT",
    "Admission",
    "ColumnNames",
    "DateOrder",
    "NoHistoryError",
    "Scores",
    "Source",
    "call_result",
    "columns_of",
    "columns_of_rows",
    "find_sources",
    "is_parquet",
    "read_runs",
    "read_text_columns",
    "with_verdicts",
]
