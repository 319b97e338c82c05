"""One call of an experiment, and what the user's own metrics made of its reply."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Evaluation:
    name: str
    # `none` is a metric that gave no value, and `error` one that raised.
    type: Literal["bool", "int", "float", "str", "none", "error"]
    number: float | None = None
    text: str | None = None


@dataclass(frozen=True)
class Call:
    id: str
    prompt_name: str
    # Of the templates. `system` and `user` are as they were sent.
    prompt_hash: str
    system: str | None
    user: str
    # As JSON, with sorted keys.
    vars: str
    stop_reason: str | None = None
    evaluations: tuple[Evaluation, ...] = ()
