"""A case's variables, and how they fill the placeholders of a suite."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from driftd.core import map_texts, unknown_name
from driftd.files import (
    PLACEHOLDER,
    JsonText,
    Unquoted,
    Untyped,
    as_json,
    column_name,
    fill,
    value_at,
)

_NO_LOGIC = "templates have no logic or filters, so put the finished text in a variable"
_STATEMENT = re.compile(r"\{%-?\s*(?:if|for|set|include|macro)\b")


class Variables(Mapping[str, str]):
    """Gives the text for a name, or for a path such as `guest.name`."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, name: str) -> str:
        value = self._value(name)
        if isinstance(value, list | dict):
            return JsonText(json.dumps(as_json(value), ensure_ascii=False))
        if not isinstance(value, str | None):
            return Untyped(json.dumps(value))
        # Text that was quoted in its file can never stand for a number.
        return Untyped(value) if isinstance(value, Unquoted) else value or ""

    def _value(self, name: str) -> Any:
        # A table's columns match in any letter case, and with spaces or underscores.
        for key in (name, column_name(name)):
            if key in self._values:
                return self._values[key]
        root = root_of(name)
        if root == name or root not in self:
            raise KeyError(name)
        whole = self._value(root)
        try:
            return value_at(
                whole.readings[-1] if isinstance(whole, Untyped) else whole, name[len(root) :]
            )
        except LookupError:
            raise KeyError(name) from None

    def with_values(self, values: Mapping[str, Any]) -> "Variables":
        return Variables({**self._values, **values})

    def filled(self, template: Any, is_shared: bool = False) -> Any:
        """Fill every text in a value. Raises ValueError for a placeholder that has no value.

        A case's own text may be about templates. There, one that names no variable stays as it is.
        """

        def fill_text(text: str) -> str:
            names = PLACEHOLDER.findall(text)
            for name in names:
                if name not in self and (is_shared or root_of(name) in self):
                    owner = "the suite's template" if is_shared else "it"
                    hint = f" Note that {_NO_LOGIC}." if re.search(r"[|(+]", name) else ""
                    raise ValueError(
                        f"{owner} uses an {unknown_name('variable', name, self)}{hint}"
                    )
            if is_shared and _STATEMENT.search(text):
                raise ValueError(f"the suite's template has a {{% %}} block, but {_NO_LOGIC}")
            if (whole := PLACEHOLDER.fullmatch(text)) and whole[1] in self:
                return self[whole[1]]
            return fill(text, self) if names else text

        return map_texts(template, fill_text)


def root_of(name: str) -> str:
    """The variable that a placeholder begins with.

    >>> root_of("guest.name"), root_of("name | upper"), root_of("user question")
    ('guest', 'name', 'user question')
    """
    return re.split(r"[.\[|]", name)[0].strip()


def names_in(template: Any) -> set[str]:
    """The placeholders in every text of a value."""
    names: set[str] = set()
    map_texts(template, lambda text: names.update(PLACEHOLDER.findall(text)))
    return names
