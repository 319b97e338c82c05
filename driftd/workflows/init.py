"""Start a project."""

from importlib.resources import files
from pathlib import Path

from driftd.core import InputError, shown_path

_FILES = ("driftd.yaml", "suites/starter.yaml")
_IGNORED = (".driftd/", ".env", "reports/")


def start_project(folder: Path, force: bool) -> list[Path]:
    paths = [folder / name for name in _FILES]
    for path in (path for path in paths if path.exists() and not force):
        raise InputError(
            f"{shown_path(path)} already exists. Use another folder, or --force to replace it."
        )
    for name, path in zip(_FILES, paths, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((files("driftd") / "starter" / name).read_bytes())
    ignore = folder / ".gitignore"
    present = ignore.read_bytes() if ignore.exists() else b""
    if missing := [line for line in _IGNORED if line.encode() not in present.splitlines()]:
        gap = b"\n" if present and not present.endswith(b"\n") else b""
        ignore.write_bytes(present + gap + "".join(f"{line}\n" for line in missing).encode())
        paths.append(ignore)
    return paths
