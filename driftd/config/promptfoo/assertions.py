"""What promptfoo's assertions mean, and how a test's are combined into a verdict."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from rapidfuzz.distance import Levenshtein

from driftd.checks import Check, Graders, build, parse_json, quoted, same_json, validated
from driftd.config.promptfoo.python_code import python_assertion
from driftd.config.promptfoo.templates import as_text, dump
from driftd.core import CheckSpec, Json, Reply, Score, Transcript

# An assertion as plain data: `type`, and any of `not`, `value`, `threshold`, `weight` and `metric`.
Assertion = Mapping[str, Json]
SET = "assert-set"
_MOST_JSON_STARTS = 1000
# promptfoo has these too. By type: what to write instead.
_JUDGED_ELSEWHERE = (
    "model-graded-closedqa model-graded-factuality factuality g-eval answer-relevance pi classifier"
    " moderation context-faithfulness context-recall context-relevance conversation-relevance"
    " select-best max-score guardrails search-rubric"
)
_COMPUTED_ELSEWHERE = (
    "javascript ruby webhook rouge-n bleu gleu meteor perplexity perplexity-score is-xml is-sql"
    " is-html contains-xml contains-sql contains-html finish-reason is-valid-function-call"
    " is-valid-openai-function-call is-valid-openai-tools-call tool-call-f1"
)
INSTEAD = dict.fromkeys(_JUDGED_ELSEWHERE.split(), "llm-rubric")
INSTEAD |= dict.fromkeys(_COMPUTED_ELSEWHERE.split(), "regex, is-json with a schema, or python")


def is_assertion_type(name: str) -> bool:
    return name.removeprefix("not-") in (*TYPES, *INSTEAD)


def _own(name: str, value: Json, **options: Json) -> Check:
    """One of driftd's checks, where it has the same meaning."""
    return build(validated(CheckSpec(name, value, options)))


def _of_text(test: Callable[[str], tuple[bool, str]]) -> Check:
    return lambda transcript, _: Score.of(*test(transcript.text))


def _required(assertion: Assertion, key: str = "value") -> Json:
    if assertion.get(key) in (None, "", []):
        raise ValueError(f'"{key}" is missing; add it')
    return assertion[key]


def _contains(assertion: Assertion) -> Check:
    kind, value = assertion["type"], _required(assertion)
    is_list, fold = kind.endswith(("-any", "-all")), str.lower if kind[0] == "i" else str
    if is_list and isinstance(value, str):
        value = [each.strip() for each in value.split(",")]
    if is_list != isinstance(value, list) or isinstance(value, dict):
        raise ValueError("expected a list" if is_list else f"expected a text; or use {kind}-all")
    texts = [*map(as_text, value if is_list else [value])]

    def test(output: str) -> tuple[bool, str]:
        found = [each for each in texts if fold(each) in fold(output)]
        if found and (kind.endswith("-any") or len(found) == len(texts)):
            return True, f"found {quoted(found)}"
        return False, f"missing {quoted([each for each in texts if each not in found])}"

    return _of_text(test)


def _equals(assertion: Assertion) -> Check:
    value = assertion.get("value")
    if isinstance(value, dict | list):
        return _of_text(lambda o: (same_json(value, parse_json(o)[0]), f"expected {dump(value)}"))
    return _of_text(lambda o: (o == as_text(value), f"expected {quoted([as_text(value)])}"))


def _starts_with(assertion: Assertion) -> Check:
    text = as_text(_required(assertion))
    return _of_text(lambda o: (o.startswith(text), f"expected {quoted([text])} at the start"))


def _json(assertion: Assertion) -> Check:
    schema = _own("json_schema", assertion["value"]) if assertion.get("value") else None
    is_whole = assertion["type"] == "is-json"

    def check(transcript: Transcript, graders: Graders) -> Score:
        text, score = transcript.text, Score.of(False, "it holds no JSON")
        for part in [text] if is_whole else _json_parts(text):
            problem = parse_json(part)[1]
            score = Score.of(not problem, problem or "valid JSON")
            if schema and not problem:
                score = schema(Transcript((), (Reply(part),)), graders)
            if score.status == "pass":
                break
        return score

    return check


def _json_parts(text: str) -> Iterator[str]:
    """The objects in a text. Those inside another one are not given apart."""
    decoder, end = json.JSONDecoder(), 0
    for _ in range(_MOST_JSON_STARTS):
        if (start := text.find("{", end)) < 0:
            return
        end = start + 1
        with suppress(ValueError, RecursionError):
            end = decoder.raw_decode(text, start)[1]
            yield text[start:end]


def _word_count(assertion: Assertion) -> Check:
    value = _required(assertion)
    limits = value if isinstance(value, dict) else {"min": value, "max": value}
    if not limits.keys() <= {"min", "max"}:
        raise ValueError("expected a number, or min and max")
    least, most = float(limits.get("min", 0)), float(limits.get("max", "inf"))
    return _of_text(lambda o: (least <= len(o.split()) <= most, f"{len(o.split())} words"))


