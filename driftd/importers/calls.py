"""Convert an experiment's call to a result.

Imported calls and new calls both use this, so that they form one history.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from driftd.core import Call, Evaluation, Result, Score, metric_named
from driftd.files import column_name
from driftd.importers.other_tools import graded_result

# A user's metric with one of these names means the same as the built-in one, so it is not renamed.
_SHARED_NAMES = ("score", "similarity")


def call_result(
    call: Call, reply: str | None, input_tokens: int | None, measured: Mapping[str, float | None]
) -> Result:
    """Boolean metrics become the result's checks. Every numeric metric is watched for drift."""
    scores = [_score(each) for each in call.evaluations if each.type in ("bool", "error")]
    metrics = {_watched_as(e): e.number for e in call.evaluations if e.number is not None}
    metrics |= {name: value for name, value in measured.items() if value is not None}
    case = f"{call.prompt_name}#{hashlib.sha256(call.vars.encode()).hexdigest()[:8]}"
    result = Result(case, "unknown", metrics=metrics, reply=reply, is_ungraded=True)
    if scores:
        passed = all(each.status == "pass" for each in scores)
        result = graded_result(case, passed, scores, reply, metrics)
    return replace(result, input_tokens=input_tokens, call=call)


def _score(evaluation: Evaluation) -> Score:
    if evaluation.type == "error":
        # It may have been a check that would have failed, so the call cannot pass.
        return Score("unknown", "it raised an exception", check=evaluation.name)
    passed = bool(evaluation.number)
    return Score("pass" if passed else "fail", f"gave {passed}", check=evaluation.name)


def _watched_as(evaluation: Evaluation) -> str:
    name = column_name(evaluation.name)
    return f"my_{name}" if metric_named(name).is_built_in and name not in _SHARED_NAMES else name
