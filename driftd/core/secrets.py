"""The seam through which providers and channels ask for a secret by name."""

from typing import Protocol

from driftd.core.text import Redactor


class Secrets(Protocol):
    # Knows every secret that has been handed out.
    redact: Redactor

    def find(self, name: str) -> str | None:
        """A setting that may be absent and is not secret, such as a base URL."""

    def require(self, name: str, owner: str) -> str:
        """A secret that `owner` cannot work without. Raises InputError if it is unset."""
