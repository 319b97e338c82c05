"""Frozen types to JSON and back. A field that is added needs a default, or old data won't open."""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def encode(value: object, kind: Any = None) -> str:
    kind = kind or type(value)
    return _adapter(kind).dump_json(value).decode()


def decode(kind: type[T], text: str | bytes) -> T:
    value: T = _adapter(kind).validate_json(text)  # type: ignore[arg-type]
    return value
