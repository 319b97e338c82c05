"""Read the files that people write, and write driftd's own files safely."""

from driftd.files.atomic_writes import replacing, write_atomically
from driftd.files.changes import Sources, depends_on, depends_on_file, recording_sources
from driftd.files.numbers import (
    DecimalMark,
    OrPercent,
    ValueFormatError,
    read_numbers,
    respelled,
    with_decimal_comma,
)
from driftd.files.permissions import apply_normal_umask, writing_in
from driftd.files.placeholders import PLACEHOLDER, fill
from driftd.files.reading import error_in, read_bytes, read_text, reading, shown_path
from driftd.files.schema import EnvName, KeyProblem, Schema
from driftd.files.tables import (
    FORMULA_START,
    Column,
    Columns,
    NoHeaderError,
    column_name,
    open_text,
    read_json_lines,
    read_table,
    split_tags,
    without_formula_guard,
)
from driftd.files.values import (
    JsonObject,
    JsonText,
    OneOrMore,
    Unquoted,
    Untyped,
    as_json,
    as_object,
    value_at,
)

__all__ = [
    "FORMULA_START",
    "PLACEHOLDER",
    "Column",
    "Columns",
    "DecimalMark",
    "EnvName",
    "JsonObject",
    "JsonText",
    "KeyProblem",
    "NoHeaderError",
    "OneOrMore",
    "OrPercent",
    "Schema",
    "Sources",
    "Unquoted",
    "Untyped",
    "ValueFormatError",
    "apply_normal_umask",
    "as_json",
    "as_object",
    "column_name",
    "depends_on",
    "depends_on_file",
    "error_in",
    "fill",
    "open_text",
    "read_bytes",
    "read_json_lines",
    "read_numbers",
    "read_table",
    "read_text",
    "reading",
    "recording_sources",
    "replacing",
    "respelled",
    "shown_path",
    "split_tags",
    "value_at",
    "with_decimal_comma",
    "without_formula_guard",
    "write_atomically",
    "writing_in",
]
