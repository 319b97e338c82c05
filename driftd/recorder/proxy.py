"""A loopback proxy to one upstream. It passes replies on unchanged, and records a masked copy."""

import json
import logging
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from driftd.core import CallError, InputError, Reply
from driftd.net import (
    HttpClient,
    HttpServer,
    Stream,
    is_http_url,
    is_loopback_authority,
    server_sent_events,
)
from driftd.providers import object_of, read_any_reply
from driftd.recorder.captures import CaptureLog

_log = logging.getLogger(__name__)
_MOST_BYTES = 64 * 2**20
_DEADLINE_S = 900
# These headers apply to a single connection, so a proxy must not forward them.
_HOP_BY_HOP_HEADERS = {
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "host",
    "expect",
}
_RECORDED_PATHS = ("/chat/completions", "/responses", "/v1/messages")
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie", re.IGNORECASE)


class Proxy(HttpServer):
    """The server behind `driftd record`. It forwards requests, and records models' replies."""

    request_queue_size = 256

    def __init__(
        self, upstream: str, port: int, captures: CaptureLog, on_record: Callable[[Reply], None]
    ) -> None:
        if not is_http_url(upstream) or re.search("[@?#]", upstream):
            raise InputError(
                "the upstream is an address such as https://api.openai.com/v1, with no key in it"
            )
        self._upstream = urlsplit(upstream.rstrip("/"))
        self._captures, self._on_record = captures, on_record
        self.http, self._warned = HttpClient(), set[str]()
        super().__init__(port, _Handler)
        if self._upstream.port == self.server_address[1] and is_loopback_authority(
            self._upstream.netloc
        ):
            self.server_close()
            raise InputError("the upstream is the recorder itself; give the provider's address")

    def server_close(self) -> None:
        self.http.close()
        super().server_close()

    @property
    def base_url(self) -> str:
        return self.origin + self._upstream.path

    def upstream_url(self, path: str) -> str:
        """A client's base address may end in the upstream's own path, in /v1, or in nothing."""
        base = self._upstream.path
        rest = path[len(base) :] if path.startswith(f"{base}/") else re.sub("^/v1/", "/", path)
        return self._upstream.geturl() + rest

    def record(self, request: bytes, answer: bytes, secrets: list[str], latency_s: float) -> None:
        try:
            is_whole = answer.lstrip().startswith(b"{")
            events = (json.loads(each.data) for each in server_sent_events(answer))
            reply = read_any_reply(json.loads(answer) if is_whole else [*events], latency_s)
            self._captures.add(object_of(json.loads(request)), reply, secrets)
        except (ValueError, RecursionError):
            _log.warning("an exchange was not recorded: it is not JSON")
        except (CallError, OSError) as error:
            _log.warning("an exchange was not recorded: %s", error)
        else:
            self._on_record(reply)

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            _log.warning(text)


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120

    def handle(self) -> None:
        # It is normal for a client to disconnect in the middle of a stream.
        with suppress(OSError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, because a path may contain a key."""

    def do_POST(self) -> None:
        if rejection := self._rejection():
            self._send_error(*rejection)
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = dict(_forwarded(self.headers.items(), "accept-encoding", "content-length"))
        url, self._has_begun = self.server.upstream_url(self.path), False
        self._began = time.monotonic()
        # Ask for an uncompressed response, so that the copy can be read.
        headers["Accept-Encoding"] = "identity"
        try:
            with self.server.http.stream(self.command, url, body, headers, _DEADLINE_S) as answer:
                self._relay(body, answer)
        except CallError as error:
            _log.warning("%s", error)
            # Close the connection, so that the client sees a broken reply and not a short one.
            self.close_connection = True
            if not self._has_begun:
                self._send_error(504 if error.failure == "timeout" else 502, str(error))

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def _rejection(self) -> tuple[int, str] | None:
        # Any web page can send requests to loopback, or point its own name at it. So both headers
        # must name this machine.
        origin = self.headers.get("Origin", "//localhost").partition("//")[2]
        if not (
            is_loopback_authority(self.headers.get("Host", "localhost"))
            and is_loopback_authority(origin)
        ):
            return 403, "only programs on this machine may use it"
        if not self.path.startswith("/") or ".." in unquote(self.path.partition("?")[0]).split("/"):
            return 400, "it serves its upstream only; use it as the base URL, not as an HTTP proxy"
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not re.fullmatch("[0-9]{1,18}", length):
            return 411, "a request needs a Content-Length"
        if int(length) > _MOST_BYTES:
            return 413, f"a request may have {_MOST_BYTES // 2**20} MB at most"
        return None

    def _relay(self, request: bytes, answer: Stream) -> None:
        is_chat = self.path.partition("?")[0].endswith(_RECORDED_PATHS)
        if not is_chat and self.command == "POST":
            self.server.warn_once(
                "only calls for a model's reply are recorded; others just pass through"
            )
        copy = bytearray() if is_chat and answer.status == 200 else None
        is_chunked = self._send_head(answer)
        try:
            for chunk in answer.chunks:
                if copy is not None and len(copy) < _MOST_BYTES:
                    copy += chunk
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if is_chunked else chunk)
            self.wfile.write(b"0\r\n\r\n" * is_chunked)
        finally:
            # Record in `finally`: a client may disconnect at the last event, when the reply is
            # complete.
            if copy:
                found = (v for name, v in self.headers.items() if _SECRET_HEADER.search(name))
                secrets = [value.rpartition(" ")[2] for value in found]
                self.server.record(request, bytes(copy), secrets, time.monotonic() - self._began)

    def _send_head(self, answer: Stream) -> bool:
        """Returns whether the body is to be sent in chunks."""
        self._has_begun = True
        self.send_response_only(answer.status)
        for name, value in _forwarded(answer.headers):
            self.send_header(name, value)
        has_length = any(name.lower() == "content-length" for name, _ in answer.headers)
        is_open_ended = not has_length and answer.status not in (204, 304)
        if is_chunked := is_open_ended and self.request_version == "HTTP/1.1":
            self.send_header("Transfer-Encoding", "chunked")
        elif is_open_ended:
            self.send_header("Connection", "close")
        self.end_headers()
        return is_chunked

    def _send_error(self, status: int, message: str) -> None:
        body = json.dumps({"error": {"message": f"driftd record: {message}"}}).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


def _forwarded(headers: Iterable[tuple[str, str]], *dropped: str) -> list[tuple[str, str]]:
    return [
        (name, v) for name, v in headers if name.lower() not in (*_HOP_BY_HOP_HEADERS, *dropped)
    ]
