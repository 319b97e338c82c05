"""Read a promptfoo test's assertions as checks, and refuse or skip what driftd cannot run."""

import json
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import Field

from driftd.config.promptfoo.assertions import (
    INSTEAD,
    SET,
    TYPES,
    Assertion,
    assertion_check,
    label_of,
)
from driftd.config.promptfoo.providers import (
    PYTHON_NOT_ALLOWED,
    name_of,
    python_function,
)
from driftd.config.promptfoo.source import FILE, Node, Source, is_code
from driftd.config.promptfoo.templates import Templates
from driftd.config.promptfoo.tests import Test
from driftd.core import (
    JUDGED_MARK,
    CheckSpec,
    Json,
    map_texts,
    promptfoo_metric_name,
    unknown_name,
)
from driftd.files import Schema, as_json

_SKIP = "Or skip such checks, with --skip-unsupported or a monitor's `skip_unsupported: true`"
_MOST_NESTED_SETS = 5


class _Assertion(Schema):
    type: str
    value: Any = None
    threshold: float | None = None
    weight: float | None = Field(None, ge=0)
    metric: str | None = None
    provider: Any = None
    config: Any = None
    description: str | None = None
    transform: str | None = None
    context_transform: str | None = Field(None, alias="contextTransform")
    rubric_prompt: Any = Field(None, alias="rubricPrompt")
    asserts: Any = Field(None, alias="assert")


