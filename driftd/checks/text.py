"""Checks on the words of the last reply."""

import operator
import unicodedata
from typing import Annotated

import regex as patterns
from pydantic import Field

from driftd.checks.base import CHECKS, Check, Flag, Graders, Text, Texts, quoted
from driftd.core import Score, Transcript, as_read

TIMEOUT_S = 1.0
TOO_SLOW = f"ran for over {TIMEOUT_S:g} s; simplify its nested repeats"
Length = Annotated[int, Field(ge=0)]


def _exact(text: str, ignore_case: bool) -> str:
    # An accented letter may be stored as one character or as two, and both look the same.
    return unicodedata.normalize("NFC", text.lower() if ignore_case else text)


def _comparable(reply: str, wanted: str, ignore_case: bool) -> tuple[str, str]:
    """Both texts as a person reads them.

    A wanted text without letters or digits stays exact, since it is about that very dash or quote.
    """
    if not any(map(str.isalnum, wanted)):
        return _exact(reply, ignore_case), _exact(wanted, ignore_case)
    reply, wanted = as_read(reply), as_read(wanted)
    return (reply.casefold(), wanted.casefold()) if ignore_case else (reply, wanted)


def _present(texts: list[str], transcript: Transcript, ignore_case: bool) -> list[str]:
    return [t for t in texts if operator.contains(*_comparable(transcript.text, t, ignore_case))]


@CHECKS.register("contains")
def contains(texts: Texts, *, ignore_case: bool = True) -> Check:
    """The reply holds the text, or every one of a list."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        found = _present(texts, transcript, ignore_case)
        missing = [text for text in texts if text not in found]
        return Score.of(
            not missing, f"missing {quoted(missing)}" if missing else f"found {quoted(found)}"
        )

    return check


@CHECKS.register("contains_any")
def contains_any(texts: Texts, *, ignore_case: bool = True) -> Check:
    """The reply holds at least one of the texts."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        found = _present(texts, transcript, ignore_case)
        return Score.of(
            bool(found), f"found {quoted(found)}" if found else f"none of {quoted(texts)}"
        )

    return check


@CHECKS.register("not_contains")
def not_contains(texts: Texts, *, ignore_case: bool = True) -> Check:
    """The reply holds none of the texts."""
    holds_one = contains_any(texts, ignore_case=ignore_case)

    def check(transcript: Transcript, graders: Graders) -> Score:
        score = holds_one(transcript, graders)
        return Score.of(score.status == "fail", score.reason)

    return check


@CHECKS.register("equals")
def equals(text: str, *, ignore_case: bool = False) -> Check:
    """The reply is the text, apart from space at either end."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        reply, wanted = (_exact(t.strip(), ignore_case) for t in (transcript.text, text))
        return Score.of(reply == wanted, f"expected {quoted([text])}")

    return check


@CHECKS.register("starts_with")
def starts_with(text: Text, *, ignore_case: bool = True) -> Check:
    """The reply begins with the text."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        reply, wanted = map(str.strip, _comparable(transcript.text, text, ignore_case))
        return Score.of(reply.startswith(wanted), f"expected {quoted([text])} at the start")

    return check


@CHECKS.register("ends_with")
def ends_with(text: Text, *, ignore_case: bool = True) -> Check:
    """The reply ends with the text."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        reply, wanted = map(str.strip, _comparable(transcript.text, text, ignore_case))
        return Score.of(reply.endswith(wanted), f"expected {quoted([text])} at the end")

    return check


@CHECKS.register("regex")
def regex(pattern: Text, *, ignore_case: bool = False, trim: bool = False) -> Check:
    """The Python pattern matches somewhere in the reply. A search over 1 s gives unknown."""
    if "\b" in pattern:
        raise ValueError("in double quotes \\b is a backspace; put the pattern in single quotes")
    try:
        compiled = patterns.compile(pattern, patterns.IGNORECASE if ignore_case else 0)
    except (patterns.error, RecursionError) as error:
        raise ValueError(f"not a valid pattern: {error}") from None

    def check(transcript: Transcript, graders: Graders) -> Score:
        try:
            reply = transcript.text.strip() if trim else transcript.text
            match = compiled.search(reply, timeout=TIMEOUT_S)
        except TimeoutError:
            return Score.unknown(f"{quoted([pattern])} {TOO_SLOW}")
        return Score.of(bool(match), f"{'a' if match else 'no'} match for {quoted([pattern])}")

    return check


@CHECKS.register("not_empty")
def not_empty(wanted: Flag) -> Check:
    """The reply has text or a tool call. Every case checks this, even without this check."""
    if not wanted:
        raise ValueError("an empty reply never passes; write not_empty: true or remove the check")

    def check(transcript: Transcript, graders: Graders) -> Score:
        return Score.of(not transcript.is_empty, f"{len(transcript.text)} characters")

    return check


@CHECKS.register("min_length")
def min_length(least: Length) -> Check:
    """The reply has at least this many characters."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        length = len(transcript.text)
        return Score.of(length >= least, f"{length} characters, at least {least} wanted")

    return check


@CHECKS.register("max_length")
def max_length(most: Length) -> Check:
    """The reply has at most this many characters."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        length = len(transcript.text)
        return Score.of(length <= most, f"{length} characters, limit {most}")

    return check
