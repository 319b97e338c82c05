"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class DriftdError(Exception):
    """driftd could not do its job, through no fault of the input."""

    exit_code = 3


class InputError(DriftdError):
    """Bad usage, config or input. The message names the place and the fix."""

    exit_code = 2


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that a name is unknown, and what to type instead.

    >>> unknown_name("check", "contain", ["contains", "equals"])
    'unknown check "contain". Did you mean "contains"?'
    """
    choices = sorted(known)
    if close := get_close_matches(name.lower(), choices, n=1):
        fix = f'Did you mean "{close[0]}"?'
    elif choices:
        fix = f"Use one of: {', '.join(choices[:40])}."
    else:
        fix = "None is defined."
    return f'unknown {kind} "{name}". {fix}'
