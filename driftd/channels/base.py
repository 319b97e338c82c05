"""What a channel is, and what several of them share."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

from driftd.core import (
    Alert,
    CallError,
    DeliveryError,
    InputError,
    Model,
    Registry,
    Secrets,
    Section,
    digest,
    one_line,
)
from driftd.net import HttpClient, host_of, is_http_url

TIMEOUT_S = 15


class Channel(Protocol):
    # Validates the channel's entry in driftd.yaml.
    Options: ClassVar[type[Model]]
    # A digest of where alerts go.
    destination: str

    def __init__(self, name: str, options: Any, http: HttpClient, secrets: Secrets) -> None:
        """Raises InputError if a secret is missing."""

    def send(self, alert: Alert) -> None:
        """Raises DeliveryError."""


CHANNELS: Registry[type[Channel]] = Registry("channel")


class SecretUrl:
    """An address that is itself the password."""

    def __init__(self, variable: str, owner: str, http: HttpClient, secrets: Secrets) -> None:
        self._url, self._http, self._redact = secrets.require(variable, owner), http, secrets.redact
        if not is_http_url(self._url):
            raise InputError(
                f"{variable} must hold an address that begins with https:// or http://"
            )
        self.digest = digest(self._url)

    def send(
        self, method: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        sent = {**({"Content-Type": "application/json"} if body else {}), **(headers or {})}
        try:
            response = self._http.send(method, self._url, body, sent, TIMEOUT_S)
        except CallError as error:
            raise DeliveryError(str(error)) from None
        if not 200 <= response.status < 300:
            said = one_line(self._redact(response.text), 120)
            is_permanent = response.status < 500 and response.status not in (408, 425, 429)
            message = f"{host_of(self._url)} answered HTTP {response.status}: {said}".rstrip(": ")
            raise DeliveryError(message, is_permanent, response.retry_after_s)


def without_mentions(text: str) -> str:
    """A zero-width space keeps `@channel` in a case's name from pinging anyone."""
    return text.replace("@", "@\u200b")


def section_text(section: Section) -> str:
    lines = [section.title, *(f"{label}: {text}" for label, text in section.facts)]
    if section.link:
        lines.append(f"Report: {section.link}")
    return "\n".join([*lines, *(f"  {command}" for command in section.commands)])


def alert_text(alert: Alert) -> str:
    parts = [section_text(section) for section in alert.sections]
    return "\n\n".join(parts if len(parts) == 1 else [alert.headline, *parts])
