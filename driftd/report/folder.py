"""The report's folder: where each page goes, and how it is written.

A list file in the folder records what each page was made from, so that the next process can tell
which pages are still current. The folder may also hold other people's files, so a file is replaced
or removed only if it begins the way driftd's own files do.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

from filelock import FileLock, Timeout
from pydantic import Field, TypeAdapter, ValidationError

from driftd.core import DriftdError, InputError, short_hash
from driftd.files import shown_path, write_atomically, writing_in
from driftd.report.cards import Card

OVERVIEW = "index.html"
ARCHIVE = "archive/index.html"

_LIST = ".driftd-pages.json"
_LOCK_TIMEOUT_S = 120
_OWN_ADDRESS = re.compile(r"([a-z]+/)?[A-Za-z0-9-]+\.(html|csv)")
_SIGNATURES = {
    ".html": rb'<meta name="generator" content="driftd">',
    ".csv": rb"\Asuite,model,(time,metric,value,low,high|time,run_id|case,tags,results),",
    ".json": rb'\A\{"generator":"driftd"',
}


def monitor_address(*names: str) -> str:
    """The page of a monitor on a target. Given only a monitor, the page of all its targets.

    >>> monitor_address("../Help desk", "prod")
    'monitors/help-desk-prod-806d910f.html'
    """
    return f"monitors/{_file_name(names)}.html"


def cases_address(monitor: str, target: str) -> str:
    return f"cases/{_file_name((monitor, target))}.html"


def case_address(monitor: str, target: str, case: str) -> str:
    return f"{cases_address(monitor, target)}#{fragment_id(case)}"


def fragment_id(*names: str) -> str:
    return "at-" + _file_name(names)


def table_address(monitor: str, target: str, table: str) -> str:
    return f"data/{_file_name((monitor, target))}-{table}.csv"


@lru_cache(4096)
def _file_name(names: tuple[str, ...]) -> str:
    """A readable file name. A hash at the end separates names that would look the same."""
    parts = re.findall("[a-z0-9]+", " ".join(name[:40] for name in names).lower())
    return "-".join([*parts, short_hash(names, 8)])


@dataclass(frozen=True)
class Rendered:
    """A page, and the files that go with it, by address."""

    files: Mapping[str, str]
    card: Card | None = None
    oldest_reply_at: datetime | None = None


@dataclass(frozen=True)
class Entry:
    """What the list file records about one page."""

    # The aliases are the names in the list file.
    input_hash: Annotated[str, Field(alias="stamp")]
    files: tuple[str, ...]
    card: Card | None = None
    oldest_reply_at: Annotated[datetime | None, Field(alias="oldest_quote")] = None


@dataclass(frozen=True)
class _Listing:
    generator: Literal["driftd"] = "driftd"
    pages: dict[str, Entry] = field(default_factory=dict)


class ReportFolder:
    """A context manager that locks the report's folder, and writes and removes its pages."""

    def __init__(self, path: Path) -> None:
        self.path, self._codec = path, TypeAdapter(_Listing)
        self._lock = FileLock(path / ".driftd-pages.lock", _LOCK_TIMEOUT_S, mode=0o660)
        self.entries: dict[str, Entry] = {}

    def __enter__(self) -> Self:
        try:
            with writing_in(self.path):
                self._lock.acquire()
        except Timeout:
            raise DriftdError(f"another driftd is writing {shown_path(self.path)}") from None
        except OSError as error:
            raise _cannot_write(self.path, error) from None
        try:
            self.entries = self._codec.validate_json((self.path / _LIST).read_bytes()).pages
        except (OSError, ValidationError):
            self.entries = {}
        self._as_found = dict(self.entries)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self.entries != self._as_found:
                self._write(
                    _LIST, self._codec.dump_json(_Listing(pages=self.entries), by_alias=True)
                )
        finally:
            self._lock.release()

    def has(self, address: str, input_hash: str) -> bool:
        entry = self.entries.get(address)
        is_same = entry is not None and entry.input_hash == input_hash
        return is_same and all((self.path / f).exists() for f in self.entries[address].files)

    def put(self, address: str, input_hash: str, page: Rendered) -> None:
        for name, text in page.files.items():
            self._write(name, text.encode())
        if earlier := self.entries.get(address):
            self._remove(set(earlier.files) - page.files.keys())
        self.entries[address] = Entry(
            input_hash, tuple(page.files), page.card, page.oldest_reply_at
        )

    def keep_only(self, addresses: Collection[str]) -> None:
        for address in self.entries.keys() - set(addresses):
            self._remove(self.entries.pop(address).files)

    def _remove(self, names: Collection[str]) -> None:
        for name in names:
            if _OWN_ADDRESS.fullmatch(name) and _is_ours(self.path / name):
                (self.path / name).unlink()

    def _may_replace(self, name: str) -> bool:
        path = self.path / name
        if _is_ours(path):
            return True
        # A power cut can leave a file of ours empty.
        is_listed = name == _LIST or any(name in each.files for each in self.entries.values())
        return is_listed and not path.is_symlink() and path.stat().st_size == 0

    def _write(self, name: str, content: bytes) -> None:
        path = self.path / name
        try:
            if (path.exists() or path.is_symlink()) and not self._may_replace(name):
                raise InputError(
                    f"{shown_path(path)} was not written by driftd; move it, or change report.dir"
                )
            write_atomically(path, content)
        except OSError as error:
            raise _cannot_write(path, error) from None


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        beginning = file.read(200)
    return bool(re.search(_SIGNATURES[path.suffix], beginning))


def _cannot_write(path: Path, error: OSError) -> DriftdError:
    return DriftdError(f"cannot write {shown_path(path)}: {error.strerror}")
