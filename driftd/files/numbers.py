"""Parse numbers as people write them, with a decimal point or a decimal comma.

All numbers in a column must use the same mark. A column that could be read both ways is refused.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import isfinite, nan
from typing import Any, Literal

from pydantic import BeforeValidator, ValidationError

from driftd.core import LARGEST_VALUE
from driftd.files.values import Unquoted

DecimalMark = Literal["point", "comma"]
_WORDS = dict.fromkeys(("true", "pass", "passed", "yes"), 1.0)
_WORDS |= dict.fromkeys(("false", "fail", "failed", "no"), 0.0)
# How programs and spreadsheets write a value that they do not have.
_MISSING = {"nan", "-nan", "na", "n/a", "<na>", "null", "none", "nil", "undefined", "\\n", "-"}
_MISSING |= {"#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{decimal}]\d*)?(e[-+]?\d+)?", re.ASCII
    )
    for mark, decimal, group in (("point", ".", ","), ("comma", ",", "."))
}
_HOW_TO_WRITE = "write it with nothing between thousands, and a point before any decimals"


class ValueFormatError(ValueError):
    """A number or date is invalid or ambiguous. `text` is the value as it was written."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(problem)
        self.text = text


def read_numbers(texts: Sequence[str], mark: DecimalMark | None = None) -> list[float]:
    """Parse a column. A blank or N/A is NaN, `85%` is 0.85, and TRUE or pass is 1."""
    fix = "say which mark is the decimal one with --decimal comma or --decimal point"
    mark = mark or _decimal_mark(texts, fix)
    return [_number(text, mark) for text in texts]


def respelled(texts: Sequence[str]) -> list[str]:
    """Rewrite numbers with a decimal point and no thousands separator. Other text is not changed.

    >>> respelled(["12,5", "1.200", "85%", "n/a"])
    ['12.5', '1200', '85%', 'n/a']
    """
    mark = _decimal_mark(texts, _HOW_TO_WRITE)
    if other := next((text for text in texts if _only_mark(text) not in (None, mark)), None):
        problem = f'the number "{other}" has another decimal mark than the numbers above it'
        raise ValueFormatError(other, f"{problem}; use one throughout")

    def plain(text: str) -> str:
        is_number = "%" not in text and _NUMBER[mark].fullmatch(_bare(text))
        return _with_point(_bare(text), mark) if is_number else text

    return [*map(plain, texts)]


def with_decimal_comma(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Call a validator, and also accept a decimal comma, as in `2,5`, where it wants a number."""
    if not isinstance(value, str):
        return validate(value)
    try:
        typed = validate(value)
    except ValidationError as error:
        if error.errors()[0]["type"] not in ("float_parsing", "int_parsing"):
            raise
        if "%" in value:
            fix = "write it without the %"
            raise ValueError(f'"{value:.60}" could be a share or a count; {fix}') from None
        # Text that is not Unquoted came from a table. There only the whole column can show which
        # decimal mark is used.
        if not isinstance(value, Unquoted):
            raise
        return validate(respelled([value])[0])
    if type(typed) is int and re.fullmatch(r"[1-9]\d{0,2}\.000", value):
        raise ValueFormatError(value, f'the number "{value}" is ambiguous; {_HOW_TO_WRITE}')
    return typed


def _as_share(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    [text] = respelled([value.strip().removesuffix("%")])
    with suppress(ValueError):
        return float(text) / (100 if "%" in value else 1)
    return value


# An annotation for a number that may also be written as `85%`.
OrPercent = BeforeValidator(_as_share)


def _with_point(bare: str, mark: DecimalMark) -> str:
    return bare.replace(",", "") if mark == "point" else bare.replace(".", "").replace(",", ".")


def _bare(text: str) -> str:
    return re.sub(
        r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))", "", text.strip(" \t\xa0\u202f%$").lower()
    ).replace("\u2212", "-")


def _only_mark(text: str) -> DecimalMark | None:
    """The only decimal mark with which the text is a number.

    None if both marks work, or neither.
    """
    point, comma = (bool(_NUMBER[mark].fullmatch(_bare(text))) for mark in ("point", "comma"))
    if point == comma:
        return None
    return "point" if point else "comma"


def _decimal_mark(texts: Sequence[str], fix: str) -> DecimalMark:
    if not (with_comma := [text for text in texts if "," in text]):
        return "point"
    for text in texts:
        if mark := _only_mark(text):
            return mark
    text = with_comma[0]
    if not _NUMBER["point"].fullmatch(_bare(text)):
        return "point"
    raise ValueFormatError(text, f'the number "{text}" is ambiguous; {fix}')


def _number(text: str, mark: DecimalMark) -> float:
    value = nan
    if mark == "point" and "_" not in text:
        with suppress(ValueError):
            value = float(text)
    if not isfinite(value):
        bare = _bare(text)
        if not text.strip() or bare in _WORDS or bare in _MISSING:
            return _WORDS.get(bare, nan)
        if _NUMBER[mark].fullmatch(bare) and any(map(str.isdigit, bare.partition("e")[0])):
            value = float(_with_point(bare, mark)) / (100 if "%" in text else 1)
    if not abs(value) <= LARGEST_VALUE:
        fix = "correct it, or leave it blank if the result is unknown"
        raise ValueFormatError(text, f'the value "{text:.60}" is not a usable number; {fix}')
    return value
