"""Turn promptfoo's `http` provider into a target, and render its body for each test."""

import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlencode

from driftd.checks import parse_json
from driftd.config.promptfoo.source import Node
from driftd.config.promptfoo.templates import Templates, as_text, dump
from driftd.core import Json, Target, map_texts

_EXPECTED_JSON = 'expected a JSON body, such as {question: "{{prompt}}"}'

_STEPS = r"""(?:\??\.\w+|(?:\?\.)?\[(?:\d+|'[\w -]+'|"[\w -]+")\])*"""


def http_target(target: Target, name: str, config: dict[str, Json], node: Node) -> Target:
    """Its `request` is still promptfoo's template, which only `rendered_body` can fill."""
    url, body = config.pop("url", name), config.pop("body", None)
    if str(config.pop("method", "POST")).upper() != "POST":
        raise node["method"].error("driftd only posts JSON; use provider python in driftd.yaml")
    if not body:
        raise node["body"].error(_EXPECTED_JSON)
    query = config.pop("queryParams", None) or {}
    if re.search(r"\{%|\{\{[^}]*[|(]", dump([url, query])):
        raise node.error("an address and its queryParams take only plain names, such as {{user}}")
    if query:
        url += ("&" if "?" in url else "?") + urlencode(query, safe="{} ")
    key = "responseParser" if "responseParser" in config else "transformResponse"
    with node[key].errors():
        answer = _answer(str(config.pop(key, "text")))
    headers = {name: as_text(each) for name, each in config.pop("headers", {}).items()}
    if any("{{" in each for each in headers.values()):
        raise node["headers"].error("a header cannot hold a test's variables; write it out")
    config.pop("timeout", None)
    if other := next(iter(config), None):
        raise node[other].error(f'driftd cannot run "{other}"; write an http target in driftd.yaml')
    return replace(
        target,
        provider="http",
        model=target.name,
        base_url=url,
        request=body,
        answer=answer,
        headers=headers,
    )


def _answer(code: str) -> str | None:
    """
    >>> _answer("json.a?.[0] || JSON.stringify(json)"), _answer("text")
    ('a.0 || $', None)
    """
    paths = [_path(each.strip(" ;\n")) for each in code.split("||")]
    return None if paths[0] == "$" else " || ".join(paths)


def _path(code: str) -> str:
    """The only JavaScript that driftd reads is a path into JSON."""
    whole = re.fullmatch(r"JSON\.stringify\((.*)\)", code)
    match = re.fullmatch(
        rf"text|(?:json|JSON\.parse\(json\))({_STEPS})", whole[1] if whole else code
    )
    # JavaScript computes the length of a text or a list, so that is no key.
    if not match or "length" in (steps := re.findall(r"[\w -]+", match[1] or "")):
        raise ValueError("driftd cannot run JavaScript; write a path, such as json.reply")
    return ".".join(steps) or "$"


def rendered_body(templates: Templates, body: Json, values: Mapping[str, Json]) -> Json:
    """Raises ValueError if it cannot be rendered, or is then no JSON."""
    if isinstance(body := _parsed(body), dict | list):
        return map_texts(body, lambda text: _parsed(templates.render(text, values)))
    # A quote in a value breaks JSON that is written as text. promptfoo then escapes the values.
    for each in (values, map_texts(dict(values), lambda text: dump(text)[1:-1])):
        if isinstance(found := _parsed(templates.render(str(body), each)), dict | list):
            return found
    raise ValueError(_EXPECTED_JSON)


def _parsed(value: Json) -> Json:
    """To promptfoo, a text that holds a JSON object or list stands for that."""
    data = parse_json(value)[0] if isinstance(value, str) else None
    return data if isinstance(data, dict | list) else value
