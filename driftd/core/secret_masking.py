"""Keep secrets out of every text that driftd logs, stores or sends."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Protocol
from urllib.parse import quote, unquote, unquote_plus, urlsplit

from driftd.core.text import storable

_MASK = "[secret]"
# Shorter secrets are not masked. A local server's key is often a word such as "none", and masking
# it would garble replies.
_SHORTEST_SECRET = 8
# A piece of a secret that reads like ordinary words must be this long to be masked.
_SHORTEST_PIECE_OF_WORDS = 12
_WORDS = re.compile(r"[\W_]*(?:[A-Z]?[a-z]+(?:[\W_]+|$))*")
_SEPARATORS = re.compile(r"""[\s;,&"'{}\[\]]+""")
_SECRET_NAME = re.compile("key|token|secret|pass|pwd|auth|sig|sess|sid|code|cred", re.IGNORECASE)
# These values also appear in the names of models, which must stay readable.
_PUBLIC_NAME = re.compile(r"(api[-_]?)?version|model|deployment", re.IGNORECASE)
_RANDOM = re.compile(r"[A-Za-z0-9]{16}|[0-9a-f]{8}-[0-9a-f]{4}-")


class Redactor:
    """Replaces every secret that was added to it, and any piece of one, with `[secret]`.

    Pieces are masked because servers, models and custom checks shorten what they repeat.

    >>> Redactor(["theme=midnight; session=k3Jx9QmW2pLz7Rt5"])("midnight: no session k3Jx9QmW2p")
    'midnight: no session [secret]'
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._whole: tuple[str, ...] = ()
        self._pieces: frozenset[str] = frozenset()
        # The first few characters of each secret, as they stand where a text was cut.
        self._cut_off: frozenset[str] = frozenset()
        # Matches text that has only the characters of the pieces. Only such text is searched.
        self._candidates: re.Pattern[str] | None = None
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        """Mask a key, a header's value or an address, and each value inside it."""
        if not secret.startswith(("http://", "https://")):
            self._remember([secret], _values_in(secret))
            return
        self._remember([secret], [])
        with suppress(ValueError):
            # A webhook's address is its password, and servers echo it in pieces.
            url = urlsplit(secret)
            steps = url.path.split("/")
            tokens = [step for step in steps if not _is_word(step)]
            self._remember([url.path, url.query, "" if url.query else steps[-1]], tokens)
            self.add_credentials_of(secret)

    def add_credentials_of(self, address: str) -> None:
        """Mask the user, password and tokens in an address that is not secret as a whole."""
        url = urlsplit(address)
        tokens = [step for step in url.path.split("/") if _RANDOM.search(step)]
        tokens += [value for pair in url.query.split("&") for value in _secrets_of_pair(pair)]
        if url.username or url.password:
            user, password = unquote(url.username or ""), unquote(url.password or "")
            # The server gets them in a Basic header, and may echo that.
            login = f"{user}:{password}"
            tokens += [login, password, b64encode(login.encode("latin-1", "replace")).decode()]
            tokens += [] if password and _is_word(user) else [user]
        self._remember([], tokens)

    def add_header(self, name: str, value: str) -> None:
        """Mask a header that is written in the config, if its name says that it is a secret."""
        if _SECRET_NAME.search(name):
            self.add(value)

    def __call__(self, text: str) -> str:
        for form in self._whole:
            text = text.replace(form, _MASK)
        if self._candidates:
            text = self._candidates.sub(lambda match: self._without_pieces(match[0]), text)
        if "…" in text:
            for start in sorted(self._cut_off, key=len, reverse=True):
                text = text.replace(start, f"{_MASK}…")
        return storable(text)

    def _remember(self, whole: Iterable[str], tokens: Iterable[str]) -> None:
        """`whole` is masked only where all of it stands, and `tokens` in pieces too."""
        forms = _spellings(tokens)
        self._whole = tuple(
            sorted({*self._whole, *_spellings(whole), *forms}, key=len, reverse=True)
        )
        self._cut_off |= {
            f"{form[:length]}…"
            for form in forms
            for length in range(4, _SHORTEST_PIECE_OF_WORDS)
            if length >= _SHORTEST_SECRET or not _is_word(form[:length])
        }
        self._pieces |= {piece for form in forms for piece in _pieces_of(form)}
        if letters := "".join(sorted({letter for piece in self._pieces for letter in piece})):
            self._candidates = re.compile(f"[{re.escape(letters)}]{{{_SHORTEST_SECRET},}}")

    def _without_pieces(self, text: str) -> str:
        kept, masked_to = [], -1
        for start in range(len(text) - _SHORTEST_SECRET + 1):
            for end in (start + _SHORTEST_PIECE_OF_WORDS, start + _SHORTEST_SECRET):
                if text[start:end] in self._pieces:
                    if start > masked_to:
                        kept += [text[max(masked_to, 0) : start], _MASK]
                    masked_to = max(masked_to, end)
                    break
        return "".join(kept) + text[max(masked_to, 0) :]


def _is_word(text: str) -> bool:
    return text.isalpha() and text.islower() and len(text) <= _SHORTEST_PIECE_OF_WORDS


def _values_in(secret: str) -> Iterator[str]:
    """The values in a header such as `Bearer KEY` or `a=1; b=2`. Servers echo them one by one."""
    parts = _SEPARATORS.split(secret)
    for part in parts:
        yield from _secrets_of_pair(part) if "=" in part.rstrip("=") else [part]
        yield from (value for value in part.split(":") if "=" not in value and not _is_word(value))
    if parts[0].lower() == "basic":
        with suppress(ValueError):
            login = b64decode(parts[-1]).decode()
            yield from (login, login.partition(":")[2])


def _secrets_of_pair(pair: str) -> list[str]:
    """What to mask of `name=value`. A short value is masked only together with its name."""
    name, _, value = pair.partition("=")
    if _PUBLIC_NAME.fullmatch(name) or (_is_word(value) and not _SECRET_NAME.search(name)):
        return []
    return [value] if len(value) >= _SHORTEST_SECRET else [pair]


def _spellings(secrets: Iterable[str]) -> set[str]:
    """Each secret as it is, and as URLs and JSON write it."""
    forms = {form for each in secrets for form in (each, unquote(each), unquote_plus(each))}
    forms = {form for form in forms if len(form) >= _SHORTEST_SECRET}
    forms |= {quote(form, safe="", errors="replace") for form in forms}
    return forms | {form.replace("/", "\\/") for form in forms}


def _pieces_of(token: str) -> Iterator[str]:
    for start in range(len(token) - _SHORTEST_SECRET + 1):
        if not _WORDS.fullmatch(short := token[start : start + _SHORTEST_SECRET]):
            yield short
        if start + _SHORTEST_PIECE_OF_WORDS <= len(token):
            yield token[start : start + _SHORTEST_PIECE_OF_WORDS]


class Secrets(Protocol):
    """Where providers and channels get their keys and other settings."""

    # Masks every secret that `require` has returned.
    redact: Redactor

    def find(self, name: str) -> str | None:
        """A setting that may be absent and is not secret, such as a base URL."""

    def for_own_code(self) -> Mapping[str, str]:
        """The environment for the user's own code. The secrets in it are masked from now on."""

    def require(self, name: str, owner: str) -> str:
        """A secret that `owner` cannot work without. Raises InputError if it is unset."""
