"""Load suite files in the format of driftd, PromptSeal, PromptCheck or promptfoo."""

import glob
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from driftd.config.asserts import checks_in, numeric_placeholders, read_checks
from driftd.config.case_tables import read_case_rows
from driftd.config.cases import build_case, request_fields, used_variables, variables_of
from driftd.config.document import Document, first_problem
from driftd.config.misplaced_checks import refuse_misplaced_checks
from driftd.config.promptcheck import is_promptcheck, read_promptcheck
from driftd.config.promptfoo import Allowed, is_promptfoo
from driftd.config.suite_schema import CaseEntry, SuiteFile
from driftd.config.variables import names_in
from driftd.core import MOST_CASES, TOO_MANY_CASES, Case, CheckSpec, InputError, Suite, short_hash
from driftd.files import depends_on, error_in, read_text, shown_path

_SUFFIXES = (".yaml", ".yml")
_CONFIG_NAMES = ("driftd.yaml", "promptseal.yaml")


@dataclass(frozen=True)
class _Loaded:
    suite: Suite
    # The files that it extends, nearest first.
    ancestors: tuple[Path, ...] = ()


def load_suites(
    patterns: Sequence[str], root: Path = Path(), allowed: Allowed | None = None
) -> list[Suite]:
    """Load the suite of each file that the paths and globs match.

    A file that another one extends is left out, unless it is named directly. A promptfoo config
    has a suite for each of its prompts.
    """

    def find() -> list[Path]:
        return [path.resolve() for each in patterns for path in find_suite_files(each, root)]

    depends_on((root, *patterns), find)
    paths = dict.fromkeys(find())
    loaded = {path: _load_any(Document(path), root, allowed or Allowed()) for path in paths}
    extended = {ancestor for each in loaded.values() for ancestor in each[0].ancestors}
    left_out = extended - {(root / pattern).resolve() for pattern in patterns}
    return [each.suite for path, own in loaded.items() if path not in left_out for each in own]


def _load_any(document: Document, root: Path, allowed: Allowed) -> list[_Loaded]:
    if not is_promptfoo(document.data):
        return [_load(document, ())]
    # Imported here, because Jinja is slow to import and most suites do not need it.
    from driftd.config.promptfoo.suites import read_promptfoo

    return [*map(_Loaded, read_promptfoo(document, root, allowed))]


def merge_suites(name: str, suites: Sequence[Suite]) -> Suite:
    cases: dict[str, Case] = {}
    renamed = (
        replace(case, id=f"{case.id} ({suite.variant})") if suite.variant and suites[1:] else case
        for suite in suites
        for case in suite.cases
    )
    for case in renamed:
        # The same case may appear twice, when two files extend the same parent.
        if cases.setdefault(case.id, case) != case:
            raise InputError(f'two files of the suite "{name}" have a case "{case.id}"; rename one')
    prompts = [suite.prompt_version for suite in suites if suite.prompt_version]
    return replace(
        suites[0],
        name=name,
        cases=tuple(cases.values()),
        prompt_version=short_hash(sorted(set(prompts))) if prompts else "",
        params={key: value for suite in suites for key, value in suite.params.items()},
        skipped_checks=sum(suite.skipped_checks for suite in suites),
        secrets=tuple(value for suite in suites for value in suite.secrets),
    )


def find_suite_files(pattern: str, root: Path) -> list[Path]:
    path = root / pattern
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [
            p for p in path.rglob("*") if not any(s[0] == "." for s in p.relative_to(path).parts)
        ]
    else:
        found = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    files = sorted(p for p in found if p.suffix in _SUFFIXES and p.name not in _CONFIG_NAMES)
    if not files:
        raise InputError(f"there is no suite file at {shown_path(path)}; check the path")
    return files


