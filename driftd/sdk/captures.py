"""Record an exchange from inside the application, without a proxy."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from driftd.core import CallError, DriftdError, Json, Reply, Transcript, system_clock
from driftd.providers import read_any_reply
from driftd.recorder import CaptureLog, captures_folder
from driftd.sdk.settings import current_project

_log = logging.getLogger(__name__)


def capture(
    request: Mapping[str, Any] | Sequence[Any] | Transcript | str,
    response: Any = None,
    *,
    folder: str | os.PathLike[str] | None = None,
) -> bool:
    """Mask an exchange and keep it for `driftd record --to-cases`. Returns whether it was kept.

    `request` is a prompt, chat messages, the arguments of a call to a model, or a transcript.
    `response` is the reply's text, what the client returned, or the list of chunks of a stream.
    """
    if isinstance(request, Transcript):
        response, request = request.last, request.messages
    if isinstance(request, str):
        request = [{"role": "user", "content": request}]
    fields = _plain(request if isinstance(request, Mapping) else {"messages": request})
    try:
        place = Path(folder) if folder else captures_folder(current_project())
        CaptureLog(place, system_clock).add(fields, _reply(response))
    except (CallError, DriftdError, OSError) as error:
        # This runs inside the user's application, which a full disk or a bad config must not stop.
        _log.warning("the exchange was not captured: %s", error)
        return False
    return True


def _reply(response: Any) -> Reply:
    if isinstance(response, Reply | str):
        return Reply(response) if isinstance(response, str) else response
    return read_any_reply(_plain(response))


def _plain(value: Any) -> Json:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return value if isinstance(value, str | int | float) else None
