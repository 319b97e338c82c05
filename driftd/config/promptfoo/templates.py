"""Render Nunjucks templates, in Jinja's sandbox.

A template with logic could loop for hours or fill the memory, so it runs in a process with limits.
"""

import json
import re
import resource
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jinja2 import ChainableUndefined, Template, TemplateError, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from driftd.checks import NoAnswerError, ProcessPool, RaisedError
from driftd.core import Json

DEADLINE_S, _DEADLINE_OF_ALL_S = 5.0, 120.0
MOST_CHARACTERS, _MOST_CHARACTERS_OF_ALL = 1_000_000, 200_000_000
_MOST_MEMORY = 2**30
_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_PLAIN = re.compile(r"\{\{ *([A-Za-z_]\w*) *\}\}")
_ENV = re.compile(r"""\benv(?:\.(\w+)|\[['"](\w+)['"]\])""")
# Nunjucks has these spellings from JavaScript. Quoted text is matched only to be left as it is.
_SPELLINGS = re.compile(r"""'[^']*'|"[^"]*"|[=!]==|\belseif\b|\bnull\b""")
_LOOP_OVER_PAIRS = re.compile(r"^(\{%-?\s*for\s+\w+\s*,\s*\w+\s+in\s)(.*?)(-?%\})$", re.DOTALL)
_IN_JINJA = {"===": "==", "!==": "!=", "elseif": "elif", "null": "none"}


class Templates:
    """Renders the templates of one config."""

    def __init__(self, variable: Callable[[str], str | None]) -> None:
        self._variable, self._pool = variable, ProcessPool(_limited_renderer)
        self._ends_at, self._characters = time.monotonic() + _DEADLINE_OF_ALL_S, 0

    def render(self, template: str, values: Mapping[str, Json]) -> str:
        """Raises ValueError if the template is wrong, or past a limit."""
        if "_conversation" in template:
            raise ValueError("tests share no `_conversation` here; write each turn into its test")
        if re.search(r"\{[{%#]", _PLAIN.sub("", template)):
            text = self._with_logic(template, values)
        else:
            size = sum(len(as_text(values.get(name))) for name in _PLAIN.findall(template))
            _require_short(size)
            text = _PLAIN.sub(lambda match: as_text(values.get(match[1])), template)
        self._characters += len(text)
        if self._characters > _MOST_CHARACTERS_OF_ALL or time.monotonic() > self._ends_at:
            raise ValueError("all templates together are too large or too slow; split the config")
        return text

    def _with_logic(self, template: str, values: Mapping[str, Json]) -> str:
        # A template sees only the variables that it names, so that each of those can be masked.
        names = {one or other for one, other in _ENV.findall(template)}
        env = {name: value for name in names if (value := self._variable(name))}
        try:
            text, problem = self._pool.call((template, {"env": env, **values}), DEADLINE_S)
        except (NoAnswerError, RaisedError):
            raise ValueError(
                f"the template takes over {DEADLINE_S:g} s, or too much memory"
            ) from None
        if problem:
            raise ValueError(f"the template cannot be rendered: {problem}")
        return str(text)

    def close(self) -> None:
        self._pool.retire()


def as_text(value: Json) -> str:
    """As JavaScript prints it, except that promptfoo prints an object as JSON.

    >>> as_text(True), as_text(2.0), as_text(["a", 1]), as_text({"a": None}), as_text(None)
    ('true', '2', 'a,1', '{"a":null}', '')
    """
    if isinstance(value, list) and not any(isinstance(each, dict) for each in value):
        return ",".join(map(as_text, value))
    if isinstance(value, bool | dict | list):
        return dump(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or isinstance(value, Undefined) else str(value)


def dump(value: Json, indent: int | None = None) -> str:
    separators = None if indent else (",", ":")
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=separators, default=str)


def _require_short(characters: int) -> None:
    if characters > MOST_CHARACTERS:
        raise ValueError(f"a template may give {MOST_CHARACTERS:,} characters at most")


class _List(list[Json]):
    def __bool__(self) -> bool:
        return True


class _Object(dict[str, Json]):
    def __bool__(self) -> bool:
        return True


def _as_in_javascript(value: Json) -> Json:
    """There an empty list or object is true."""
    if isinstance(value, dict):
        return _Object({key: _as_in_javascript(each) for key, each in value.items()})
    return _List(map(_as_in_javascript, value)) if isinstance(value, list) else value


def _pairs(value: Json) -> Json:
    return value.items() if isinstance(value, dict) else value


class _Nunjucks(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`order.items` is that key, and not Python's method."""
        if isinstance(obj, dict):
            return obj.get(attribute, self.undefined())
        if attribute == "length" and isinstance(obj, str | list):
            return len(obj)
        return super().getattr(obj, attribute)


def _limited_renderer() -> Callable[[str, dict[str, Json]], tuple[str, str]]:
    """Runs in the other process. The function returns the text, or else the problem."""
    with suppress(ValueError):  # macOS has no such limit. The deadline still holds there.
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    jinja = _Nunjucks(undefined=ChainableUndefined, finalize=as_text, keep_trailing_newline=True)
    jinja.filters |= {"dump": dump, "load": json.loads, "pairs": _pairs}

    @lru_cache(256)
    def compiled(template: str) -> Template:
        def respelled(tag: re.Match[str]) -> str:
            text = _SPELLINGS.sub(lambda word: _IN_JINJA.get(word[0], word[0]), tag[0])
            return _LOOP_OVER_PAIRS.sub(r"\1(\2) | pairs \3", text)

        return jinja.from_string(_TAG.sub(respelled, template))

    def render(template: str, values: dict[str, Json]) -> tuple[str, str]:
        pieces, size = [], 0
        try:
            for piece in compiled(template).generate(_as_in_javascript(values)):
                _require_short(size := size + len(piece))
                pieces.append(piece)
        except (TemplateError, ArithmeticError, TypeError, ValueError, RecursionError) as error:
            return "", str(error)[:200]
        return "".join(pieces), ""

    return render
