"""Read PromptCheck's suite files. Each check keeps the meaning that it has in PromptCheck."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from driftd.checks import validated
from driftd.config.document import Document
from driftd.config.suite_schema import Name
from driftd.core import Case, CheckSpec, Suite, short_hash
from driftd.files import PLACEHOLDER, Schema, fill

_LABEL_LENGTH = 40


class _Assertion(Schema):
    type: Literal["equals", "contains", "not_contains", "regex", "llm_rubric"]
    value: str
    ignore_case: bool = True


class _Test(Schema):
    input: str
    name: Name | None = None
    assertions: Annotated[list[_Assertion], Field(min_length=1, alias="assert")]

    @model_validator(mode="before")
    @classmethod
    def _either_spelling(cls, data: Any) -> Any:
        if isinstance(data, dict) and "assert" not in data:
            return {"assert" if key == "assertions" else key: each for key, each in data.items()}
        return data


class _Defaults(Schema):
    temperature: float = 0
    max_tokens: int = 512


class _File(Schema):
    name: Name
    prompt: str
    models: Annotated[list[str], Field(min_length=1)]
    tests: Annotated[list[_Test], Field(min_length=1)]
    description: str = ""
    judge: str | None = None
    defaults: _Defaults = Field(default_factory=_Defaults)
    source_path: str | None = None


def is_promptcheck(data: Any) -> bool:
    return isinstance(data, dict) and "tests" in data and not {"cases", "prompts"} & data.keys()


def read_promptcheck(document: Document) -> Suite:
    """Such a file names its own models and judge. The default judge is its first model."""
    file = document.validate(_File, document.data)
    if "input" not in PLACEHOLDER.findall(file.prompt):
        raise document.error(("prompt",), "every test would send the same text; add {{ input }}")
    params, cases = file.defaults.model_dump(), dict[str, Case]()
    for index, test in enumerate(file.tests):
        checks = []
        for number, assertion in enumerate(test.assertions):
            with document.errors_at(("tests", index, "assert", number)):
                checks.append(_check(assertion))
        version = short_hash([test.input, [check.identity for check in checks]])
        label = test.name or test.input[:_LABEL_LENGTH] + "…" * (len(test.input) > _LABEL_LENGTH)
        # PromptCheck identifies a test by its position, so two tests may have the same label.
        label = f"{label} #{index + 1}" if label in cases or not label else label
        message = {"role": "user", "content": fill(file.prompt, {"input": test.input})}
        cases[label] = Case(
            label,
            (message,),
            tuple(checks),
            version,
            params=params,
            input_version=short_hash(test.input),
        )
    models = tuple(model.replace("/", ":", 1) for model in file.models)
    judge = file.judge.replace("/", ":", 1) if file.judge else models[0]
    return Suite(file.name, tuple(cases.values()), short_hash(file.prompt), params, models, judge)


def _check(assertion: _Assertion) -> CheckSpec:
    if assertion.type == "llm_rubric":
        return validated(CheckSpec("llm_judge", assertion.value))
    options = {"ignore_case": assertion.ignore_case}
    if assertion.type == "regex":
        options["trim"] = True
    return validated(CheckSpec(assertion.type, assertion.value, options))