class Checks:
    """Reads the assertions of one config, and notes the graders that they name."""

    def __init__(self, source: Source, templates: Templates) -> None:
        self._source, self._templates = source, templates
        # By role, "judge" or "embedder": the first provider that is named for it.
        self.graders: dict[str, Node] = {}
        self.other_judge: Node | None = None
        self.skipped = 0

    def of(self, test: Test, values: Mapping[str, Json]) -> list[CheckSpec]:
        """It is empty if all of the test's assertions were skipped."""
        if not test.asserts:
            return [CheckSpec("not_empty", True)]
        assertions = self._assertions(test.asserts, test, values, (test.threshold,))
        if assertions and test.threshold is not None:
            assertions = [{"type": SET, "assert": assertions, "threshold": test.threshold}]
        return [*map(_check_of, assertions)]

    def skip(self, place: Node, problem: str, count: int = 1) -> None:
        """Raises InputError unless the user has allowed skipping."""
        if not self._source.allowed.skipping:
            raise place.error(f"{problem}. {_SKIP}")
        self.skipped += count

    def _assertions(
        self,
        nodes: Sequence[Node],
        test: Test,
        values: Mapping[str, Json],
        thresholds: tuple[float | None, ...],
    ) -> list[Assertion]:
        """`thresholds` are those of the test, and of each set that these assertions are in."""
        found: list[Assertion] = []
        for node in nodes:
            entry = node.validate(_Assertion)
            kind = entry.type.removeprefix("not-")
            if unsupported := self._why_unsupported(node, entry, test):
                self.skip(*unsupported)
                continue
            assertion: dict[str, Json] = {"type": kind, "not": kind != entry.type or None}
            assertion |= {"threshold": entry.threshold, "weight": entry.weight}
            if kind == "llm-rubric" and entry.threshold is None and {*thresholds} != {None}:
                # Under a threshold only the rubric's score counts, so the judge is asked for that.
                assertion["threshold"] = 0.5
            with node.errors():
                if entry.metric:
                    metric = self._templates.render(entry.metric, values)
                    assertion["metric"] = promptfoo_metric_name(metric)
                if kind == SET:
                    if len(thresholds) > _MOST_NESTED_SETS:
                        raise ValueError(f"sets are nested at most {_MOST_NESTED_SETS} deep")
                    if not (inner := self._source.followed(node["assert"])):
                        raise ValueError(
                            '"assert" is missing; list the assertions of the set there'
                        )
                    above = (*thresholds, entry.threshold)
                    assertion["assert"] = self._assertions(inner, test, values, above)
                else:
                    assertion |= self._value(node, kind, test, values)
                assertion = {key: each for key, each in assertion.items() if each is not None}
                if kind != SET:
                    _require_valid(assertion)
            if role := {"llm-rubric": "judge", "similar": "embedder"}.get(kind):
                self._note_grader(role, node["provider"], test)
            found += [assertion] if assertion.get("assert", True) else []
        return found

    def _why_unsupported(
        self, node: Node, entry: _Assertion, test: Test
    ) -> tuple[Node, str] | None:
        kind = entry.type.removeprefix("not-")
        if kind not in (*TYPES, SET):
            if kind not in INSTEAD and get_close_matches(kind, TYPES, 1, 0.8):
                raise node["type"].error(unknown_name("assertion", kind, TYPES))
            instead = INSTEAD.get(kind, "llm-rubric or python")
            return node["type"], f'driftd cannot run the assertion "{kind}"; write it as {instead}'
        # `postprocess` is the old name of a test's `transform`.
        for place in (*map(test.option_nodes.get, ("transform", "postprocess")), node["transform"]):
            if place and as_json(place.value):
                fix = "remove it and check the whole reply, such as with is-json and a schema"
                return place, f'driftd cannot run "{place.at[-1]}"; {fix}'
        for wording in (node["rubricPrompt"], test.option_nodes.get("rubricPrompt")):
            if kind == "llm-rubric" and wording and wording.value:
                return wording, 'driftd cannot run "rubricPrompt"; put its words in the rubric'
        if kind == "python":
            return None if self._source.allowed.python else (node["type"], PYTHON_NOT_ALLOWED)
        if is_code(node["value"].file_name or ""):
            return node["value"], "driftd cannot compute a value with code; write the value out"
        return None

    def _value(
        self, node: Node, kind: str, test: Test, values: Mapping[str, Json]
    ) -> dict[str, Json]:
        value, name = as_json(node["value"].value), node["value"].file_name
        if kind == "python":
            code = (
                {"function": python_function(self._source, node, name, "get_assert")}
                if name
                else {}
            )
            code = code or {"value": self._templates.render(str(value or ""), values)}
            context = {"vars": values, "metadata": test.metadata or None}
            return {**code, **context, "config": as_json(node["config"].value)}

        def resolved(text: str) -> Json:
            if text.startswith(FILE):
                return self._source.content(self._source.paths(node, text.removeprefix(FILE))[0])
            return self._templates.render(text, values)

        if isinstance(value, str | list):
            value = map_texts(value, resolved)
        if kind.endswith("-json") and isinstance(value, str):
            try:
                value = json.loads(value)
            except ValueError:
                raise ValueError("write the schema as a mapping, or as JSON") from None
        return {"value": value}

    def _note_grader(self, role: str, own: Node, test: Test) -> None:
        node = own if own.value else test.option_nodes.get("provider")
        if node is None:
            return
        if node["text"].value or node["embedding"].value:
            node = node["text" if role == "judge" else "embedding"]
        elif role == "embedder" and "embedding" not in name_of(node):
            return
        for chosen in self._source.followed(node)[:1]:
            if self.graders.setdefault(role, chosen).value != chosen.value and role == "judge":
                self.other_judge = chosen


def _require_valid(assertion: Assertion) -> None:
    try:
        TYPES[assertion["type"]](assertion)
    except TypeError:
        raise ValueError(f"this is no value for {assertion['type']}") from None


def _types_in(assertion: Assertion) -> Iterator[str]:
    yield assertion["type"]
    for each in assertion.get("assert", ()):
        yield from _types_in(each)


def _check_of(assertion: Assertion) -> CheckSpec:
    if assertion == {"type": "is-refusal"}:
        # Only driftd's own check passes where the provider has declined to answer.
        return CheckSpec("refuses", True)
    types = {*_types_in(assertion)}
    name = label_of(assertion) + JUDGED_MARK * ("llm-rubric" in types)
    options = {"method": "cosine"} if "similar" in types else {}
    return CheckSpec(name, assertion, options, factory=assertion_check)
