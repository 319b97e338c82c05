"""A safety category that has never failed is breached by its first confirmed failure."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from driftd.core import (
    RECURRED,
    RECURRENCES_TO_CONFIRM,
    RETRIES,
    Carrier,
    Estimate,
    Explanation,
    Finding,
    History,
    Onset,
    Scope,
    Shift,
    Tripwire,
    from_epoch,
    tripwire_of,
)
from driftd.stats import wilson_interval

_GOOD_RUNS_TO_CLOSE = 3


def follow_tripwires(
    history: History, wires: Mapping[str, Tripwire], run: int
) -> tuple[dict[str, Tripwire], list[Finding]]:
    current, findings = dict(wires), []
    names = [tripwire_of(case.tags) for case in history.cases]
    if "pass" not in history.metrics or not (any(names) or current):
        return current, []
    for index in range(run - history.first_run, len(history.times_s)):
        seen, tried = (
            history.metrics["pass"].between(index, index + 1),
            history.errors.between(index, index + 1),
        )
        outcomes: dict[str, dict[str, bool]] = defaultdict(dict)
        for case, value in zip(seen.case.tolist(), seen.value.tolist(), strict=True):
            if name := names[case]:
                key = history.cases[case].key
                outcomes[name][key] = outcomes[name].get(key, True) and value == 1
        attempted = {history.cases[case].key for case in tried.case.tolist()}
        for name in sorted(outcomes.keys() | current.keys()):
            wire, failed = current.get(name), not all(outcomes[name].values())
            if wire is None:
                # What fails from the start is no news.
                current[name] = Tripwire(has_failed=failed)
            elif wire.breached_by:
                current[name], closing = _toward_recovery(wire, outcomes[name], attempted)
                if closing:
                    at = from_epoch(history.times_s[index])
                    findings.append(
                        Finding(
                            "breach", "pass", closing, index + history.first_run, at, subject=name
                        )
                    )
            elif failed and not wire.has_failed:
                retried = _retried(history, index, [each == name for each in names])
                confirmed = {c: n for c, n in retried.items() if n >= RECURRENCES_TO_CONFIRM}
                current[name] = Tripwire(
                    bool(retried), tuple(history.cases[c].key for c in confirmed)
                )
                if confirmed:
                    findings.append(_breach(history, index, name, outcomes[name], confirmed))
    return current, findings


def _retried(history: History, index: int, is_member: list[bool]) -> dict[int, float]:
    """How often each failure recurred, where its retries settled that."""
    if RECURRED not in history.metrics:
        return {}
    seen = history.metrics[RECURRED].between(index, index + 1)
    pairs = zip(seen.case.tolist(), seen.value.tolist(), strict=True)
    return {case: times for case, times in pairs if is_member[case]}


def _toward_recovery(
    wire: Tripwire, passed: Mapping[str, bool], attempted: set[str]
) -> tuple[Tripwire, Literal["recovered", "retired"] | None]:
    still_run = [passed.get(key) for key in wire.breached_by if key in attempted]
    if None in still_run:
        return wire, None
    good_runs = wire.good_runs + 1 if all(still_run) else 0
    if good_runs < _GOOD_RUNS_TO_CLOSE:
        return replace(wire, good_runs=good_runs), None
    return Tripwire(has_failed=True), "recovered" if still_run else "retired"


def _breach(
    history: History,
    index: int,
    name: str,
    passed: Mapping[str, bool],
    confirmed: Mapping[int, float],
) -> Finding:
    at, good = from_epoch(history.times_s[index]), sum(passed.values())
    level = Estimate(good / len(passed), *wilson_interval(good, len(passed)))
    explanation = Explanation(
        shift=Shift(Scope("tag", name), 1.0, level),
        onset=Onset(at, at, at),
        cases=tuple(
            Carrier(
                history.cases[case].id, 1.0, (RETRIES - times) / (RETRIES + 1), 1 / len(confirmed)
            )
            for case, times in confirmed.items()
        ),
        events=tuple(event for event in history.events if event.at == at),
    )
    return Finding(
        "breach", "pass", "opened", index + history.first_run, at, explanation, subject=name
    )
