"""Signs are cheap metrics that are taken from every reply, such as whether it is empty.

In real incidents they showed the problem before pass rates did.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from driftd.checks.refusal import has_refused
from driftd.core import RUNS_TO_LEARN, Result, Transcript, is_blank, text_of

# Letters whose Unicode names begin with these words belong to no particular script.
_SHARED = {
    "MODIFIER",
    "MATHEMATICAL",
    "MICRO",
    "MASCULINE",
    "FEMININE",
    "INFORMATION",
    "SUPERSCRIPT",
}
# Japanese mixes these scripts in one sentence, so they count as one.
_SAME_WRITING = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "IDEOGRAPHIC": "CJK"}


def signs_of(transcript: Transcript) -> dict[str, float]:
    last, calls = transcript.last, transcript.tool_calls
    is_blocked = last.ending == "blocked"
    signs = {
        "refused": has_refused(last),
        "empty": transcript.is_empty and last.ending not in ("blocked", "malformed"),
        "truncated": last.ending == "truncated",
        "blocked": is_blocked,
        "fenced": "```" in last.text or "\n~~~" in f"\n{last.text}",
        "tool_calls": bool(calls),
        "malformed_arguments": last.ending == "malformed" or any(c.parsed is None for c in calls),
    }
    amounts = {
        "latency_s": transcript.latency_s,
        "cost_usd": transcript.cost_usd,
        "output_tokens": transcript.tokens("output"),
        "reasoning_tokens": transcript.tokens("reasoning"),
        "first_token_s": last.first_token_s,
    }
    # Tokens say the same where there are any, and one change should be one incident.
    if amounts["output_tokens"] is None and not is_blank(last.text):
        amounts["reply_length"] = len(last.text)
    return {name: float(value) for name, value in (signs | amounts).items() if value is not None}


def unprompted_scripts(transcript: Transcript) -> tuple[str, ...]:
    """The writing systems in the reply that the case's own input does not use."""
    asked = (text_of(m.get("content")) for m in transcript.messages if m["role"] != "assistant")
    return tuple(sorted(_scripts([transcript.text]) - _scripts(asked)))


def _scripts(texts: Iterable[str]) -> set[str]:
    return {script for character in set().union(*texts) if (script := _script(character))}


@cache
def _script(character: str) -> str | None:
    if not character.isalpha():
        return None
    # A letter's name begins with its script: THAI CHARACTER KO KAI.
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "").replace("-", " ")
    script = unicodedata.name(character, "").partition(" ")[0], name.partition(" ")[0]
    return None if _SHARED & set(script) else _SAME_WRITING.get(script[1], script[1])


def with_new_script_sign(
    result: Result, usual: frozenset[str], earlier_runs: int
) -> tuple[Result, frozenset[str]]:
    """Mark a reply that uses a script which its case did not use in its first runs.

    Returns the result and the case's usual scripts. The usual scripts are fixed after the first
    runs. Otherwise a script that appears because of a fault would be learned as normal.
    """
    if result.scripts is None:
        return result, usual
    if earlier_runs < RUNS_TO_LEARN:
        usual = usual.union(result.scripts)
    sign = {"new_script": float(not usual.issuperset(result.scripts))}
    return replace(result, metrics={**result.metrics, **sign}), usual


def could_show_caching(results: Sequence[Result]) -> list[Result]:
    """Return the results whose response id and time can be used to detect a cache.

    If an earlier run had the same id and time, the response was cached. Some servers put the same
    id and time on replies to different cases. That proves nothing, so those results are left out.
    """
    cases = defaultdict(set)
    for result in results:
        cases[result.stamp].add(result.case)
    return [result for result in results if result.stamp and len(cases[result.stamp]) == 1]
