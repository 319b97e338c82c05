"""What a check is, and how one is built from its entry in a suite.

A check is registered as a factory function. The factory takes the check's value, and its options by
keyword, and returns the function that scores. The factory's annotations validate what the user
wrote, once, when the suite loads.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Protocol, get_type_hints

from pydantic import BeforeValidator, Field, TypeAdapter

from driftd.core import CheckSpec, Json, Message, Registry, Score, Status, Transcript
from driftd.files import JsonText, OrPercent, Untyped, with_decimal_comma


class Graders(Protocol):
    """The models that grade. Both methods raise CallError when they get no answer."""

    def ask_judge(self, messages: Sequence[Message], schema: Json) -> str:
        """`schema` is the JSON Schema of the answer, for a provider that can enforce one."""

    def embed(self, texts: Sequence[str]) -> list[list[float]]: ...


Check = Callable[[Transcript, Graders], Score]
CHECKS: Registry[Callable[..., Check]] = Registry("check")


def _as_texts(value: Any) -> Any:
    """Read a list that is written in one cell, or that fills a placeholder."""
    if not isinstance(value, Untyped) or not (value[:1] == "[" and value[-1:] == "]"):
        return value if isinstance(value, list | tuple) else [value]
    items = value.readings[-1]
    is_mark = isinstance(items, list) and len(items) == 1 and _is_number(items[0])
    if isinstance(items, list) and (isinstance(value, JsonText) or not is_mark):
        return [str(each) if _is_number(each) else each for each in items]
    if "," in value:
        fix = 'write a list as ["one", "two"], and a text in brackets as ["[one, two]"]'
        raise ValueError(f'"{value:.60}" may be a list or one text; {fix}')
    # Such as a footnote's mark, "[1]".
    return [value]


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(_as_texts), Field(min_length=1)]
# A check that is written without a value means `true`.
Flag = Annotated[bool, BeforeValidator(lambda value: True if value is None else value)]
Share = Annotated[float, Field(ge=0, le=1), OrPercent]


@cache
def parameters(factory: Callable[..., Check]) -> dict[str, TypeAdapter[Any]]:
    """A validator for each parameter. The first is the check's value."""
    hints = get_type_hints(factory, include_extras=True)
    return {name: TypeAdapter(hints[name]) for name in inspect.signature(factory).parameters}


def options_of(name: str) -> list[str]:
    return list(parameters(CHECKS[name]))[1:]


def takes_number(name: str) -> bool:
    """Whether there is such a check, and its value is a number."""
    if (factory := CHECKS.find(name)) is None:
        return False
    return next(iter(parameters(factory).values())).core_schema["type"] in ("float", "int")


def validated(spec: CheckSpec) -> CheckSpec:
    """Convert the check's value and options to their types. Raises ValueError if they are wrong."""
    adapters = parameters(CHECKS[spec.name])
    value: Json = with_decimal_comma(spec.value, next(iter(adapters.values())).validate_python)
    options = {
        key: with_decimal_comma(each, adapters[key].validate_python)
        for key, each in spec.options.items()
    }
    CHECKS[spec.name](value, **options)
    return replace(spec, value=value, options=options)


def build(spec: CheckSpec) -> Check:
    """Make the scoring function. It applies `not`, and labels each score with the check."""
    check = (spec.factory or CHECKS[spec.name])(spec.value, **spec.options)

    def run(transcript: Transcript, graders: Graders) -> Score:
        score = check(transcript, graders)
        if spec.negated and score.status != "unknown":
            status: Status = "fail" if score.status == "pass" else "pass"
            score = replace(score, status=status, failed_parts=())
        return labelled(score, spec)

    return run


def labelled(score: Score, spec: CheckSpec) -> Score:
    return replace(score, check=spec.title or spec.label, kind=spec.label if spec.title else "")


def quoted(texts: Sequence[str]) -> str:
    shown = (text if len(text) <= 60 else text[:59] + "…" for text in texts)
    return ", ".join(f'"{text}"' for text in shown)
