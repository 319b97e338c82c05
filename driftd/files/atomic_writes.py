"""Replace a file so that no reader ever sees half of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from driftd.files.permissions import apply_normal_umask, writing_in


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside the file, and rename it to the file when the block succeeds."""
    draft = path.absolute().with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    with writing_in(path.parent):
        try:
            yield draft
            apply_normal_umask(draft, path.parent)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes, durable: bool = False) -> None:
    """Replace the file atomically. With `durable`, the content is flushed to disk first."""
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    if durable:
        # The file's new name is in its folder, which has to reach the disk too.
        folder = os.open(path.absolute().parent, os.O_RDONLY)
        try:
            with suppress(OSError):  # Some file systems cannot do this, and have no need to.
                os.fsync(folder)
        finally:
            os.close(folder)
