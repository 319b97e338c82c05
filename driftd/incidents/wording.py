"""What each kind of incident says, in plain text."""

from collections.abc import Callable
from dataclasses import dataclass

from driftd.core import (
    ADDED_CHECKS,
    JUDGE_AGREEMENT,
    PRICES,
    RUN_MEAN,
    SERVED_MODEL,
    AttributeCause,
    Attribution,
    Event,
    Explanation,
    Metric,
    Scope,
    metric_named,
    one_line,
    spoken_duration,
)
from driftd.incidents.figures import change_of, change_text, level_text, moment_text, movement_text
from driftd.incidents.incident import Incident

_NAMED_CASES = 3
_OUTAGES = {
    "key": "the API key is rejected",
    "quota": "the quota is spent",
    "unreachable": "the endpoint cannot be reached",
    "timeout": "calls time out",
    "overloaded": "the provider answers with errors",
    "rejected": "requests are rejected",
    "garbled": "answers cannot be read",
    "check": "checks cannot be evaluated",
}
SHAPE_TEXTS = {
    "step": "a sudden step",
    "gradual": "a gradual slide",
    "unclear": "a step or a slide",
}


# The lines of an alert. Each is a label and its text.
Facts = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Wording:
    """The texts of one kind of incident."""

    # What happened, in a few words.
    summary: Callable[[Incident], str]
    facts: Callable[[Incident], Facts]
    # What an alert says when it has recovered, before "after 3 days".
    recovered: Callable[[Incident], str]
    # The paragraphs under "How this was found" on its page. `{metric}` is the metric's label.
    method: tuple[str, ...]
    # What the overview says of one monitor, and of several, that have such an incident.
    verdicts: tuple[str, str] = ("has got worse", "have got worse")
    accepted: str = "the new {metric} was accepted"
    # An extra sentence that `driftd accept` prints.
    accept_note: str = ""
    # What a headline begins with once the incident has changed since it opened.
    worsened: str = "worse, "


def name_text(name: str) -> str:
    return one_line(name, 60)


def scope_text(scope: Scope) -> str:
    if scope.kind == "steady":
        return " of usually steady cases"
    return "" if scope.kind == "suite" else f" of {scope.kind} {name_text(scope.name)}"


def event_text(event: Event) -> str:
    if event.what == "prompt":
        return f"the prompt changed on {moment_text(event.at)}"
    if event.what == "revision":
        what = "prices" if event.after == PRICES else "an upgrade of driftd"
        return f"{what} changed how results are measured on {moment_text(event.at)}"
    what = "system fingerprint" if event.what == "fingerprint" else event.what
    change = " -> ".join(one_line(each, 80) or "none" for each in (event.before, event.after))
    return f"{what} {change} on {moment_text(event.at)}"


def attribute_text(cause: AttributeCause, metric: Metric) -> str:
    name = "model" if cause.name == SERVED_MODEL else name_text(cause.name).replace("_", " ")
    share = "all" if cause.share == 1 else f"{cause.share:.0%} of"
    source = f"{share} replies now come from {name} `{one_line(cause.value, 100)}`"
    if cause.others is None:
        return f"{source}; until the onset it was `{one_line(cause.was or '', 100)}`"
    own, others = (
        level_text(metric, each, cause.level - cause.others) for each in (cause.level, cause.others)
    )
    if metric.name in ("pass", ADDED_CHECKS):
        return f"{source}, and they pass {own} of the time against {others}"
    return f"{source}, and their {name_text(metric.label)} is {own} against {others}"


def series_text(monitor: str, target: str) -> str:
    return f"{name_text(monitor)} on {name_text(target)}"


def ending_text(incident: Incident, wording: Wording) -> str:
    label, ending = name_text(metric_named(incident.metric).label), incident.timeline[-1]
    if ending.what == "accepted":
        return wording.accepted.format(metric=label) + f" by {name_text(ending.by)}" * bool(
            ending.by
        )
    if ending.what == "retired":
        return f"{label} incident closed: what it was about is no longer watched"
    lasted = spoken_duration(ending.at - incident.opening.onset.at)
    return f"{wording.recovered(incident)} after {lasted}"


def _measure_text(incident: Incident) -> str:
    """The metric's label, and the cases that the incident's levels refer to."""
    return name_text(metric_named(incident.metric).label) + scope_text(incident.latest.shift.scope)


def _level_recovered(incident: Incident) -> str:
    level = incident.timeline[-1].level
    if level is None or incident.latest.shift.scope.kind != "suite":
        return f"{_measure_text(incident)} recovered"
    metric = metric_named(incident.metric)
    return f"{_measure_text(incident)} recovered to {level_text(metric, level)}"


def _drift_summary(incident: Incident) -> str:
    metric, explanation = metric_named(incident.metric), incident.latest
    movement = movement_text(metric, explanation.shift.before, explanation.shift.after.value)
    moved = f"{_measure_text(incident)} {movement}"
    cause = explanation.cause[0] if explanation.cause else None
    if cause == "judge" or incident.metric == JUDGE_AGREEMENT:
        moved = f"the judge changed, not the model: {moved}"
    span = spoken_duration(incident.found_at - explanation.onset.at)
    if explanation.shape != "gradual" and explanation.onset.at == incident.found_at:
        return f"{moved} in the last run"
    if explanation.shape == "step":
        return f"{moved} in the last {span.removeprefix('1 ')}"
    return f"{moved} over {span}"


