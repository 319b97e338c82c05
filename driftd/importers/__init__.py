"""Read results that were made elsewhere."""

from driftd.importers.score_files import SCORE_COLUMNS, is_parquet, read_text_columns
from driftd.importers.scores import Scores
from driftd.importers.spellings import DateOrder, DecimalMark

__all__ = ["SCORE_COLUMNS", "DateOrder", "DecimalMark", "Scores", "is_parquet", "read_text_columns"]