def _load(document: Document, children: tuple[Path, ...]) -> _Loaded:
    path = document.path
    if is_promptfoo(document.data):
        raise document.error((), "a promptfoo config cannot be extended; name both files")
    if is_promptcheck(document.data):
        return _Loaded(read_promptcheck(document))
    listed = document.data.get("cases") if isinstance(document.data, dict) else None
    if isinstance(listed, list) and len(listed) > MOST_CASES:
        raise document.error(("cases", MOST_CASES), TOO_MANY_CASES)
    file = _with_text_files(document, document.validate(SuiteFile, document.data))
    own: dict[str, Case] = {}
    for case, error_at in _cases(document, file):
        if case.id in own:
            raise error_at(f'the id "{case.id}" is used twice; give this case another')
        if len(own) == MOST_CASES:
            raise error_at(TOO_MANY_CASES)
        own[case.id] = case
    shared_prompt = [file.prompt, file.system, file.vars, *filter(None, [file.tool_results])]
    suite = Suite(
        name=file.suite or path.stem,
        cases=tuple(own.values()),
        prompt_version=short_hash(shared_prompt) if any(shared_prompt) else "",
        params=request_fields(file),
    )
    if file.extends is None:
        if not own:
            raise document.error(("cases",), 'the suite has no cases; add some under "cases:"')
        return _Loaded(suite)
    if file.asserts and not own:
        fix = "they apply only to this file's own cases, so put them in the file that it extends"
        raise document.error(("asserts",), f"these checks would never run; {fix}")
    parent_path = (path.parent / file.extends).resolve()
    if parent_path in (*children, path):
        raise document.error(("extends",), f"{file.extends} leads back to this file")
    if not parent_path.is_file():
        raise document.error(("extends",), f"there is no file {shown_path(parent_path)}")
    parent = _load(Document(parent_path), (*children, path))
    kept = tuple(case for case in parent.suite.cases if case.id not in own)
    merged = merge_suites(
        file.suite or parent.suite.name, [replace(parent.suite, cases=kept), suite]
    )
    return _Loaded(merged, (parent_path, *parent.ancestors))


def _with_text_files(document: Document, file: SuiteFile) -> SuiteFile:
    texts = {}
    for key in ("prompt", "system"):
        if name := getattr(file, f"{key}_file"):
            with document.errors_at((f"{key}_file",)):
                if getattr(file, key) is not None:
                    raise ValueError(f'give "{key}" or "{key}_file", not both')
                texts[key] = read_text(document.path.parent / name).removesuffix("\n")
    return file.model_copy(update=texts)


def _cases(
    document: Document, file: SuiteFile
) -> Iterator[tuple[Case, Callable[[str], InputError]]]:
    """Yield each case, with a function that makes an error pointing at that case."""
    with document.errors_at(()):
        refuse_misplaced_checks(file, used_variables([file.prompt, file.system, file.asserts]))
    # Suite-wide checks are built once, unless they have placeholders that each case fills.
    templated = [each for each in file.asserts if names_in(each)]
    plain = [(index, each) for index, each in enumerate(file.asserts) if each not in templated]
    common = read_checks(document, plain, ("asserts",))
    numeric_names = [numeric_placeholders(each) for each in templated]

    def complete(entry: CaseEntry, own: tuple[CheckSpec, ...], numbers: Mapping[str, str]) -> Case:
        values, specs = variables_of(entry, file), list[CheckSpec]()
        for each, names in zip(templated, numeric_names, strict=True):
            parsed_numbers = {name: numbers[name] for name in names & numbers.keys()}
            specs += checks_in(values.with_values(parsed_numbers).filled(each, is_shared=True))
        return build_case(entry, (*common, *specs, *own), file)

    for index, entry in enumerate(file.cases):
        at = ("cases", index)
        with document.errors_at(at):
            asserts = variables_of(entry, file).filled(entry.asserts)
        own = read_checks(document, enumerate(asserts), (*at, "asserts"))
        with document.errors_at(at):
            case = complete(entry, own, {})
        yield case, partial(document.error, (*at, "id"))
    if file.cases_file is None:
        return
    path = document.path.parent / file.cases_file
    used = names_in([file.prompt, file.system, templated, file.tool_results])
    numeric = {name for names in numeric_names for name in names}
    for row in read_case_rows(path, used, file.vars, numeric):
        error_at = partial(error_in, path, row.line)
        with _errors_at_row(error_at):
            entry = CaseEntry.model_validate(row.entry)
            asserts = variables_of(entry, file).filled(entry.asserts)
        specs: list[CheckSpec] = []
        for each in asserts:
            with _errors_at_row(error_at, *(each if isinstance(each, dict) else ())):
                specs += checks_in(each)
        with _errors_at_row(error_at):
            case = complete(entry, tuple(specs), row.numbers)
        yield case, error_at


@contextmanager
def _errors_at_row(error_at: Callable[[str], InputError], *columns: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        inside, problem = first_problem(error, columns[:1])
        raise error_at(": ".join([*map(str, inside), problem])) from None
    except (ValueError, InputError) as error:
        raise error_at(": ".join([*columns[:1], str(error)])) from None
