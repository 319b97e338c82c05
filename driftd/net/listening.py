"""The base of every HTTP server in driftd."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import AF_INET, AF_INET6
from socketserver import TCPServer

from driftd.core import InputError

_HOST = "127.0.0.1"


class HttpServer(ThreadingHTTPServer):
    """A threaded HTTP server. It listens on 127.0.0.1 unless it is given another host."""

    def __init__(self, port: int, handler: type[BaseHTTPRequestHandler], host: str = _HOST) -> None:
        self.host, self.address_family = host, AF_INET6 if ":" in host else AF_INET
        try:
            super().__init__((host, port), handler)
        except OSError as error:
            problem = f"cannot listen on port {port} of {host}: {error.strerror}; choose another"
            raise InputError(problem) from None

    def server_bind(self) -> None:
        # The default would ask DNS for this machine's name.
        TCPServer.server_bind(self)

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.server_address[1]}"
