"""Ways to reach a model. A provider makes one attempt at one call; the runner retries."""

# Imported so that they register themselves.
from driftd.providers import anthropic, application, mock, openai  # noqa: F401
from driftd.providers.base import PROVIDERS, Embedder, Provider, count_of, object_of
from driftd.providers.failures import PromptBlockedError
from driftd.providers.openai import read_completion
from driftd.providers.pricing import cost_usd, is_priced

__all__ = [
    "PROVIDERS",
    "Embedder",
    "PromptBlockedError",
    "Provider",
    "cost_usd",
    "count_of",
    "is_priced",
    "object_of",
    "read_completion",
]
