"""Values read from users' files. They stay as typed until something says what they are."""

import hashlib
import json
import re
from typing import Annotated, Any

from pydantic import BeforeValidator

Json = Any
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?")
_WORDS = {"true": True, "false": False, "null": None, "~": None}


class Unquoted(str):
    """A bare YAML scalar. As text it stays `no` or `1.10`; as JSON it may be a number."""


def as_json(value: Any) -> Json:
    """Type bare scalars as JSON would, for fields whose shape only the provider knows.

    >>> as_json([Unquoted("0.2"), Unquoted("no"), Unquoted("010"), "7", Unquoted("True")])
    [0.2, 'no', '010', '7', True]
    """
    if isinstance(value, dict):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [as_json(each) for each in value]
    if not isinstance(value, Unquoted):
        return value
    return json.loads(value) if _NUMBER.fullmatch(value) else _WORDS.get(value.lower(), str(value))


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


# For annotations: one item may be written without its list.
OneOrMore = BeforeValidator(_as_list)
JsonObject = Annotated[dict[str, Json], BeforeValidator(as_json)]


def digest(value: Json, length: int = 12) -> str:
    """A short name for a value that is the same on every machine."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]
