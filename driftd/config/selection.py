"""Decide what `run`, `compare`, `seal` and `ci` run, from their arguments and any config."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from driftd.checks import needs_embedder, needs_judge
from driftd.config.discovery import load_project_and_defaults
from driftd.config.promptfoo import Allowed
from driftd.config.run_defaults import SelectedSuite
from driftd.config.suites import load_suites
from driftd.core import Case, InputError, RunSpec, Suite, Target, require_known, unknown_name
from driftd.providers import PROVIDERS
from driftd.safety import adapted_to_target


@dataclass(frozen=True)
class SelectionArgs:
    """The command-line arguments that select suites, cases and targets."""

    config: Path | None = None
    # Files, folders, globs or monitors' names.
    suites: Sequence[str] = ()
    targets: Sequence[str] = ()
    judge: str | None = None
    embedder: str | None = None
    repeats: int | None = None
    concurrency: int | None = None
    tags: Sequence[str] = ()
    exclude_tags: Sequence[str] = ()
    cases: Sequence[str] = ()
    skip_cases: Sequence[str] = ()
    skips_unsupported: bool = False

    @property
    def is_filtered(self) -> bool:
        return any((self.tags, self.exclude_tags, self.cases, self.skip_cases))


class Selection:
    """The suites and cases that the arguments select, with their project and its defaults."""

    def __init__(self, choice: SelectionArgs) -> None:
        self._choice = choice
        self.project, self.defaults = load_project_and_defaults(choice.config)
        self._configured, self._own_targets = {*self.project.targets}, dict[str, Target]()
        entries = [
            each
            for name in choice.suites
            if name in self.project.monitors
            for each in self._monitors([name])
        ]
        if patterns := [name for name in choice.suites if name not in self.project.monitors]:
            entries += self._files(patterns)
        self._entries = self._filtered(entries if choice.suites else self._everything())

    @property
    def suites(self) -> list[Suite]:
        return [entry.suite for entry in self._entries]

    def run_specs(self) -> list[RunSpec]:
        """Return a RunSpec for each suite and target.

        Targets that are given as PROVIDER:MODEL are also added to `project.targets`.
        """
        choice, run_specs = self._choice, []
        for entry in self._entries:
            self._add_own_targets(entry)
            checks = [check for case in entry.suite.cases for check in case.checks]
            embedder = (
                choice.embedder or entry.suite.embedder or self.project.embedder
                if any(map(needs_embedder, checks))
                else None
            )
            if any(map(needs_embedder, checks)) and not embedder:
                raise InputError(
                    f'"{entry.suite.name}" compares by cosine; add --embedder PROVIDER:MODEL'
                )
            for target in dict.fromkeys(choice.targets or entry.targets or self._only_target()):
                judge = None
                if any(map(needs_judge, checks)):
                    judge = self._judge(choice.judge or entry.judge or self._as_own_judge(target))
                names = self._target(target), judge, embedder and self._target(embedder)
                suite = adapted_to_target(entry.suite, self.project.targets[names[0]])
                run_specs.append(RunSpec(suite, *names, choice.repeats or entry.repeats))
        return run_specs

    def _add_own_targets(self, entry: SelectedSuite) -> None:
        """Those that a suite's file defines. One of driftd.yaml with the same name comes first."""
        choice, suite = self._choice, entry.suite
        used = *(choice.targets or entry.targets), choice.judge or entry.judge
        for name in filter(None, (*used, choice.embedder or suite.embedder)):
            if name in suite.targets and name not in self._configured:
                if isinstance(target := suite.targets[name], InputError):
                    raise target
                if self._own_targets.setdefault(name, target) != target:
                    raise InputError(f'two files define "{name}" differently; run one at a time')
                self._add_target(target)

    def _everything(self) -> list[SelectedSuite]:
        if patterns := self.defaults.suite_patterns(self.project):
            return self._files(patterns)
        names = [name for name, each in self.project.monitors.items() if each.has_suite]
        if not names:
            raise InputError(
                "there is nothing to run. Name a suite file, or start a project with `driftd init`."
            )
        return self._monitors(names)

    def _monitors(self, names: list[str]) -> list[SelectedSuite]:
        monitors = [self.project.monitors[name] for name in names]
        if bare := [each.name for each in monitors if not each.has_suite]:
            raise InputError(f'the monitor "{bare[0]}" has no suite, so there is nothing to run')
        return [
            SelectedSuite(each.suite, each.targets, each.judge, each.repeats) for each in monitors
        ]

    def _files(self, patterns: list[str]) -> list[SelectedSuite]:
        allowed = Allowed(self._choice.skips_unsupported, self.project.allows_promptfoo_python)
        return self.defaults.combine(load_suites(patterns, allowed=allowed), self.project)

    def _filtered(self, entries: list[SelectedSuite]) -> list[SelectedSuite]:
        choice, cases = self._choice, [case for entry in entries for case in entry.suite.cases]
        tags, ids = {tag for case in cases for tag in case.tags}, {case.id for case in cases}
        require_known("tag", choice.tags, tags)
        named, skipped = (_case_patterns(each, ids) for each in (choice.cases, choice.skip_cases))

        def is_wanted(case: Case) -> bool:
            is_tagged = not choice.tags or not set(choice.tags).isdisjoint(case.tags)
            is_named = not named or _matches(case.id, named)
            is_excluded = not set(choice.exclude_tags).isdisjoint(case.tags)
            is_skipped = _matches(case.id, skipped)
            return is_tagged and is_named and not (is_excluded or is_skipped)

        kept = [
            replace(e, suite=replace(e.suite, cases=tuple(filter(is_wanted, e.suite.cases))))
            for e in entries
        ]
        if not any(entry.suite.cases for entry in kept):
            raise InputError("the filters leave no case to run")
        return [entry for entry in kept if entry.suite.cases]

    def _only_target(self) -> list[str]:
        project = self.project
        names = [
            n
            for n in project.targets
            if n not in (project.judge, project.embedder) and ":" not in n
        ]
        if len(names) != 1:
            example = names[0] if names else "openai:gpt-6-luna"
            raise InputError(f"say what to run it on, such as -p {example} or -p mock:echo")
        return names

    def _as_own_judge(self, spec: str) -> str:
        name = self._target(spec)
        if self.project.targets[name].is_application:
            fix = "add --judge PROVIDER:MODEL"
            raise InputError(f'"{spec}" is an application, and cannot judge its own replies; {fix}')
        return spec

    def _judge(self, spec: str) -> str:
        name = self._target(spec)
        if params := self.defaults.judge_params():
            return self._add_target(
                replace(self.project.targets[name], name=f"{name} (judge)", params=params)
            )
        return name

    def _target(self, spec: str) -> str:
        target = self.project.targets.get(spec) or self.defaults.target(spec)
        if not target:
            provider, _, model = spec.partition(":")
            if not model:
                known = unknown_name("target", spec, self.project.targets)
                raise InputError(f"{known} Or write PROVIDER:MODEL, such as openai:gpt-6-luna.")
            PROVIDERS[provider]
            # A suite may name its own models, but it is data and must never run code.
            if provider == "python" and spec not in (*self._choice.targets, self._choice.judge):
                raise InputError(f'only driftd.yaml or the command line may name "{spec}"')
            target = Target(spec, provider, model)
        return self._add_target(
            replace(target, concurrency=self._choice.concurrency or target.concurrency)
        )

    def _add_target(self, target: Target) -> str:
        self.project = replace(self.project, targets={**self.project.targets, target.name: target})
        return target.name


def _case_patterns(given: Sequence[str], ids: set[str]) -> list[str]:
    """Commas separate patterns, unless the whole text names a case."""

    def is_known(pattern: str) -> bool:
        return any(_matches(name, [pattern]) for name in ids)

    parts = (part for each in given for part in ([each] if is_known(each) else each.split(",")))
    patterns = [part if is_known(part) else part.strip() for part in parts if part.strip()]
    if unknown := next((each for each in patterns if not is_known(each)), None):
        raise InputError(unknown_name("case", unknown, ids))
    return patterns


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
