"""A small GET-only server on loopback."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from urllib.parse import unquote, urlsplit

from driftd.core import DriftdError, InputError
from driftd.net import is_loopback

_log = logging.getLogger(__name__)
HOST = "127.0.0.1"


@dataclass(frozen=True)
class Page:
    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


NOT_FOUND = Page(404, b"not found\n")


class LoopbackServer(ThreadingHTTPServer):
    def __init__(self, port: int, respond: Callable[[str], Page]) -> None:
        self.respond = respond
        try:
            super().__init__((HOST, port), _Handler)
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port}: {error.strerror}; choose another"
            ) from None

    def server_bind(self) -> None:
        # The default would ask DNS for this machine's name.
        TCPServer.server_bind(self)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.server_address[1]}/"


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    timeout = 30

    def do_GET(self) -> None:
        self.wfile.write(self._send_head().body)

    def do_HEAD(self) -> None:
        self._send_head()

    def log_message(self, format: str, *args: object) -> None:
        _log.debug(format, *args)

    def _send_head(self) -> Page:
        page = self._page()
        self.send_response(page.status)
        self.send_header("Content-Type", page.content_type)
        self.send_header("Content-Length", str(len(page.body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        return page

    def _page(self) -> Page:
        # A web page can point its own name at loopback, and would then be free to read this.
        host = self.headers.get("Host", HOST)
        if not is_loopback(
            host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0]
        ):
            return Page(403, b"ask for localhost or 127.0.0.1\n")
        try:
            return self.server.respond(unquote(urlsplit(self.path).path))
        except DriftdError as error:
            return Page(503, f"{error}\n".encode())
