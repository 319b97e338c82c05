"""Read a promptfoo config's prompts, and turn one into a test's messages."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from driftd.config.promptfoo.source import FILE, Node, Source, is_code
from driftd.config.promptfoo.templates import Templates, dump
from driftd.core import Json, Message, map_texts
from driftd.files import read_text

_PATH = re.compile(r"[\w./*-]+\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?js|ts)(:[\w.]+)?")
_ELSEWHERE = re.compile(r"(exec|portkey|langfuse|helicone):")


@dataclass(frozen=True)
class Prompt:
    template: str
    node: Node
    label: str = ""
    # Request fields that go with it.
    config: Node | None = None


def read_prompts(source: Source) -> list[Prompt]:
    listed = source.config["prompts"]
    if isinstance(listed.value, dict):
        named = (replace(listed[name], value=name) for name in listed.value)
        return [prompt for node in named for prompt in _prompts_of(source, node)]
    found = [prompt for node in listed.items() for prompt in _prompts_of(source, node)]
    return found or [Prompt("{{prompt}}", source.config)]


def _prompts_of(source: Source, node: Node) -> Iterator[Prompt]:
    given, label = node.value, ""
    if isinstance(given, dict):
        if unknown := given.keys() - {"id", "label", "raw", "config", "display", "description"}:
            raise node[min(unknown)].error('a prompt has no such key; its text goes under "raw"')
        label = str(node["label"].value or "")
        given = node["raw"].value or node["id"].value
    if not isinstance(given, str):
        raise node.error('expected a text, "file://NAME", or a mapping with "raw" or "id"')
    config = node["config"] if node["config"].value else None
    is_file = given.startswith(FILE) or _PATH.fullmatch(given)
    if _ELSEWHERE.match(given) or (is_file and (is_code(given) or given.endswith(".csv"))):
        raise node.error(f'driftd cannot get a prompt from "{given:.80}"; save it as a text file')
    if not is_file:
        yield Prompt(given, node, label, config)
        return
    for path in source.paths(node, given.removeprefix(FILE)):
        yield from (Prompt(text, node, label, config) for text in _texts_in(source, path))


def _texts_in(source: Source, path: Path) -> list[str]:
    if path.suffix in (".yaml", ".yml") and "{%" not in read_text(path):
        return [dump(source.content(path))]
    text = read_text(path)
    separator = {".txt": r"(?m)^---[ \t]*$", ".jsonl": "\n"}.get(path.suffix)
    return [p.strip() for p in re.split(separator, text) if p.strip()] if separator else [text]


def messages_of(
    templates: Templates, template: str, values: Mapping[str, Json]
) -> tuple[Message, ...]:
    """A list of messages, in JSON or YAML, is a conversation. Anything else is one message."""
    # Each text of a JSON prompt is rendered by itself, so that a quote in a value breaks nothing.
    if isinstance(data := _json_in(template), dict | list):
        data = map_texts(data, lambda text: templates.render(text, values))
        text = dump(data)
    else:
        data = _json_in(text := templates.render(template, values))
    if text.lstrip().startswith("- role:"):
        try:
            # A value could bring in aliases, which can unfold without end.
            is_plain = not any(isinstance(e, yaml.AliasEvent) for e in yaml.parse(text))
            data = yaml.load(text, yaml.CBaseLoader) if is_plain else None
        except (yaml.YAMLError, RecursionError):
            raise ValueError(
                "with a test's values this is not valid YAML; write it as JSON"
            ) from None
    if data and isinstance(data, list) and all(isinstance(m, dict) and "role" in m for m in data):
        return tuple(data)
    return ({"role": "user", "content": text},)


def _json_in(text: str) -> Json:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None
