"""A run, a diff or a matrix as one self-contained page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from driftd.compare import Counts, Difference, GateResult, Matrix, count_results
from driftd.core import ReportSettings, Result, Run, Status
from driftd.formatting import counts_text, diff_summary, gate_summary, run_summary
from driftd.report.inputs import Replies, ReplyPolicy
from driftd.report.rendering import render
from driftd.report.replies import ShownReply, compared, shown_reply

_WORST_FIRST: tuple[Status, ...] = ("fail", "unknown", "pass")
_MOST_QUOTED = 200
# The tone and the text of a page's heading.
_VERDICTS = {
    "regression": ("bad", "A regression, beyond chance"),
    "improvement": ("good", "An improvement, beyond chance"),
    "stable": ("good", "Stable: no change beyond chance"),
}
_OUTCOMES = {
    "passed": ("good", "The gate passed"),
    "failed": ("bad", "The gate failed"),
    "could not evaluate": ("warn", "The gate could not evaluate the change"),
}


@dataclass(frozen=True)
class _CaseOutcome:
    status: Status
    counts: Counts
    result: Result
    reply: ShownReply


def run_page(runs: Sequence[Run], least_rate: float, replies: Replies = "suites") -> str:
    parts = []
    for run in runs:
        outcomes = _outcomes(run, least_rate, ReplyPolicy(replies))
        tally = Counter(each.status for each in outcomes)
        parts.append((run, outcomes, tally, run_summary(run, least_rate).notes))
    total = sum((tally for _, _, tally, _ in parts), Counter[Status]())
    return render("run", root=None, parts=parts, total=total)


def diff_page(differences: Sequence[Difference], settings: ReportSettings) -> str:
    verdicts = {each.verdict for each in differences if each.after is not None}
    if "regression" not in verdicts and any(each.after is None for each in differences):
        head = (
            "warn",
            "Not everything could be compared" if verdicts else "Nothing could be compared",
        )
    else:
        head = next(words for verdict, words in _VERDICTS.items() if verdict in verdicts)
    parts = [(each, diff_summary(each), _replies_of(each, settings)) for each in differences]
    return render("diff", root=None, parts=parts, head=head, notes=())


def gate_page(
    gated: Sequence[GateResult], outcome: str, notes: Sequence[str], settings: ReportSettings
) -> str:
    parts = [(e.difference, gate_summary(e), _replies_of(e.difference, settings)) for e in gated]
    return render("diff", root=None, parts=parts, head=_OUTCOMES[outcome], notes=notes)


def matrix_page(matrices: Sequence[Matrix], settings: ReportSettings) -> str:
    parts = []
    for matrix in matrices:
        replies = [_telling_replies(each.run, settings) for each in matrix.targets]
        failing = [
            c for c in matrix.cases if any(c in r and r[c].status != "pass" for r in replies)
        ]
        parts.append(
            (matrix, {c: [each.get(c) for each in replies] for c in failing[:_MOST_QUOTED]})
        )
    return render("matrix", root=None, comparisons=parts, counts_text=counts_text)


def _replies_of(found: Difference, settings: ReportSettings) -> dict[str, list[ShownReply | None]]:
    """For each case that did not pass or that changed: a reply from each side that has a run."""
    earlier, later = (_telling_replies(run, settings) if run else {} for run in found.runs)
    chosen = [
        each.case
        for each in found.cases
        if each.case in later and (each.change != "same" or later[each.case].status != "pass")
    ]
    return {
        case: [*compared(earlier[case], later[case])] if case in earlier else [None, later[case]]
        for case in chosen[:_MOST_QUOTED]
    }


def _telling_replies(run: Run, settings: ReportSettings) -> dict[str, ShownReply]:
    policy = ReplyPolicy(settings.replies, None, settings.trace_url)
    return {each.result.case: each.reply for each in _outcomes(run, 1, policy)}


def _outcomes(run: Run, least_rate: float, reply_policy: ReplyPolicy) -> list[_CaseOutcome]:
    first = {(result.case, result.status): result for result in reversed(run.results)}
    outcomes = []
    for name, counts in count_results(run.results, partial_as_unknown=False).items():
        status = counts.status(least_rate)
        result = next(first[name, s] for s in (status, *_WORST_FIRST) if (name, s) in first)
        shown = shown_reply((run.started_at, result), reply_policy)
        outcomes.append(_CaseOutcome(status, counts, result, shown))
    return sorted(outcomes, key=lambda each: _WORST_FIRST.index(each.status))
