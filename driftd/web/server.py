"""A small read-only HTTP server, and the handler that serves a report folder."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote, urlsplit

from driftd.core import DriftdError
from driftd.net import HttpServer, is_loopback, is_loopback_authority

_log = logging.getLogger(__name__)

# Every address in the report has this form, and no path of this form can leave the folder.
_ADDRESS = re.compile(r"/((?:[a-z]+/)?[A-Za-z0-9-]{1,150}\.(html|csv))")


@dataclass(frozen=True)
class Page:
    """One HTTP response."""

    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


NOT_FOUND = Page(404, b"not found\n")


class PageServer(HttpServer):
    """Answers GET and HEAD requests with the page that `respond` returns for the path."""

    def __init__(self, port: int, respond: Callable[[str], Page], host: str = "127.0.0.1") -> None:
        self.respond = respond
        super().__init__(port, _Handler, host)

    @property
    def url(self) -> str:
        return f"{self.origin}/"


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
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
        asked_for = self.headers.get("Host", "localhost")
        if is_loopback(self.server.host) and not is_loopback_authority(asked_for):
            return Page(403, b"ask for localhost or 127.0.0.1\n")
        try:
            return self.server.respond(unquote(urlsplit(self.path).path))
        except DriftdError as error:
            return Page(503, f"{error}\n".encode())


def report_pages(folder: Path, refresh: Callable[[], None]) -> Callable[[str], Page]:
    """A `respond` function that serves a report folder, and calls `refresh` before each page."""

    def respond(path: str) -> Page:
        match = _ADDRESS.fullmatch(f"{path}index.html" if path.endswith("/") else path)
        if not match:
            return NOT_FOUND
        refresh()
        try:
            return Page(200, (folder / match[1]).read_bytes(), f"text/{match[2]}; charset=utf-8")
        except FileNotFoundError:
            return NOT_FOUND

    return respond
