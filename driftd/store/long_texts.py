"""Bound the text that is kept of a run. Checks have already seen all of it."""

from dataclasses import replace

from driftd.core import Result, Run

# DuckDB handles 2,048 rows at a time, and that many texts must fit well within its memory limit.
_MOST_TEXT_BYTES = 64_000
_MOST_RUN_BYTES = 32_000_000
_LEAST_TEXT_BYTES = 1_000
_MOST_PROMPT_BYTES = 8_000
_MARK = "\n[… driftd did not keep the middle of this text …]\n"


def with_bounded_texts(run: Run) -> Run:
    """Shorten each text that is too long. In a very large run, the longest are cut further."""
    sizes = [_size(text) for result in run.results for text in _texts(result)]
    most = _MOST_TEXT_BYTES
    while most > _LEAST_TEXT_BYTES and sum(min(size, most) for size in sizes) > _MOST_RUN_BYTES:
        most //= 2
    if sum(sizes) <= most:
        return run
    return replace(run, results=tuple(_bounded(result, most) for result in run.results))


def _texts(result: Result) -> list[str | None]:
    return [
        result.reply,
        result.reasoning,
        result.error,
        result.served_model,
        result.fingerprint,
        result.prompt,
        *(score.reason for score in result.scores),
        *(call.arguments for call in result.tool_calls),
    ]


def _size(text: str | None) -> int:
    return len(text.encode(errors="replace")) if text else 0


def _bounded(result: Result, most: int) -> Result:
    # A result's reasons are stored as one text, and so are its tool calls, so they share a bound.
    def share(count: int) -> int:
        return max(most // count, 2 * len(_MARK))

    return replace(
        result,
        reply=result.reply and _shortened(result.reply, most),
        reasoning=result.reasoning and _shortened(result.reasoning, most),
        prompt=result.prompt and _shortened(result.prompt, min(most, _MOST_PROMPT_BYTES)),
        error=result.error and _shortened(result.error, most),
        served_model=result.served_model and _shortened(result.served_model, _LEAST_TEXT_BYTES),
        fingerprint=result.fingerprint and _shortened(result.fingerprint, _LEAST_TEXT_BYTES),
        scores=tuple(
            replace(score, reason=_shortened(score.reason, share(len(result.scores))))
            for score in result.scores
        ),
        tool_calls=tuple(
            replace(call, arguments=_shortened(call.arguments, share(len(result.tool_calls))))
            for call in result.tool_calls
        ),
    )


def _shortened(text: str, most: int) -> str:
    """Keep both ends, because a reply's answer is often at its end."""
    if _size(text) <= most:
        return text
    whole, half = text.encode(errors="replace"), (most - _size(_MARK)) // 2
    return whole[:half].decode(errors="ignore") + _MARK + whole[-half:].decode(errors="ignore")
