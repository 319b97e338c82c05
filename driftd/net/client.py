"""HTTP with a total deadline and a size limit, and without redirects, cookies or `.netrc`.

Error messages never hold a URL's path or a header, since either may be a secret.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from math import isfinite
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import HTTPError

from driftd.core import CallError, Json
from driftd.net.addresses import host_of
from driftd.net.deadline import DeadlineAdapter, Deadlines, TimedCall
from driftd.version import __version__

MOST_BODY_BYTES = 4 * 2**20
_CHUNK_BYTES = 2**16
_MOST_KEPT_CONNECTIONS = 256


@dataclass(frozen=True)
class Response:
    """A complete HTTP response."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    elapsed_s: float
    cookies: Mapping[str, str] = field(default_factory=dict)
    # For each piece of the body: how many bytes had come with it, and after how many seconds.
    arrivals: Sequence[tuple[int, float]] = ()

    @cached_property
    def content_type(self) -> Message:
        parsed = Message()
        parsed.set_raw("Content-Type", self.headers.get("Content-Type", ""))
        return parsed

    @cached_property
    def text(self) -> str:
        return self.decoded(self.body)

    def decoded(self, content: bytes) -> str:
        """Part of the body, in the charset that the response declares. The default is UTF-8."""
        charset = self.content_type.get_content_charset("utf-8")
        try:
            return content.decode(charset, "replace").removeprefix("\ufeff")
        except (LookupError, ValueError):
            raise CallError("garbled", "the answer declares an unknown charset") from None

    def json(self) -> Json:
        """The body as JSON, or None if it is not JSON."""
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            return None

    @property
    def retry_after_s(self) -> float | None:
        for header, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
            value = self.headers.get(header, "")
            try:
                seconds = float(value) / per_second
            except ValueError:
                date = parsedate_tz(value)
                seconds = mktime_tz(date) - time.time() if date else float("nan")
            if isfinite(seconds):
                return max(seconds, 0)
        return None


@dataclass(frozen=True)
class Stream:
    """An HTTP response whose body is still arriving."""

    status: int
    headers: Sequence[tuple[str, str]]
    # The pieces of the body as they arrive, not decompressed. Iterating raises CallError if the
    # body breaks off.
    chunks: Iterator[bytes]


class HttpClient:
    """An HTTP client that keeps connections alive. It is safe to share between threads."""

    def __init__(self) -> None:
        # The adapter is used without a Session, because the Session follows redirects and keeps
        # cookies.
        self._adapter = DeadlineAdapter(pool_connections=64, pool_maxsize=_MOST_KEPT_CONNECTIONS)
        self._deadlines = Deadlines()
        self._settings: dict[tuple[str, ...], Any] = {}

    def post_json(
        self, url: str, body: Json, headers: Mapping[str, str], timeout_s: float
    ) -> Response:
        headers = {"Content-Type": "application/json", **headers}
        return self.send("POST", url, json.dumps(body).encode(), headers, timeout_s)

    def send(
        self,
        method: str,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        timeout_s: float,
    ) -> Response:
        began, content, arrivals = time.monotonic(), bytearray(), []
        with (
            self._deadlines.timed_call(timeout_s) as call,
            _as_call_errors(call, url, timeout_s),
            self._open(method, url, body, headers, timeout_s) as response,
        ):
            while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True):
                content += chunk
                arrivals.append((len(content), time.monotonic() - began))
                if len(content) > MOST_BODY_BYTES:
                    message = f"the answer is longer than {MOST_BODY_BYTES // 2**20} MB"
                    raise CallError("garbled", f"{host_of(url)}: {message}")
        elapsed_s = time.monotonic() - began
        status, cookies = response.status_code, response.cookies.get_dict()
        return Response(status, response.headers, bytes(content), elapsed_s, cookies, arrivals)

    @contextmanager
    def stream(
        self,
        method: str,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        timeout_s: float,
    ) -> Iterator[Stream]:
        """Stream a response of any size. The deadline covers the whole `with` block."""
        with self._deadlines.timed_call(timeout_s) as call:

            def chunks() -> Iterator[bytes]:
                with _as_call_errors(call, url, timeout_s):
                    while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=False):
                        yield chunk

            with _as_call_errors(call, url, timeout_s):
                response = self._open(method, url, body, headers, timeout_s)
            with response:
                yield Stream(response.status_code, [*response.raw.headers.items()], chunks())

    def abort(self) -> None:
        """End every call that is under way, and refuse further ones."""
        self._deadlines.abort_all()

    def close(self) -> None:
        self.abort()
        self._adapter.close()

    def _open(
        self,
        method: str,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        timeout_s: float,
    ) -> requests.Response:
        request = requests.PreparedRequest()
        request.prepare(method, url, {"User-Agent": f"driftd/{__version__}", **headers}, data=body)
        origin = urlsplit(url)[:2]
        if origin not in self._settings:
            # Proxies and CA bundles come from the environment. The lookup is slow, so it is cached.
            with requests.Session() as session:
                found = session.merge_environment_settings(url, {}, True, None, None)
            if found["verify"] is True:
                # requests does not read these, although mail and the vendors' own clients do.
                trusted = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
                found["verify"] = trusted or True
            self._settings[origin] = found
        return self._adapter.send(request, timeout=timeout_s, **self._settings[origin])


@contextmanager
def _as_call_errors(call: TimedCall, url: str, timeout_s: float) -> Iterator[None]:
    """Turn whatever goes wrong in a call into a CallError."""
    try:
        yield
    except (requests.RequestException, HTTPError, OSError, ValueError) as error:
        if not call.was_aborted and time.monotonic() < call.due:
            raise CallError("unreachable", f"{host_of(url)}: {_cause(error)}") from None
    else:
        # A call that is aborted during its headers looks like a success with an empty body.
        if not call.was_aborted:
            return
    raise CallError("timeout", f"{host_of(url)}: no complete answer within {timeout_s:g} s")


def _cause(error: BaseException) -> str:
    """Describe the error in the operating system's words. The outer exceptions quote the URL."""
    innermost = error
    while inner := innermost.__cause__ or innermost.__context__:
        innermost = inner
    if isinstance(innermost, OSError) and innermost.strerror:
        return innermost.strerror
    if isinstance(error, ValueError):
        return "the address or a header has characters that HTTP does not allow"
    return f"the connection broke ({type(innermost).__name__})"
