"""The HTTP client that all of driftd uses, and a server that listens on loopback."""

from driftd.net.addresses import (
    ADDRESS_VARIABLE,
    host_of,
    is_http_url,
    is_loopback,
    is_loopback_authority,
)
from driftd.net.client import HttpClient, Response, Stream
from driftd.net.events import json_lines, server_sent_events
from driftd.net.listening import HttpServer

__all__ = [
    "ADDRESS_VARIABLE",
    "HttpClient",
    "HttpServer",
    "Response",
    "Stream",
    "host_of",
    "is_http_url",
    "is_loopback",
    "is_loopback_authority",
    "json_lines",
    "server_sent_events",
]
