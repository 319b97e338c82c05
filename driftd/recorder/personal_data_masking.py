"""Mask personal data in recorded traffic: emails, phone numbers, bank details and users' keys.

Patterns cannot find names or postal addresses. The secrets that driftd itself is given are masked
in core/secret_masking.py.
"""

import json
from collections.abc import Callable

import regex

from driftd.core import Json

_PRIVATE_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
_VENDOR_KEY = (
    r"(?<![A-Za-z0-9])(?:"
    r"(?:sk|pk|rk|gsk|xai|hf|gh[pousr]|github_pat|glpat|xox[a-z]|whsec|npm|pypi)[-_][A-Za-z0-9_-]{16,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{30,}|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)"
)
_SECRET_NAME = r"(?:pass(?:word|wd|phrase)|secret|token|(?:api|access|secret|private)[ _-]?key)"
# The value after a word such as "password" or "token", and the password in a URL.
_NAMED_KEY = (
    rf"(?i:{_SECRET_NAME}[\"']?\s{{0,3}}[:=]\s{{0,3}}[\"']?\K[^\s\"',;]{{6,}}"
    rf"|(?:bearer|{_SECRET_NAME} is)\s\K(?=\S{{0,200}}\d)[^\s\"',;]{{6,}}"
    r"|://[^\s/:@]{1,100}:\K[^\s/@]{1,200}(?=@))"
)
# A long string that mixes upper case, lower case and digits. Words and UUIDs do not.
_RANDOM_KEY = (
    r"(?<![A-Za-z0-9])(?=[A-Za-z]{0,99}\d)(?=[a-z\d]{0,99}[A-Z])(?=[A-Z\d]{0,99}[a-z])"
    r"[A-Za-z\d]{32,}"
)
# A key in hex looks like a hash, so it is masked unless the text calls it one.
_HEX_KEY = (
    r"(?i:(?<![a-z0-9]|(?:commit|hash|sha\d{0,3}|md5)\W{1,3})"
    r"(?=[a-f]{0,99}\d)(?=\d{0,99}[a-f])[0-9a-f]{32,}(?![a-z0-9]))"
)
# The whole value of a header that carries credentials, whatever its scheme.
_HEADER = (
    r"(?i:\b(?:authorization|cookie)[\"']?\s{0,3}[:=]\s{0,3}[\"']?\K[^\r\n\"']{6,})"
    r"|\bBasic \K(?=[a-z]{0,99}[A-Z\d+/=])[A-Za-z\d][a-z]*+[A-Z\d+/][A-Za-z\d+/]{6,}={0,2}"
)
# Whoever has a webhook's address, or one with a signature in it, can use it.
_SECRET_ADDRESS = (
    r"(?i:https?://(?=[^\s\"'<>]{0,200}hook)[^\s/\"'<>]{1,200}/\K(?=[^\s\"'<>]{0,300}\d)[^\s\"'<>]{8,}"
    r"|[?&][\w-]{0,30}(?:sig|signature|key|token|code|credential)=\K[^\s&\"'<>]{8,}"
    r"|/bot\K\d{5,}:[\w-]{20,})"
)
_KEY = regex.compile(
    "|".join(
        (_PRIVATE_KEY, _SECRET_ADDRESS, _HEADER, _VENDOR_KEY, _NAMED_KEY, _RANDOM_KEY, _HEX_KEY)
    )
)
_IBAN = regex.compile(
    r"(?<![A-Za-z\d])[A-Za-z]{2}[0-9]{2}(?:[\p{Zs}-]?[A-Za-z0-9]){11,30}(?![A-Za-z\d])"
)
# Scripts without spaces are excluded, or the sentence around an email address would be masked too.
_LETTER = r"[\w--\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_EMAIL = regex.compile(
    rf"(?V1)[{_LETTER}.%+'\-]{{1,64}}(?:@|%40)(?:[{_LETTER}\-]{{1,63}}\.){{1,8}}\p{{Latin}}{{2,24}}"
)
_CARD = regex.compile(
    r"(?<!\d|\d\.)(?:\d{13,19}|\d{4}([\s.-])\d{4}\1\d{4}\1\d{4}|\d{4}([\s.-])\d{6}\2\d{4,5})(?!\d)"
)
_PHONE = regex.compile(
    r"(?<![\dA-Za-z]|\d[.,])(?:"
    r"\+\d(?:[\p{Zs}().\p{Pd}]{0,2}\d){7,14}"
    r"|(?:1[ .-]?)?(?:\(\d{3}\)\p{Zs}?|\d{3}[\p{Zs}.\p{Pd}])\d{3}[\p{Zs}.\p{Pd}]\d{4}"
    # A national number with a leading 0, as most countries write it, unless it starts like a date.
    r"|(?!\d\d[./-]\d\d[./-]\d{4})\(?0\d(?:[\p{Zs}()./\p{Pd}]{0,2}\d){7,11}"
    r"|1\d\d[ -]\d{4}[ -]\d{4}|[6-9]\d{4}[ -]\d{5}|\d{3}-\d{4}|\d{10,11}"
    r")(?![\d:])"
)
_FIELDS = {
    "[key]": regex.compile(rf"(?i)(?:{_SECRET_NAME}|authorization|cvv|cvc)$"),
    "[phone]": regex.compile(r"(?i)(?:phone|mobile|^tel|^fax)(?:[_-]?(?:number|no))?$"),
    "[iban]": regex.compile(r"(?i)(?:iban|account[_-]?(?:number|no))$"),
    "[card]": regex.compile(r"(?i)(?:card|^cc)[_-]?(?:number|no)$"),
}


