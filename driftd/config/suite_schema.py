"""The keys of a suite file."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from driftd.core import Json
from driftd.files import JsonObject, OneOrMore, Schema, Unquoted, as_json, respelled

Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[list[Name], OneOrMore]


_SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty")


def _checked_params(params: dict[str, Json]) -> dict[str, Json]:
    if reserved := params.keys() & {"model", "messages"}:
        raise ValueError(f'driftd sets "{min(reserved)}" itself; remove it from params')
    if params.get("stream"):
        raise ValueError('replies are read whole; remove "stream" from params')
    # Some servers silently ignore a setting that is sent as text, such as `0,7`.
    texts = {key: params[key] for key in _SAMPLING if isinstance(params.get(key), str)}
    return params | {key: as_json(Unquoted(respelled([text])[0])) for key, text in texts.items()}


Params = Annotated[JsonObject, AfterValidator(_checked_params)]


class MessageEntry(Schema):
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[JsonObject] | None = None


class Shared(Schema):
    """The keys that a suite may set for all of its cases, and that a case may set for itself."""

    prompt: str | None = Field(None, description="The user's message, with {{ name }} for vars.")
    system: str | None = Field(None, description="Sent after the target's own system prompt.")
    vars: dict[str, Any] = Field({}, description="Values for placeholders. They stay as typed.")
    params: Params = Field({}, description="Request fields, such as temperature.")
    tools: list[JsonObject] | None = Field(
        None, description="In OpenAI's shape. They are never run."
    )
    tool_choice: Annotated[Any, BeforeValidator(as_json)] = Field(
        None, description="Sent as it is."
    )
    tool_results: dict[str, Any] = Field(
        {}, description="By tool: the result to send back, until the model answers."
    )
    tags: Names = Field([], description="For selecting cases. Each tag is also watched for drift.")
    asserts: Annotated[list[Any], OneOrMore] = Field([], description="Checks. All must pass.")
    description: str | None = Field(None, description="A note for people who read the file.")


class CaseEntry(Shared):
    id: Name = Field(description="Unique in the suite. The case's history is stored under it.")
    messages: Annotated[list[MessageEntry], Field(min_length=1)] | None = Field(
        None, description="A whole conversation, in place of prompt and system."
    )
    script: Annotated[list[str], OneOrMore] = Field(
        [], description="Further user turns, each sent after a reply."
    )


class SuiteFile(Shared):
    suite: Name | None = Field(None, description="Its name. The default is the file's.")
    extends: str | None = Field(
        None,
        description="A suite whose cases come first. A case here replaces one with the same id.",
    )
    prompt_file: str | None = Field(None, description="A file that holds the suite's prompt.")
    system_file: str | None = Field(
        None, description="A file that holds the suite's system prompt."
    )
    cases_file: str | None = Field(None, description="CSV or JSON Lines with a case in each row.")
    cases: list[CaseEntry] = Field([], description="The cases.")
