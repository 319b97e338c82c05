"""Refuse a check that is written where it would never run, so that its case would simply pass."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from driftd.checks import CHECKS
from driftd.config.suite_schema import CaseEntry, Shared
from driftd.providers import object_of

_LISTS_OF_CHECKS = ("assert", "asserts", "assertion", "assertions", "checks")
# Words in a column's name which say that it holds something to test.
_TESTING_WORD = re.compile(r"(?:^|_)(?:assert|expect|i?contain|regex|must|should|forbid|rubric)")


def refuse_misplaced_checks(part: Shared, used: Collection[str]) -> None:
    """`used` has the variables that a template uses, or that the suite declares."""
    for place, keys in _open_mappings(part, used):
        for key, value in keys.items():
            is_list = key not in ("check", *used) and get_close_matches(
                key, _LISTS_OF_CHECKS, 1, 0.85
            )
            if value not in ("", None) and (is_list or CHECKS.find(key)):
                where = (
                    'under "asserts:"'
                    if CHECKS.find(key)
                    else f'level with "{place}", as "asserts"'
                )
                raise ValueError(f'"{key}" under "{place}" would not be checked; put it {where}')


def _open_mappings(part: Shared, used: Collection[str]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """The mappings that take any key, so a check that is indented too far lands in them."""
    variables = {key: value for key, value in part.vars.items() if key not in used}
    if not isinstance(part, CaseEntry):
        # A suite may declare a variable of any name for its target's request, but not a list.
        variables = {key: each for key, each in variables.items() if isinstance(each, list | dict)}
    yield "vars", variables
    yield "params", part.params
    yield "tool_results", {k: v for k, v in part.tool_results.items() if not CHECKS.find(k)}
    for tool in part.tools or ():
        yield "tools", tool
        yield "tools", object_of(tool.get("function"))
    for message in getattr(part, "messages", None) or ():
        yield "messages", message.model_extra


def column_problem(column: str, cells: Collection[Any]) -> str | None:
    """What is wrong with a column that nothing uses, if it seems to hold checks."""
    names = [name for name, _ in CHECKS.items()]
    words = re.sub(r"[\W\d_]+", "_", column).strip("_")
    close = get_close_matches(words, names, 1, 0.85) or [
        name for name in names if words.removeprefix("not_") == name
    ]
    written = re.compile(rf"""[\[{{\s"'-]*(?:not.|i)?(?:{"|".join(names)})["']?:""")
    has_checks = any(written.match(str(cell).replace("-", "_")) for cell in cells)
    if not (close or has_checks or words in ("check", "checks") or _TESTING_WORD.search(words)):
        return None
    fix = f'name it "{close[0]}"' if close else "name it after its check, such as contains"
    return (
        f'no template uses the column "{column}", so it would not be checked. If it is a check, '
        f'{fix}, or use it in the suite\'s "asserts". If not, declare it under the suite\'s "vars".'
    )
