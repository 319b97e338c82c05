"""Read a judge's answer. When in doubt there is no verdict, and never a pass."""

import json
import re
from dataclasses import dataclass

from driftd.checks.structure import unfenced
from driftd.core import Json, one_line

_WORDS = {"true": True, "pass": True, "yes": True, "false": False, "fail": False, "no": False}
_VERDICT = re.compile(
    r"""(?:\bpass\\?["']?\s{0,9}:\s{0,9}\\?["']?(true|false)|\bverdict[\W_]{1,9}(pass|fail))(?![\w/|])""",
    re.IGNORECASE,
)
_OPENING_WORD = re.compile(r"[\W_]{0,9}(PASS|FAIL)(?:ED)?\b(?![/|]| or )")
_ONLY_WORD = re.compile(r"[\W_]{0,9}(pass|fail)[\W_]{0,9}(?:\n|$)", re.IGNORECASE)
_SCORE = re.compile(
    r"""\bscore\\?["']?\s{0,9}:\s{0,9}(-?\d{1,9}(?:\.\d+)?)(?![\d.]*\s*/)""", re.IGNORECASE
)


@dataclass(frozen=True)
class Verdict:
    """Either field is None if the judge did not give it, or gave it twice over and differently."""

    passed: bool | None
    score: float | None
    reason: str


def read_verdict(answer: str, graded_reply: str = "") -> Verdict:
    """
    >>> read_verdict("VERDICT: fail. It would pass with a date.").passed
    False
    """
    text = unfenced(answer)
    if (fields := _fields(text)) is not None:
        verdicts = {_WORDS.get(str(v).lower()) for key, v in fields if key in ("pass", "verdict")}
        scores = {_number(value) for key, value in fields if key == "score"}
        reason = next((str(value) for key, value in fields if key == "reason"), text)
        is_echo = text in graded_reply
    else:
        words = [a or b for a, b in _VERDICT.findall(text)]
        if opening := _OPENING_WORD.match(text) or _ONLY_WORD.match(text):
            words.append(opening[1])
        verdicts = {_WORDS[word.lower()] for word in words}
        scores, reason = {_number(value) for value in _SCORE.findall(text)}, text
        # Loose in prose, a verdict that the graded reply also holds may be a quotation.
        is_echo = bool(_VERDICT.search(graded_reply) or _SCORE.search(graded_reply))
    passed = next(iter(verdicts)) if len(verdicts) == 1 else None
    score = next(iter(scores)) if len(scores) == 1 else None
    if verdicts and passed is None:
        score = None
    if is_echo and passed is not False:
        passed = score = None
    return Verdict(passed, score, one_line(reason, 300))


def _fields(text: str) -> list[tuple[str, Json]] | None:
    """The top-level pairs, repeats and all, if the text is exactly one JSON object."""
    try:
        pairs = json.loads(text, object_pairs_hook=list) if text.startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return None if pairs is None else [(key.lower(), value) for key, value in pairs]


def _number(value: Json) -> float | None:
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
