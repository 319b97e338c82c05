"""Draft a suite from recorded exchanges, with checks that the recorded replies would pass."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import yaml

from driftd.checks import FunctionGraders, grade, normalize
from driftd.core import CheckSpec, Json, Reply, Transcript, short_hash, text_of
from driftd.recorder.captures import Exchange

_HEADING = """\
# A draft from recorded traffic. The checks only say that replies keep their recorded form:
# add what makes an answer right. Masking cannot find names or addresses, so read this through.
"""
# This many replies to one question are enough to see which checks they all pass.
_MOST_REPLIES = 20
_ID_WORDS = 5


@dataclass(frozen=True)
class Draft:
    """The YAML text of a drafted suite, and counts of what it was made from."""

    text: str
    cases: int
    exchanges: int
    distinct: int
    # Exchanges with media, or whose reply is no answer.
    unusable: int


def draft_suite(exchanges: Iterable[Exchange], name: str, most: int) -> Draft:
    """Draft up to `most` cases. The questions that were asked most often come first."""
    groups: dict[str, list[Exchange]] = defaultdict(list)
    times: dict[str, int] = defaultdict(int)
    unusable = 0
    for each in exchanges:
        if each.had_media or not _holds([each], "not_empty", True):
            unusable += 1
            continue
        times[key := _identity(each)] += 1
        if times[key] <= _MOST_REPLIES:
            groups[key].append(each)
    chosen = sorted(groups, key=lambda key: -times[key])[:most]
    suite = {"suite": name, "cases": [_case(key, groups[key], times[key]) for key in chosen]}
    text = _HEADING + yaml.safe_dump(suite, sort_keys=False, allow_unicode=True, width=100)
    return Draft(text, len(chosen), sum(times.values()) + unusable, len(groups), unusable)


def _identity(exchange: Exchange) -> str:
    """A hash that is equal for exchanges that ask the same question.

    Letter case, spacing and final punctuation are ignored. Other symbols count: 2+2 is not 2-2.
    """
    said = [
        (
            message.get("role"),
            " ".join(text_of(message.get("content")).casefold().split()).rstrip(".?!\u3002\uff1f "),
            # The ids of tool calls are removed, because they are different every time.
            re.sub(r'"id": "[^"]*"', "", json.dumps(message.get("tool_calls"), sort_keys=True)),
        )
        for message in exchange.messages
    ]
    return short_hash([said, exchange.tools], 8)


def _case(key: str, group: Sequence[Exchange], times: int) -> Json:
    first = group[0]
    texts = [(m.get("role"), text_of(m.get("content"))) for m in first.messages]
    asked = next((text for role, text in reversed(texts) if role == "user"), "")
    words = "-".join(normalize(asked).split()[:_ID_WORDS])[:40]
    reply = " ".join(first.reply.split())[:200] or "(a tool call)"
    case: dict[str, Json] = {
        "id": f"{words}-{key}".lstrip("-"),
        "description": f"Seen {'once' if times == 1 else f'{times} times'}. Reply: {reply}",
    }
    if [role for role, _ in texts] in (["user"], ["system", "user"]) and asked:
        case |= {"prompt" if role == "user" else "system": text for role, text in texts}
    else:
        case["messages"] = first.messages
    request = {"tools": first.tools, "tool_choice": first.tool_choice, "params": first.params}
    return case | {k: v for k, v in request.items() if v} | {"asserts": _checks(group)}


def _holds(group: Sequence[Exchange], name: str, value: Json) -> bool:
    spec, transcripts = [CheckSpec(name, value)], (Transcript((), (_reply(e),)) for e in group)
    return all(grade(spec, each, FunctionGraders()).status == "pass" for each in transcripts)


def _checks(group: Sequence[Exchange]) -> list[Json]:
    called = dict.fromkeys(call.name for call in group[0].tool_calls)
    always = [name for name in called if name and _holds(group, "tools_called", [name])]
    if always:
        return [{"tools_called": always}]
    wanted: list[tuple[str, Json]] = [("refuses", True), ("refuses", False)]
    if group[0].reply.lstrip().startswith(("{", "[", "```json")):
        wanted.append(("json_valid", True))
    wanted.append(("not_empty", True))
    return [{name: value} for name, value in wanted if _holds(group, name, value)]


def _reply(exchange: Exchange) -> Reply:
    ending: Json = exchange.ending
    return Reply(exchange.reply, tool_calls=exchange.tool_calls, ending=ending)
