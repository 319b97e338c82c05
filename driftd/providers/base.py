"""What a provider is, and how it reads JSON whose shape cannot be relied on."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

from driftd.core import Json, Registry, Reply, Request, Secrets, Target
from driftd.net import HttpClient


class Provider(Protocol):
    """Sends one request to a model or an application, and returns the reply."""

    def complete(self, request: Request) -> Reply:
        """Raises CallError when there is no reply to grade."""


@runtime_checkable
class Embedder(Protocol):
    """A provider that can also turn texts into vectors."""

    def embed(self, texts: Sequence[str]) -> list[list[float]]: ...


# A factory raises InputError if the target lacks something, such as its key.
PROVIDERS: Registry[Callable[[Target, HttpClient, Secrets], Provider]] = Registry("provider")


@runtime_checkable
class Closable(Protocol):
    """A provider that holds something other than HTTP connections, such as a process."""

    def close(self) -> None:
        """End every call that is under way, and refuse further ones."""


def count_of(value: Json) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def name_of(value: Json) -> str | None:
    return value[:200] if isinstance(value, str) and value else None


def object_of(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def objects_in(value: Json) -> list[dict[str, Json]]:
    return [*map(object_of, value)] if isinstance(value, list) else []
