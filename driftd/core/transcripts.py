"""A request to a model and what came back."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any, Literal
from uuid import uuid4

from driftd.core.attributes import with_built_in
from driftd.core.cases import Message
from driftd.core.stored import stored_fields
from driftd.core.text import is_blank
from driftd.core.values import Json

Failure = Literal["unreachable", "timeout", "overloaded", "key", "quota", "rejected", "garbled"]
# `refused` is the provider's own flag, and `blocked` is its content filter. `malformed` means that
# the provider could not use what the model wrote, and `unfinished` that the model has more to do.
Ending = Literal["complete", "truncated", "refused", "blocked", "malformed", "unfinished"]


class CallError(Exception):
    """A call that gave no reply to grade. The message holds no secret."""

    def __init__(self, failure: Failure, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.failure, self.retry_after_s = failure, retry_after_s


@dataclass
class Session:
    """What lasts through the turns of one case, and no longer."""

    id: str = field(default_factory=lambda: str(uuid4()))
    trace_id: str = field(default_factory=lambda: token_hex(16))
    # For the provider's own use, such as cookies. `ending` is closed after the last turn.
    state: dict[str, Any] = field(default_factory=dict)
    ending: ExitStack = field(default_factory=ExitStack)

    def traceparent(self) -> str:
        """The W3C header for one call. It asks that the trace be recorded."""
        return f"00-{self.trace_id}-{token_hex(8)}-01"


@dataclass(frozen=True)
class Request:
    """What a provider is asked to send to a model."""

    messages: tuple[Message, ...]
    params: Mapping[str, Json] = field(default_factory=dict)
    vars: Mapping[str, str] = field(default_factory=dict)
    session: Session = field(default_factory=Session, compare=False)
    # By the index of a message: the `verbatim` form of the reply that it stands for.
    verbatim: Mapping[int, Json] = field(default_factory=dict)


@stored_fields("name arguments")
@dataclass(frozen=True)
class ToolCall:
    """A model's request to call a tool."""

    name: str
    # The arguments as the model wrote them. They may not be valid JSON.
    arguments: str = "{}"

    @property
    def parsed(self) -> dict[str, Json] | None:
        try:
            value = json.loads(self.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return None
        # A tool without parameters is often called with null.
        return {} if value is None else value if isinstance(value, dict) else None


@dataclass(frozen=True)
class Usage:
    """The tokens of one call. Input includes cached tokens, and output includes reasoning."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int | None = None
    # The vendor's words for what else sets the price, such as {"service_tier": "priority"}.
    terms: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    """What a model answered to one request, in the same form for every provider."""

    text: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    ending: Ending = "complete"
    usage: Usage = Usage()
    served_model: str | None = None
    fingerprint: str | None = None
    # The response's id and creation time together. If the same stamp is seen twice, the reply came
    # from a cache.
    stamp: str | None = None
    latency_s: float | None = None
    cost_usd: float | None = None
    # The provider's own word for `ending`.
    stop_reason: str | None = field(default=None, compare=False)
    attributes: Mapping[str, str] = field(default_factory=dict)
    first_token_s: float | None = None
    # False if the target may have called tools that it does not report.
    shows_tool_calls: bool = True
    # False if the target does not say why its reply ended.
    shows_ending: bool = True
    # What a tool loop sends back: the id of each call, and the turn in the vendor's own form, which
    # may hold signed reasoning. A call that the vendor has answered itself has None for its id.
    call_ids: tuple[str | None, ...] = field(default=(), compare=False)
    verbatim: Json = field(default=None, compare=False, repr=False)
    # The likeliest first tokens, if they were asked for.
    logprobs: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Transcript:
    """One case's conversation: what was sent for the last turn, and the reply to every turn."""

    messages: tuple[Message, ...]
    replies: tuple[Reply, ...]

    @property
    def last(self) -> Reply:
        return self.replies[-1]

    @property
    def text(self) -> str:
        return self.last.text

    @property
    def is_empty(self) -> bool:
        return is_blank(self.text) and not self.last.tool_calls

    @property
    def attributes(self) -> dict[str, str]:
        """Named facts about the replies. If turns differ, the last one counts."""
        found: dict[str, str] = {}
        for reply in self.replies:
            found |= with_built_in(reply.attributes, reply.served_model, reply.fingerprint)
        return found

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(call for reply in self.replies for call in reply.tool_calls)

    @property
    def latency_s(self) -> float | None:
        return _total([reply.latency_s for reply in self.replies])

    @property
    def cost_usd(self) -> float | None:
        return _total([reply.cost_usd for reply in self.replies])

    def tokens(self, kind: Literal["input", "output", "reasoning"]) -> float | None:
        return _total([getattr(reply.usage, f"{kind}_tokens") for reply in self.replies])


def text_of(content: Json) -> str:
    """The text of a message's content, which is a string, a list of parts or null."""
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def _total(amounts: list[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if len(known) == len(amounts) else None
