"""The built-in metrics, and what each of them means."""

from dataclasses import dataclass
from typing import Literal

Unit = Literal["share", "number", "seconds", "usd", "count"]
_SMALLEST_AMOUNT = {"seconds": 1e-3, "count": 0.5, "usd": 1e-9}
# A larger value is surely a mistake, and sums of its powers would overflow.
LARGEST_VALUE = 1e15


@dataclass(frozen=True)
class Metric:
    """A number that is watched for drift: which way is worse, and how much change matters."""

    name: str
    label: str
    worse: Literal["down", "up", "both"]
    unit: Unit
    # The smallest change that matters. For a share it is a difference on the scale of 0 to 1. For
    # an amount it is relative to the level. For a number it is relative to the level or to 1,
    # whichever is larger.
    least_effect: float
    # Its share of the false-alert budget. Metrics without a share of their own split the rest.
    budget_share: float | None = None
    # An amount must also change by at least this much: nobody cares that 2 ms became 4 ms.
    least_absolute: float = 0.0
    # It is measured from a case's stored reference replies. It tells that the model changed, and
    # not whether that is bad. It starts anew with those replies, after an edit or an `accept`.
    is_distance: bool = False

    @property
    def is_built_in(self) -> bool:
        return self.name in METRICS or self is ERRORS

    @property
    def is_amount(self) -> bool:
        """Amounts are skewed and change by factors, so they are compared as logarithms."""
        return self.unit in _SMALLEST_AMOUNT

    @property
    def smallest(self) -> float:
        """The value that is used in place of an amount of zero, which has no logarithm."""
        return _SMALLEST_AMOUNT[self.unit]


JUDGE_AGREEMENT = "judge_agreement"
ADDED_CHECKS = "added_checks"
# Not a metric: see `History.regraded`.
REGRADED = "pass, regraded"
WORDING, FINGERPRINT = "wording", "fingerprint"
QUALITY_METRICS = ("pass", "score", ADDED_CHECKS)
METRICS = {
    metric.name: metric
    for metric in (
        Metric("pass", "pass rate", "down", "share", 0.01, 0.4),
        Metric("score", "score", "down", "number", 0.01, 0.12),
        Metric("refused", "refusal rate", "up", "share", 0.01, 0.07),
        Metric("latency_s", "latency", "up", "seconds", 0.2, 0.08, least_absolute=0.1),
        Metric("output_tokens", "output tokens", "both", "count", 0.05, 0.08, least_absolute=1),
        Metric("cost_usd", "cost", "up", "usd", 0.2, 0.03),
        Metric("new_script", "share of replies in a new script", "up", "share", 0.01, 0.08),
        # Where there is such a metric, its share of the budget is taken from that of `pass`.
        Metric(ADDED_CHECKS, "pass rate of added checks", "down", "share", 0.01, 0.15),
        Metric("similarity", "similarity", "down", "number", 0.01),
        Metric("empty", "share of empty replies", "up", "share", 0.01),
        Metric("truncated", "share of truncated replies", "up", "share", 0.01),
        Metric("blocked", "share of filtered replies", "up", "share", 0.01),
        Metric("fenced", "share of code-fenced replies", "both", "share", 0.05),
        Metric("tool_calls", "tool-call rate", "both", "share", 0.05),
        Metric("malformed_arguments", "share of malformed tool calls", "up", "share", 0.01),
        Metric("reasoning_tokens", "reasoning tokens", "both", "count", 0.2, least_absolute=5),
        Metric("reply_length", "reply length", "both", "count", 0.1, least_absolute=5),
        Metric("first_token_s", "time to first token", "up", "seconds", 0.2, least_absolute=0.1),
        Metric(JUDGE_AGREEMENT, "agreement on frozen replies", "down", "share", 0.05),
        Metric(WORDING, "wording distance", "up", "number", 0.05, 0.05, is_distance=True),
        # A slightly different model for a quarter of requests moves it by about 0.03.
        Metric(FINGERPRINT, "fingerprint distance", "up", "number", 0.02, 0.4, is_distance=True),
    )
}
# The share of results that are unknown. It is not a score, but it is watched like one.
ERRORS = Metric("error", "unknown results", "up", "share", 0.05, 0.04)
# Where these exist, their share is taken from another: that of `wording` from the spare share, and
# the others from that of `pass`, which a fingerprint monitor does not have.
_BORROWING = (ADDED_CHECKS, FINGERPRINT, WORDING)
SPARE_BUDGET_SHARE = 1 - sum(
    each.budget_share or 0 for each in (*METRICS.values(), ERRORS) if each.name not in _BORROWING
)


def metric_named(name: str) -> Metric:
    if name == ERRORS.name:
        return ERRORS
    return METRICS.get(name) or Metric(name, name, "both", "number", 0.05)
