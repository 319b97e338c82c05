"""Checks on limits: the time and cost of a conversation, and the token limit of its reply."""

from typing import Annotated

from pydantic import Field

from driftd.checks.base import CHECKS, Check, Flag, Graders
from driftd.core import Score, Transcript

Limit = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@CHECKS.register("max_latency_s")
def max_latency_s(limit: Limit) -> Check:
    """All turns together took at most this many seconds. Waits before retries do not count."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        if (latency := transcript.latency_s) is None:
            return Score.unknown("the latency was not recorded")
        return Score.of(latency <= limit, f"took {latency:.2f} s, limit {limit:g} s")

    return check


@CHECKS.register("not_truncated")
def not_truncated(wanted: Flag) -> Check:
    """The model finished its reply before it reached the token limit."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        if not transcript.last.shows_ending:
            return Score.unknown("an application does not say why its reply ended; use max_length")
        is_whole = transcript.last.ending != "truncated"
        return Score.of(
            is_whole == wanted, "it ended by itself" if is_whole else "it ran into the token limit"
        )

    return check


@CHECKS.register("max_cost_usd")
def max_cost_usd(limit: Limit) -> Check:
    """All turns together cost at most this many dollars. Unknown if the model has no price."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        if (cost := transcript.cost_usd) is not None:
            return Score.of(cost <= limit, f"cost ${cost:.4f}, limit ${limit:g}")
        if transcript.tokens("output") is None:
            return Score.unknown("the provider reported no token counts, so the cost is unknown")
        model = transcript.last.served_model or "this model"
        return Score.unknown(f"no price for {model}; add one under `prices:`")

    return check
