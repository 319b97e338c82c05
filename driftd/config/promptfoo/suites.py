"""Build one suite for each prompt of a promptfoo config."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path

from driftd.config.document import Document
from driftd.config.promptfoo.checks import Checks
from driftd.config.promptfoo.http import rendered_body
from driftd.config.promptfoo.prompts import Prompt, messages_of, read_prompts
from driftd.config.promptfoo.providers import (
    WHOLE_PROMPT,
    Providers,
    name_of,
)
from driftd.config.promptfoo.source import Allowed, Node, Source
from driftd.config.promptfoo.templates import Templates, as_text, dump
from driftd.config.promptfoo.tests import Test, own_provider, read_tests
from driftd.core import (
    Case,
    CheckSpec,
    InputError,
    Json,
    Message,
    Suite,
    Target,
    promptfoo_case_ids,
    promptfoo_suite_name,
    short_hash,
    unknown_name,
)
from driftd.files import as_json

_NO_REDTEAM = (
    'driftd cannot run "redteam"; give a monitor `safety: all`, or run the tests that promptfoo '
    "has generated"
)
# By key: what to do instead.
_UNSUPPORTED = {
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


def read_promptfoo(document: Document, root: Path, allowed: Allowed) -> list[Suite]:
    source = Source(document, root, allowed)
    for key in map(str, document.data):
        if key in _UNSUPPORTED:
            raise source.config[key].error(f'driftd cannot run "{key}"; {_UNSUPPORTED[key]}')
        # Other keys say where promptfoo writes, or hold anchors. A misspelt one would drop checks.
        if key not in _KEYS and (key == "assert" or get_close_matches(key.lower(), _KEYS, 1, 0.8)):
            raise source.config[key].error(unknown_name("key", key, _KEYS))
    with closing(Templates(source.variable)) as templates:
        return _Reader(source, templates).suites()


class _Reader:
    def __init__(self, source: Source, templates: Templates) -> None:
        self._source, self._templates = source, templates
        self._providers = Providers(source, templates)
        self._checks = Checks(source, templates)
        # By target: where the body of an `http` provider is written.
        self._bodies: dict[str, Node] = {}

    def suites(self) -> list[Suite]:
        config = self._source.config
        if (redteam := config["redteam"]).value:
            if not config["tests"].value:
                raise redteam.error(_NO_REDTEAM)
            self._checks.skip(redteam, _NO_REDTEAM, len(redteam["plugins"].items()) or 1)
        prompts, tests = read_prompts(self._source), read_tests(self._source)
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
        shared = self._with_targets(
            Suite("", (), skipped_checks=self._checks.skipped), own_provider(tests)
        )
        if own := next((t for t in tests if t.options.repeat != tests[0].options.repeat), None):
            raise own.node.error("all tests repeat equally often here; use evaluateOptions.repeat")
        shared = replace(shared, repeats=max(shared.repeats, tests[0].options.repeat))
        for test in tests:
            for label in test.prompts:
                if not any(fnmatchcase(each.label, label) for each in prompts):
                    raise test.node["prompts"].error(f'no prompt has the label "{label}"')
        # The body of an `http` provider can be made of a test's variables alone.
        is_http = bool(shared.models) and all(name in self._bodies for name in shared.models)
        needs_prompt = bool(config["prompts"].value) or not is_http
        suites = []
        for number, prompt in enumerate(prompts, 1):
            params = self._providers.params(prompt.config) if prompt.config else {}
            cases = tuple(
                replace(self._case(name, prompt, test, values, checks, needs_prompt), params=params)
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
            for target in self._bodies:
                suite = self._with_body(suite, target, {n: v for n, (_, v, _) in runnable.items()})
            suites += [suite] if cases else []
        return [replace(each, secrets=tuple(sorted(self._source.secrets))) for each in suites]

    def _with_body(self, suite: Suite, name: str, values: Mapping[str, Json]) -> Suite:
        """A body may have logic, so it is rendered here and each case carries it as a variable."""
        target, cases = suite.targets[name], []
        variable = f"body_{short_hash(target.request, 8)}__"
        try:
            for case in suite.cases:
                own = values[case.id] | {"prompt": case.vars[WHOLE_PROMPT]}
                body = rendered_body(self._templates, target.request, own)
                cases.append(replace(case, vars={**case.vars, variable: dump(body)}))
        except ValueError as error:
            problem = self._bodies[name].error(str(error))
            return replace(suite, targets={**suite.targets, name: problem})
        target = replace(target, request=f"{{{{ {variable} | json }}}}")
        return replace(suite, cases=tuple(cases), targets={**suite.targets, name: target})

    def _with_targets(self, suite: Suite, of_tests: Node | None) -> Suite:
        """A provider that cannot be run is an error only if it is used."""
        config, targets = self._source.config, dict[str, Target | InputError]()
        command_line = config["commandLineOptions"]
        if command_line["grader"].value:
            self._checks.graders["judge"] = command_line["grader"]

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
            if target.provider == "http":
                self._bodies[name] = node["config"]["body"]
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
            of_tests or config["providers" if config["providers"].value else "targets"]
        )
        models = tuple(add(node, self._providers.name(node)) for node in listed)
        graders = {
            role: add(node, f"{name_of(node)} ({role})")
            for role, node in self._checks.graders.items()
        }
        if "judge" in graders and graders["judge"] in self._bodies:
            del self._bodies[graders["judge"]]
            problem = "an http provider cannot be the judge; name a model with --judge"
            targets[graders["judge"]] = self._checks.graders["judge"].error(problem)
        if "judge" in graders and self._checks.other_judge and not command_line["grader"].value:
            problem = "a suite has one judge, and this is a second; choose one with --judge"
            targets[graders["judge"]] = self._checks.other_judge.error(problem)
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
        needs_prompt: bool,
    ) -> Case:
        options = test.options
        with prompt.node.errors():
            template = options.prefix + prompt.template + options.suffix
            messages = messages_of(self._templates, template, values)
            is_empty = messages == ({"role": "user", "content": ""},) and "" not in values.values()
            if is_empty and needs_prompt:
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
        return test, values, self._checks.of(test, values)


def _flat(values: Mapping[str, Json], above: str = "") -> Iterator[tuple[str, str]]:
    """For the address of an `http` provider, where `{{ user.name }}` is one name."""
    for key, value in values.items():
        yield f"{above}{key}", as_text(value)
        if isinstance(value, dict):
            yield from _flat(value, f"{above}{key}.")


def _whole(messages: Sequence[Message]) -> str:
    is_plain = len(messages) == 1 and messages[0]["role"] == "user"
    return as_text(messages[0].get("content")) if is_plain else dump(messages)
