"""What `promptfoo eval -o results.json` writes."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from driftd.core import (
    InputError,
    Result,
    Run,
    Score,
    Setup,
    numbered,
    one_line,
    plural,
    promptfoo_case_ids,
    promptfoo_metric_name,
    promptfoo_suite_name,
    storable,
    total_cost,
)
from driftd.files import shown_path
from driftd.importers.other_tools import (
    Amount,
    Count,
    ImportedRuns,
    Text,
    Time,
    failed_call,
    graded_result,
    parse_as,
    read_json,
)

_VERSION = 3
_PROVIDER_ERROR = 2
_GRADED = re.compile(
    r"rubric|graded|g-eval|factuality|relevance|context-|similar|classifier|moderation|select-best"
)
_GRADER_ERROR = re.compile(
    r"(?:\w+ ){0,2}API (?:call |response )?error|Error:|No output$|Could not extract JSON"
    r"|Rate ?limit|Request (?:failed|timed out)|API key is not set"
    r"|.{0,40}produced malformed response",
    re.IGNORECASE,
)
_Number = Annotated[float, Field(allow_inf_nan=False)]


class _Component(BaseModel):
    passed: bool = Field(alias="pass")
    reason: Text | None = None
    assertion: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


class _Grading(BaseModel):
    components: list[_Component] | None = Field(None, alias="componentResults")


class _Tokens(BaseModel):
    prompt: Count | None = None
    completion: Count | None = None


class _Response(BaseModel):
    output: Any = None
    cached: bool | None = None
    tokens: _Tokens | None = Field(None, alias="tokenUsage")


class _Named(BaseModel):
    id: Text = ""
    label: Text | None = None


class _Test(BaseModel):
    description: Text | None = None
    asserts: Any = Field(None, alias="assert")


class _Row(BaseModel):
    column: int = Field(alias="promptIdx")
    prompt_id: Text = Field("", alias="promptId")
    provider: _Named
    test: _Test = Field(alias="testCase")
    vars: dict[str, Any] = {}
    success: bool
    score: _Number | None = None
    named: dict[Text, _Number | None] = Field({}, alias="namedScores")
    latency_ms: Amount | None = Field(None, alias="latencyMs")
    cost: Amount | None = None
    failure: Literal[0, 1, 2] = Field(alias="failureReason")
    error: Text | None = None
    response: _Response | None = None
    grading: _Grading | None = Field(None, alias="gradingResult")


class _Results(BaseModel):
    timestamp: Time
    results: list[_Row]


class _File(BaseModel):
    id: Text | None = Field(None, alias="evalId")
    results: _Results
    config: _Test = _Test()


def read_promptfoo(path: Path) -> ImportedRuns:
    """Make one run for each pair of prompt and provider."""
    data = read_json(path)
    if str(version := data["results"].get("version")) != str(_VERSION):
        raise InputError(
            f"{shown_path(path)} holds promptfoo results of version {version}, and driftd reads "
            f"version {_VERSION}; export them again with a promptfoo that writes it"
        )
    file = parse_as(_File, data, path, "promptfoo's results")
    rows, at = file.results.results, file.results.timestamp
    names = promptfoo_case_ids([(row.test.description, row.vars, row.test.asserts) for row in rows])
    columns = defaultdict(list)
    for row, name in zip(rows, names, strict=True):
        columns[row.provider.label or row.provider.id, row.column].append((row, name))
    runs = []
    for (target, column), own in sorted(columns.items(), key=lambda item: item[0]):
        siblings = sorted(index for provider, index in columns if provider == target)
        suite = promptfoo_suite_name(
            file.config.description, siblings.index(column) + 1, len(siblings)
        )
        if results := numbered(_result(row, name) for row, name in own if not _is_cached(row)):
            setup = Setup(own[0][0].provider.id, own[0][0].prompt_id[:8])
            run = Run(file.id or "" if len(columns) == 1 else "", suite, target, at, at, results)
            runs.append(replace(run, setup=setup, spent_usd=total_cost(results)))
    cached = sum(map(_is_cached, rows))
    note = f"left out {plural(cached, 'result')} from promptfoo's cache; run it with --no-cache"
    return ImportedRuns(runs, [note] * bool(cached))


def _is_cached(row: _Row) -> bool:
    return bool(row.response and row.response.cached)


def _result(row: _Row, case: str) -> Result:
    # `error` is also set for ordinary failures, so it cannot identify a provider's error.
    if row.failure == _PROVIDER_ERROR:
        return failed_call(case, row.error)
    response = row.response or _Response()
    tokens = response.tokens or _Tokens()
    scores = [*map(_score, (row.grading and row.grading.components) or ())]
    measured = {
        "latency_s": None if row.latency_ms is None else row.latency_ms / 1000,
        # promptfoo writes 0 when the cost is unknown.
        "cost_usd": row.cost or None,
        "output_tokens": tokens.completion,
    }
    # promptfoo counts an outage of the judge as 0 in these scores, so they are then left out.
    if all(score.status != "unknown" for score in scores):
        measured |= {promptfoo_metric_name(name): value for name, value in row.named.items()}
        measured["score"] = row.score
    reply = response.output if isinstance(response.output, str) else json.dumps(response.output)
    result = graded_result(case, row.success, scores, storable(reply), measured)
    return replace(result, input_tokens=tokens.prompt)


def _score(component: _Component) -> Score:
    reason, kind = component.reason or "", str((component.assertion or {}).get("type", "assert"))
    # Only some versions and checks flag a grader's failure. Otherwise its message is the reason.
    is_outage = (component.metadata or {}).get("graderError") or (
        _GRADED.search(kind) and _GRADER_ERROR.match(reason)
    )
    score = Score.unknown(reason) if is_outage else Score.of(component.passed, reason)
    return replace(score, check=one_line(kind))
