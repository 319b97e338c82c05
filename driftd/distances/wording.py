"""How far apart two replies are in their wording."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import fmean
from zlib import crc32

# A sketch is a set of this many bits. Each bit stands for countless words, so the text cannot be
# read back from it, and it may outlive the reply.
_BITS = 1024
# Only the start of a long reply is read. That bounds the work and keeps most bits unset, and one
# model's replies differ more from each other the longer they go on.
_MOST_CHARACTERS = 600
_DATE_WORDS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|[ap]m"
    "|(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun"
)
# Chinese, Japanese and Thai put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+(?:[-_][^\W{_UNSPACED}]+)*|[^\w\s.,:/+-]")
_VALUE = re.compile(rf".*\d.*|{_DATE_WORDS}")
_ANY_VALUE = b"0"


def sketch(reply: str) -> int:
    """The reply's words and pairs of words. Every date, number and id counts as the same word.

    >>> sketch("Order A-77 ships on Monday, 4 Jan.") == sketch("Order 5e1f ships on 2027-02-01.")
    True
    """
    text = unicodedata.normalize("NFKC", reply[:_MOST_CHARACTERS]).casefold()
    found = map(_counted_as, _WORD.findall(text))
    words = [word for before, word in pairwise([b"", *found]) if not word == before == _ANY_VALUE]
    parts = {*words, *map(b" ".join, pairwise(words))}
    return sum(1 << bit for bit in {crc32(each) % _BITS for each in parts})


@lru_cache(maxsize=4096)
def _counted_as(word: str) -> bytes:
    return _ANY_VALUE if _VALUE.fullmatch(word) else word.encode(errors="replace")


def wording_distance(reply: int, references: Sequence[int]) -> float:
    """The mean Jaccard distance. Its expected value is the same for any number of references."""
    return fmean(
        (reply ^ each).bit_count() / max((reply | each).bit_count(), 1) for each in references
    )
