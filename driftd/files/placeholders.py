"""`{{ name }}` placeholders. There is no logic, so filling one can neither loop nor run code."""

import re
from collections.abc import Mapping

# A name may hold anything that a column's name does. A colon is the sign of JSON or code in double
# braces, unless it is in a filter of some other template language.
PLACEHOLDER = re.compile(r"\{\{\s{0,40}(\w[^{}:|\n]{0,200}?(?:\|[^{}\n]{0,200}?)?)\s{0,40}\}\}")


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace placeholders in one pass, so that placeholders inside a value are not filled.

    Unknown placeholders stay as they are.

    >>> fill('{{a}} {{ b }} {{"json": 1}}', {"a": "{{b}}", "b": "010"})
    '{{b}} 010 {{"json": 1}}'
    """
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)
