"""The errors that packages share. The command line prints a DriftdError without a traceback."""

from collections.abc import Collection, Iterable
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


def require_known(kind: str, names: Iterable[str | None], known: Collection[str]) -> None:
    """Raise InputError for the first unknown name. None means "not given", and is skipped."""
    for name in names:
        if name is not None and name not in known:
            raise InputError(unknown_name(kind, name, known))


class DeliveryError(Exception):
    """An alert did not arrive. The message holds no secret."""

    def __init__(
        self,
        message: str,
        is_permanent: bool = False,
        retry_after_s: float | None = None,
        reached: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.is_permanent, self.retry_after_s = is_permanent, retry_after_s
        # The recipients that need no further attempt.
        self.reached = reached


class TooLargeError(InputError):
    """A request is past one of the stated limits on its size."""
