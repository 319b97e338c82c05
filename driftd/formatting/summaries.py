"""Summaries of runs and comparisons: a title, a table and notes, for a terminal or Markdown."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from driftd.compare import Counts, Difference, GateResult, Matrix, count_results
from driftd.core import METRICS, Run, one_line, plural
from driftd.incidents import level_text, movement_text

_MOST_PASSES_SHOWN = 30
_MOST_MARKDOWN_ROWS = 200
_LARGE_CHANGE = 0.2


@dataclass(frozen=True)
class Summary:
    """A title, a table and notes, all as plain text."""

    title: str
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    notes: tuple[str, ...] = ()

    def for_terminal(self) -> Summary:
        """Shorten a run's summary.

        A long suite does not list the cases that passed. Cases that are unknown for the same
        reason become one note.
        """
        rows = []
        shared = Counter(reason for status, _, reason in self.rows if status == "unknown")
        for status, case, reason in self.rows:
            if (
                not (status == "pass" and len(self.rows) > _MOST_PASSES_SHOWN)
                and shared[reason] < 2
            ):
                rows.append((status, case, reason))
        notes = [f"{plural(n, 'case')} unknown: {reason}" for reason, n in shared.items() if n > 1]
        return replace(self, rows=tuple(rows), notes=(*notes, *self.notes))


def figure(metric: str, value: float | None) -> str:
    return "-" if value is None else level_text(METRICS[metric], value)


def counts_text(counts: Counts | None) -> str:
    if counts is None or counts.rate is None:
        return "-" if counts is None else "unknown"
    return counts.status() if counts.evaluated == 1 else f"{counts.passed}/{counts.evaluated}"


def run_summary(run: Run, least_rate: float = 1.0) -> Summary:
    cases = count_results(run.results, partial_as_unknown=False)
    reasons = {(result.case, result.status): result.reason for result in reversed(run.results)}
    rows = []
    for name, counts in cases.items():
        status = counts.status(least_rate)
        repeats = f"{counts.passed}/{counts.evaluated} passed. " if counts.evaluated > 1 else ""
        rows.append((status, name, (repeats + reasons.get((name, status), "")).strip()))
    tally = Counter(row[0] for row in rows)
    title = (
        f"{run.suite} on {run.target}: {tally['pass']} passed, {tally['fail']} "
        f"failed, {tally['unknown']} unknown"
    )
    seconds = (run.finished_at - run.started_at).total_seconds()
    cost = "" if run.spent_usd is None else f", {figure('cost_usd', run.spent_usd)}"
    notes = [f"Run {run.id}: {plural(run.calls, 'call')} in {seconds:.1f} s{cost}."]
    if run.partial:
        notes.append("It stopped before every case had run.")
    return Summary(title, ("status", "case", "reason"), tuple(rows), tuple(notes))


def diff_summary(found: Difference, reasons: Mapping[str, str] | None = None) -> Summary:
    where = f"{found.later.suite} on {found.later.target}"
    if found.before is None or found.after is None:
        title = f"{where}: no case was evaluated on both sides"
    else:
        moved = movement_text(METRICS["pass"], found.before, found.after)
        title = f"{where}: {found.verdict}, pass rate {moved} (p = {found.p_value:.2g})"
    rows = tuple(
        (
            case.change,
            case.case + " (edited)" * case.is_edited,
            counts_text(case.before),
            counts_text(case.after),
            *([] if reasons is None else [reasons.get(case.case, "")]),
        )
        for case in found.cases
        if case.change != "same"
    )
    notes = [f"{plural(len(found.cases) - len(rows), 'case')} did about the same as before."]
    if any(case.change in ("worse", "better") for case in found.cases):
        notes.append('"worse" and "better" could be luck; "regressed" and "improved" could not.')
    if found.verdict == "stable" and abs((found.before or 0) - (found.after or 0)) >= _LARGE_CHANGE:
        notes.append("There are too few results to tell this change from luck; --repeat adds more.")
    if change := found.served_model_change:
        notes.append(f"The served model changed: {change[0]} -> {change[1]}.")
    header = ("change", "case", "before", "after", *([] if reasons is None else ["reason"]))
    return Summary(title, header, rows, tuple(notes))


def gate_summary(gated: GateResult) -> Summary:
    summary = diff_summary(gated.difference, gated.reasons)
    notes = [*summary.notes]
    if gated.resampled:
        notes.append(f"Suspect cases took {plural(gated.resampled, 'further result')}.")
    failing = {case.case for case in gated.difference.cases if case.after and case.after.failed}
    if unknown := [name for name in gated.undecided if name not in failing]:
        notes.append(f"Could not evaluate: {', '.join(unknown)}.")
    if doubtful := [name for name in gated.undecided if name in failing]:
        notes.append(f"Failed, but in too few results to tell from luck: {', '.join(doubtful)}.")
    return replace(summary, notes=tuple(notes))


def matrix_summary(matrix: Matrix) -> Summary:
    targets = matrix.targets
    rows = [
        (name, *(counts_text(e.counts.cases.get(name)) for e in targets)) for name in matrix.cases
    ]
    rows += [
        ("pass rate", *(figure("pass", each.pass_rate) for each in targets)),
        (
            "90% interval",
            *(
                " to ".join(figure("pass", end) for end in each.interval or [None])
                for each in targets
            ),
        ),
        ("cost per result", *(figure("cost_usd", each.usd_per_result) for each in targets)),
        ("median latency", *(figure("latency_s", each.median_latency_s) for each in targets)),
    ]
    rows += [
        (METRICS[name].label, *(figure(name, each) for each in means))
        for name, means in matrix.signs.items()
    ]
    header = ("case", *(each.counts.target for each in targets))
    return Summary(matrix.suite, header, tuple(rows), (matrix.recommendation,))


def markdown(summary: Summary) -> str:
    """The summary as Markdown, for GitHub's step summary."""

    def text(words: str) -> str:
        # Escape markup, and keep GitHub from turning URLs into links and @names into mentions.
        escaped = re.sub(r"([\\`*_\[\]<>|&#~$!])", r"\\\1", one_line(words, 400))
        return re.sub(r"(@|://|\bwww(?=\.))", "\\1\u200b", escaped)

    lines = [f"### {text(summary.title)}", ""]
    if summary.rows:
        table = [
            summary.header,
            ("---",) * len(summary.header),
            *summary.rows[:_MOST_MARKDOWN_ROWS],
        ]
        lines += [*(f"| {' | '.join(map(text, row))} |" for row in table), ""]
    return "\n".join([*lines, *(f"{text(note)}\n" for note in summary.notes)]) + "\n"
