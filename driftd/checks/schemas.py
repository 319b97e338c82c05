"""The check that a reply fits a JSON Schema."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import regex

from driftd.checks.base import CHECKS, Check, Graders
from driftd.checks.structure import parse_json, unfenced
from driftd.checks.text import TIMEOUT_S, TOO_SLOW
from driftd.core import Json, Score, Transcript, one_line
from driftd.files import JsonObject, Untyped

# Keywords that test nothing by themselves.
_ANNOTATIONS = (
    *("$anchor", "$comment", "$defs", "$id", "$schema", "additionalItems", "contentEncoding"),
    *("contentMediaType", "default", "definitions", "dependencies", "deprecated", "description"),
    *("else", "example", "examples", "maxContains", "minContains", "readOnly", "then", "title"),
    "writeOnly",
)
_TEXT_KEYWORDS = ("pattern", "title", "description", "$ref")


def _typed(part: Json) -> Json:
    """Give the values that came from variables their types. In `const` and `enum`, any fits."""
    if isinstance(part, Untyped):
        return part.readings[-1]
    if isinstance(part, list):
        return [*map(_typed, part)]
    if not isinstance(part, dict):
        return part
    typed: dict[str, Json] = {}
    for key, each in part.items():
        if key == "const" and isinstance(each, Untyped):
            typed["enum"] = each.readings
        elif key == "enum" and isinstance(each, list):
            typed[key] = [r for one in each for r in getattr(one, "readings", [one])]
        else:
            typed[key] = each if key in _TEXT_KEYWORDS and isinstance(each, str) else _typed(each)
    return typed


def _refuse_misspellings(schema: Json, dialect: Any) -> None:
    """JSON Schema ignores a keyword or format that it does not know, so a typo tests nothing."""
    from jsonschema import Draft202012Validator
    from referencing.jsonschema import DRAFT202012

    keywords, formats = (
        [*dialect.VALIDATORS, *_ANNOTATIONS],
        Draft202012Validator.FORMAT_CHECKER.checkers,
    )
    parts = [schema]
    while parts:
        if not isinstance(part := parts.pop(), dict):
            continue
        if "dependencies" in part and "dependencies" not in dialect.VALIDATORS:
            raise ValueError('this JSON Schema would ignore "dependencies"; use dependentRequired')
        words = [(key, keywords) for key in part] + [(str(part.get("format")), [*formats])]
        for word, known in words:
            if word not in known and (close := get_close_matches(word, known, 1, 0.85)):
                raise ValueError(f'JSON Schema would ignore "{word}". Did you mean "{close[0]}"?')
        parts += DRAFT202012.subresources_of(part)
    if schema and dialect.VALIDATORS.keys().isdisjoint(schema):
        raise ValueError('every reply would fit this schema; begin it with "type" or "properties"')


def _with_timed_patterns(dialect: Any) -> Any:
    """Return a validator class whose pattern searches have a timeout.

    jsonschema searches with `re`, where one very slow search would block every thread.
    """
    from jsonschema import ValidationError, validators

    def pattern(validator: Any, wanted: str, instance: Json, schema: Json) -> Iterator[Any]:
        if isinstance(instance, str) and not regex.search(wanted, instance, timeout=TIMEOUT_S):
            yield ValidationError(f"{instance!r} does not match {wanted!r}")

    def with_timed_trial(keyword: Any) -> Any:
        def validate(validator: Any, value: Json, instance: Json, schema: Json) -> Any:
            for wanted in schema.get("patternProperties", ()):
                for key in instance if isinstance(instance, dict) else ():
                    regex.search(wanted, key, timeout=TIMEOUT_S)
            return keyword(validator, value, instance, schema)

        return validate

    on_keys = {"patternProperties", "additionalProperties", "unevaluatedProperties"}
    guarded = {
        name: with_timed_trial(dialect.VALIDATORS[name])
        for name in on_keys & dialect.VALIDATORS.keys()
    }
    extend: Any = validators.extend
    return extend(dialect, {"pattern": pattern, **guarded})


@CHECKS.register("json_schema")
def json_schema(schema: JsonObject) -> Check:
    """The reply is JSON, bare or fenced, that fits the JSON Schema. Remote `$ref`s are not read."""
    return _schema_check(json.dumps(_typed(schema)))


# Validating the schema itself is slow, and many cases share one.
@lru_cache(maxsize=256)
def _schema_check(text: str) -> Check:
    from jsonschema import SchemaError, exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    schema = json.loads(text)
    dialect = validators.validator_for(schema, default=validators.Draft202012Validator)
    try:
        dialect.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema: {one_line(error.message)}") from None
    _refuse_misspellings(schema, dialect)
    # An empty registry keeps a `$ref` from making driftd contact a host that no config names.
    timed = _with_timed_patterns(dialect)
    validator = timed(
        {key: part for key, part in schema.items() if key != "$schema"},
        registry=Registry(),
        format_checker=validators.Draft202012Validator.FORMAT_CHECKER,
    )

    def check(transcript: Transcript, graders: Graders) -> Score:
        value, problem = parse_json(unfenced(transcript.text))
        if problem:
            return Score.of(False, problem)
        try:
            fault = exceptions.best_match(validator.iter_errors(value))
        except TimeoutError:
            return Score.unknown(f"a pattern of the schema {TOO_SLOW}")
        except Unresolvable as error:
            return Score.unknown(f"the schema refers to {error.ref}; put that part inline")
        if fault is None:
            return Score.of(True, "fits the schema")
        return Score.of(False, f"{fault.json_path}: {fault.message}")

    return check
