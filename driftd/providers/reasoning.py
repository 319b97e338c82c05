"""Separate a model's answer from the reasoning that it writes before it."""

import re

_WORD = r"(?:\w{1,12}:)?(?:think|thinking|thought|thoughts|reasoning)"
# How model families open and close their reasoning.
_MARKS = [
    re.compile(rf"\s*{opening}(.*?)(?:{closing}\s*|\Z)", re.DOTALL | re.IGNORECASE)
    for opening, closing in (
        (rf"<({_WORD})>", r"</\1>"),
        (rf"\[({_WORD})\]", r"\[/\1\]"),
        (r"◁(think)▷", r"◁/\1▷"),
        (r"<\|(?:begin_of|start)_(thought|thinking)\|>", r"<\|end_(?:of_)?\1\|>"),
        (r"<\|channel>(thought)", r"<channel\|>"),
        (r"<\|channel\|>(analysis)<\|message\|>", r"<\|channel\|>final<\|message\|>"),
    )
]
# Some chat templates put the opening tag in the prompt, so the reply has only the closing one. A
# tag that is quoted, or stands as a word in a sentence, is only being talked about.
_ONLY_CLOSING = re.compile(r"""(?<![ `'"])</((?:\w{1,12}:)?think)>|</((?:\w{1,12}:)?think)>\n""")


def split_reasoning(content: str) -> tuple[str, str]:
    """Split a reply into the answer and the reasoning. If that never ends, there is no answer.

    >>> split_reasoning("<think>Perhaps Lyon.</think>[THINK]No.[/THINK]Paris")
    ('Paris', 'Perhaps Lyon.\\nNo.')
    """
    start, thoughts = 0, []
    closing = _ONLY_CLOSING.search(content)
    if closing and f"<{closing[1] or closing[2]}>" not in content[: closing.start()]:
        start, thoughts = closing.end(), [content[: closing.start()]]
    while match := next(filter(None, (mark.match(content, start) for mark in _MARKS)), None):
        start = match.end()
        thoughts.append(match[2])
    if not start:
        return content, ""
    return content[start:].lstrip(), "\n".join(filter(None, map(str.strip, thoughts)))
