"""Run a fingerprint monitor. Its first run finds out what the endpoint supports."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from driftd.core import (
    Case,
    FingerprintKind,
    FingerprintMethod,
    Json,
    Result,
    Run,
    RunSpec,
    Suite,
    Target,
    short_hash,
)
from driftd.runner.fingerprint_prompts import PROMPTS
from driftd.runner.runner import Runner

Params = Mapping[str, Json]

# The calls of a run, as prompts and repeats. A few prompts with several repeats soon give each
# prompt a reference from every back end. A first run asks less, since it makes trial calls too.
LOGPROB_CALLS, HISTOGRAM_CALLS = (5, 4), (10, 15)
_SEARCH_REPEATS = 5
# A low temperature enlarges a change in the odds between two likely tokens. At 0, mere jitter would
# turn a close answer around.
HISTOGRAM_TEMPERATURE = 0.25
# Each is tried until one gives a word. The Responses API takes no limit below 16, and a model that
# reasons spends its first tokens on that.
_LIMITS: tuple[Params, ...] = (
    {"max_tokens": 1},
    {"max_tokens": 16},
    {"max_tokens": 16, "reasoning_effort": "none"},
)
_LOGPROBS: tuple[Params, ...] = tuple({"logprobs": True, "top_logprobs": n} for n in (20, 5))
# These fields of a target shape the product's replies, and would hide the model's own leanings.
# Its other fields are sent, because they may decide which model answers.
_PRODUCT_PARAMS = {
    *("temperature", "top_p", "top_k", "min_p", "seed", "n", "stop", "stop_sequences"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "logprobs", "top_logprobs"),
    *("tools", "tool_choice", "parallel_tool_calls", "response_format", "output_config"),
    *("reasoning_effort", "reasoning", "thinking", "verbosity"),
}
# A prompt shows a change best when it has two or three answers that are about equally likely.
_BEST_CHANCE_TO_DIFFER = 0.6


class TrialFailedError(Exception):
    """A trial call failed for a reason that says nothing about what the endpoint supports."""


class Fingerprinter:
    """Makes the calls of one run of a fingerprint monitor."""

    def __init__(
        self,
        runner: Runner,
        monitor: str,
        target: str,
        on_result: Callable[[Result], None] = lambda _: None,
    ) -> None:
        self._runner, self._monitor, self._on_result = runner, monitor, on_result
        self._target = runner.callers[target].target
        self._runs: list[Run] = []

    def run(self, known: FingerprintMethod | None) -> Run:
        if known and not applies_to(known, self._target):
            known = None
        if known and not known.is_in_doubt:
            run = self._ask(json.loads(known.params), known.prompts, known.repeats)
            doubted = replace(known, is_in_doubt=True) if _contradicts(run, known) else None
            return replace(run, fingerprint_method=doubted)
        try:
            run = self._first_run(self.supported_params(), known)
        except TrialFailedError:
            # Its fields were only a trial, so they are no change of setup.
            run = replace(self._runs[-1], setup=replace(self._runs[-1].setup, parameters=""))
        costs = [each.spent_usd for each in self._runs if each.spent_usd is not None]
        calls = sum(each.calls for each in self._runs)
        return replace(run, calls=calls, spent_usd=sum(costs) if costs else None)

    def supported_params(self) -> Params:
        """The request fields with which the endpoint tells most, for the fewest tokens."""
        if self._target.is_application:
            self._require_answer(self._trial({}))
            return {}
        answered: list[Params] = []
        for limit in _LIMITS:
            if (result := self._trial(limit)).first_token:
                answered.append(limit)
                if re.search(r"\w", result.reply or ""):
                    break
        else:
            if not answered:
                self._require_answer(result)
            limit = answered[0]
        for wanted in _LOGPROBS:
            if first := self._trial({**limit, **wanted}).first_token:
                if len(first.logprobs) > 1:
                    return {**limit, **wanted}
                break
        cool = {**limit, "temperature": HISTOGRAM_TEMPERATURE}
        return cool if self._trial(cool).first_token else limit

    def _trial(self, params: Params) -> Result:
        """One call. The result has no first token if the request was rejected."""
        run = self._call(params, [*PROMPTS][:1], 1)
        if not run.results:
            raise TrialFailedError("the calls were stopped")
        if (result := run.results[0]).failure != "rejected":
            self._require_answer(result)
        return result

    @staticmethod
    def _require_answer(result: Result) -> None:
        if not result.first_token:
            raise TrialFailedError(result.error)

    def _first_run(self, params: Params, known: FingerprintMethod | None) -> Run:
        kind: FingerprintKind
        if "logprobs" in params:
            kind, (count, repeats) = "log-probabilities", LOGPROB_CALLS
            prompts = [*PROMPTS][:count]
            run = self._ask(params, prompts, repeats - 1)
        else:
            run = self._ask(params, [*PROMPTS], _SEARCH_REPEATS)
            kind, (count, repeats) = "histograms", HISTOGRAM_CALLS
            prompts = _varying_prompts(run.results)[:count]
            if len(prompts) < count:
                # Answers that never vary still differ from model to model.
                prompts, repeats = [*PROMPTS], _SEARCH_REPEATS
        if run.partial or 2 * sum(each.is_error for each in run.results) > len(run.results):
            raise TrialFailedError
        if _all_alike(run):
            kind, prompts, repeats = "token counts", [*PROMPTS][:count], 1
        fields = json.dumps(params, sort_keys=True)
        if known and (known.kind, known.params) == (kind, fields):
            return replace(run, fingerprint_method=replace(known, is_in_doubt=False))
        method = FingerprintMethod(
            kind,
            fields,
            tuple(prompts),
            repeats,
            _settings_of(self._target),
            run.started_at,
            replaces=known.kind if known else None,
        )
        return replace(run, fingerprint_method=method)

    def _ask(self, params: Params, prompts: Sequence[str], repeats: int) -> Run:
        run = self._call(params, prompts, repeats)
        if "logprobs" in params:
            run = self._runs[-1] = replace(run, results=tuple(map(_needs_logprobs, run.results)))
        return run

    def _call(self, params: Params, prompts: Sequence[str], repeats: int) -> Run:
        target, params = self._target, {**_routing_params(self._target), **params}
        cases = tuple(_case(name, params) for name in prompts if name in PROMPTS)
        spec = RunSpec(Suite(self._monitor, cases, params=params), target.name, repeats=repeats)
        self._runs.append(self._runner.run(spec, self._on_result))
        return self._runs[-1]


def applies_to(method: FingerprintMethod, target: Target) -> bool:
    return method.settings == _settings_of(target)


def _settings_of(target: Target) -> str:
    return short_hash([target.identity, target.api, target.request, _routing_params(target)])


def _routing_params(target: Target) -> Params:
    return {key: value for key, value in target.params.items() if key not in _PRODUCT_PARAMS}


def _case(name: str, params: Params) -> Case:
    version = short_hash(PROMPTS[name])
    messages = ({"role": "user", "content": PROMPTS[name]},)
    return Case(
        name, messages, (), version, params=params, input_version=version, is_fingerprint=True
    )


def _needs_logprobs(result: Result) -> Result:
    if result.first_token is None or result.first_token.logprobs:
        return result
    error = "the answer has no log-probabilities"
    return replace(result, first_token=None, is_ungraded=False, failure="garbled", error=error)


def _all_alike(run: Run) -> bool:
    """Whether every answer begins alike, whatever the prompt. Such answers tell nothing."""
    firsts = [each.first_token for each in run.results if each.first_token]
    return len({frozenset(each.logprobs.items()) or each.text for each in firsts}) <= 1


def _contradicts(run: Run, method: FingerprintMethod) -> bool:
    is_refused = {each.failure for each in run.results} <= {"rejected", "garbled"}
    return bool(run.results) and (is_refused or (method.is_blind and not _all_alike(run)))


def _varying_prompts(results: Sequence[Result]) -> list[str]:
    """The prompts that had more than one answer, the most useful first."""
    answers = defaultdict[str, Counter[str]](Counter)
    for each in results:
        if each.first_token:
            answers[each.case][each.first_token.text] += 1
    chance_to_differ = {
        name: 1 - sum(n * (n - 1) for n in counts.values()) / (total * (total - 1))
        for name, counts in answers.items()
        if len(counts) > 1 and (total := counts.total())
    }
    return sorted(chance_to_differ, key=lambda n: abs(chance_to_differ[n] - _BEST_CHANCE_TO_DIFFER))
