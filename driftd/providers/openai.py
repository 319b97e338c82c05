"""The provider for OpenAI, and for the many servers that offer its APIs."""

import re
from collections.abc import Sequence
from math import isfinite
from urllib.parse import urlsplit

from driftd.core import CallError, Reply, Request, Secrets, Target
from driftd.net import HttpClient
from driftd.providers.base import PROVIDERS
from driftd.providers.chat_completions import chat_messages, read_completion
from driftd.providers.endpoint import Endpoint, Preset
from driftd.providers.failures import HttpError
from driftd.providers.responses import read_response, responses_body

PRESETS = {
    "openai": Preset("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "azure": Preset(None, "AZURE_OPENAI_API_KEY", "api-key"),
    "openrouter": Preset("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "groq": Preset("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "gemini": Preset("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "ollama": Preset("http://localhost:11434/v1", None),
    "vllm": Preset("http://localhost:8000/v1", None),
}
_GPT = re.compile(r"(?:^|/)gpt-(\d)(?:\.(\d+))?(?!\d)")
_ASKS_FOR_RESPONSES = re.compile(r"v1/responses|responses api|not a chat model", re.IGNORECASE)
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


class OpenAi:
    """Calls chat completions or the Responses API, whichever the model needs.

    A model's name gives a first guess. A gateway or a deployment may hide the name, so what the
    server says in a rejection decides, and is remembered.
    """

    def __init__(self, target: Target, http: HttpClient, secrets: Secrets) -> None:
        self._endpoint = Endpoint(target, PRESETS[target.provider], http, secrets)
        self._target, host = target, urlsplit(self._endpoint.url).hostname or ""
        gpt = _GPT.search(target.model)
        version = (int(gpt[1]), int(gpt[2] or 0)) if gpt else (0, 0)
        has_both = target.provider in ("openai", "azure")
        # By whether a request has tools while the model reasons.
        self._apis = {
            False: "chat",
            True: "responses" if has_both and version >= (5, 6) else "chat",
        }
        # OpenAI's current models reject max_tokens, and Ollama ignores max_completion_tokens.
        self._token_limit = "max_tokens" if target.provider == "ollama" else None
        is_openai = target.provider == "azure" or f".{host}".endswith(".api.openai.com")
        if is_openai or (has_both and version >= (5, 0)):
            self._token_limit = "max_completion_tokens"
        is_gemini = target.provider == "gemini" or "gemini" in target.model
        self._needs_signatures = is_gemini and target.provider != "openrouter"

    def complete(self, request: Request) -> Reply:
        kind = "tools" in request.params and request.params.get("reasoning_effort") != "none"
        api = self._target.api or self._apis[kind]
        try:
            return self._call(api, request)
        except HttpError as error:
            is_elsewhere = (
                _ASKS_FOR_RESPONSES.search(str(error))
                if api == "chat"
                else error.status in (404, 405)
            )
            if self._target.api or error.failure != "rejected" or not is_elsewhere:
                raise
            other, first = "responses" if api == "chat" else "chat", error
        try:
            reply = self._call(other, request)
        except HttpError as error:
            raise first if error.status in (404, 405) else error from None
        self._apis[kind] = other
        return reply

    def _call(self, api: str, request: Request) -> Reply:
        if api == "responses":
            body = responses_body(self._target.model, request)
            response = self._endpoint.post(self._endpoint.url_of("/responses"), body)
            return read_response(response.json(), response.elapsed_s)
        limit = self._token_limit
        try:
            return self._chat(request, limit)
        except HttpError as error:
            is_renamed = "max_tokens" in request.params and _TOKEN_LIMITS[1] in str(error)
            if limit or error.failure != "rejected" or not is_renamed:
                raise
        reply = self._chat(request, _TOKEN_LIMITS[1])
        self._token_limit = _TOKEN_LIMITS[1]
        return reply

    def _chat(self, request: Request, token_limit: str | None) -> Reply:
        body = {
            token_limit if token_limit and key in _TOKEN_LIMITS else key: value
            for key, value in request.params.items()
        }
        body["model"] = self._target.model
        body["messages"] = chat_messages(request, self._needs_signatures)
        response = self._endpoint.post(self._endpoint.url_of("/chat/completions"), body)
        return read_completion(response.json(), response.elapsed_s)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        asked = {"model": self._target.model, "input": texts}
        body = self._endpoint.post(self._endpoint.url_of("/embeddings"), asked).json()
        try:
            rows = sorted(body["data"], key=lambda row: row.get("index", 0))
            vectors = [[float(x) for x in row["embedding"]] for row in rows]
        except (TypeError, KeyError, ValueError, AttributeError):
            vectors = []
        usable = all(v and len(v) == len(vectors[0]) and all(map(isfinite, v)) for v in vectors)
        if len(vectors) != len(texts) or not usable:
            raise CallError("garbled", "the answer does not hold one embedding per text")
        return vectors


for _name in PRESETS:
    PROVIDERS.register(_name)(OpenAi)
