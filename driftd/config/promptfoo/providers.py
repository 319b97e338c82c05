"""Turn a promptfoo config's providers into targets."""

import re
from dataclasses import replace
from typing import Any

from pydantic import ConfigDict, Field

from driftd.config.promptfoo.http import http_target
from driftd.config.promptfoo.source import FILE, Node, Source, is_code
from driftd.config.promptfoo.templates import Templates, as_text
from driftd.core import Json, Target, map_texts
from driftd.files import Schema, as_json

_ID = re.compile(
    r"(?P<vendor>openai|anthropic|google|openrouter|groq|ollama|azure|mistral|deepseek)(?:openai)?:"
    r"(?:(?P<api>chat|completion|messages|responses|embeddings?):)?"
    r"(?!(?:assistant|image|realtime|agents|transcription|live|claude-agent-sdk|codex-sdk)\b)(?P<model>.+)"
)
_KEYS = {
    "openai": ["OPENAI_API_KEY"],
    "anthropic": ["ANTHROPIC_API_KEY"],
    "google": ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    "openrouter": ["OPENROUTER_API_KEY"],
    "groq": ["GROQ_API_KEY"],
    "ollama": ["OLLAMA_API_KEY"],
    "azure": ["AZURE_API_KEY", "AZURE_OPENAI_API_KEY"],
    "mistral": ["MISTRAL_API_KEY"],
    "deepseek": ["DEEPSEEK_API_KEY"],
}
# These vendors offer OpenAI's API, and driftd has no provider of its own for them.
_ADDRESSES = {"mistral": "https://api.mistral.ai/v1", "deepseek": "https://api.deepseek.com/v1"}
# promptfoo calls these vendors' own APIs, which have more settings than their OpenAI APIs.
_NOT_IN_OPENAI_API = {
    "ollama": (("num_ctx", "top_k", "repeat_penalty"), "set it in the Modelfile"),
    "google": (("topK", "safetySettings"), "remove it"),
}
_RENAMED = {"maxOutputTokens": "max_tokens", "num_predict": "max_tokens", "maxTokens": "max_tokens"}
_RENAMED |= {"topP": "top_p", "stopSequences": "stop"}
# These change only what promptfoo shows, or how it finds what driftd finds by itself.
_WITHOUT_EFFECT = (
    *("showThinking", "cost", "inputCost", "outputCost", "apiVersion", "apiKeyRequired"),
    *("omitDefaults", "isReasoningModel", "stream", "maxConcurrency"),
)
# The variable that stands for promptfoo's `prompt`, which may be a whole conversation as JSON.
WHOLE_PROMPT = "whole_prompt__"
_INSTEAD = "name a target of driftd.yaml, or PROVIDER:MODEL, with -p or --judge"


class _Config(Schema):
    """Only what driftd reads itself has a type here. The rest is for the vendor."""

    model_config = ConfigDict(extra="allow")

    headers: dict[str, str] | None = None
    passthrough: dict[str, Any] | None = None
    generationConfig: dict[str, Any] | None = None
    queryParams: dict[str, str] | None = None
    maxRetries: int | None = Field(None, ge=0)
    apiBaseUrl: str | None = None
    apiHost: str | None = None
    apiKeyEnvar: str | None = None
    url: str | None = None


def name_of(node: Node) -> str:
    """The name that the importer gives it too."""
    node = _unwrapped(node)
    return str(node["label"].value or node["id"].value or node.value)


def _unwrapped(node: Node) -> Node:
    """A provider may also be written as a mapping from its id to its settings."""
    if isinstance(node.value, dict) and len(node.value) == 1 and "id" not in node.value:
        [(key, settings)] = node.value.items()
        if isinstance(settings, dict):
            return replace(node[key], value=settings | {"id": key})
    return node


