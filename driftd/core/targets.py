"""A named model or application endpoint."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from driftd.core.values import Json


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cached_input: float | None = None


@dataclass(frozen=True)
class Target:
    name: str
    provider: str
    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    system: str | None = None
    params: Mapping[str, Json] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    # Header name to the name of the secret that it carries.
    headers_env: Mapping[str, str] = field(default_factory=dict)
    timeout_s: float = 120
    retries: int = 2
    concurrency: int = 8
    requests_per_minute: float | None = None
    price: Price | None = None
    # For the `http` provider: the request body, and where in the response the answer is.
    request: Json = None
    answer: str | None = None
    # A made-up string that the user has put in the application's own system prompt.
    canary: str | None = None

    @property
    def identity(self) -> str:
        return f"{self.provider}:{self.model}"
