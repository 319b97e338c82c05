"""Inspect URLs and host names, without any network or DNS request."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

ADDRESS_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)


def host_of(url: str) -> str:
    """Return the host and port, without the credentials or the path.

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


def is_loopback_authority(authority: str) -> bool:
    """Whether a Host header names loopback.

    The only name that counts is localhost, because a web page can point its own name at loopback.

    >>> is_loopback_authority("[::1]:8377"), is_loopback_authority("example.com")
    (True, False)
    """
    return is_loopback(re.sub(r":\d+$", "", authority).strip("[]"))
