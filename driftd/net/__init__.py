"""The one HTTP client."""

from driftd.net.client import HttpClient, Response, Stream, host_of, is_http_url, is_loopback

__all__ = ["HttpClient", "Response", "Stream", "host_of", "is_http_url", "is_loopback"]
