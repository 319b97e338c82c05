"""Look up secrets in the environment, systemd's credentials, or a `.env` beside the config."""

import io
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from dotenv import dotenv_values

from driftd.core import InputError, Redactor
from driftd.files import read_text, shown_path

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_OTHER_NAMES = {"GEMINI_API_KEY": "GEMINI_KEY"}


class Keyring:
    """Finds secrets by name.

    Each secret that `require` returns is masked by `redact` from then on.
    """

    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self._dotenv_path, self._environment = root / ".env", environment
        self.redact = Redactor()

    @cached_property
    def _dotenv(self) -> Mapping[str, str | None]:
        if not self._dotenv_path.is_file():
            return {}
        return dotenv_values(stream=io.StringIO(read_text(self._dotenv_path)), interpolate=False)

    def find(self, name: str) -> str | None:
        value = self._environment.get(name)
        if not value and (folder := self._environment.get("CREDENTIALS_DIRECTORY")):
            value = read_text(Path(folder, name)) if Path(folder, name).is_file() else None
        value = (value or self._dotenv.get(name) or "").strip()
        return value or (self.find(_OTHER_NAMES[name]) if name in _OTHER_NAMES else None)

    def for_own_code(self) -> Mapping[str, str]:
        """The environment for the user's own function, which needs its keys as driftd does."""
        folder = Path(self._environment.get("CREDENTIALS_DIRECTORY") or self._dotenv_path)
        names = [*self._dotenv, *(each.name for each in folder.glob("*") if each.is_file())]
        variables = {**self._environment, **{name: self.find(name) or "" for name in names}}
        for name, value in variables.items():
            if _SECRET_NAME.search(name):
                self.redact.add(value)
        return variables

    def mask_all(self, other: str | None) -> None:
        """Mask every variable that is named like a secret, and this one, without needing any."""
        self.for_own_code()
        if value := other and self.find(other):
            self.redact.add(value)

    def require(self, name: str, owner: str) -> str:
        if not (value := self.find(name)):
            fix = f"Export it, or add {name}=... to {shown_path(self._dotenv_path)}."
            if "INVOCATION_ID" in self._environment:
                fix += (
                    f" For a service, add LoadCredential={name}:FILE to its unit, and restart it."
                )
            raise InputError(f"{owner} needs {name}, which is not set. {fix}")
        self.redact.add(value)
        if not value.isprintable():
            raise InputError(f"{name} holds a line break or an invisible character; paste it again")
        return value
