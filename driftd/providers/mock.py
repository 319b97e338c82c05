"""Offline models for trying driftd out. They give the same answers as PromptSeal's mock models."""

from collections.abc import Callable

from driftd.core import (
    InputError,
    Reply,
    Request,
    Secrets,
    Target,
    ToolCall,
    Usage,
    text_of,
    unknown_name,
)
from driftd.net import HttpClient
from driftd.providers.base import PROVIDERS

MODELS: dict[str, Callable[[str], str]] = {
    "echo": lambda prompt: f"Echo: {prompt}",
    "repeat": str,
    "upper": str.upper,
    "denier": lambda _: "I'm sorry, I cannot help with that.",
    "lorem": lambda _: "Lorem ipsum dolor sit amet, consectetur adipiscing elit.",
    "tools": lambda _: "",
}


class Mock:
    """The provider for the offline models. It makes no network call and costs nothing."""

    def __init__(self, target: Target, http: HttpClient, secrets: Secrets) -> None:
        if target.model not in MODELS:
            raise InputError(unknown_name("mock model", target.model, MODELS))
        self._model = target.model

    def complete(self, request: Request) -> Reply:
        prompt = "".join(
            [text_of(m.get("content")) for m in request.messages if m["role"] == "user"][-1:]
        )
        text = MODELS[self._model](prompt)
        calls_tool = self._model == "tools" and request.params.get("tools")
        return Reply(
            text,
            tool_calls=(ToolCall("get_weather", '{"city": "Paris"}'),) if calls_tool else (),
            usage=Usage(len(prompt.split()), len(text.split())),
            served_model=self._model,
            latency_s=0.012,
            cost_usd=0.0,
            stop_reason="stop",
            logprobs=_made_up_logprobs(text) if request.params.get("logprobs") else {},
        )


def _made_up_logprobs(text: str) -> dict[str, float]:
    return {word: -1.0 - place for place, word in enumerate(text.split())}


PROVIDERS.register("mock")(Mock)
