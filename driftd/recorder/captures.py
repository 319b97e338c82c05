"""Store recorded exchanges, masked, in one JSON Lines file for each day."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from driftd.core import (
    CallError,
    Clock,
    Json,
    Project,
    Redactor,
    Reply,
    ToolCall,
    iso,
    map_texts,
    storable,
    text_of,
)
from driftd.files import writing_in
from driftd.recorder.chat_form import as_chat_request
from driftd.recorder.personal_data_masking import mask_json, mask_text

# Only the settings that affect the reply are kept. Fields such as `user` and `metadata` identify
# people.
_PARAMS = (
    "temperature",
    "top_p",
    "max_tokens",
    "max_completion_tokens",
    "stop",
    "response_format",
    "reasoning_effort",
    "frequency_penalty",
    "presence_penalty",
    "parallel_tool_calls",
)
_ROLES = ("system", "developer", "user", "assistant", "tool")


class Exchange(BaseModel):
    """One recorded request and its reply."""

    time: str
    model: str | None = None
    messages: list[dict[str, Any]] = Field(min_length=1)
    # The request had an image, a sound or a file. These cannot be masked, so they are not stored.
    had_media: bool = False
    tools: list[dict[str, Any]] | None = None
    tool_choice: Any = None
    params: dict[str, Any] = {}
    reply: str
    tool_calls: tuple[ToolCall, ...] = ()
    ending: str = "complete"
    latency_s: float | None = None


def captures_folder(project: Project) -> Path:
    return project.data_dir / "captures"


class CaptureLog:
    """A folder of recorded exchanges. It is safe to share between threads and processes."""

    def __init__(self, folder: Path, clock: Clock) -> None:
        self.folder, self._clock = folder, clock
        # The number of lines that `read` could not parse.
        self.damaged = 0

    def add(self, request: Mapping[str, Json], reply: Reply, secrets: Iterable[str] = ()) -> None:
        """Mask and store one exchange. Raises CallError if the request has no chat messages."""
        request, now, redact = as_chat_request(request), self._clock(), Redactor(secrets)
        messages = request["messages"]
        if not messages or any(each.get("role") not in _ROLES for each in messages):
            raise CallError("garbled", "the request holds no chat messages")

        def mask(text: str) -> str:
            return mask_text(redact(text))

        said = {
            "messages": [*map(_message, messages)],
            "reply": reply.text,
            "tool_calls": [vars(call) for call in reply.tool_calls],
        }
        settings = {key: request.get(key) for key in ("model", "tools", "tool_choice")}
        settings["params"] = {key: request[key] for key in _PARAMS if request.get(key) is not None}
        line = {
            # Only text is masked here. Numbers in schemas and settings are limits, and must stay
            # numbers.
            **map_texts(settings, mask),
            **mask_json(said, mask),
            "time": iso(now),
            "had_media": any(map(_has_media, messages)),
            "ending": reply.ending,
            "latency_s": reply.latency_s,
        }
        path = self.folder / f"{now:%Y-%m-%d}.jsonl"
        with (
            writing_in(self.folder),
            FileLock(self.folder / ".lock"),
            open(path, "a+b", opener=_for_owner_only) as file,
        ):
            # If a crash left an incomplete line, start a new one, so that this record is readable.
            file.seek(max(file.tell() - 1, 0))
            lead = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(lead + storable(json.dumps(line, ensure_ascii=False)).encode() + b"\n")

    def read(self) -> Iterator[Exchange]:
        for path in sorted(self.folder.glob("*.jsonl")):
            with path.open("rb") as file:
                for line in filter(bytes.strip, file):
                    try:
                        yield Exchange.model_validate_json(line)
                    except ValidationError:
                        self.damaged += 1


def _message(message: Mapping[str, Json]) -> Json:
    kept = {key: message[key] for key in ("role", "tool_calls", "tool_call_id") if message.get(key)}
    return kept | {"content": text_of(message.get("content"))}


def _has_media(message: Mapping[str, Json]) -> bool:
    parts = message.get("content")
    return isinstance(parts, list) and any(isinstance(p, dict) and "text" not in p for p in parts)


def _for_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
