"""Parse the entries under `asserts:`, in each of the forms in which a check may be written."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from driftd.checks import CHECKS, options_of, takes_number, validated
from driftd.config.document import Document, Location
from driftd.config.suite_schema import Name
from driftd.core import CheckSpec, unknown_name
from driftd.files import PLACEHOLDER

_TITLE = TypeAdapter[str](Name)
_EXAMPLE = 'expected a check such as "- contains: refund"'


def read_checks(
    document: Document, entries: Iterable[tuple[int, Any]], at: Location
) -> tuple[CheckSpec, ...]:
    specs: list[CheckSpec] = []
    for index, entry in entries:
        with document.errors_at((*at, index)):
            specs += checks_in(entry)
    return tuple(specs)


def checks_in(entry: Any) -> list[CheckSpec]:
    """Parse one entry. Raises ValueError if it is not valid.

    An entry is `name`, `{name: value}`, `{type: name, value: value}` or `{not: entry}`. The `{name:
    value}` form may also hold options, or several checks. Any mapping may have a `name`.
    """
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, dict) or not entry:
        raise ValueError(_EXAMPLE)
    if "name" in entry and len(entry) > 1:
        title = _TITLE.validate_python(entry["name"])
        unnamed = {key: value for key, value in entry.items() if key != "name"}
        return [replace(spec, title=title) for spec in checks_in(unnamed)]
    if entry.keys() == {"not"}:
        if len(inner := checks_in(entry["not"])) != 1:
            raise ValueError('"not" takes one check')
        return [replace(inner[0], negated=not inner[0].negated)]
    if "type" in entry:
        # `weight` is accepted and ignored. It has no effect in PromptSeal either.
        options = {k: v for k, v in entry.items() if k not in ("type", "value", "weight")}
        named = {str(entry["type"]): entry.get("value")}
    else:
        first = next(iter(entry))
        named = {k: v for k, v in entry.items() if CHECKS.find(k)} or {first: entry[first]}
        options = {key: value for key, value in entry.items() if key not in named}
    allowed = {name: options_of(name) for name in named}
    known = {option for each in allowed.values() for option in each}
    if unknown := options.keys() - known:
        raise ValueError(
            unknown_name("check or option", min(unknown), [*known, *dict(CHECKS.items())])
        )
    return [
        validated(CheckSpec(name, value, {k: v for k, v in options.items() if k in allowed[name]}))
        for name, value in named.items()
    ]


def numeric_placeholders(entry: Any) -> set[str]:
    """The placeholders that are the whole value of a numeric check: `number: "{{ answer }}"`."""
    if not isinstance(entry, dict):
        return set()
    values = {str(entry["type"]): entry.get("value")} if "type" in entry else entry
    matches = (PLACEHOLDER.fullmatch(str(v)) for name, v in values.items() if takes_number(name))
    return {match[1] for match in matches if match} | numeric_placeholders(entry.get("not"))
