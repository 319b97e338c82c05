"""HTTP with a total deadline and a size limit, and without redirects, cookies or `.netrc`.

Error messages never hold a URL's path or a header, since either may be a secret.
"""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from ipaddress import ip_address
from math import isfinite
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import HTTPError

from driftd.core import CallError, Json
from driftd.net.deadline import Deadlines, WatchedAdapter
from driftd.version import __version__

MOST_BODY_BYTES = 4 * 2**20
_MOST_KEPT_CONNECTIONS = 256


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    elapsed_s: float

    @property
    def text(self) -> str:
        return self.body.decode("utf-8", "replace")

    def json(self) -> Json:
        """The body as JSON, or None if it is not JSON."""
        try:
            return json.loads(self.body)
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
    status: int
    headers: Sequence[tuple[str, str]]
    # As they arrive, still encoded as the headers say. Raises CallError if the body breaks off.
    chunks: Iterator[bytes]


class HttpClient:
    """Safe to share between threads. Connections are kept alive."""

    def __init__(self) -> None:
        # The adapter is used without a Session, which is where redirects and cookies live.
        self._adapter = WatchedAdapter(pool_connections=64, pool_maxsize=_MOST_KEPT_CONNECTIONS)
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
        began, host = time.monotonic(), host_of(url)
        with self._deadlines.watch(timeout_s) as call:
            try:
                status, received, content = self._exchange(method, url, body, headers, timeout_s)
            except (requests.RequestException, HTTPError, OSError, ValueError) as error:
                if not (call.was_cut or time.monotonic() - began >= timeout_s):
                    raise CallError("unreachable", f"{host}: {_cause(error)}") from None
                call.was_cut = True
        # A call cut during its headers looks like an empty success.
        if call.was_cut:
            raise CallError("timeout", f"{host}: no complete answer within {timeout_s:g} s")
        return Response(status, received, content, time.monotonic() - began)

    @contextmanager
    def stream(
        self,
        method: str,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        timeout_s: float,
    ) -> Iterator[Stream]:
        """For passing an answer on, whatever its size. The deadline covers the whole block."""
        host = host_of(url)
        with self._deadlines.watch(timeout_s) as call:

            @contextmanager
            def explained() -> Iterator[None]:
                try:
                    yield
                except (requests.RequestException, HTTPError, OSError, ValueError) as error:
                    if not call.was_cut:
                        raise CallError("unreachable", f"{host}: {_cause(error)}") from None
                if call.was_cut:
                    raise CallError("timeout", f"{host}: no complete answer in {timeout_s:g} s")

            def chunks() -> Iterator[bytes]:
                with explained():
                    while chunk := response.raw.read1(2**16, decode_content=False):
                        yield chunk

            with explained():
                response = self._open(method, url, body, headers, timeout_s)
            with response:
                yield Stream(response.status_code, [*response.raw.headers.items()], chunks())

    def abort(self) -> None:
        """End every call that is under way, and refuse further ones."""
        self._deadlines.cut_all()

    def close(self) -> None:
        self.abort()
        self._adapter.close()

    def _exchange(
        self,
        method: str,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        timeout_s: float,
    ) -> tuple[int, Mapping[str, str], bytes]:
        with self._open(method, url, body, headers, timeout_s) as response:
            content = bytearray()
            for chunk in response.iter_content(2**16):
                content += chunk
                if len(content) > MOST_BODY_BYTES:
                    message = f"the answer is longer than {MOST_BODY_BYTES // 2**20} MB"
                    raise CallError("garbled", f"{host_of(url)}: {message}")
            return response.status_code, response.headers, bytes(content)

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
            # Proxies and CA bundles from the environment, looked up once: it is slow.
            with requests.Session() as session:
                found = session.merge_environment_settings(url, {}, True, None, None)
            self._settings[origin] = found
        return self._adapter.send(request, timeout=timeout_s, **self._settings[origin])


def host_of(url: str) -> str:
    """
    >>> host_of("https://me:pw@hooks.example.com:8443/services/T0/hush")
    'hooks.example.com:8443'
    """
    return urlsplit(url).netloc.rpartition("@")[2]


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _cause(error: BaseException) -> str:
    """The operating system's own words. The wrappers around them quote the URL."""
    innermost = error
    while inner := innermost.__cause__ or innermost.__context__:
        innermost = inner
    if isinstance(innermost, OSError) and innermost.strerror:
        return innermost.strerror
    if isinstance(error, ValueError):
        return "the address or a header has characters that HTTP does not allow"
    return f"the connection broke ({type(innermost).__name__})"