def _levenshtein(assertion: Assertion) -> Check:
    text, most = as_text(_required(assertion)), int(assertion.get("threshold", 5))

    def test(output: str) -> tuple[bool, str]:
        is_near = Levenshtein.distance(output, text, score_cutoff=most) <= most
        return is_near, f"{'within' if is_near else 'over'} {most} edits from {quoted([text])}"

    return _of_text(test)


def _similar(assertion: Assertion) -> Check:
    value, least = _required(assertion), assertion.get("threshold", 0.75)
    texts = value if isinstance(value, list) else [value]
    checks = [_own("similar", as_text(each), method="cosine", threshold=least) for each in texts]
    return lambda transcript, graders: max(
        (check(transcript, graders) for check in checks),
        key=lambda score: (score.status == "pass", score.status == "unknown", score.value or 0),
    )


def _rubric(assertion: Assertion) -> Check:
    value = _required(assertion)
    criterion = value if isinstance(value, str) else dump(value)
    if "threshold" in assertion:
        return _own("llm_score", criterion, threshold=assertion["threshold"])
    return _own("llm_judge", criterion)


TYPES: dict[str, Callable[[Assertion], Check]] = {
    **{f"{i}contains{many}": _contains for i in ("", "i") for many in ("", "-any", "-all")},
    "equals": _equals,
    "starts-with": _starts_with,
    "regex": lambda given: _own("regex", as_text(_required(given))),
    "is-json": _json,
    "contains-json": _json,
    "latency": lambda given: _own("max_latency_s", _required(given, "threshold") / 1000),
    "cost": lambda given: _own("max_cost_usd", _required(given, "threshold")),
    "word-count": _word_count,
    "levenshtein": _levenshtein,
    "similar": _similar,
    "is-refusal": lambda _: _own("refuses", True),
    "llm-rubric": _rubric,
    "python": python_assertion,
}


@dataclass(frozen=True)
class _Outcome:
    score: Score
    # From 0 to 1, for the weighted mean.
    mark: float
    named: tuple[tuple[str, float], ...] = ()


def assertion_check(assertion: Assertion, **_: Any) -> Check:
    """The factory of every check that comes from promptfoo."""

    def check(transcript: Transcript, graders: Graders) -> Score:
        outcome = _outcome(assertion, _with_output(transcript), graders)
        return replace(outcome.score, named_values=outcome.named)

    return check


def _with_output(transcript: Transcript) -> Transcript:
    """To promptfoo, the output of a reply that only calls tools is those calls as JSON."""
    if transcript.text or not transcript.last.tool_calls:
        return transcript
    calls = [{"type": "function", "function": vars(each)} for each in transcript.last.tool_calls]
    return replace(transcript, replies=(replace(transcript.last, text=dump(calls)),))


def _verdict(assertion: Assertion, transcript: Transcript, graders: Graders) -> _Outcome:
    if assertion["type"] == SET:
        outcome = _combined(assertion, transcript, graders)
    else:
        score = TYPES[assertion["type"]](assertion)(transcript, graders)
        outcome = _Outcome(
            score, float(score.status == "pass") if score.value is None else score.value
        )
    if not assertion.get("not") or outcome.score.status == "unknown":
        return outcome
    # The value of an assertion that is turned around would be watched the wrong way.
    score = Score.of(outcome.score.status == "fail", outcome.score.reason)
    return _Outcome(score, 1 - outcome.mark, outcome.named)


def _outcome(assertion: Assertion, transcript: Transcript, graders: Graders) -> _Outcome:
    outcome = _verdict(assertion, transcript, graders)
    score, mark, named = outcome.score, outcome.mark, outcome.named
    if assertion.get("metric") and score.status != "unknown":
        named += ((assertion["metric"], mark),)
    if assertion.get("weight") == 0:
        score = Score.of(True, f"its weight is 0; {score.reason}")
    return _Outcome(score, mark, named)


def _combined(group: Assertion, transcript: Transcript, graders: Graders) -> _Outcome:
    parts = [(each, _outcome(each, transcript, graders)) for each in group["assert"]]
    named = tuple(value for _, outcome in parts for value in outcome.named)
    failed = {label_of(each): o.score.reason for each, o in parts if o.score.status == "fail"}
    # A mean that lacks one of its parts could be too high or too low.
    if unknown := next((o.score for _, o in parts if o.score.status == "unknown"), None):
        return _Outcome(Score.unknown(unknown.reason), 0, named)
    weights = [each.get("weight", 1) for each, _ in parts]
    mean = sum(w * o.mark for w, (_, o) in zip(weights, parts, strict=True)) / (sum(weights) or 1)
    reasons = [f"{label}: {reason}" for label, reason in failed.items()]
    has_passed = not failed
    if (least := group.get("threshold")) is not None:
        has_passed = mean >= least - 1e-9
        reasons.insert(0, f"score {mean:.2f}, at least {least:g} wanted")
    score = Score.of(has_passed, "; ".join(reasons) or "all passed")
    parts_failed = () if has_passed else tuple(failed)
    return _Outcome(
        replace(score, metric="score", value=mean, failed_parts=parts_failed), mean, named
    )


def label_of(assertion: Assertion) -> str:
    return "not-" * bool(assertion.get("not")) + str(assertion["type"])
