"""What driftd serves over HTTP. It is read-only, and listens only on loopback."""

from driftd.web.metrics import health_pages
from driftd.web.server import Page, PageServer, report_pages

__all__ = ["Page", "PageServer", "health_pages", "report_pages"]
