"""What driftd serves over HTTP: the report, its health, and the listener for scores."""

from driftd.web.metrics import health_pages
from driftd.web.server import Page, PageServer, report_pages

__all__ = ["Page", "PageServer", "health_pages", "report_pages"]
