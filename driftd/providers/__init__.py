"""Ways to reach a model. A provider makes one attempt at one call; the runner retries."""

# Imported so that they register themselves.
from driftd.providers import anthropic, application, mock, openai, python_function  # noqa: F401
from driftd.providers.base import (
    PROVIDERS,
    Closable,
    Embedder,
    Provider,
    count_of,
    object_of,
    objects_in,
)
from driftd.providers.failures import ModelBehaviourError
from driftd.providers.openai import PRESETS
from driftd.providers.pricing import cost_usd, how_to_price, is_priced, prices_revision
from driftd.providers.python_function import call_problem
from driftd.providers.reasoning import split_reasoning
from driftd.providers.streams import read_any_reply

__all__ = [
    "PRESETS",
    "PROVIDERS",
    "Closable",
    "Embedder",
    "ModelBehaviourError",
    "Provider",
    "call_problem",
    "cost_usd",
    "count_of",
    "how_to_price",
    "is_priced",
    "object_of",
    "objects_in",
    "prices_revision",
    "read_any_reply",
    "split_reasoning",
]
