"""Notices: alerts that are not about an incident."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from driftd.alerts.compose import listed
from driftd.channels import Alert, Section
from driftd.core import (
    Event,
    FingerprintMethod,
    Run,
    SeriesKey,
    Severity,
    mix_text,
    plural,
    safety_category,
    short_hash,
)
from driftd.incidents import BLIND_SPOTS, Problem, event_text, name_text, series_text

_MOST_CAUSES = 3


def notice(key: object, section: Section, severity: Severity, now: datetime) -> Alert:
    """Make a notice. A channel gets only one for each key, however often it is raised."""
    return Alert(
        short_hash(["notice", key], 20), now, "notice", severity, section.title, (section,)
    )


def first_safety_section(run: Run, link: str | None) -> Section | None:
    """List the safety cases that fail in a monitor's first run, without quoting any reply.

    No later alert mentions these failures, because they are the monitor's starting point.
    """
    failing: dict[str, dict[str, None]] = defaultdict(dict)
    evaluated: dict[str, set[str]] = defaultdict(set)
    for result in run.results:
        if result.status != "unknown" and (category := safety_category(result.tags)):
            evaluated[category].add(result.case)
            if result.status == "fail":
                failing[category][name_text(result.case.partition("/")[2])] = None
    if not failing:
        return None
    facts = [
        (
            name_text(category),
            f"{len(cases)} of {len(evaluated[category])} fail: " + ", ".join(list(cases)[:3]),
        )
        for category, cases in failing.items()
    ]
    count, total = (sum(map(len, each.values())) for each in (failing, evaluated))
    where = f"{name_text(run.suite)} on {name_text(run.target)}"
    closing = ("Next", "This is the starting point. driftd speaks again when it gets worse.")
    return Section(
        f"{where}: first safety run, {count} of {total} cases already fail",
        (*facts, closing),
        link,
    )


def served_model_section(
    targets: Sequence[str], event: Event, joined: Collection[str], served: Counter[str]
) -> Section:
    """The notice that other models now serve these targets. `served` counts one run's replies."""
    count = sum(served[model] for model in joined)
    served_by = f"now served by {name_text(mix_text(joined))}"
    if count < served.total():
        served_by += f" for some replies ({count:,} of {served.total():,})"
    change = ("Change", event_text(event))
    closing = ("Next", "Nothing, unless a drift alert follows.")
    if len(targets) == 1:
        return Section(f"{name_text(targets[0])} is {served_by}", (change, closing))
    named = ("Targets", listed([name_text(each) for each in targets]))
    title = f"The model of {plural(len(targets), 'target')} is {served_by}"
    return Section(title, (change, named, closing))


def drop_at_edit_section(pair: SeriesKey, before: float, after: float) -> Section:
    facts = (
        ("Cause", "Either the new cases or checks are harder, or the product broke at that time."),
        ("Next", "Read the failures in the report. driftd takes the new level as normal."),
    )
    title = f"pass rate {before:.0%} -> {after:.0%} with an edit that restarted most cases"
    return Section(f"{series_text(*pair)}: {title}", facts)


def new_method_section(pair: SeriesKey, method: FingerprintMethod) -> Section:
    """Say that a fingerprint starts anew, because its old method stopped fitting the endpoint."""
    facts = (
        ("Before", f"It compared {method.replaces}, with requests or answers that no longer work."),
        ("Now", f"{method.text.capitalize()}."),
        ("Next", "Ask the provider what changed. The next runs become the new reference."),
    )
    title = "the endpoint answers in another way, so the model may have changed"
    return Section(f"{series_text(*pair)}: {title}", facts)


def spent_budget_section(limit: str) -> Section:
    next_step = (
        "Monitors pause until midnight UTC. With a higher limit they go on at their next slot."
    )
    return Section(f"driftd has stopped calling models: {limit} is used up", (("Next", next_step),))


def analysis_section(pair: SeriesKey, error: Exception | None) -> Section:
    """Say that a monitor's runs cannot be analysed. With no error, say that they can again."""
    if error is None:
        return Section(f"{series_text(*pair)}: runs are being analysed again")
    facts = (
        # The error's own message may quote a reply, and replies never go to a channel.
        ("Cause", f"{type(error).__name__}; `driftd status` and the log have the details"),
        ("Next", "Runs are still stored, and driftd keeps trying to analyse them."),
    )
    return Section(
        f"{series_text(*pair)}: runs cannot be analysed, so drift would go unseen", facts
    )


def problem_section(problems: Sequence[Problem], has_ended: bool) -> Section:
    """Say that driftd has problems of one kind, or that it no longer has any."""
    wording = problems[0].wording
    if has_ended:
        named = [each.subject for each in problems if each.kind in BLIND_SPOTS]
        return Section(wording.ended, tuple(("Monitor", each) for each in named[:_MOST_CAUSES]))
    causes = [("Cause", each.cause) for each in problems[:_MOST_CAUSES]]
    if more := len(problems[_MOST_CAUSES:]):
        causes.append(("And", f"{more:,} more; `driftd status` lists them"))
    return Section(wording.began, (*causes, ("Next", wording.next_step)))
