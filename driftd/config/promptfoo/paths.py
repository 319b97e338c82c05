"""The only JavaScript that driftd reads: a path into JSON, such as `json.choices[0].text`."""

import re
from dataclasses import dataclass

from driftd.checks import parse_json
from driftd.config.promptfoo.templates import dump
from driftd.files import value_at

_STEPS = r"""(?:\??\.\w+|(?:\?\.)?\[(?:\d+|'[\w -]+'|"[\w -]+")\])*"""


@dataclass(frozen=True)
class JsonPath:
    # Joined with dots, as an http target's `answer` is. It is empty for the whole value.
    steps: str
    is_stringified: bool

    def text_in(self, output: str) -> str:
        """Raises LookupError if the output has nothing there."""
        data, problem = parse_json(output)
        if not self.steps and (problem or not self.is_stringified):
            return dump(output) if self.is_stringified else output
        found = value_at(data, self.steps)
        if found is None and not self.is_stringified:
            raise LookupError(self.steps)
        return found if isinstance(found, str) and not self.is_stringified else dump(found)


def read_path(code: str, root: str) -> JsonPath | None:
    """None if the code does more than follow a path from the variable `root`.

    >>> read_path("JSON.stringify(JSON.parse(output).a?.[0]['b'])", "output")
    JsonPath(steps='a.0.b', is_stringified=True)
    >>> read_path("output.trim()", "output"), read_path("output.a.length", "output")
    (None, None)
    """
    code = code.strip().rstrip(";")
    inner = re.fullmatch(r"JSON\.stringify\((.*)\)", code)
    pattern = rf"(?:{root}|JSON\.parse\({root}\))({_STEPS})"
    if not (match := re.fullmatch(pattern, inner[1] if inner else code)):
        return None
    steps = re.findall(r"[\w -]+", match[1])
    # JavaScript computes the length of a text or a list, so that is no key.
    return None if "length" in steps else JsonPath(".".join(steps), bool(inner))
