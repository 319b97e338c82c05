"""After an upgrade of driftd, restart just the checks that now grade a case's replies differently.

Otherwise a fix to a check would be reported as drift of the model.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from driftd.checks import CHECK_REVISIONS, READING, graded_differently, revision_of
from driftd.core import Case, Reply, Result, RunSpec, Target, Transcript, is_blank, plural
from driftd.providers import split_reasoning
from driftd.runner import Runner
from driftd.store import Series, Store, lineages, revised_checks

_log = logging.getLogger(__name__)
Revised = Mapping[str, Mapping[str, int]]
# A filter's block or a malformed tool call may have been stored as one of these.
_MAY_BE_BEHAVIOUR = ("rejected", "key", "garbled")


def with_revised_checks(run_spec: RunSpec, revised: Revised) -> RunSpec:
    if not revised:
        return run_spec
    cases = (replace(c, revised_checks=revised.get(c.id, {})) for c in run_spec.suite.cases)
    return replace(run_spec, suite=replace(run_spec.suite, cases=tuple(cases)))


def revised_checks_of(store: Store, series: Series, run_spec: RunSpec, runner: Runner) -> Revised:
    """Grade the stored replies again, if any check was revised since that was last done."""
    if (known := revised_checks.load(store.database, series)) is None:
        return {}
    newer = {name for name, now in CHECK_REVISIONS.items() if known.revisions.get(name, 1) != now}
    if not newer:
        return known.by_case
    suite, target = (
        with_revised_checks(run_spec, known.by_case).suite,
        runner.callers[run_spec.target].target,
    )
    cases = [runner.versioned(case, run_spec) for case in suite.cases]
    results, by_case = revised_checks.recent_results(store.database, series), dict(known.by_case)
    for case in cases:
        if labels := _changed(case, results.get((case.id, case.version), []), newer, target):
            marks = {c.label: revision_of(c.name) for c in case.checks if c.label in labels}
            by_case[case.id] = {**case.revised_checks, **marks}
    with store.transaction():
        lineages.begin_lineages(store.database, series, cases)
        revised_checks.save(
            store.database, series, revised_checks.RevisedChecks(CHECK_REVISIONS, by_case)
        )
    if count := sum(marks != known.by_case.get(name) for name, marks in by_case.items()):
        said = "%s on %s: this version grades %s differently, so those checks start a new history"
        _log.warning(said, *series.pair, plural(count, "case"))
    return by_case


def _changed(case: Case, results: Sequence[Result], newer: set[str], target: Target) -> set[str]:
    if not results:
        return set()
    if READING in newer and any(_is_read_differently(each, target) for each in results):
        return {check.label for check in case.checks}
    stored = [
        (Transcript(case.messages, (Reply(each.reply, tool_calls=each.tool_calls),)), each.scores)
        for each in results
        if each.reply is not None
    ]
    if not stored:
        # `keep_replies` has deleted them, so nothing shows that the verdicts would be the same.
        return {check.label for check in case.checks if check.name in newer}
    return graded_differently(case, newer, stored)


def _is_read_differently(result: Result, target: Target) -> bool:
    if result.reply is None:
        return result.failure in _MAY_BE_BEHAVIOUR
    if result.status == "pass" and is_blank(result.reply) and not result.tool_calls:
        return bool(result.reply)
    if target.is_application:
        return bool(result.reasoning)
    is_split = split_reasoning(result.reply)[0] != result.reply
    return is_split or not all(call.name for call in result.tool_calls)
