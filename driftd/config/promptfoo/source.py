"""The places in a promptfoo config, and the files and variables that it may read."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from driftd.config.document import Document, Location, first_problem
from driftd.config.keyring import Keyring
from driftd.core import InputError
from driftd.files import as_json, depends_on, read_text, shown_path

M = TypeVar("M", bound=BaseModel)
FILE = "file://"
_OWN_KEYS = {"prompts", "providers", "defaulttest", "redteam", "scenarios"}
_CODE = re.compile(r"\.(py|js|cjs|mjs|ts|rb|go|sh)(:[\w.]+)?$")
_PRIVATE = re.compile(r"\..*|.*\.(env|pem|key|p12|pfx)|id_(rsa|dsa|ecdsa|ed25519)|credentials.*")
_NOT_TEXT = re.compile(r".*\.(pdf|png|jpe?g|gif|webp|bmp|mp[34]|wav|ogg|webm|xlsx?)", re.IGNORECASE)


@dataclass(frozen=True)
class Allowed:
    """What the user has allowed, in driftd.yaml or on the command line."""

    skipping: bool = False
    python: bool = False


def is_promptfoo(data: Any) -> bool:
    """A key in the wrong case counts too, so that the error is about promptfoo's keys."""
    keys = {str(key).lower() for key in data} if isinstance(data, dict) else set()
    return bool(keys & _OWN_KEYS) and not keys & {"cases", "cases_file", "models"}


def is_code(name: str) -> bool:
    return bool(_CODE.search(name))


@dataclass(frozen=True)
class Node:
    """A value of the config or of a file that it names, and where it is written."""

    value: Any
    error_at: Callable[[Location, str], InputError]
    at: Location = ()

    @staticmethod
    def of(document: Document) -> "Node":
        return Node(document.data, document.error)

    def __getitem__(self, key: str | int) -> "Node":
        """A key that is missing has the value None."""
        own = self.value if isinstance(self.value, dict) else {}
        value = self.value[key] if isinstance(key, int) else own.get(key)
        return Node(value, self.error_at, (*self.at, key))

    def items(self) -> list["Node"]:
        """A single item may be written without its list."""
        if isinstance(self.value, list):
            return [self[index] for index in range(len(self.value))]
        return [] if self.value is None else [self]

    @property
    def file_name(self) -> str | None:
        is_file = isinstance(self.value, str) and self.value.startswith(FILE)
        return self.value.removeprefix(FILE) if is_file else None

    def error(self, message: str) -> InputError:
        return self.error_at(self.at, message)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise self.error_at(*first_problem(error, self.at)) from None
        except ValueError as error:
            raise self.error(str(error)) from None

    def validate(self, model: type[M]) -> M:
        with self.errors():
            return model.model_validate(self.value)


class Source:
    """Reads files and variables for one config. What it reads is sent to a model and is stored."""

    def __init__(self, document: Document, root: Path, allowed: Allowed) -> None:
        self.config, self.allowed, self.folder = Node.of(document), allowed, document.path.parent
        repository = (p for p in (self.folder, *self.folder.parents) if (p / ".git").exists())
        project = [root.resolve()] if (root / "driftd.yaml").exists() else []
        self._homes = [self.folder, *project, *[*repository][:1]]
        self._keyrings = [Keyring(each, os.environ) for each in (self.folder, root)]
        self.secrets: set[str] = set()

    def variable(self, name: str) -> str | None:
        own: str | None = self.config["env"][name].value
        if not isinstance(own, str) or "{{" in own:
            own = next(filter(None, (each.find(name) for each in self._keyrings)), None)
        self.secrets.update(filter(None, [own]))
        return own

    def paths(self, node: Node, name: str) -> list[Path]:
        """The files that a name or a glob stands for."""

        def find() -> list[Path]:
            is_plain = (self.folder / name).is_file()
            found = [name] if is_plain else glob.glob(name, root_dir=self.folder, recursive=True)  # noqa: PTH207
            return sorted(path for each in found if (path := self.folder / each).is_file())

        depends_on((self.folder, name), find)
        if not (paths := find()):
            raise node.error(f"there is no file {shown_path(self.folder / name)}")
        for path in paths:
            real = path.resolve()
            inside = [real.relative_to(each) for each in self._homes if real.is_relative_to(each)]
            if not inside or any(map(_PRIVATE.fullmatch, inside[0].parts)):
                raise node.error(
                    f"{shown_path(path)} is outside the project, hidden or named like a key, so it "
                    "may hold a secret; copy what is needed into a plain file beside the config"
                )
            if _NOT_TEXT.fullmatch(path.name):
                raise node.error(f"driftd reads only text, not {path.name}; save it as text or CSV")
        return paths

    def content(self, path: Path) -> Any:
        """The data of a YAML or JSON file, and otherwise the text."""
        is_data = path.suffix in (".yaml", ".yml", ".json")
        return as_json(Document(path).data) if is_data else read_text(path).strip()

    def followed(self, node: Node) -> list[Node]:
        """The items of a list. One that names a YAML or JSON file stands for that file's items."""
        found = []
        for item in node.items():
            if (name := item.file_name) and name.endswith((".yaml", ".yml", ".json")):
                found += [n for p in self.paths(item, name) for n in Node.of(Document(p)).items()]
            else:
                found.append(item)
        return [*map(self.referenced, found)]

    def referenced(self, node: Node) -> Node:
        """Follow `$ref: "#/assertionTemplates/name"`, or a `$ref` to a whole file."""
        if not isinstance(address := node["$ref"].value, str):
            return node
        name, _, pointer = address.removeprefix(FILE).partition("#")
        found = Node.of(Document(self.paths(node, name)[0])) if name else self.config
        for key in filter(None, pointer.split("/")):
            found = found[key]
        if found.value is None:
            raise node["$ref"].error(f"there is nothing at {address}")
        return found
