"""A target's address and credentials, which all HTTP providers share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit, urlunsplit

from driftd.core import CallError, InputError, Json, Secrets, Target
from driftd.net import ADDRESS_VARIABLE, HttpClient, Response, is_http_url
from driftd.providers.failures import raise_for_failure
from driftd.providers.key_command import KeyCommand

# People often give the address of one call as the base address.
_CALL_PATH = re.compile(r"/(chat/completions|responses|embeddings|messages)/*$")


@dataclass(frozen=True)
class Preset:
    """A vendor's default address, the variable that holds its key, and the header for that key."""

    base_url: str | None
    key_env: str | None
    key_header: str = "Authorization"


class Endpoint:
    """Posts to one target, with its key."""

    def __init__(self, target: Target, preset: Preset, http: HttpClient, secrets: Secrets) -> None:
        owner = f'target "{target.name}"'
        self.url, self._http = _address(target, preset, secrets, owner), http
        self._timeout_s, self._redact = target.timeout_s, secrets.redact
        for header, value in target.headers.items():
            secrets.redact.add_header(header, value)
        self.headers = dict(target.headers)
        self._key_command = None
        if target.api_key_command:
            self._key_command = KeyCommand(target.api_key_command, target.folder, secrets.redact)
        elif key_env := target.api_key_env or self._usual_key_env(target, preset, secrets):
            scheme = "Bearer " if preset.key_header == "Authorization" else ""
            self.headers[preset.key_header] = scheme + secrets.require(key_env, owner)
        for header, name in target.headers_env.items():
            self.headers[header] = secrets.require(name, owner)
        # A key may also be part of the address.
        address = urlsplit(self.url)
        self._has_key = bool(self.headers or self._key_command or address.username or address.query)

    def _usual_key_env(self, target: Target, preset: Preset, secrets: Secrets) -> str | None:
        if preset.key_header in target.headers:
            return None
        # If the config replaces the vendor's address, the vendor's key is not sent there unasked.
        if not preset.key_env or (preset.base_url and (target.base_url or target.url_env)):
            return None
        is_needed = self.url == preset.base_url or secrets.find(preset.key_env)
        return preset.key_env if is_needed else None

    def url_of(self, path: str) -> str:
        parts = urlsplit(self.url)
        return urlunsplit(parts._replace(path=_CALL_PATH.sub("", parts.path).rstrip("/") + path))

    def post(self, url: str, body: Json, headers: Mapping[str, str] | None = None) -> Response:
        """`headers` take the place of the target's own."""

        def send(key: str | None) -> Response:
            sent = {**self.headers, **(headers or {})}
            sent |= {"Authorization": f"Bearer {key}"} if key else {}
            response = self._http.post_json(url, body, sent, self._timeout_s)
            raise_for_failure(response, self._redact, self._has_key)
            if key and self._key_command:
                self._key_command.confirm(key)
            return response

        if self._key_command is None:
            return send(None)
        key = self._key_command.key()
        try:
            return send(key)
        except CallError as error:
            if error.failure != "key" or (fresh := self._key_command.key(rejected=key)) == key:
                raise
        return send(fresh)


def _address(target: Target, preset: Preset, secrets: Secrets, owner: str) -> str:
    """Find where the target is called. Any credentials in the address are masked from now on."""
    url: str | None
    if target.url_env:
        url, source = secrets.require(target.url_env, owner), target.url_env
    elif target.base_url:
        url = ADDRESS_VARIABLE.sub(lambda match: secrets.require(match[1], owner), target.base_url)
        source = " and ".join(ADDRESS_VARIABLE.findall(target.base_url)) or "base_url"
    else:
        override = f"{target.provider.upper()}_BASE_URL"
        url, source = secrets.find(override) or preset.base_url, f"base_url, or {override},"
    if not url or not is_http_url(url):
        fix = f"Set {source} to an address that begins with http:// or https://."
        raise InputError(f"{owner} has no usable address. {fix}")
    secrets.redact.add_credentials_of(url)
    return url
