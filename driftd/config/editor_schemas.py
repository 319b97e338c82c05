"""JSON Schemas for driftd.yaml and suites.

They list the installed checks, providers and channels.
"""

import json

from driftd.channels import CHANNELS
from driftd.checks import CHECKS, options_of
from driftd.config.project_schema import ProjectFile
from driftd.config.suite_schema import SuiteFile
from driftd.core import Json
from driftd.providers import PROVIDERS

# Text may be a bare number, a level may be `80%`, and `digest` may be `true`.
_WIDER_TYPES = {
    "string": ["string", "number", "boolean", "null"],
    "number": ["number", "string", "null"],
    "integer": ["integer", "null"],
    "boolean": ["boolean", "null"],
    "object": ["object", "null", "boolean"],
}


def editor_schemas() -> dict[str, str]:
    """Return the text of each schema, by file name."""
    for registry in (CHECKS, PROVIDERS, CHANNELS):
        registry.load_all()
    schemas = {"driftd.json": _project(), "suite.json": _suite()}
    return {name: json.dumps(_loosened(each), indent=1) + "\n" for name, each in schemas.items()}


def _project() -> Json:
    schema = ProjectFile.model_json_schema()
    target, channel = schema["$defs"]["TargetEntry"], schema["$defs"]["ChannelEntry"]
    target["properties"]["provider"]["enum"] = [name for name, _ in PROVIDERS.items()]
    channel["properties"]["type"]["enum"] = [name for name, _ in CHANNELS.items()]
    channel["allOf"] = []
    for name, kind in CHANNELS.items():
        own = kind.Options.model_json_schema()
        own["properties"] |= dict.fromkeys(channel["properties"], True)
        channel["allOf"].append({"if": {"properties": {"type": {"const": name}}}, "then": own})
    return schema


def _suite() -> Json:
    schema, checks = SuiteFile.model_json_schema(), dict(CHECKS.items())
    keys: Json = {name: {"description": check.__doc__ or ""} for name, check in checks.items()}
    keys |= {option: True for name in checks for option in options_of(name)}
    keys |= {
        "not": {"$ref": "#/$defs/Check"},
        "type": {"enum": [*checks]},
        "name": {"description": "What alerts and reports call this check."},
        "value": True,
        "weight": True,
    }
    schema["$defs"]["Check"] = {
        "anyOf": [
            {"enum": [*checks]},
            {"type": "object", "properties": keys, "additionalProperties": False},
        ]
    }
    for part in (schema, schema["$defs"]["CaseEntry"]):
        part["properties"]["asserts"]["items"] = {"$ref": "#/$defs/Check"}
    return schema


def _loosened(part: Json) -> Json:
    """Also allow what the loader allows: a key left blank, and one item in place of a list."""
    if isinstance(part, list):
        return [*map(_loosened, part)]
    if not isinstance(part, dict):
        return part
    part = {
        key: _loosened(each) for key, each in part.items() if (key, type(each)) != ("title", str)
    }
    kind = str(part.get("type"))
    if kind == "array":
        return {
            "description": part.pop("description", ""),
            "anyOf": [part, part.get("items", {}), {"type": "null"}],
        }
    return part | {"type": _WIDER_TYPES[kind]} if kind in _WIDER_TYPES else part
