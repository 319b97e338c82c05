"""Build a case from its own entry and the settings that its suite gives to all cases."""

import json

from driftd.config.misplaced_checks import refuse_misplaced_checks
from driftd.config.suite_schema import CaseEntry, MessageEntry, Shared
from driftd.config.variables import Variables, names_in, root_of
from driftd.core import Case, CheckSpec, Json, Message, map_texts, require_known, short_hash
from driftd.files import PLACEHOLDER, as_json, column_name


def build_case(entry: CaseEntry, checks: tuple[CheckSpec, ...], shared: Shared) -> Case:
    """Raises ValueError if the case is incomplete."""
    own = entry.model_dump(exclude={"id", "tags", "description", "asserts"}, exclude_defaults=True)
    templates = [own, entry.asserts, shared.prompt, shared.system, shared.asserts]
    refuse_misplaced_checks(entry, {*shared.vars, *used_variables(templates)} if entry.vars else ())
    if not checks:
        raise ValueError('it has no checks, so it could never fail; add "asserts:"')
    values, params = variables_of(entry, shared), request_fields(shared) | request_fields(entry)
    return Case(
        id=entry.id,
        messages=_messages(entry, shared, values),
        checks=checks,
        version=short_hash([own, [check.identity for check in checks]]),
        input_version=short_hash(own),
        script=tuple(str(values.filled(turn)) for turn in entry.script),
        params=params,
        vars={name: str(text) for name, text in values.items()},
        tags=tuple(dict.fromkeys([*shared.tags, *entry.tags])),
        tool_results=_tool_results(entry, shared, values, params.get("tools")),
    )


def used_variables(templates: Json) -> set[str]:
    names = {each for name in names_in(templates) for each in (name, root_of(name))}
    return names | {*map(column_name, names)}


def variables_of(entry: CaseEntry, shared: Shared) -> Variables:
    values = shared.vars | entry.vars
    if entry.prompt is not None and shared.prompt is not None and "input" not in entry.vars:
        values["input"] = str(Variables(values).filled(entry.prompt))
    return Variables(values)


def request_fields(part: Shared) -> dict[str, Json]:
    tools = {"tools": part.tools, "tool_choice": part.tool_choice}
    return part.params | {key: value for key, value in tools.items() if value}


def _messages(entry: CaseEntry, shared: Shared, values: Variables) -> tuple[Message, ...]:
    def text(template: str | None, is_shared: bool = False) -> str:
        return str(values.filled(template or "", is_shared))

    system = text(shared.system, True) if entry.system is None else text(entry.system)
    if entry.messages:
        turns = tuple(_message(message, values) for message in entry.messages)
        # As in PromptSeal, a whole conversation overrides the case's own system prompt.
        system = "" if turns[0]["role"] == "system" else text(shared.system, True)
    elif shared.prompt is not None and (
        entry.prompt is None or "input" in PLACEHOLDER.findall(shared.prompt)
    ):
        turns = ({"role": "user", "content": text(shared.prompt, True)},)
    elif entry.prompt is not None:
        turns = ({"role": "user", "content": text(entry.prompt)},)
    else:
        raise ValueError('it has nothing to send; add "prompt:" or "messages:"')
    return ({"role": "system", "content": system}, *turns) if system else turns


def _message(entry: MessageEntry, values: Variables) -> Message:
    content = map_texts(values.filled(entry.content), str)
    return {"role": entry.role, "content": content, **as_json(entry.model_extra)}


def _tool_results(
    entry: CaseEntry, shared: Shared, values: Variables, tools: Json
) -> dict[str, str]:
    if tools:
        offered = [tool.get("function") or tool.get("custom") or tool for tool in tools]
        if not all(isinstance(each, dict) for each in offered):
            raise ValueError('a tool\'s "function" is a mapping, such as {name: get_weather}')
        require_known("tool", entry.tool_results, [e["name"] for e in offered if e.get("name")])
    results = values.filled(shared.tool_results, True) | values.filled(entry.tool_results)
    return {
        name: str(each) if isinstance(each, str) else json.dumps(as_json(each), ensure_ascii=False)
        for name, each in results.items()
    }
