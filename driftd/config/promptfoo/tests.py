"""Read a promptfoo config's tests, from YAML, JSON Lines and CSV, each with `defaultTest`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from driftd.config.document import Document, Location
from driftd.config.promptfoo.assertions import is_assertion_type
from driftd.config.promptfoo.source import FILE, Node, Source, is_code
from driftd.config.promptfoo.templates import dump
from driftd.core import MOST_CASES, TOO_MANY_CASES, InputError, Json
from driftd.files import OneOrMore, Schema, as_json, error_in, open_text, read_table, read_text

_EXPECTED = re.compile(
    r"(?P<type>[a-z-]+)(?:\((?P<threshold>[\d.]+)\))?(?::(?P<value>.*))?", re.DOTALL
)
_OTHER_SPELLINGS = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}


class Options(Schema):
    provider: Any = None
    prefix: str = ""
    suffix: str = ""
    transform: str | None = None
    postprocess: str | None = None
    rubric_prompt: Any = Field(None, alias="rubricPrompt")
    repeat: int = Field(1, ge=1, le=1000)
    keeps_lists: bool = Field(False, alias="disableVarExpansion")
    skips_default_asserts: bool = Field(False, alias="disableDefaultAsserts")
    run_serially: bool = Field(False, alias="runSerially")


class _Entry(Schema):
    description: str | None = None
    # promptfoo ignores these two, and many configs have them.
    name: Any = None
    id: Any = None
    vars: Any = None
    asserts: Any = Field(None, alias="assert")
    threshold: float | None = None
    metadata: dict[Any, Any] | None = None
    options: Any = None
    prompts: Annotated[list[str], OneOrMore] = Field([])
    provider: Any = None


@dataclass(frozen=True)
class Test:
    """One test, with one value for each of its variables."""

    __test__ = False

    node: Node
    description: str | None
    vars: dict[str, Json]
    asserts: list[Node]
    threshold: float | None
    options: Options
    # Where each of its options is written.
    option_nodes: Mapping[str, Node]
    # The labels of the only prompts that it is run with.
    prompts: list[str]
    metadata: dict[str, Json]


# By key: what to write instead.
_UNSUPPORTED = {
    "providers": "put the test in a config of its own",
    "providerOutput": "driftd grades only what a model has just said, so remove the test",
    "assertScoringFunction": "use `threshold` and `weight`",
    "transformVars": "write the values out under `vars`",
    "storeOutputAs": "tests do not depend on each other here, so write the value out",
}
_OF_OPTIONS = ("transformVars", "storeOutputAs")


def read_tests(source: Source) -> list[Test]:
    [default, *_] = source.followed(source.config["defaultTest"]) or [
        replace(source.config, value={})
    ]
    if default["provider"].value:
        raise default["provider"].error("name a judge under options.provider, or use `providers`")
    entries = [each for item in source.config["tests"].items() for each in _entries(source, item)]
    if source.config["tests"].value and not entries:
        raise source.config["tests"].error("these files hold no test; add one")
    tests: list[Test] = []
    for node in entries or [replace(default, value={})]:
        test = _merged(source, default, source.referenced(node))
        meant = (name for name in test.vars if name.strip("_ ").lower().startswith("expected"))
        if not test.asserts and (name := next(meant, None)):
            raise node.error(f'nothing checks "{name}"; a column of assertions is named __expected')
        lists = {
            name: value
            for name, value in test.vars.items()
            if value and isinstance(value, list) and isinstance(value[0], str)
            if not test.options.keeps_lists
        }
        if len(tests) + prod(map(len, lists.values())) > MOST_CASES:
            raise node.error(TOO_MANY_CASES)
        for chosen in product(*lists.values()):
            values = test.vars | dict(zip(lists, chosen, strict=True))
            loaded = {name: _loaded(source, node["vars"][name], v) for name, v in values.items()}
            tests.append(replace(test, vars=loaded))
    return tests


def own_provider(tests: Sequence[Test]) -> Node | None:
    """A test's `provider` takes the place of the config's. A run has one, so all must agree."""
    named = [test.node["provider"] for test in tests if test.node["provider"].value]
    if named and any(test.node["provider"].value != named[0].value for test in tests):
        fix = "give all tests the same one, or put this test in a config of its own"
        raise named[0].error(f'driftd cannot run only some tests with this "provider"; {fix}')
    return named[0] if named else None


def _merged(source: Source, default: Node, own: Node) -> Test:
    variables, option_nodes = dict[str, Json](), dict[str, Node]()
    for node in (default, own):
        for key, fix in _UNSUPPORTED.items():
            if (found := node["options"][key] if key in _OF_OPTIONS else node[key]).value:
                raise found.error(f'driftd cannot run a test with "{key}"; {fix}')
        if node["options"].value is not None:
            node["options"].validate(Options)
            option_nodes |= {key: node["options"][key] for key in node["options"].value}
        variables |= _variables(source, node["vars"])
    common, entry = default.validate(_Entry), own.validate(_Entry)
    options = Options.model_validate({key: node.value for key, node in option_nodes.items()})
    lists = [own["assert"]] if options.skips_default_asserts else [default["assert"], own["assert"]]
    return Test(
        own,
        entry.description,
        variables,
        [each for listed in lists for each in source.followed(listed)],
        common.threshold if entry.threshold is None else entry.threshold,
        options,
        option_nodes,
        entry.prompts or common.prompts,
        as_json((common.metadata or {}) | (entry.metadata or {})),
    )


def _variables(source: Source, node: Node) -> dict[str, Json]:
    variables: dict[str, Json] = {}
    for item in node.items():
        parts = [as_json(item.value)]
        if isinstance(item.value, str):
            parts = [*map(source.content, source.paths(item, item.value.removeprefix(FILE)))]
        for part in parts:
            if not isinstance(part, dict):
                raise item.error("expected a mapping of names and values")
            variables |= part
    for name, value in variables.items():
        if isinstance(value, str) and value.startswith(FILE) and "*" in value:
            paths = source.paths(node[name], value.removeprefix(FILE))
            variables[name] = [f"{FILE}{path}" for path in paths]
    return variables


def _loaded(source: Source, node: Node, value: Json) -> Json:
    if not isinstance(value, str):
        return value
    if not value.startswith(FILE):
        return value.removesuffix("\n")
    if is_code(value):
        raise node.error("driftd cannot compute a variable with code; write its value out")
    path = source.paths(node, value.removeprefix(FILE))[0]
    return (
        dump(source.content(path)) if path.suffix in (".yaml", ".yml") else read_text(path).strip()
    )


def _entries(source: Source, item: Node) -> Iterator[Node]:
    name = item["path"].value or item.value
    if not isinstance(name, str):
        yield item
        return
    if is_code(name) or "://" in name.removeprefix(FILE):
        raise item.error(f'driftd cannot get tests from "{name:.80}"; save them as YAML or CSV')
    for path in source.paths(item, name.removeprefix(FILE)):
        if path.suffix == ".csv":
            yield from _rows(path)
        elif path.suffix == ".jsonl":
            yield from _lines(path)
        else:
            yield from Node.of(Document(path)).items()


def _at_line(path: Path, line: int, value: Json) -> Node:
    def error_at(at: Location, message: str) -> InputError:
        trail = ".".join(map(str, at))
        return error_in(path, line, f"{trail}: {message}" if trail else message)

    return Node(value, error_at)


def _lines(path: Path) -> Iterator[Node]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            yield from [_at_line(path, number, json.loads(line))] if line.strip() else []
        except (ValueError, RecursionError):
            raise error_in(path, number, "expected one JSON object on each line") from None


def _rows(path: Path) -> Iterator[Node]:
    with open_text(path) as file:
        table = read_table(file, path, any, "the names of variables")
        for line, cells in table.rows:
            row = dict(zip(table.written_header, cells, strict=False))
            with _at_line(path, line, None).errors():
                yield _at_line(path, line, _test_of_row(row))


def _test_of_row(row: Mapping[str, str]) -> Json:
    test: dict[str, Json] = {"vars": {}, "assert": [], "options": {}}
    for column, cell in row.items():
        name = column.removeprefix("__")
        if name == column:
            test["vars"][name] = cell
        elif re.fullmatch(r"expected\d*", name):
            named = {"metric": row["__metric"]} if row.get("__metric") else {}
            test["assert"] += [_assertion_in(cell.strip()) | named] if cell.strip() else []
        elif name in ("description", "threshold", "prefix", "suffix"):
            (test["options"] if name.endswith("fix") else test)[name] = cell or None
        elif name != "metric" and not name.startswith("metadata"):
            raise ValueError(f'unknown column "{column}"; an assertion goes in __expected')
    return test


def _assertion_in(cell: str) -> dict[str, Json]:
    """
    >>> _assertion_in("similar(0.8): Hi"), _assertion_in("note: hi")
    ({'type': 'similar', 'threshold': 0.8, 'value': 'Hi'}, {'type': 'equals', 'value': 'note: hi'})
    """
    if cell.startswith(FILE) and is_code(cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    match = _EXPECTED.fullmatch(cell)
    kind = _OTHER_SPELLINGS.get(match["type"], match["type"]) if match else ""
    if not (match and is_assertion_type(kind)):
        return {"type": "equals", "value": cell}
    threshold = {"threshold": float(match["threshold"])} if match["threshold"] else {}
    value = {"value": match["value"].strip()} if match["value"] else {}
    return {"type": kind, **threshold, **value}
