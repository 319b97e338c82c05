"""Read a monitor's entry in driftd.yaml, and check that everything it names exists."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import product

from driftd.checks import is_custom, needs_embedder, needs_judge
from driftd.config.document import Document
from driftd.config.project_schema import MonitorEntry, ProjectFile
from driftd.config.promptfoo import Allowed
from driftd.config.safety import load_template, template_paths
from driftd.config.suites import find_suite_files, merge_suites
from driftd.core import (
    ADDED_CHECKS,
    ERRORS,
    FINGERPRINT,
    JUDGE_AGREEMENT,
    METRICS,
    CheckSpec,
    Feed,
    Monitor,
    Policy,
    Project,
    Schedule,
    Suite,
    Target,
    metric_named,
    parse_duration,
    require_known,
)
from driftd.files import column_name
from driftd.providers import how_to_price, is_priced


def read_monitor(
    document: Document,
    file: ProjectFile,
    name: str,
    read_suites: Callable[[tuple[str, ...], Allowed], list[Suite]] | None,
) -> Monitor:
    entry, at, root = file.monitors[name], ("monitors", name), document.path.parent

    def check_names(
        key: str, kind: str, names: Iterable[str | None], known: Collection[str]
    ) -> None:
        with document.errors_at((*at, key)):
            require_known(kind, names, known)

    is_fed = not (entry.suite or entry.safety or entry.fingerprint or entry.schedule)
    if not is_fed and entry.window:
        problem = "it gathers scores from outside, so the monitor can have no suite or schedule"
        raise document.error((*at, "window"), f"{problem}; remove one of them")
    if not is_fed:
        check_names("targets", "target", entry.targets, file.targets)
        if not entry.schedule:
            raise document.error(at, '"schedule" is missing; add it, such as "schedule: every 6h"')
    check_names("judge", "target", [entry.judge], file.targets)
    check_names("channels", "channel", entry.channels or (), file.channels)
    with document.errors_at((*at, "timezone")):
        Schedule.parse("daily", entry.timezone)
    with document.errors_at((*at, "schedule")):
        schedule = Schedule.parse(entry.schedule or "daily", entry.timezone)
    for key in ("longest_pause", "pass_metric"):
        if getattr(entry, key) and not is_fed:
            problem = "it is only for a monitor without a suite and schedule; remove it"
            raise document.error((*at, key), problem)
    with document.errors_at((*at, "longest_pause")):
        longest_pause = parse_duration(entry.longest_pause) if entry.longest_pause else None
    feed = _feed(document, name, entry, longest_pause)
    monitor = Monitor(
        name=name,
        suite=Suite(name, ()),
        targets=tuple(dict.fromkeys(entry.targets)),
        schedule=schedule,
        channels=tuple(file.channels if entry.channels is None else dict.fromkeys(entry.channels)),
        repeats=entry.repeats,
        policy=_policy(document, name, entry, feed),
        is_fed=is_fed,
        longest_pause=longest_pause,
        feed=feed,
        safety=tuple(entry.safety),
        is_fingerprint=entry.fingerprint,
    )
    if entry.fingerprint:
        _check_fingerprint(document, name, entry)
    if read_suites is None or not monitor.has_suite:
        return monitor
    with document.errors_at((*at, "suite")):
        if not (entry.suite or entry.safety):
            raise ValueError(
                'the monitor has nothing to run; give it "suite:", "safety: all" or '
                '"fingerprint: true", '
                'or remove "schedule:" to watch scores that arrive from outside'
            )
        for pattern in entry.suite:
            find_suite_files(pattern, root)
    with document.errors_at((*at, "safety")):
        paths = template_paths(entry.safety, root)
    probes = [Suite(name, load_template(path).cases) for path in paths]
    allowed = Allowed(entry.skip_unsupported, file.allow_promptfoo_python)
    suite = merge_suites(name, [*read_suites(tuple(entry.suite), allowed), *probes])
    checks = [check for case in suite.cases for check in case.checks]
    known = [*METRICS, ERRORS.name, *(c.name for c in checks), *_named_metrics(checks)]
    for key in ("least_effect", "floors", "ceilings", "ignore"):
        check_names(key, "metric", getattr(entry, key), known)
    judge = (entry.judge or file.judge) if any(map(needs_judge, checks)) else None
    if any(map(needs_judge, checks)) and not judge:
        fix = (
            'name a target with "judge:". A monitor takes no judge from its suite, and does not let'
            " a model grade itself, which could hide its drift"
        )
        raise document.error(at, f"its suite has judged checks; {fix}")
    if any(map(needs_embedder, checks)) and not file.embedder:
        raise document.error(at, 'its suite compares by cosine; name a target with "embedder:"')
    embedder = file.embedder if any(map(needs_embedder, checks)) else None
    return replace(monitor, suite=suite, judge=judge, embedder=embedder)


def _named_metrics(checks: Iterable[CheckSpec]) -> Iterator[str]:
    """The `metric` of each of promptfoo's assertions."""
    assertions = [each.value for each in checks if each.factory]
    while assertions:
        assertions += (assertion := assertions.pop()).get("assert", [])
        yield from filter(None, [assertion.get("metric")])


