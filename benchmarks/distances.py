"""False alerts and delays of `fingerprint` and `wording`, on simulated targets.

    python -m benchmarks.distances [--years 100] [--seed 1]

Answers go through the real references and the real detector. A target has one or more back ends,
each with its own leanings for each prompt, and jitter whose size changes from run to run.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import numpy as np

from driftd.core import (
    DAY_S,
    Finding,
    FirstToken,
    History,
    Observations,
    Policy,
    Result,
    TrackedCase,
)
from driftd.detect import DetectorState, examine
from driftd.distances import CaseReference, metric_of, with_distances
from driftd.runner import HISTOGRAM_CALLS, HISTOGRAM_TEMPERATURE, LOGPROB_CALLS

_TOKENS = 40


def findings_of(runs: Iterable[tuple[float, Sequence[Result]]]) -> list[Finding]:
    """What the detectors find in the distances of these runs, each given with its time."""
    references = defaultdict[str, CaseReference](CaseReference)
    cases, times_s, rows, tried, metric = dict[str, int](), [], [], [], ""
    for number, (time_s, results) in enumerate(runs):
        times_s.append(time_s)
        tried += [(number, cases.setdefault(each.case, len(cases)), 0) for each in results]
        metric = metric_of(results) or metric
        measured, joining = with_distances(results, metric, references)
        for key, new in joining.items():
            old = references[key]
            references[key] = CaseReference(old.runs + 1, [*old.samples, *new])
        rows += [(number, cases[r.case], r.metrics[metric]) for r in measured if r.metrics]

    def observations(table: Sequence[tuple[int, int, float]]) -> Observations:
        run, case, value = np.array(table, float).T
        return Observations(run.astype(np.int64), case.astype(np.int64), value)

    tracked = tuple(TrackedCase(name, "1") for name in cases)
    seen = {metric: observations(rows)}
    history = History(0, np.array(times_s), tracked, seen, observations(tried))
    return examine(history, DetectorState(), Policy())[1]


@dataclass(frozen=True)
class Scenario:
    method: str
    # The usual share of requests of each back end.
    shares: tuple[float, ...] = (1,)
    # The standard deviation of the jitter in each logit. Back ends differ by `apart`.
    jitter: float = 0.06
    apart: float = 0.6
    # From this run on, a new back end takes this share of requests.
    change_at: int | None = None
    new_share: float = 1.0


def simulated(scenario: Scenario, runs: int, seed: Sequence[int]) -> Iterator[list[Result]]:
    random = np.random.default_rng(seed)
    answer, (prompts, repeats) = _ANSWERS[scenario.method]
    base = -np.sort(random.exponential(1, (prompts, _TOKENS)).cumsum(axis=1) ** 0.6)
    ends = base + random.normal(0, scenario.apart, (len(scenario.shares) + 1, *base.shape))
    load = 0.0
    for run in range(runs):
        # The load on the servers has memory. It moves the jitter, and the mix of back ends.
        load = 0.8 * load + random.normal(0, 0.15)
        shares = np.array(scenario.shares) * np.exp(load * np.arange(len(scenario.shares)))
        new = scenario.new_share * (scenario.change_at is not None and run >= scenario.change_at)
        chances = [*shares / shares.sum() * (1 - new), new]
        chosen = random.choice(len(ends), (repeats, prompts), p=chances)
        logits = ends[chosen, np.arange(prompts)]
        logits = logits + random.normal(0, scenario.jitter * np.exp(load), logits.shape)
        logprobs = logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))
        drawn = (logprobs / HISTOGRAM_TEMPERATURE + random.gumbel(size=logprobs.shape)).argmax(-1)
        yield [
            answer(Result(f"p{prompt}", "pass"), logprobs[repeat, prompt], token, random)
            for (repeat, prompt), token in np.ndenumerate(drawn)
        ]


def _with_logprobs(result: Result, logprobs, token: int, random) -> Result:
    top = {str(each): float(logprobs[each]) for each in np.argsort(-logprobs)[:20]}
    return replace(result, first_token=FirstToken(str(token), top))


def _with_token(result: Result, logprobs, token: int, random) -> Result:
    return replace(result, first_token=FirstToken(str(token)))


def _with_reply(result: Result, logprobs, token: int, random) -> Result:
    """A reply of four phrases, each of which the model can put in many ways."""
    ways = (logprobs * 2 + random.gumbel(size=(4, _TOKENS))).argmax(axis=1)
    phrases = (
        f"{chr(97 + place)}{chr(0x3B1 + way % 17)}{chr(97 + way // 17)} then {chr(97 + place)}"
        for place, way in enumerate(ways)
    )
    return replace(result, reply=f"Order {random.integers(10**6)}: {' '.join(phrases)}.")


_ANSWERS: dict[str, tuple[Callable[..., Result], tuple[int, int]]] = {
    "log-probabilities": (_with_logprobs, LOGPROB_CALLS),
    "histograms": (_with_token, HISTOGRAM_CALLS),
    "wording": (_with_reply, (20, 1)),
}
_HEALTHY = {
    "one back end": {},
    "strong jitter": {"jitter": 0.3},
    "two back ends": {"shares": (0.5, 0.5)},
    "three, one of them rare": {"shares": (0.7, 0.25, 0.05)},
}
_CHANGES = {
    "a slightly different model": {},
    "the same, with strong jitter": {"jitter": 0.3},
    "that model for a quarter of requests": {"new_share": 0.25},
    "the same, after 60 healthy runs": {"new_share": 0.25, "change_at": 60},
    "a quite different model for a quarter": {"new_share": 0.25, "apart": 3},
    "the same, beside two old back ends": {"new_share": 0.25, "apart": 3, "shares": (0.5, 0.5)},
}
_CHANGE_AT, _RUNS_AFTER = 20, 30


def first_alert(scenario: Scenario, runs: int, seed: Sequence[int]) -> int | None:
    """The number of the run at which an incident opens. Runs are a day apart."""
    timed = enumerate(simulated(scenario, runs, seed))
    findings = findings_of((1.7e9 + run * DAY_S, results) for run, results in timed)
    return next((each.run for each in findings if each.change == "opened"), None)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--years", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--method", choices=_ANSWERS, action="append")
    args = parser.parse_args()
    seeds = [(args.seed, each) for each in range(args.years)]
    with ProcessPoolExecutor() as pool:
        for method in args.method or _ANSWERS:
            for name, fields in _HEALTHY.items():
                trial = partial(first_alert, Scenario(method, **fields), 365)
                alerts = sum(each is not None for each in pool.map(trial, seeds))
                print(f"{method}, {name}: {alerts} of {len(seeds)} years alert", flush=True)
            for name, fields in _CHANGES.items():
                scenario = replace(Scenario(method, change_at=_CHANGE_AT), **fields)
                start = scenario.change_at
                found = pool.map(partial(first_alert, scenario, start + _RUNS_AFTER), seeds)
                delays = [np.inf if run is None else run - start + 1 for run in found]
                share = np.isfinite(delays).mean()
                print(f"{method}, {name}: median {median(delays):g} runs, {share:.0%} found")


if __name__ == "__main__":
    main()
