"""Call one target, within its rate and concurrency limits, and retry calls that fail."""

import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from driftd.core import CallError, Json, Price, Reply, Request, Target
from driftd.providers import Closable, Embedder, ModelBehaviourError, Provider, cost_usd
from driftd.runner.spending_limit import Halted, SpendingLimit

T = TypeVar("T")
_FIRST_BACKOFF_S = 0.5
_LONGEST_WAIT_S = 60.0
# A timeout is not retried: the provider may well have charged for it.
_WORTH_RETRYING = ("unreachable", "overloaded")
# After this many calls in a row have failed despite retries, retries stop until a call succeeds.
_FAILURES_BEFORE_GIVING_UP = 16


@dataclass
class Spending:
    """The number of calls made for one case and their costs, including calls to its judge."""

    calls: int = 0
    costs: list[float] = field(default_factory=list)


class Caller:
    """Makes all calls to one target.

    All monitors share it, so its limits apply to them together.
    """

    def __init__(
        self,
        target: Target,
        provider: Provider,
        prices: Mapping[str, Price],
        spending_limit: SpendingLimit,
        stopping: threading.Event,
    ) -> None:
        self.target, self._provider, self._prices = target, provider, prices
        self._spending_limit, self._stopping = spending_limit, stopping
        self._concurrency_limit = threading.BoundedSemaphore(target.concurrency)
        self._pacing = threading.Lock()
        self._next_call_at = self._paused_until = 0.0
        self._failures_in_a_row = 0
        self._enforces_schemas: bool | None = None

    def complete(self, request: Request, spending: Spending) -> Reply:
        params = {**self.target.params, **request.params}
        return self.send(replace(request, params=params), spending)

    def send(self, request: Request, spending: Spending) -> Reply:
        """Like `complete`, but without the target's own request fields."""
        try:
            reply = self._with_retries(lambda: self._provider.complete(request), spending)
        except ModelBehaviourError as error:
            return error.reply
        cost = cost_usd(self.target, reply.served_model, reply.usage, self._prices, reply.cost_usd)
        # If the model that answered has no price, charge the budget at the price of the model that
        # was requested.
        charged = (
            cost if cost is not None else cost_usd(self.target, None, reply.usage, self._prices)
        )
        if charged is not None:
            spending.costs.append(charged)
            self._spending_limit.spend(charged)
        return replace(reply, cost_usd=cost)

    def complete_as_json(self, request: Request, schema: Json, spending: Spending) -> Reply:
        """Have the provider enforce the schema, unless it has shown that it cannot."""
        if self.target.is_application or "response_format" in self.target.params:
            return self.complete(request, spending)
        if self._enforces_schemas is not False:
            wanted = {"name": "answer", "strict": True, "schema": schema}
            params = {"response_format": {"type": "json_schema", "json_schema": wanted}}
            try:
                reply = self.complete(replace(request, params=params), spending)
            except CallError as error:
                if error.failure != "rejected" or self._enforces_schemas:
                    raise
            else:
                self._enforces_schemas = True
                return reply
        reply = self.complete(request, spending)
        self._enforces_schemas = False
        return reply

    def close(self) -> None:
        if isinstance(self._provider, Closable):
            self._provider.close()

    def embed(self, texts: Sequence[str], spending: Spending) -> list[list[float]]:
        provider = self._provider
        if not isinstance(provider, Embedder):
            raise CallError("rejected", f"the provider {self.target.provider} has no embeddings")
        return self._with_retries(lambda: provider.embed(texts), spending)

    def _with_retries(self, attempt: Callable[[], T], spending: Spending) -> T:
        retries = 0
        while True:
            try:
                with self._concurrency_limit:
                    self._wait_for_rate_limit()
                    self._spending_limit.take_call()
                    spending.calls += 1
                    answer = attempt()
            except CallError as error:
                if self._stopping.is_set():
                    raise Halted from None
                if (wait_s := self._retry_delay_s(error, retries)) is None:
                    self._failures_in_a_row += 1
                    raise
                self._stopping.wait(wait_s)
                retries += 1
            else:
                self._failures_in_a_row = 0
                return answer

    def _retry_delay_s(self, error: CallError, retries: int) -> float | None:
        """How long to wait before the next attempt, or None if the call should not be retried."""
        asked = error.retry_after_s
        if error.failure not in _WORTH_RETRYING or (asked or 0) > _LONGEST_WAIT_S:
            return None
        if retries >= self.target.retries or self._failures_in_a_row >= _FAILURES_BEFORE_GIVING_UP:
            return None
        if asked is None:
            return min(_FIRST_BACKOFF_S * 2.0**retries, _LONGEST_WAIT_S) * random.uniform(0.5, 1)
        # The provider's rate limit applies to the whole account, so the target's other calls wait
        # too.
        self._paused_until = max(self._paused_until, time.monotonic() + asked)
        return asked

    def _wait_for_rate_limit(self) -> None:
        with self._pacing:
            start_at = max(time.monotonic(), self._next_call_at, self._paused_until)
            if self.target.requests_per_minute:
                self._next_call_at = start_at + 60 / self.target.requests_per_minute
        if self._stopping.wait(max(start_at - time.monotonic(), 0)):
            raise Halted