def _feed(
    document: Document, name: str, entry: MonitorEntry, longest_pause: timedelta | None
) -> Feed:
    at, pass_metric = ("monitors", name), entry.pass_metric and column_name(entry.pass_metric)
    if pass_metric == ERRORS.name:
        raise document.error((*at, "pass_metric"), "it marks unknown results; name a score")
    if not entry.window:
        for key in sorted(entry.model_fields_set & {"attributes", "keep_text"}):
            problem = 'it is only for scores from outside that a window gathers; add "window: 1h"'
            raise document.error((*at, key), problem)
        return Feed(pass_metric=pass_metric)
    with document.errors_at((*at, "window")):
        if (window := parse_duration(entry.window)) < timedelta(seconds=1):
            raise ValueError("a window lasts at least 1s")
        if longest_pause and longest_pause < 3 * window:
            raise ValueError("longest_pause must last at least three windows; change one of them")
    return Feed(window, entry.attributes, pass_metric, entry.keep_text)


def _check_fingerprint(document: Document, name: str, entry: MonitorEntry) -> None:
    for key in sorted(entry.model_fields_set & {"suite", "safety", "judge", "repeats"}):
        fix = "remove it, or give the fingerprint a monitor of its own"
        problem = f"a fingerprint monitor asks driftd's own prompts and has no {key}; {fix}"
        raise document.error(("monitors", name, key), problem)
    for key in ("least_effect", "floors", "ceilings"):
        with document.errors_at(("monitors", name, key)):
            require_known("metric", getattr(entry, key), (FINGERPRINT, ERRORS.name))
    if FINGERPRINT in entry.ignore:
        raise document.error(("monitors", name, "ignore"), "this leaves nothing to watch")


def refuse_limits_on_nothing(document: Document, project: Project, monitor: Monitor) -> None:
    """A floor or ceiling on a metric that never has a value could never be crossed."""
    for key in () if monitor.is_fed else ("floors", "ceilings"):
        for metric, target in product(getattr(monitor.policy, key), monitor.targets):
            if reason := _why_no_values(metric, monitor, project.targets[target], project):
                at = ("monitors", monitor.name, key, metric)
                raise document.error(at, f"this limit could never be crossed, because {reason}")


def _why_no_values(metric: str, monitor: Monitor, target: Target, project: Project) -> str | None:
    checks = {check.name for case in monitor.suite.cases for check in case.checks}
    if metric in checks and not is_custom(metric):
        return 'a built-in check is not a metric; use "pass"'
    # A custom check can give a value under any name.
    source = {"score": "llm_score", "similarity": "similar"}.get(metric)
    is_foreign = any(check.factory for case in monitor.suite.cases for check in case.checks)
    if source and source not in checks and not (is_foreign or any(map(is_custom, checks))):
        return f"no case has the check {source}"
    if metric == FINGERPRINT and not monitor.is_fingerprint:
        return 'only a monitor with "fingerprint: true" has it'
    if metric == ADDED_CHECKS:
        return 'limits count all checks together; use "pass"'
    if metric == JUDGE_AGREEMENT and not monitor.judge:
        return "no case has a judged check"
    if metric == "cost_usd" and not is_priced(target, project.prices):
        return f'the target "{target.name}" has no known cost; give it {how_to_price(target)}'
    is_http, has_tokens = target.provider == "http", "output_tokens" in target.paths
    is_absent = {
        "output_tokens": is_http and not has_tokens,
        "reasoning_tokens": target.is_application,
        "first_token_s": not is_http,
    }
    return f'the target "{target.name}" does not report it' if is_absent.get(metric) else None


def _policy(document: Document, name: str, entry: MonitorEntry, feed: Feed) -> Policy:
    def stored_name(metric: str) -> str:
        return "pass" if column_name(metric) == feed.pass_metric else metric

    def levels(key: str) -> dict[str, float]:
        found = dict[str, float]()
        for metric, level in getattr(entry, key).items():
            at, stored = ("monitors", name, key, metric), stored_name(metric)
            is_share = metric_named(stored).unit == "share"
            if is_share and not 0 <= level <= (0.999 if key == "least_effect" else 1):
                problem = f"expected a share from 0 to 1; write {level:g}% or {level / 100:g}"
                raise document.error(at, problem)
            if found.setdefault(stored, level) != level:
                problem = f'"{feed.pass_metric}" is the `pass_metric`, so it and "pass" are one'
                raise document.error(at, f"{problem}; remove one of them")
        return found

    return Policy(
        entry.false_alerts_per_year,
        levels("least_effect"),
        levels("floors"),
        levels("ceilings"),
        frozenset(map(stored_name, entry.ignore)),
    )
