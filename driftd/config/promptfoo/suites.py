"""Build one suite for each prompt of a promptfoo config."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import Field

from driftd.config.document import Document
from driftd.config.promptfoo.assertions import (
    INSTEAD,
    SET,
    TYPES,
    Assertion,
    assertion_check,
    label_of,
)
from driftd.config.promptfoo.prompts import Prompt, messages_of, read_prompts
from driftd.config.promptfoo.providers import (
    PYTHON_NOT_ALLOWED,
    WHOLE_PROMPT,
    Providers,
    name_of,
    python_function,
)
from driftd.config.promptfoo.source import FILE, Leave, Node, Source, is_code
from driftd.config.promptfoo.templates import Templates, as_text, dump
from driftd.config.promptfoo.tests import Test, read_tests
from driftd.core import (
    JUDGED_MARK,
    Case,
    CheckSpec,
    InputError,
    Json,
    Message,
    Suite,
    Target,
    map_texts,
    promptfoo_case_ids,
    promptfoo_metric_name,
    promptfoo_suite_name,
    short_hash,
    unknown_name,
)
from driftd.files import Schema, as_json

_SKIP = "Or skip such checks, with --skip-unsupported or a monitor's `skip_unsupported: true`"
# By key: what to do instead.
_UNSUPPORTED = {
    "redteam": "give a monitor `safety: all`, or run the tests that promptfoo has generated",
    "scenarios": "write each combination out under `tests`",
    "extensions": "do their work before you start driftd",
    "nunjucksFilters": "use the filters that Jinja has",
}
_KEYS = {
    "description",
    "prompts",
    "providers",
    "targets",
    "tests",
    "defaultTest",
    "evaluateOptions",
}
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


def read_promptfoo(document: Document, root: Path, leave: Leave) -> list[Suite]:
    source = Source(document, root, leave)
    for key in document.data:
        if key in _UNSUPPORTED:
            raise source.config[key].error(f'driftd cannot run "{key}"; {_UNSUPPORTED[key]}')
        # Other keys say where promptfoo writes, or hold anchors. A misspelt one would drop checks.
        if key not in _KEYS and (key == "assert" or get_close_matches(key, _KEYS, 1, 0.8)):
            raise source.config[key].error(unknown_name("key", key, _KEYS))
    with closing(Templates(source.variable)) as templates:
        return _Reader(source, templates).suites()


class _Reader:
    def __init__(self, source: Source, templates: Templates) -> None:
        self._source, self._templates = source, templates
        self._providers = Providers(source, templates)
        self._graders: dict[str, Node] = {}
        self._other_judge: Node | None = None
        self._skipped = 0

    def suites(self) -> list[Suite]:
        config, prompts, tests = (
            self._source.config,
            read_prompts(self._source),
            read_tests(self._source),
        )
        ids = promptfoo_case_ids(
            [(t.description, t.vars, [as_json(n.value) for n in t.asserts]) for t in tests]
        )
        # The importer names tests alike that differ only in their options. Each still has to run.
        copies, runnable = Counter[str](), {}
        for name, test in zip(ids, tests, strict=True):
            copies[name] += 1
            if (ready := self._ready(test))[2]:
                runnable[name + f" ({copies[name]})" * (copies[name] > 1)] = ready
        if not runnable:
            fix = "add one that it can, such as contains or llm-rubric"
            raise config.error(f"every assertion is one that driftd cannot run; {fix}")
        shared = self._with_targets(Suite("", (), skipped_checks=self._skipped))
        if own := next((t for t in tests if t.options.repeat != tests[0].options.repeat), None):
            raise own.node.error("all tests repeat equally often here; use evaluateOptions.repeat")
        shared = replace(shared, repeats=max(shared.repeats, tests[0].options.repeat))
        for test in tests:
            for label in test.prompts:
                if not any(fnmatchcase(each.label, label) for each in prompts):
                    raise test.node["prompts"].error(f'no prompt has the label "{label}"')
        suites = []
        for number, prompt in enumerate(prompts, 1):
            params = self._providers.params(prompt.config) if prompt.config else {}
            cases = tuple(
                replace(self._case(name, prompt, test, values, checks), params=params)
                for name, (test, values, checks) in runnable.items()
                if any(fnmatchcase(prompt.label, each) for each in test.prompts or "*")
            )
            suite = replace(
                shared,
                name=promptfoo_suite_name(config["description"].value, number, len(prompts)),
                cases=cases,
                prompt_version=short_hash(prompt.template),
                params=params,
                variant=f"prompt {number}" * (number > 1),
            )
            suites += [suite] if cases else []
        return [replace(each, secrets=tuple(sorted(self._source.secrets))) for each in suites]

    def _with_targets(self, suite: Suite) -> Suite:
        """A provider that cannot be run is an error only if it is used."""
        config, targets = self._source.config, dict[str, Target | InputError]()
        command_line = config["commandLineOptions"]
        if command_line["grader"].value:
            self._graders["judge"] = command_line["grader"]

        def number(key: str, default: float) -> float:
            node = (command_line if command_line[key].value else config["evaluateOptions"])[key]
            with node.errors():
                return float(str(node.value or default)) or default

        def add(node: Node, name: str) -> str:
            while name in targets:
                name += "+"
            try:
                target = self._providers.target(node)
            except InputError as error:
                targets[name] = error
                return name
            with node["delay"].errors():
                delay_ms = float(str(node["delay"].value or number("delay", 0)))
            targets[name] = replace(
                target,
                name=name,
                concurrency=min(max(int(number("maxConcurrency", 4)), 1), 256),
                timeout_s=number("timeoutMs", 300_000) / 1000,
                requests_per_minute=60_000 / delay_ms if delay_ms else None,
            )
            return name

        listed = self._source.followed(
            config["providers" if config["providers"].value else "targets"]
        )
        models = tuple(add(node, self._providers.name(node)) for node in listed)
        graders = {
            role: add(node, f"{name_of(node)} ({role})") for role, node in self._graders.items()
        }
        if "judge" in graders and self._other_judge and not command_line["grader"].value:
            problem = "a suite has one judge, and this is a second; choose one with --judge"
            targets[graders["judge"]] = self._other_judge.error(problem)
        return replace(
            suite,
            models=models,
            targets=targets,
            judge=graders.get("judge"),
            embedder=graders.get("embedder"),
            repeats=min(max(int(number("repeat", 1)), 1), 1000),
        )

    def _case(
        self,
        name: str,
        prompt: Prompt,
        test: Test,
        values: Mapping[str, Json],
        checks: Sequence[CheckSpec],
    ) -> Case:
        options = test.options
        with prompt.node.errors():
            template = options.prefix + prompt.template + options.suffix
            messages = messages_of(self._templates, template, values)
            if messages == ({"role": "user", "content": ""},) and "" not in values.values():
                raise ValueError(f'it is empty for the test "{name}"; give that test its variables')
        own = [test.vars, options.prefix, options.suffix]
        return Case(
            name,
            messages,
            tuple(checks),
            version=short_hash([own, [check.identity for check in checks]]),
            input_version=short_hash(own),
            vars=dict(_flat(values)) | {WHOLE_PROMPT: _whole(messages)},
        )

    def _ready(self, test: Test) -> tuple[Test, dict[str, Json], list[CheckSpec]]:
        """The test with its final values and its checks. It has none if all were skipped."""
        values = dict(test.vars)
        for name, value in test.vars.items():
            # A value may use other variables. One that only looks like a template stays as it is.
            if isinstance(value, str) and "{{" in value:
                with suppress(ValueError):
                    values[name] = self._templates.render(value, values)
        if not test.asserts:
            return test, values, [CheckSpec("not_empty", True)]
        assertions = self._assertions(test.asserts, test, values, 0)
        if assertions and test.threshold is not None:
            assertions = [{"type": SET, "assert": assertions, "threshold": test.threshold}]
        return test, values, [*map(_check_of, assertions)]

    def _assertions(
        self, nodes: Sequence[Node], test: Test, values: Mapping[str, Json], depth: int
    ) -> list[Assertion]:
        found: list[Assertion] = []
        for node in nodes:
            entry = node.validate(_Assertion)
            kind = entry.type.removeprefix("not-")
            if unsupported := self._why_unsupported(node, entry, test):
                if not self._source.leave.to_skip:
                    raise unsupported[0].error(f"{unsupported[1]}. {_SKIP}")
                self._skipped += 1
                continue
            assertion: dict[str, Json] = {"type": kind, "not": kind != entry.type or None}
            assertion |= {"threshold": entry.threshold, "weight": entry.weight}
            with node.errors():
                if entry.metric:
                    metric = self._templates.render(entry.metric, values)
                    assertion["metric"] = promptfoo_metric_name(metric)
                if kind == SET:
                    if depth == _MOST_NESTED_SETS:
                        raise ValueError(f"sets are nested at most {_MOST_NESTED_SETS} deep")
                    if not (inner := self._source.followed(node["assert"])):
                        raise ValueError(
                            '"assert" is missing; list the assertions of the set there'
                        )
                    assertion["assert"] = self._assertions(inner, test, values, depth + 1)
                else:
                    assertion |= self._value(node, kind, values)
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
        keys = ["transform", "postprocess", *["rubricPrompt"] * (kind == "llm-rubric")]
        places = (each for key in keys for each in (node[key], test.option_nodes.get(key)))
        if place := next((each for each in places if each and each.value), None):
            fix = (
                "put it in the rubric"
                if place.at[-1] == "rubricPrompt"
                else "check the whole reply"
            )
            return place, f'driftd cannot run "{place.at[-1]}"; remove it, and {fix}'
        if kind == "python":
            return None if self._source.leave.to_run_python else (node["type"], PYTHON_NOT_ALLOWED)
        if is_code(node["value"].file_name or ""):
            return node["value"], "driftd cannot compute a value with code; write the value out"
        return None

    def _value(self, node: Node, kind: str, values: Mapping[str, Json]) -> dict[str, Json]:
        value, name = as_json(node["value"].value), node["value"].file_name
        if kind == "python":
            code = (
                {"function": python_function(self._source, node, name, "get_assert")}
                if name
                else {}
            )
            code = code or {"value": self._templates.render(str(value or ""), values)}
            return {**code, "vars": values, "config": as_json(node["config"].value)}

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
            if self._graders.setdefault(role, chosen).value != chosen.value and role == "judge":
                self._other_judge = chosen


def _flat(values: Mapping[str, Json], above: str = "") -> Iterator[tuple[str, str]]:
    """For the body of an `http` provider, where `{{ user.name }}` is one name."""
    for key, value in values.items():
        yield f"{above}{key}", as_text(value)
        if isinstance(value, dict):
            yield from _flat(value, f"{above}{key}.")


def _whole(messages: Sequence[Message]) -> str:
    is_plain = len(messages) == 1 and messages[0]["role"] == "user"
    return as_text(messages[0].get("content")) if is_plain else dump(messages)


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
