"""driftd watches LLM products for slow drift."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftd.checks import check
    from driftd.core import CallError, DriftdError, Score, Transcript
    from driftd.sdk import (
        backtest,
        capture,
        cosine,
        evaluate,
        experiment,
        from_langchain,
        from_openai_agents,
        grade,
        jaccard,
        log_score,
        match_snapshot,
        normalize,
        run,
    )

# `compare` is in driftd.sdk only: here that name is a package's.
__all__ = [
    "CallError",
    "DriftdError",
    "Score",
    "Transcript",
    "backtest",
    "capture",
    "check",
    "cosine",
    "evaluate",
    "experiment",
    "from_langchain",
    "from_openai_agents",
    "grade",
    "jaccard",
    "log_score",
    "match_snapshot",
    "normalize",
    "run",
]

_HOMES = {"check": "checks", "__version__": "version"} | dict.fromkeys(
    ("CallError", "DriftdError", "Score", "Transcript"), "core"
)


def __getattr__(name: str) -> Any:
    """Names are imported on first use, so that `import driftd` costs nothing."""
    if name not in (*__all__, "__version__"):
        raise AttributeError(f"module 'driftd' has no attribute {name!r}")
    return getattr(import_module(f"driftd.{_HOMES.get(name, 'sdk')}"), name)