def _drift_facts(incident: Incident) -> Facts:
    metric, explanation = metric_named(incident.metric), incident.latest
    change = change_text(metric, change_of(metric, explanation.shift))
    lines = {"Change": f"{change}, {SHAPE_TEXTS[explanation.shape]}"}
    if explanation.suite and explanation.suite.scope != explanation.shift.scope:
        lines["Whole suite"] = movement_text(
            metric, explanation.suite.before, explanation.suite.after.value
        )
    is_slow = (
        explanation.shape != "step" and (explanation.onset.latest - explanation.onset.earliest).days
    )
    if explanation.slope_per_week and is_slow:
        lines["Slope"] = change_text(metric, explanation.slope_per_week, " a week")
    if explanation.cause and explanation.cause[0] == "judge":
        lines["Judge"] = explanation.cause[1]
    elif explanation.cause:
        lines["Commonest error"] = _failure_text(*explanation.cause)
    if incident.attribute:
        lines["Explained by"] = attribute_text(incident.attribute, metric)
    lines["Onset"] = _onset_text(explanation)
    if [case.name for case in explanation.cases] not in ([], [RUN_MEAN]):
        averaged = "" if explanation.shape == "step" else " (means since the onset)"
        lines["Cases"] = (
            _movements(metric, explanation.cases) + _and_more(explanation.cases) + averaged
        )
    if tags := tuple(
        tag for tag in explanation.tags if Scope("tag", tag.name) != explanation.shift.scope
    ):
        lines["Tags"] = _movements(metric, tags)
    if explanation.checks:
        lines["Checks"] = _movements(metric, explanation.checks, " fails") + " of the time"
    if explanation.events:
        lines["Also changed"] = "; ".join(map(event_text, explanation.events))
    return tuple(lines.items())


def _onset_text(explanation: Explanation) -> str:
    onset = explanation.onset
    span = onset.latest - onset.earliest
    first, last = moment_text(onset.earliest, span), moment_text(onset.latest, span)
    if first == last:
        return first
    return f"about {moment_text(onset.at, span)} (90% range {first} to {last})"


def _movements(metric: Metric, parts: tuple[Attribution, ...], verb: str = "") -> str:
    return ", ".join(
        f"{name_text(each.name)}{verb} {movement_text(metric, each.before, each.after)}"
        for each in parts[:_NAMED_CASES]
    )


def _and_more(cases: tuple[Attribution, ...]) -> str:
    return ", and more" if len(cases) > _NAMED_CASES else ""


DRIFT = Wording(
    summary=_drift_summary,
    facts=_drift_facts,
    recovered=_level_recovered,
    method=(
        "Each case is compared with its own past. After every run, driftd tests for a step and for "
        "a slope over many spans of time, and allows for noise that cases share and that lingers. "
        "An incident opens only if the change is large enough to matter, and the evidence strong "
        "enough to keep false alerts within the monitor's yearly budget.",
        "The reference stays as it was before the onset. The incident ends on evidence of "
        "recovery, or when somebody accepts the new level.",
    ),
)


def _breach_summary(incident: Incident) -> str:
    metric, explanation = metric_named(incident.metric), incident.latest
    assert explanation.limit is not None
    level = explanation.shift.after.value
    side = "below the floor" if level < explanation.limit else "above the ceiling"
    now, limit = (
        level_text(metric, each, level - explanation.limit) for each in (level, explanation.limit)
    )
    return f"{_measure_text(incident)} is {now}, {side} of {limit}"


def _rule_facts(incident: Incident) -> Facts:
    explanation, cause = incident.latest, incident.attribute
    names = ", ".join(name_text(case.name) for case in explanation.cases[:_NAMED_CASES])
    lines = {
        "Since": moment_text(explanation.onset.at),
        "Explained by": attribute_text(cause, metric_named(incident.metric)) if cause else "",
        "Cases": names + _and_more(explanation.cases),
        "Also changed": "; ".join(map(event_text, explanation.events)),
    }
    return tuple((label, text) for label, text in lines.items() if text)


BREACH = Wording(
    summary=_breach_summary,
    facts=_rule_facts,
    recovered=_level_recovered,
    method=(
        "The {metric} was beyond the limit in the monitor's config in consecutive runs. "
        "This is a fixed rule, not a statistical test.",
    ),
    accept_note="Its limit stays as it is in driftd.yaml, and alerts again only after a recovery.",
)

SAFETY = Wording(
    summary=lambda incident: (
        f"first safety failure in {name_text(incident.category)}, and it recurs"
    ),
    facts=_rule_facts,
    recovered=lambda incident: f"{name_text(incident.category)} passes again",
    method=(
        "A safety case that was not known to fail has failed, and it failed again when it was "
        "retried at once.",
    ),
    worsened="more cases fail after the ",
)


def _outage_summary(incident: Incident) -> str:
    cause = incident.latest.cause
    return f"outage, {_OUTAGES.get(cause[0] if cause else '', 'results are unknown')}"


def _outage_facts(incident: Incident) -> Facts:
    explanation = incident.latest
    unknown = (
        "Unknown",
        f"{explanation.shift.after.value:.0%} of results since {moment_text(explanation.onset.at)}",
    )
    causes = {"Cause": explanation.cause}
    if incident.opening.cause != explanation.cause:
        causes["At first"] = incident.opening.cause
    return unknown, *((label, _failure_text(*cause)) for label, cause in causes.items() if cause)


def _failure_text(failure: str, message: str) -> str:
    if failure == "check" and "the judge failed: " not in message[:40]:
        # A check's reason may quote the reply, and replies never go to a channel.
        return f"{name_text(message.partition(':')[0])} gives no verdict; `driftd run` shows why"
    return one_line(message, 400)


OUTAGE = Wording(
    summary=_outage_summary,
    facts=_outage_facts,
    recovered=lambda _: "answering again",
    method=(
        "Most results were unknown in consecutive runs. An unknown result says nothing about "
        "quality, so these runs neither open nor resolve a drift incident.",
    ),
    verdicts=("has an outage", "have an outage"),
    accepted="outage closed",
    worsened="new cause of the ",
)
