"""Attributes: named facts about one result, such as the model or the index that served it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice

from driftd.core.stored import stored_fields
from driftd.core.text import one_line
from driftd.core.values import Json

SERVED_MODEL, SYSTEM_FINGERPRINT = "served_model", "system_fingerprint"
UPSTREAM_HOST = "upstream_host"
MOST_ATTRIBUTES, _LONGEST_NAME, _LONGEST_VALUE = 16, 40, 100


@stored_fields("name value share level others was")
@dataclass(frozen=True)
class AttributeCause:
    """The value of an attribute that explains an incident."""

    name: str
    value: str
    # Since the onset: the share of results that have it, and the metric's level in those.
    share: float
    level: float
    # The level in the other results. If there are next to none, the value that it replaced.
    others: float | None = None
    was: str | None = None


def as_attributes(given: Mapping[Json, Json]) -> dict[str, str]:
    """Turn every value into text. One that is null or empty is left out."""
    return {
        str(name): value if isinstance(value, str) else json.dumps(value, default=str)
        for name, value in given.items()
        if value is not None and value != ""
    }


def bounded_attributes(given: Mapping[str, str], redact: Callable[[str], str]) -> dict[str, str]:
    """What is kept of them. Secrets are masked before anything is cut short."""
    return {
        one_line(redact(name), _LONGEST_NAME): one_line(redact(value), _LONGEST_VALUE)
        for name, value in islice(given.items(), MOST_ATTRIBUTES)
    }


def with_built_in(
    attributes: Mapping[str, str], served_model: str | None, fingerprint: str | None
) -> dict[str, str]:
    built_in = {SERVED_MODEL: served_model, SYSTEM_FINGERPRINT: fingerprint}
    return as_attributes(built_in) | dict(attributes)
