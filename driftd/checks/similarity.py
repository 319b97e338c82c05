"""Measure how similar two texts are. None of the measures notices that "not" reverses a meaning."""

import unicodedata
from collections.abc import Sequence
from math import hypot
from typing import Literal

import regex

from driftd.checks.base import CHECKS, Check, Graders, Share, Text
from driftd.core import CallError, CheckSpec, Score, Transcript

_MARKS = regex.compile(r"[\p{P}\p{S}\s\ufeff]+")
_UNSPACED = regex.compile(
    r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+)"
)


def normalize(text: str) -> str:
    """Lower case, with punctuation, symbols and runs of space turned into one space.

    >>> normalize("Don't pay $5.50_now")
    'don t pay 5 50 now'
    """
    return _MARKS.sub(" ", unicodedata.normalize("NFC", text.lower())).strip()


def jaccard(a: str, b: str) -> float:
    """Divide the number of shared words by the number of all words.

    In scripts that have no spaces, pairs of characters take the place of words.

    >>> jaccard("the cat sat", "The cat ran!"), jaccard("你好世界", "你好世间")
    (0.5, 0.5)
    """
    first, second = _tokens(a), _tokens(b)
    return len(first & second) / len(first | second) if first or second else 1.0


def cosine(a: Sequence[float], b: Sequence[float]) -> float:
    """The cosine of the angle between two vectors. It is 0 if one is zero or their sizes differ."""
    if len(a) != len(b) or not (norms := hypot(*a) * hypot(*b)):
        return 0.0
    return max(-1.0, min(1.0, float(sum(x * y for x, y in zip(a, b, strict=True)) / norms)))


def _tokens(text: str) -> set[str]:
    tokens: set[str] = set()
    for index, piece in enumerate(_UNSPACED.split(normalize(text))):
        pairs = (piece[i : i + 2] for i in range(max(len(piece) - 1, 1)))
        tokens.update(pairs if index % 2 else piece.split())
    return tokens


@CHECKS.register("similar")
def similar(
    reference: Text,
    *,
    method: Literal["normalized", "jaccard", "cosine"] = "jaccard",
    threshold: Share = 0.75,
) -> Check:
    """The reply is similar to the reference. The value is watched as `similarity`."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        if method == "normalized":
            same = normalize(transcript.text) == normalize(reference)
            return Score.of(same, f"{'equal to' if same else 'differs from'} the reference")
        if method == "jaccard" or not transcript.text.strip():
            value = jaccard(transcript.text, reference)
        else:
            try:
                value = cosine(*graders.embed([transcript.text, reference]))
            except CallError as error:
                return Score.unknown(f"the embedder failed: {error}")
        reason = f"similarity {value:.2f}, at least {threshold:g} wanted"
        return Score("pass" if value >= threshold - 1e-9 else "fail", reason, "similarity", value)

    return check


def needs_embedder(spec: CheckSpec) -> bool:
    return spec.options.get("method") == "cosine"
