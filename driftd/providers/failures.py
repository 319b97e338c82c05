"""Classify error responses, in the formats of all supported vendors."""

import re

from driftd.core import CallError, Failure, Json, Redactor, Reply, one_line
from driftd.net import Response
from driftd.providers.base import object_of, objects_in

_QUOTA_SPENT = re.compile(
    r"insufficient_quota|credit.balance|spend_limit|usage_limit|api usage limit"
    r"|billing_(?:hard_limit|not_active|error|disabled)"
)
# Gemini names the quota, such as GenerateRequestsPerDayPerProjectPerModel.
_DAILY_QUOTA = re.compile(r"quotaid\W+\w*perday")
_BAD_KEY = re.compile(r"api_key_invalid|api key not valid|invalid_api_key|expired_?token")
# These are looked for in an error's codes. Its message may quote the prompt.
_FILTERED = re.compile(
    r"content.?filter|content_?policy|invalid_prompt|(?:cyber|bio|misalignment|usage)_policy"
    r"|flagged_input|prohibited_content|responsibleai|data_?inspection_?failed|moderation_blocked"
)
_FILTERED_MESSAGE = re.compile(r"(?:output|request) blocked by content filter|content exists risk")
_MALFORMED = re.compile(r"tool_use_failed|json_validate_failed|output_parse_failed|malformed_func")
_MESSAGE_PREFIXES: dict[Failure, str] = {
    "key": "the key was rejected, ",
    "quota": "the quota is spent, ",
}
_NO_KEY = 'no key was sent; name its variable with "api_key_env". '


class ModelBehaviourError(Exception):
    """The vendor answered with an error, but a filter or the model itself caused it.

    That is behaviour of the product and not an outage, so it stands for a reply.
    """

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.ending)
        self.reply = reply


class HttpError(CallError):
    """A failure with the status and the words that the server gave."""

    status = 0


def raise_for_failure(response: Response, redact: Redactor, has_key: bool) -> None:
    status = response.status
    if 200 <= status < 300 and b'"error"' not in response.body:
        return
    error = error_in(response.json())
    if 200 <= status < 300:
        if not error:
            return
        # A gateway that has already started to answer reports a failure inside an HTTP 200.
        code = error.get("code")
        status = code if isinstance(code, int) and code >= 400 else 502
    said = str(error.get("message") or error or response.text)
    labels = _labels(error)
    raise_for_behaviour(error)
    failure = _failure(status, f"{labels} {said.lower()}")
    if response.headers.get("x-should-retry") == "false" and failure == "overloaded":
        failure = "rejected"
    if 300 <= status < 400:
        said = "redirects are not followed; set base_url to the final address"
    prefix = _NO_KEY if failure == "key" and not has_key else _MESSAGE_PREFIXES.get(failure, "")
    # Mask secrets before shortening. Otherwise half of a key could remain and not be recognised.
    message = f"{prefix}HTTP {status}: {one_line(redact(said), 300)}"
    wait_s = response.retry_after_s
    raised = HttpError(failure, message.rstrip(": "), _delay_s(error) if wait_s is None else wait_s)
    raised.status = status
    raise raised


def raise_for_behaviour(error: dict[str, Json]) -> None:
    labels, said = _labels(error), str(error.get("message", "")).lower()
    if _FILTERED.search(labels) or _FILTERED_MESSAGE.match(said):
        raise ModelBehaviourError(Reply("", ending="blocked"))
    if _MALFORMED.search(labels):
        attempt = str(error.get("failed_generation") or "")
        raise ModelBehaviourError(Reply(attempt, ending="malformed"))


def error_in(body: Json) -> dict[str, Json]:
    if isinstance(body, list) and body:  # Gemini wraps it in an array.
        body = body[0]
    error = object_of(body).get("error")
    return error if isinstance(error, dict) else {"message": error} if error else {}


def _labels(error: dict[str, Json]) -> str:
    about = object_of(error.get("metadata"))
    labels = [error.get(key) for key in ("type", "code", "status", "details")]
    labels += [about.get("error_type"), *about, object_of(error.get("innererror")).get("code")]
    return " ".join(map(str, filter(None, labels))).lower()


def _delay_s(error: dict[str, Json]) -> float | None:
    """Google's APIs say in the body how long to wait."""
    delays = (str(each.get("retryDelay")) for each in objects_in(error.get("details")))
    return next((float(d[:-1]) for d in delays if re.fullmatch(r"\d{1,9}(\.\d+)?s", d)), None)


def _failure(status: int, words: str) -> Failure:
    if status == 402 or _QUOTA_SPENT.search(words) or _DAILY_QUOTA.search(words):
        return "quota"
    if status in (401, 403) or _BAD_KEY.search(words):
        return "key"
    return "overloaded" if status in (408, 409, 429) or status >= 500 else "rejected"
