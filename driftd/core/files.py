"""Reading users' files and replacing our own, with errors that name the file."""

import os
from pathlib import Path

from driftd.core.errors import InputError


def shown_path(path: Path) -> str:
    """Relative to the working directory if it lies within it."""
    full = Path(os.path.normpath(path.absolute()))
    return str(full.relative_to(Path.cwd()) if full.is_relative_to(Path.cwd()) else full)


def read_bytes(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(most + 1)
    except OSError as error:
        raise InputError(f"cannot read {shown_path(path)}: {error.strerror}") from None
    if len(content) > most:
        raise InputError(f"{shown_path(path)} is larger than {most // 2**20} MB; split it")
    return content


def read_text(path: Path, most: int = 20 * 2**20) -> str:
    try:
        return read_bytes(path, most).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{shown_path(path)}: not UTF-8 text; save it as UTF-8") from None


def write_whole(path: Path, content: bytes, durable: bool = False) -> None:
    """Write beside the file and rename, so that nobody ever reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