class Providers:
    """Reads the providers of one config."""

    def __init__(self, source: Source, templates: Templates) -> None:
        self._source, self._templates = source, templates

    def name(self, node: Node) -> str:
        """With variables filled in. A name is shown, so their values are not taken for secrets."""
        secrets = {*self._source.secrets}
        try:
            return self._with_env(name) if "://" not in (name := name_of(node)) else name
        except ValueError:
            return name_of(node)
        finally:
            self._source.secrets = secrets

    def target(self, node: Node) -> Target:
        node = _unwrapped(node)
        for key in ("transform", "prompts", "env"):
            if node[key].value:
                raise node[key].error(f'driftd cannot run a provider with "{key}"; remove it')
        with node.errors():
            given = node["id"].value or node.value
            if not isinstance(given, str):
                raise ValueError('expected a provider such as "openai:gpt-6-luna"')
            secrets, name = {*self._source.secrets}, self._with_env(given)
            if _ID.fullmatch(name):
                self._source.secrets = secrets
            config = self._config(node["config"])
            target = Target(name_of(node), "mock", "repeat", concurrency=4, timeout_s=300)
            target = replace(target, retries=min(int(config.pop("maxRetries", 2)), 10))
            if re.match(r"https?($|://)", name):
                return http_target(target, name, config, node["config"])
            if re.fullmatch(r"(python:|file://).*\.py(:\w+)?", name):
                return self._python(target, name, config, node)
            if match := _ID.fullmatch(name):
                return self._model(target, match, config, node["config"])
            if name != "echo":
                raise ValueError(f'driftd cannot run the provider "{name:.80}"; {_INSTEAD}')
            return target

    def params(self, node: Node, config: dict[str, Json] | None = None) -> dict[str, Json]:
        """Request fields. promptfoo's own settings are in camel case, and vendors' are not."""
        config = self._config(node) if config is None else config
        config |= config.pop("generationConfig", {})
        params = {_RENAMED.get(k, k): v for k, v in config.items() if k not in _WITHOUT_EFFECT}
        extra = params.pop("passthrough", {})
        if key := next((each for each in params if each != each.lower()), None):
            fix = "remove it, or put what the API takes under `passthrough`"
            raise node[key].error(f'driftd has no setting like "{key}"; {fix}')
        return {**params, **extra}

    def _config(self, node: Node) -> dict[str, Json]:
        config = node.validate(_Config).model_dump(exclude_unset=True) if node.value else {}

        def resolved(text: str) -> Json:
            if text.startswith(FILE) and not is_code(text):
                return self._source.content(self._source.paths(node, text.removeprefix(FILE))[0])
            return self._with_env(text)

        return dict(map_texts(as_json(config), resolved))

    def _with_env(self, text: str) -> str:
        """Other placeholders stay, since they are filled for each test."""

        def value(match: re.Match[str]) -> str:
            if not (found := self._templates.render(match[0], {})):
                raise ValueError(f"{match[0]} is not set; export it, or add it to .env")
            return found

        return re.sub(r"\{\{\s*env\b.*?\}\}", value, text)

    def _model(
        self, target: Target, match: re.Match[str], config: dict[str, Json], node: Node
    ) -> Target:
        vendor, find = match["vendor"], self._source.variable
        if match["api"] == "completion" and vendor != "ollama":
            raise ValueError(f"driftd does not call the old completions API; {_INSTEAD}")
        missing, fix = _NOT_IN_OPENAI_API.get(vendor, ((), ""))
        for place in (node, node["generationConfig"]):
            if setting := next((each for each in missing if place[each].value), None):
                problem = f'driftd calls the OpenAI API of {vendor}, and cannot set "{setting}"'
                raise place[setting].error(f"{problem}; {fix}")
        provider = "openai" if vendor in _ADDRESSES else "gemini" if vendor == "google" else vendor
        prefix, url = vendor.upper(), config.pop("apiBaseUrl", None)
        host = config.pop("apiHost", None) or (None if url else find(f"{prefix}_API_HOST"))
        if host:
            url = host if "://" in host else f"https://{host}" + "/v1" * (provider == "openai")
        url = url or find(f"{prefix}_API_BASE_URL") or find(f"{prefix}_BASE_URL")
        if not url and vendor in _ADDRESSES:
            url = _ADDRESSES[vendor]
            config.setdefault("apiKeyEnvar", _KEYS[vendor][0])
        if url and (end := {"azure": "/openai/v1", "ollama": "/v1"}.get(vendor)):
            url = url.rstrip("/").removesuffix(end) + end
        if url and vendor == "google" and "/openai" not in url:
            url = url.rstrip("/").removesuffix("/v1beta") + "/v1beta/openai"
        headers = {name: as_text(each) for name, each in config.pop("headers", {}).items()}
        if organization := config.pop("organization", None):
            headers["OpenAI-Organization"] = organization
        named = config.pop("apiKeyEnvar", None)
        key = config.pop("apiKey", None)
        key = key or next(filter(None, map(find, [named] if named else _KEYS[vendor])), None)
        if key:
            header = {"anthropic": "x-api-key", "azure": "api-key"}.get(vendor)
            headers[header or "Authorization"] = as_text(key) if header else f"Bearer {key}"
        return replace(
            target,
            provider=provider,
            model=match["model"],
            base_url=url,
            api="responses" if match["api"] == "responses" else None,
            api_key_env=None if key else named,
            headers=headers,
            params=self.params(node, config),
        )

    def _python(self, target: Target, name: str, config: dict[str, Json], node: Node) -> Target:
        if not self._source.allowed.python:
            raise ValueError(f"{PYTHON_NOT_ALLOWED}. Or {_INSTEAD}")
        function = python_function(self._source, node, name.removeprefix("python:"), "call_api")
        return replace(
            target,
            provider="python",
            model=target.name,
            call="driftd.config.promptfoo.python_code:answer",
            request={"__provider": {"function": function, "config": config}},
            folder=self._source.folder,
        )


PYTHON_NOT_ALLOWED = (
    'this runs Python code; if you trust it, add "allow_promptfoo_python: true" to driftd.yaml'
)


def python_function(source: Source, node: Node, address: str, default: str) -> str:
    name, _, function = address.removeprefix(FILE).partition(":")
    return f"{source.paths(node, name)[0]}:{function or default}"
