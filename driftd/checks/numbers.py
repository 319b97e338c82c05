"""The check on the last number in a reply, however it is typeset."""

import re
import unicodedata
from contextlib import suppress
from math import isclose, nan
from typing import Annotated

from pydantic import Field

from driftd.checks.base import CHECKS, Check, Graders
from driftd.core import Score, Transcript, as_read

_SUPERSCRIPTS = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+")
# Each way to typeset something, and its plain form.
_PLAIN = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\{,\}|,\\!", ","),
        (r"\\[,;: ]", " "),
        (r"\\[dt]?frac\s?\{(-?[\d.,]+)\}\s?\{([\d.,]+)\}", r" \1/\2"),
        (r"\^\{(-?\d+)\}", r"^\1"),
        (r"\\times|\\cdot|\u00d7|\u00b7", "x"),
        ("\u2044", "/"),
        ("\u066b", "."),
        ("\u066c", ","),
    )
]
_GROUPED = r"(?!0)(?:\d{1,3}(?:[,' ]\d{3})+|\d{1,2}(?:,\d\d)+,\d{3})(?!\d)"
# One comma is a decimal mark. Several are a list.
_DECIMAL_COMMA = r"(?<!\d,)\d+,\d+(?!,?\d)"
# A dot after a letter or another dot does not start a decimal (`Rs.8`).
_DIGITS = rf"{_GROUPED}(?:\.\d+|,\d\d?(?!\d))?|{_DECIMAL_COMMA}|\d+(?:\.\d+)?|(?<![.A-Za-z])\.\d+"
# A dash after a letter or digit is not a minus sign (`K-204`, `3-4`). An exponent or an index that
# belongs to a unit or a symbol is not a number (`m^2`, `CO2`).
_NUMBER = re.compile(
    r"\^-?\d+|(?<=[A-Za-z])_\{?\d+|(?P<other>\d+(?::\d\d)+|\d+(?:[/.]\d+){2,}|\d{4}-\d\d-\d\d)"
    r"|(?P<minus>(?<![A-Za-z\d])-[$€£]?)?(?<![A-Za-z\d])(?:(?P<whole>\d+) +(?=\d/\d))?"
    rf"(?P<digits>{_DIGITS})(?:(?:[eE]| ?[x*] ?10\^)(?P<tens>[-+]?\d+)"
    rf"|\^(?P<power>-?\d+)| ?/ ?(?P<divisor>{_DIGITS}))?"
)
Finite = Annotated[float, Field(allow_inf_nan=False)]


def last_number(text: str) -> tuple[str, float] | None:
    """The last number as it is written, and its value. A time or a date has NaN.

    >>> last_number("12 m²"), last_number("about 3/4.")
    (('12', 12.0), ('3/4', 0.75))
    """
    if not text.isascii():
        # Otherwise `10²` would become 102, `1½` would become 11/2, and a long dash a minus sign.
        text = _SUPERSCRIPTS.sub(r"^\g<0>", text).replace("\u2014", "; ")
        text = "".join(f" {c}" if "FRACTION" in unicodedata.name(c, "") else c for c in text)
        text = as_read(re.sub("[\u2080-\u2089]+", "", text))
    for pattern, plain in _PLAIN:
        text = pattern.sub(plain, text)
    found = [match for match in _NUMBER.finditer(text) if match["digits"] or match["other"]]
    return (found[-1][0], _value(found[-1])) if found else None


def _value(number: re.Match[str]) -> float:
    with suppress(ArithmeticError):
        if number["digits"]:
            value = float(f"{_plain(number['digits'])}e{number['tens'] or 0}")
            value = value ** float(number["power"] or 1) / float(_plain(number["divisor"] or "1"))
            return float((value + float(number["whole"] or 0)) * (-1 if number["minus"] else 1))
    return nan


def _plain(digits: str) -> str:
    whole = grouped[0] if (grouped := re.match(_GROUPED, digits)) else ""
    return re.sub(r"\D", "", whole) + digits[len(whole) :].replace(",", ".")


@CHECKS.register("number")
def number(expected: Finite, *, tolerance: Annotated[Finite, Field(ge=0)] = 0) -> Check:
    """The last number in the reply is this one, give or take `tolerance`."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        if (found := last_number(transcript.text)) is None:
            return Score.of(False, f"no number, expected {expected:g}")
        close = isclose(found[1], expected, rel_tol=1e-12, abs_tol=tolerance * (1 + 1e-9))
        return Score.of(close, f"got {found[0]}, expected {expected:.12g}")

    return check
