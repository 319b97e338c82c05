"""Serve a folder of report pages."""

import re
from collections.abc import Callable
from pathlib import Path

from driftd.web.server import NOT_FOUND, Page

# No address of the report has any other shape, so none of these can leave the folder.
_ADDRESS = re.compile(r"/((?:[a-z]+/)?[A-Za-z0-9-]{1,150}\.(html|csv))")


def report_pages(folder: Path, refresh: Callable[[], None]) -> Callable[[str], Page]:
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
