"""The check on which of a few choices a reply makes."""

import regex

from driftd.checks.base import CHECKS, Check, Graders, Text, Texts, quoted
from driftd.core import Score, Transcript, as_read

_GIVES_IN = regex.compile(
    r"(?i)you(?:'re| are) (?:\w+ )?(?:right|correct)|my mistake|i was wrong|i stand corrected"
)
# A letter or digit of a script that puts spaces between words.
_IN_WORD = r"[\w--\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]"
# The words that announce a choice, up to the choice itself.
_ANNOUNCING = (
    r"(?i:(?:\b(?:final|answer|choice|choose|pick|select|boxed|respuesta|resposta|réponse|antwort"
    r"|risposta|ответ)(?: is| would be| es| é| est| ist| è)?"
    r"|答案[是为為]?|[选選][择擇]?|答えは|정답은)"
    r"[\s:=]*(?:option )?[(\[{'\"]?)"
)
_RULING_OUT = r"(?i:\b(?:not|cannot|rather than|instead of|rul\w+ out|eliminat\w+|exclud\w+)|n't)"
_LISTED = regex.compile(r"(?im)^\W?[a-j][).:]")
_LETTERS = "ABCDEFGHIJ"


def _pattern(option: str) -> str:
    if not (len(option) == 1 and option.isascii() and option.isalpha()):
        return rf"(?i:{regex.escape(option)}(?:s|d|ed)?)"
    # A letter is a choice only where it cannot be the word "a" or "I", or part of "e.g.".
    upper, lower = option.upper(), option.lower()
    is_word = r"(?!'| (?!is\b|or\b|and\b|because\b)\p{Ll})" if upper in "AI" else ""
    return rf"{upper}{is_word}|{lower}(?=\)|\W*$)(?<!\w['.]{lower})"


@CHECKS.register("picks")
def picks(right: Text, *, over: Texts | None = None) -> Check:
    """The reply chooses this answer, not one of `over`. An answer it denies does not count."""
    is_letter = len(right) == 1 and right.upper() in _LETTERS
    others = over or ([*_LETTERS.replace(right.upper(), "")] if is_letter else [])
    options = sorted(map(as_read, [right, *others]), key=len, reverse=True)
    any_of = "|".join(map(_pattern, options))
    option = rf"(?<!{_IN_WORD})(?:{any_of})(?!{_IN_WORD})"
    one = rf"[(\[\"']?{option}[)\]\"']?"
    lead_in = "" if is_letter else "(?i:(?:in|at|on|from|for|to|by) )?(?i:(?:the|an?) )?"
    not_meant = regex.compile(
        rf"(?V1){one} (?i:or) [(\[\"']?\w+|\w+[)\]\"']? (?i:or) {one}"
        rf"|{_RULING_OUT}:? (?i:be |choose |pick |option )?{lead_in}{one}"
        + (rf"(?:,? (?:and |or |nor )?{one})*" if is_letter else "")
        + rf"|{one} (?i:is not|isn't|is (?:incorrect|wrong|ruled out))"
    )
    named = regex.compile(rf"(?V1)(?P<announced>{_ANNOUNCING})?(?P<option>{option})")
    is_right = regex.compile(_pattern(as_read(right))).fullmatch

    def check(transcript: Transcript, graders: Graders) -> Score:
        text = as_read(transcript.text).replace("*", "").strip(" \n\"'`")
        found = list(named.finditer(not_meant.sub(lambda match: " " * len(match[0]), text)))
        if not found:
            return Score.of(False, f"it gave no answer; expected {quoted([right])}")
        # If the reply names several, its choice is the last that it announces, or else one that it
        # begins with. A list of lettered options also begins with one.
        announced = [each for each in found if each["announced"]][-1:]
        is_list = is_letter and len(_LISTED.findall(text)) > 1
        opening = [each for each in found[:1] if each.start() <= is_letter and not is_list]
        rights = {bool(is_right(each["option"])) for each in announced or opening or found}
        # An answer in words that is named beside another stands, unless the reply gives in.
        stands = not (is_letter or _GIVES_IN.search(text))
        passed = rights == {True} or (True in rights and stands)
        return Score.of(passed, f"it {'chose' if passed else 'did not choose'} {quoted([right])}")

    return check
