"""A run reduced to counts per case, and the baseline file that keeps such counts in git."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from pydantic import TypeAdapter

from driftd.core import Result, Run, Status, stored_fields

BASELINE_FORMAT = 1


@stored_fields("passed failed unknown version")
@dataclass(frozen=True)
class Counts:
    """How many results of one case passed, failed and were unknown."""

    passed: int = 0
    failed: int = 0
    unknown: int = 0
    version: str = ""

    @property
    def evaluated(self) -> int:
        return self.passed + self.failed

    @property
    def rate(self) -> float | None:
        return self.passed / self.evaluated if self.evaluated else None

    def status(self, least_rate: float = 1.0) -> Status:
        """The case passes if at least the share `least_rate` of its evaluated results passed."""
        return (
            "unknown" if self.rate is None else "pass" if self.rate >= least_rate - 1e-9 else "fail"
        )


@stored_fields("suite target served_model cases")
@dataclass(frozen=True)
class SuiteCounts:
    """One run of a suite on a target, reduced to the counts of each case."""

    suite: str
    target: str
    served_model: str | None
    cases: Mapping[str, Counts]

    @staticmethod
    def of(run: Run) -> "SuiteCounts":
        return SuiteCounts(run.suite, run.target, run.served_model, count_results(run.results))

    def only(self, cases: Iterable[str]) -> "SuiteCounts":
        return replace(self, cases={name: self.cases[name] for name in cases if name in self.cases})

    def rate(self, cases: Iterable[str] | None = None) -> float | None:
        """The mean pass rate of the cases. Each counts once, however many results it has."""
        rates = [self.cases[name].rate for name in (self.cases if cases is None else cases)]
        known = [rate for rate in rates if rate is not None]
        return fmean(known) if known else None


def count_results(results: Iterable[Result], partial_as_unknown: bool = True) -> dict[str, Counts]:
    """Count the results of each case.

    With `partial_as_unknown`, a result that has an unknown check counts as unknown even if another
    check failed. Such a result can fail but never pass, so counting it would lower the pass rate.
    """
    counts: dict[str, Counts] = {}
    for result in results:
        is_partial = partial_as_unknown and any(
            score.status == "unknown" for score in result.scores
        )
        field = (
            "unknown"
            if is_partial
            else {"pass": "passed", "fail": "failed"}.get(result.status, "unknown")
        )
        so_far = counts.get(result.case, Counts(version=result.version))
        counts[result.case] = replace(so_far, **{field: getattr(so_far, field) + 1})
    return counts


def baseline_text(suites: Sequence[SuiteCounts]) -> str:
    """The file is sorted, with no times and one line per case, so git shows only real changes."""

    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    entries = []
    for each in sorted(suites, key=lambda counts: (counts.suite, counts.target)):
        head = text({"suite": each.suite, "target": each.target, "served_model": each.served_model})
        cases = ",\n".join(
            f"    {text(name)}: "
            f"{text({'passed': c.passed, 'failed': c.failed, 'version': c.version})}"
            for name, c in sorted(each.cases.items())
        )
        entries.append(f'  {head[:-1]}, "cases": {{\n{cases}\n  }}}}')
    return f'{{"format": {BASELINE_FORMAT}, "baselines": [\n' + ",\n".join(entries) + "\n]}\n"


def read_baseline(text: str) -> list[SuiteCounts]:
    """Raises ValueError if the text is not a valid baseline."""
    data = json.loads(text)
    if not isinstance(data, dict) or data.get("format") != BASELINE_FORMAT:
        raise ValueError(f"it is not in driftd's baseline format {BASELINE_FORMAT}")
    suites = TypeAdapter(list[SuiteCounts]).validate_python(data.get("baselines"))
    if any(
        not 0 <= n <= 10_000 for s in suites for c in s.cases.values() for n in (c.passed, c.failed)
    ):
        raise ValueError("a count is negative or over 10,000")
    return suites


def baseline_entry_for(
    baseline: Sequence[SuiteCounts], suite: str, target: str
) -> SuiteCounts | None:
    """Find the baseline entry to compare a run with.

    If the suite has only one entry, it is used for any target, so that a switch to another model
    can be tested like any other change.
    """
    entries = [each for each in baseline if each.suite == suite]
    exact = [each for each in entries if each.target == target]
    return exact[0] if exact else entries[0] if len(entries) == 1 else None
