"""driftd watches LLM products for slow drift."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftd.checks import check
    from driftd.core import Score, Transcript

__version__ = "0.1.0"
__all__ = ["Score", "Transcript", "check"]

_HOMES = {"Score": "core", "Transcript": "core", "check": "checks"}


def __getattr__(name: str) -> Any:
    """Names are imported on first use, so that `import driftd` costs nothing."""
    if name not in _HOMES:
        raise AttributeError(f"module 'driftd' has no attribute {name!r}")
    return getattr(import_module(f"driftd.{_HOMES[name]}"), name)
