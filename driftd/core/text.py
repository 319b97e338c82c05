"""Make text from outside, such as a model's reply, safe to store and to show."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATES = re.compile("[\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace lone surrogates. JSON can carry them, but no database or file accepts them."""
    return _SURROGATES.sub("\ufffd", text)


def printable(text: str) -> str:
    """Replace the characters that would control a terminal or reorder a line."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, most: int = 200) -> str:
    """The text on one printable line of at most `most` characters.

    >>> one_line("two\\nlines, and more", 12)
    'two lines,…'
    """
    line = printable(" ".join(text[: 20 * most].split()))
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_blank(text: str) -> bool:
    """Whether a reader would see nothing.

    >>> is_blank(" \\u200b\\n"), is_blank("0")
    (True, False)
    """
    return not text.strip() or (not text.isascii() and not as_read(text).strip())


def as_read(text: str) -> str:
    """The text as a person reads it: nothing invisible, and one form of each space, dash and quote.

    >>> as_read("don\\u2019t\\u202fre\\u2011book, Zo\\u200be")
    "don't re-book, Zoe"
    """
    if text.isascii():
        return text
    plain = {ord(each): _plain_form()(each) for each in set(text) if not each.isascii()}
    return unicodedata.normalize("NFKC", text.translate(plain))


@cache
def _plain_form() -> Callable[[str], str]:
    import regex

    classes = [
        (regex.compile(pattern), plain)
        for pattern, plain in (
            (r"[\p{Cf}\p{Default_Ignorable_Code_Point}]", ""),
            (r"[\p{Zs}\N{BRAILLE PATTERN BLANK}]", " "),
            (r"\p{Dash}", "-"),
            (r"[\u2018-\u201b\u2039\u203a\u00b4\u02b9\u02bb\u02bc\u2032\uff07]", "'"),
            (r"\p{Quotation_Mark}", '"'),
        )
    ]
    return lambda each: next((plain for kind, plain in classes if kind.match(each)), each)
