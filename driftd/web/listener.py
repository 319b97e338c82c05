"""The daemon's door for scores: who may send them, and how much."""

import gzip
import logging
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from hmac import compare_digest
from http import HTTPStatus
from typing import Any, Protocol

from waitress.server import create_server

from driftd.core import DriftdError, InputError, Listen
from driftd.net import is_loopback, is_loopback_authority
from driftd.web.server import Page

MOST_BODY_BYTES = 16 * 2**20
# A request counts as at least this many scores, because each one is written to disk by itself.
MOST_SCORES_A_SECOND, _LEAST_CHARGE, _BURST_S = 20_000, 20, 5
_PATHS = ("/v1/logs", "/v1/traces", "/scores")
_WAIT_FOR_TURN_S = 5.0
_NOT_READY = Page(503, b"try again in a moment\n")
_LONGEST_STALE_S = 5.0
_PAGE_KEPT_S = 1.0


class Receiver(Protocol):
    """Stores what a request holds."""

    @property
    def token(self) -> str | None: ...

    def receive(self, path: str, content_type: str, body: bytes) -> tuple[Page, int]:
        """The answer, and how many scores the request held."""

    def refusal(self, status: int, reason: str, path: str, content_type: str) -> Page:
        """Note that a request was refused, and say why in the form that its sender expects."""


class Listener:
    """A WSGI application, with the server that runs it."""

    def __init__(
        self, listen: Listen, receiver: Callable[[], Receiver], pages: Callable[[str], Page]
    ) -> None:
        self._receiver, self._pages, self._is_local = receiver, pages, is_loopback(listen.host)
        # One request is decoded at a time. More would take more memory, and no less time.
        self._decoding, self._measuring = threading.Lock(), threading.Lock()
        self._free_at = 0.0
        self._metrics = 0.0, _NOT_READY
        logging.getLogger("waitress").setLevel(logging.ERROR)
        try:
            self._server = create_server(
                self,
                host=listen.host,
                port=listen.port,
                threads=8,
                ident="driftd",
                # Waitress refuses larger bodies itself. Smaller ones get driftd's own message.
                max_request_body_size=2 * MOST_BODY_BYTES,
                connection_limit=500,
                asyncore_use_poll=True,
                channel_timeout=30,
                cleanup_interval=10,
                recv_bytes=2**18,
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            where = f"{listen.host}:{listen.port}"
            raise InputError(f"cannot listen on {where}: {reason}; choose another") from None

    def start(self) -> None:
        threading.Thread(target=self._server.run, name="listen", daemon=True).start()

    def __call__(self, request: dict[str, Any], start: Callable[..., object]) -> Iterable[bytes]:
        page = self._post(request) if request["REQUEST_METHOD"] == "POST" else self._get(request)
        headers = {"Content-Type": page.content_type, "Content-Length": str(len(page.body))}
        headers |= {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        headers |= {"Retry-After": "2"} if page.status in (429, 503) else {}
        headers |= {"WWW-Authenticate": "Bearer"} if page.status == 401 else {}
        start(f"{page.status} {HTTPStatus(page.status).phrase}", [*headers.items()])
        return [] if request["REQUEST_METHOD"] == "HEAD" else [page.body]

    def _get(self, request: dict[str, Any]) -> Page:
        path = request["PATH_INFO"]
        if path in _PATHS or request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return Page(405, b"send scores with POST, and ask for pages with GET\n")
        if self._is_local and not is_loopback_authority(request.get("HTTP_HOST", "localhost")):
            return Page(403, b"ask for localhost or 127.0.0.1\n")
        try:
            page = self._metrics_page() if path == "/metrics" else self._pages(path)
        except DriftdError as error:
            page = Page(503, f"{error}\n".encode())
        # A problem's text may quote an error message, which is shown only on this machine.
        is_shown = page.status != 503 or self._is_local
        return page if is_shown else Page(503, b"not working; `driftd status` says why\n")

    def _metrics_page(self) -> Page:
        """It reads the database. Anyone may ask for it, so only one request at a time does that."""
        if time.monotonic() > self._metrics[0] and self._measuring.acquire(blocking=False):
            try:
                page = self._pages("/metrics")
                self._metrics = time.monotonic() + _PAGE_KEPT_S, page
            finally:
                self._measuring.release()
        # While the database is stuck, the last page would go on saying that all is well.
        kept_until, page = self._metrics
        return page if time.monotonic() < kept_until + _LONGEST_STALE_S else _NOT_READY

    def _post(self, request: dict[str, Any]) -> Page:
        receiver, path = self._receiver(), request["PATH_INFO"]
        content_type = request.get("CONTENT_TYPE", "").partition(";")[0].strip().lower()
        if path not in _PATHS:
            return Page(404, f"scores go to {', '.join(_PATHS)}\n".encode())
        if refused := self._why_refused(request, receiver.token):
            return receiver.refusal(*refused, path, content_type)
        if not self._decoding.acquire(timeout=_WAIT_FOR_TURN_S):
            return receiver.refusal(503, "driftd is busy; send it again", path, content_type)
        try:
            count, body = 0, _body_of(request)
            if isinstance(body, bytes):
                page, count = receiver.receive(path, content_type, body)
            else:
                page = receiver.refusal(*body, path, content_type)
            cost_s = max(count, _LEAST_CHARGE) / MOST_SCORES_A_SECOND
            self._free_at = max(self._free_at, time.monotonic() - _BURST_S) + cost_s
        finally:
            self._decoding.release()
        return page

    def _why_refused(self, request: dict[str, Any], token: str | None) -> tuple[int, str] | None:
        # Browsers put this header on every POST, and a page cannot remove it.
        if "HTTP_ORIGIN" in request:
            return 403, "a web page may not send scores"
        if token:
            scheme, _, given = request.get("HTTP_AUTHORIZATION", "").partition(" ")
            is_right = compare_digest(given.strip().encode("latin-1"), token.encode())
            if not (is_right and scheme.lower() == "bearer"):
                return 401, "the token is missing or wrong; send Authorization: Bearer TOKEN"
        elif not self._is_local:
            return 403, "off loopback, scores need a token; set listen_token_env in driftd.yaml"
        elif not is_loopback_authority(request.get("HTTP_HOST", "localhost")):
            return 403, "without a token, send to localhost or 127.0.0.1"
        if self._free_at > time.monotonic():
            return 429, f"at most {MOST_SCORES_A_SECOND:,} scores a second are taken; send it again"
        return None


def _body_of(request: dict[str, Any]) -> bytes | tuple[int, str]:
    """The unpacked body, or else a status and the reason."""
    encoding = request.get("HTTP_CONTENT_ENCODING", "").strip().lower() or "identity"
    if encoding not in ("identity", "gzip"):
        return 415, "a body is packed with gzip, or not at all"
    too_large = 413, f"a body has at most {MOST_BODY_BYTES // 2**20} MB, also unpacked; send less"
    if int(request.get("CONTENT_LENGTH") or 0) > MOST_BODY_BYTES:
        return too_large
    stream = request["wsgi.input"]
    try:
        with gzip.open(stream) if encoding == "gzip" else nullcontext(stream) as unpacked:
            body: bytes = unpacked.read(MOST_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        return 400, "the gzip body is cut short or damaged"
    return too_large if len(body) > MOST_BODY_BYTES else body