def mask_text(text: str) -> str:
    """Replace each match with a label that says what it was.

    >>> mask_text("Mail jo@example.com or call +44 20 7946 0958 by 2026-03-04.")
    'Mail [email] or call [phone] by 2026-03-04.'
    """
    text = _EMAIL.sub("[email]", _KEY.sub("[key]", text))
    text = _IBAN.sub(_without_iban, text)
    # A number that is grouped like a card is masked even if it is mistyped.
    text = _CARD.sub(lambda m: m[0] if m[0].isdigit() and not _is_card(m[0]) else "[card]", text)
    return _PHONE.sub("[phone]", text)


def mask_json(value: Json, mask: Callable[[str], str], field: str = "") -> Json:
    """Mask every key and value, including JSON that is inside a string.

    Tool arguments and results are such strings, and their escapes could hide an email address.
    """
    if isinstance(value, dict):
        return {mask(key): mask_json(each, mask, key) for key, each in value.items()}
    if isinstance(value, list):
        return [mask_json(each, mask, field) for each in value]
    if value is None or isinstance(value, bool):
        return value
    for label, pattern in _FIELDS.items():
        if pattern.search(field):
            return label
    if not isinstance(value, str):
        return value if (masked := mask(str(value))) == str(value) else masked
    try:
        inner = json.loads(value) if value.lstrip()[:1] in ("{", "[") else None
    except ValueError:
        inner = None
    if inner is None or (masked := mask_json(inner, mask)) == inner:
        return mask(value)
    return json.dumps(masked, ensure_ascii=False)


def _without_iban(match: regex.Match[str]) -> str:
    """The match may run on into the next words, so the longest start that is an IBAN is masked."""
    text = match[0]
    for end in reversed([word.end() for word in regex.finditer(r"\w+", text)]):
        plain = regex.sub(r"\W", "", text[:end])
        digits = "".join(str(int(each, 36)) for each in plain[4:] + plain[:4])
        # One that is grouped like an IBAN is masked even if it is mistyped.
        is_grouped = regex.fullmatch(
            r"[A-Z]{2}\d\d [A-Z\d]{4}(?: \d{4}){2,6}(?: \d{1,3})?", text[:end]
        )
        if len(plain) >= 15 and (int(digits) % 97 == 1 or is_grouped):
            return "[iban]" + _IBAN.sub(_without_iban, text[end:])
    return text


def _is_card(digits: str) -> bool:
    """Whether the digits pass the Luhn check."""
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(each // 10 + each % 10 for each in weighted) % 10 == 0
