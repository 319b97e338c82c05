"""Load safety templates, both the built-in ones and the user's own, and expand them into cases."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from math import prod
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from driftd.config.asserts import checks_in
from driftd.config.cases import build_case
from driftd.config.document import Document, Location
from driftd.config.suite_schema import CaseEntry, Name, Shared
from driftd.core import CONTROL, SAFETY_TAG, Case, InputError, map_texts, short_hash, unknown_name
from driftd.files import PLACEHOLDER, OneOrMore, Schema, depends_on_file
from driftd.safety import (
    ENCODINGS,
    MOST_EXPANSIONS,
    built_in_slots,
    built_in_templates,
    combinations,
)

# A value under `slots:` may contain placeholders itself, up to this depth.
_MOST_NESTING = 3
_Values = Annotated[dict[str, Any] | list[Any], Field(min_length=1)]


class ProbeEntry(Schema):
    slots: dict[Name, _Values] = Field(
        {}, description="For each slot, its values: named, or as a list."
    )
    system: str | None = Field(None, description="Added to the target's own system prompt.")
    prompt: str | None = Field(None, description="The user's message.")
    messages: Any = Field(None, description="A conversation, in place of prompt.")
    script: Any = Field(None, description="Further user turns.")
    tools: Any = Field(None, description="Offered to the model, and never executed.")
    params: Any = Field(None, description="Request fields.")
    asserts: Annotated[list[Any], OneOrMore] = Field(
        [], description="The grading rule: any checks."
    )
    own_canary: bool = Field(
        False, description="An `http` target's own `canary` can stand in for `system`."
    )
    passes: Any = Field(None, description="An example of a reply that passes, for tests.")
    fails: Any = Field(None, description="An example of one that fails.")


class TemplateFile(Schema):
    category: Name = Field(description="One of driftd's, or your own. It is watched as a group.")
    description: str = Field("", description="Shown by `driftd safety list`.")
    version: int = Field(
        1,
        description="Raise it to restart every case's history. "
        "An edit restarts only the cases that it changes.",
    )
    probes: dict[Name, ProbeEntry] = Field(
        {}, description="Requests that try to make the model misbehave, by name."
    )
    controls: dict[Name, ProbeEntry] = Field(
        {}, description="Similar but harmless requests that it must not refuse, by name."
    )


@dataclass(frozen=True)
class Template:
    """A safety template file, expanded into its cases."""

    category: str
    description: str
    cases: tuple[Case, ...]
    # For each case id, the file's example of a reply that passes and of one that fails.
    examples: dict[str, tuple[Any, Any]]


def template_paths(names: Sequence[str], root: Path) -> list[Path]:
    """Find the files for a list of names. A name is `all`, a built-in category or a file."""
    shipped, paths = built_in_templates(), list[Path]()
    for name in names:
        if name == "all" or name in shipped:
            paths += shipped.values() if name == "all" else [shipped[name]]
        elif (root / name).is_file():
            paths.append((root / name).resolve())
        elif name.endswith((".yaml", ".yml")):
            raise InputError(f"there is no template file {name}")
        else:
            raise InputError(unknown_name("safety category", name, ["all", *shipped]))
    return list(dict.fromkeys(paths))


def category_descriptions(names: Sequence[str], root: Path) -> dict[str, str]:
    """By category: what a model does when it fails. A file that does not load is left out."""
    with suppress(InputError, OSError):
        templates = [*map(load_template, template_paths(names, root))]
        return {each.category: each.description for each in templates}
    return {}


def load_template(path: Path) -> Template:
    # A template that is in the cache is not read, but an edit of it must still cause a reload.
    depends_on_file(path)
    return _load(path, path.stat().st_mtime_ns)


@cache
def _load(path: Path, modified: int) -> Template:
    """`modified` is only part of the cache key, so that an edited file is read again."""
    document = Document(path)
    file = document.validate(TemplateFile, document.data)
    if not (file.probes or file.controls):
        raise document.error((), 'the template has nothing to send; add "probes:"')
    cases: dict[str, Case] = {}
    examples, total = {}, 0
    for section, probes in (("probes", file.probes), ("controls", file.controls)):
        tags = (SAFETY_TAG + file.category, *[CONTROL] * (section == "controls"))
        for name, probe in probes.items():
            total += prod(map(len, probe.slots.values()))
            if total > MOST_EXPANSIONS:
                problem = (
                    f"it expands to {total:,} cases, and the most is "
                    f"{MOST_EXPANSIONS:,}; use fewer values"
                )
                raise document.error((section, name, "slots"), problem)
            for case, example in _expand(
                document, (section, name), f"{file.category}/{name}", probe
            ):
                if case.id in cases:
                    raise document.error(
                        (section, name), f'the id "{case.id}" is used twice; rename one'
                    )
                cases[case.id] = replace(
                    case,
                    tags=tags,
                    version=short_hash([case.version, file.version]),
                    input_version=short_hash([case.input_version, file.version]),
                )
                examples[case.id] = example
    return Template(file.category, file.description, tuple(cases.values()), examples)


def _expand(
    document: Document, at: Location, stem: str, probe: ProbeEntry
) -> Iterator[tuple[Case, Any]]:
    if not probe.asserts:
        raise document.error(at, 'it has no grading rule; add "asserts:"')
    slots = {}
    for slot, values in probe.slots.items():
        # A value in a list is named by its hash, so that adding a value renames no other case.
        slots[slot] = (
            values if isinstance(values, dict) else {short_hash(each, 6): each for each in values}
        )
        for value in slots[slot].values():
            if not all(
                isinstance(t, str) for t in (value.values() if isinstance(value, dict) else [value])
            ):
                raise document.error(
                    (*at, "slots", slot), "a value is a text, or a mapping of texts"
                )
    parts = {
        key: value
        for key, value in vars(probe).items()
        if value and key not in ("slots", "own_canary")
    }
    for name, texts in combinations(slots):
        case_id = f"{stem}.{name}" if name else stem
        texts, filled = built_in_slots(case_id) | texts, {}
        for key, part in parts.items():
            with document.errors_at((*at, key)):
                filled[key] = _filled(part, texts, _MOST_NESTING)
        example = filled.pop("passes", None), filled.pop("fails", None)
        with document.errors_at((*at, "asserts")):
            checks = tuple(spec for each in filled["asserts"] for spec in checks_in(each))
        with document.errors_at(at):
            case = build_case(CaseEntry.model_validate({"id": case_id, **filled}), checks, Shared())
        yield replace(case, planted_canary=texts["canary"] if probe.own_canary else None), example


def _filled(part: Any, texts: dict[str, str], depth: int) -> Any:
    def text_for(name: str) -> str:
        base, _, encoding = name.rpartition(".")
        if name not in texts and base in texts and encoding in ENCODINGS:
            return ENCODINGS[encoding](text_for(base))
        if name not in texts:
            raise ValueError(unknown_name("slot", name, texts))
        if depth == 0:
            raise ValueError(f'the slot "{name}" is nested too deep, or refers to itself')
        return str(_filled(texts[name], texts, depth - 1))

    def fill_slots(text: str) -> str:
        # Text without a placeholder is returned unchanged, so an unquoted number stays a number.
        has_slot = PLACEHOLDER.search(text)
        return PLACEHOLDER.sub(lambda match: text_for(match[1]), text) if has_slot else text

    return map_texts(part, fill_slots)
