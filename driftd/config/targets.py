"""Read a target's entry in driftd.yaml."""

import json

from driftd.config.document import Document, Location
from driftd.config.project_schema import PriceEntry, TargetEntry
from driftd.core import APPLICATIONS, Price, Target
from driftd.files import PLACEHOLDER, read_text
from driftd.providers import PRESETS, PROVIDERS, call_problem

_PATHS = ("session", "tool_calls", "served_model", "input_tokens", "output_tokens")
_OF_HTTP = ("url", "request", "answer", "attributes", *_PATHS)
_OF_A_SERVER = ("base_url", "url_env", "api_key_env", "api_key_command", "headers", "headers_env")


def read_price(entry: PriceEntry) -> Price:
    return Price(entry.input, entry.output, entry.cached_input)


def read_target(document: Document, name: str, entry: TargetEntry) -> Target:
    at: Location = ("targets", name)
    with document.errors_at((*at, "provider")):
        PROVIDERS[entry.provider]
    for key in sorted(entry.model_fields_set):
        if problem := _key_problem(key, entry):
            raise document.error((*at, key), problem)
    with document.errors_at(at):
        _require_complete(entry)
        system = entry.system
        if entry.system_file:
            system = read_text(document.path.parent / entry.system_file).removesuffix("\n")
    for header in entry.headers:
        if header.lower() in ("authorization", "x-api-key", "api-key", "cookie"):
            fix = "secrets are never written here; name a variable under headers_env"
            raise document.error((*at, "headers", header), fix)
    changed = {"model", "system", "system_file", "url", "base_url", "price", "api_key_command"}
    return Target(
        **entry.model_dump(exclude={*changed, *_PATHS}),
        name=name,
        model=entry.model or name,
        system=system,
        base_url=entry.url or entry.base_url,
        price=read_price(entry.price) if entry.price else None,
        api_key_command=tuple(entry.api_key_command),
        paths={key: path for key in _PATHS if (path := getattr(entry, key))},
        folder=document.path.absolute().parent,
    )


def _key_problem(key: str, entry: TargetEntry) -> str | None:
    if key in _OF_HTTP and entry.provider != "http":
        return "it is for provider http" + '; use "base_url"' * (key == "url")
    if key == "call":
        return (
            call_problem(entry.call or "")
            if entry.provider == "python"
            else "it is for provider python"
        )
    if key in _OF_A_SERVER and entry.provider == "python":
        return "a python function makes its own calls; remove it"
    if key == "api" and entry.provider not in PRESETS:
        return "it is for OpenAI and compatible servers; remove it"
    sent = json.dumps([entry.request, entry.url, entry.base_url, entry.headers])
    if key == "session" and "session" not in PLACEHOLDER.findall(sent):
        return 'the id would never be sent back; put "{{ session }}" in the request'
    return None


def _require_complete(entry: TargetEntry) -> None:
    address = entry.url or entry.base_url
    if address and entry.url_env:
        raise ValueError('give the address or "url_env", not both')
    if entry.provider == "http" and not ((address or entry.url_env) and entry.request is not None):
        raise ValueError('an http target needs "url" and "request"')
    if entry.provider == "python" and not entry.call:
        raise ValueError('"call" is missing; add it, such as "call: bot.py:answer"')
    if not (entry.provider in APPLICATIONS or entry.model):
        raise ValueError('"model" is missing; add it')
    for one, other in (("system", "system_file"), ("api_key_env", "api_key_command")):
        if getattr(entry, one) and getattr(entry, other):
            raise ValueError(f'give "{one}" or "{other}", not both')
