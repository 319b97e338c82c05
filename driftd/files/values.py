"""Values from users' files. They are kept as text until a schema says which type they have."""

import ast
import json
import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator

from driftd.core import Json, map_texts

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?")
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(\d{1,2}|\d{4,})$")
_WORDS = {"true": True, "false": False, "null": None, "~": None}


class Unquoted(str):
    """An unquoted YAML scalar. As text it stays `no` or `1.10`; as JSON it may be a number."""


class Untyped(str):
    """A table's cell, or a variable that fills a whole value. It may stand for more than text."""

    @property
    def readings(self) -> list[Json]:
        """The text, and the JSON value that it spells, if any.

        >>> Untyped("12,5").readings, Untyped("TRUE").readings, Untyped("007").readings
        (['12,5', 12.5], ['TRUE', True], ['007'])
        """
        value = _typed(Unquoted(_DECIMAL_COMMA.sub(r"\1.\2", self)))
        if self.startswith(("[", "{")):
            # The second reader is for a list as Python prints it, which is what pandas writes.
            for read in (json.loads, ast.literal_eval):
                with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                    return [str(self), json.loads(json.dumps(read(self)))]
        return [str(self)] if isinstance(value, str) else [str(self), value]


class JsonText(Untyped):
    """A variable that is a list or a mapping, written as JSON."""


def as_json(value: Any) -> Json:
    """Give unquoted scalars their JSON types, for fields whose schema only the provider knows.

    >>> as_json([Unquoted("0.2"), Unquoted("no"), Unquoted("010"), "7", Unquoted("True")])
    [0.2, 'no', '010', '7', True]
    """
    return map_texts(value, _typed)


def _typed(text: str) -> Json:
    if not isinstance(text, Unquoted):
        return text
    return json.loads(text) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), str(text))


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def as_object(value: Any) -> Json:
    return value.readings[-1] if isinstance(value, Untyped) else as_json(value)


def value_at(value: Json, path: str) -> Json:
    """Follow a path such as `lines.0.total` or `$.lines[0].total`. Raises LookupError.

    >>> value_at({"a": [{"b": 1}], "c.d": 2}, "a[-1].b"), value_at({"c.d": 2}, "c.d")
    (1, 2)
    """
    steps = re.findall(r"[^.\[\]]+", re.sub(r"^\$(?=[.\[]|$)", "", path))
    while steps:
        if isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", steps[0]):
            value = value[int(steps.pop(0))]
        elif isinstance(value, dict):
            # A key may itself hold dots, so the shortest one that exists is taken.
            sizes = (n for n in range(1, len(steps) + 1) if ".".join(steps[:n]) in value)
            size = next(sizes, 1)
            value, steps = value[".".join(steps[:size])], steps[size:]
        else:
            raise LookupError(path)
    return value


# An annotation for a list whose single item may be written without brackets.
OneOrMore = BeforeValidator(_as_list)
JsonObject = Annotated[dict[str, Json], BeforeValidator(as_object)]
