"""What each kind of incident says, in plain text."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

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
    Level,
    Metric,
    Scope,
    metric_named,
    one_line,
    plural,
    spoken_duration,
)
from driftd.incidents.figures import (
    change_of,
    change_text,
    day_text,
    level_text,
    moment_text,
    movement_text,
    now_text,
)
from driftd.incidents.incident import Incident

_NAMED_CASES = 3
_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
_OUTAGES = {
    "key": "the API key is rejected",
    "quota": "the quota is spent",
    "unreachable": "the endpoint cannot be reached",
    "timeout": "calls time out",
    "overloaded": "the provider answers with errors",
    "rejected": "requests are rejected",
    "garbled": "answers cannot be read",
    "check": "checks cannot be evaluated",
    "reported": "the application reports errors",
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

    # What happened, in a few words. The flag says that this is read just as it is found, so that
    # it may speak of "the last 6 hours". Otherwise it must stay true on any later day.
    summary: Callable[[Incident, bool], str]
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


def _drift_summary(incident: Incident, is_fresh: bool) -> str:
    metric, explanation, now = metric_named(incident.metric), incident.latest, incident.now
    shift, onset = explanation.followed if now else explanation.shift, explanation.onset.at
    movement = movement_text(metric, shift.before, now.value if now else shift.after.value)
    moved = f"{name_text(metric.label)}{scope_text(shift.scope)} {movement}"
    if incident.worse_case:
        moved += f" (and case {_movements(metric, (incident.worse_case,))})"
    elif shift.scope.kind == "case":
        others = sum(each.name != shift.scope.name for each in explanation.cases)
        moved += f" (and {plural(others, 'more case')})" * bool(others)
    cause = explanation.cause[0] if explanation.cause else None
    if cause == "judge" or incident.metric == JUDGE_AGREEMENT:
        moved = f"the judge changed, not the model: {moved}"
    if not is_fresh:
        return f"{moved} {_dates_text(incident)}{_last_known(now)}"
    span = incident.found_at - onset
    if span < timedelta(seconds=1):
        return f"{moved} in the last run{'s' * bool(span)}"
    if explanation.shape == "step":
        return f"{moved} in the last {spoken_duration(span).removeprefix('1 ')}"
    return f"{moved} over {spoken_duration(span)}"


def _dates_text(incident: Incident) -> str:
    """When the change began and, if it has recovered, when it was resolved."""
    onset, ending = incident.latest.onset, incident.ending
    is_exact = incident.latest.shape == "step" and onset.latest - onset.earliest <= _DAY
    began = f"{'' if is_exact else 'about '}{day_text(onset.at)}"
    if not ending or ending.what != "recovered":
        return f"since {began}"
    # The level may have come back days before there was enough evidence to resolve the incident.
    return f"from {began}, resolved on {day_text(ending.at)}"


def _last_known(now: Level | None) -> str:
    return f", last measured on {day_text(now.at)}" if now and not now.is_current else ""


def found_label(incident: Incident) -> str:
    """What to call the time of the figures in `incident.latest`."""
    return "When found" if incident.latest == incident.opening else "At the last alert"


def _then_and_now(incident: Incident) -> dict[str, str]:
    """The lines that tell the level at the alert from the level now, once those can differ."""
    metric, now, shift = metric_named(incident.metric), incident.now, incident.latest.shift
    if now is None:
        return {}
    then = f"{level_text(metric, shift.after.value, 0.01)}{scope_text(shift.scope)}"
    return {
        "Now" if now.is_current else "Last known": " ".join(now_text(metric, now)),
        found_label(incident): f"{then}, on {moment_text(incident.found_at)}",
    }


def _drift_facts(incident: Incident) -> Facts:
    metric, explanation = metric_named(incident.metric), incident.latest
    change = change_text(metric, change_of(metric, explanation.shift))
    lines = _then_and_now(incident)
    when = f" {found_label(incident).lower()}" if incident.now else ""
    lines[f"Change{when}"] = f"{change}, {SHAPE_TEXTS[explanation.shape]}"
    if explanation.suite and explanation.suite.scope != explanation.shift.scope:
        lines[f"Whole suite{when}"] = movement_text(
            metric, explanation.suite.before, explanation.suite.after.value
        )
    # A change of a few hours has no rate per week that means anything.
    is_slow = explanation.shape != "step" and incident.found_at - explanation.onset.at >= _WEEK
    # A slope that may be zero says nothing, and its ends can lie outside the metric's range.
    if (slope := explanation.slope_per_week) and is_slow and slope.low * slope.high > 0:
        lines[f"Slope{when}"] = change_text(metric, slope, " a week")
    if explanation.cause and explanation.cause[0] == "judge":
        lines["Judge"] = explanation.cause[1]
    elif explanation.cause:
        lines["Commonest error"] = _failure_text(*explanation.cause)
    if incident.attribute:
        lines["Explained by"] = attribute_text(incident.attribute, metric)
    lines["Onset"] = _onset_text(explanation)
    if [case.name for case in explanation.cases] not in ([], [RUN_MEAN]):
        is_level = explanation.shape == "step" and not incident.now
        averaged = "" if is_level else f" (means of {averaged_text(incident)})"
        lines["Cases"] = (
            _movements(metric, explanation.cases) + _and_more(explanation.cases) + averaged
        )
    if tags := tuple(
        tag for tag in explanation.tags if Scope("tag", tag.name) != explanation.shift.scope
    ):
        lines["Tags"] = _movements(metric, tags)
    if explanation.checks:
        lines["Checks"] = _checks_text(incident)
    if explanation.events:
        lines["Also changed"] = "; ".join(map(event_text, explanation.events))
    return tuple(lines.items())


def averaged_text(incident: Incident) -> str:
    """The runs that the new levels of the named cases are from."""
    start = incident.latest.averaged_from or incident.latest.onset.at
    return " to ".join(dict.fromkeys(map(day_text, (start, incident.found_at))))


def _onset_text(explanation: Explanation) -> str:
    onset = explanation.onset
    span = onset.latest - onset.earliest
    first, last = moment_text(onset.earliest, span), moment_text(onset.latest, span)
    if first == last:
        return first
    return f"about {moment_text(onset.at, span)} (90% range {first} to {last})"


def _movements(metric: Metric, parts: tuple[Attribution, ...]) -> str:
    return ", ".join(
        f"{name_text(each.name)} {movement_text(metric, each.before, each.after)}"
        for each in parts[:_NAMED_CASES]
    )


def _checks_text(incident: Incident) -> str:
    """Their levels may be of other cases and runs than the headline's, so only shares are given."""
    checks = incident.latest.checks[:_NAMED_CASES]
    whole = "new failures" if incident.latest == incident.opening else "the latest drop"
    # A check is named only if it has a tenth of the failures.
    is_cut = sum(each.share for each in checks) < 0.9
    named = (
        f"{name_text(each.name)} fails"
        + f" ({each.share:.0%} of {whole})" * (len(checks) > 1 or is_cut)
        for each in checks
    )
    return ", ".join(named) + ", and more" * is_cut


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


def _of_distance(lead: str, meaning: str, hidden: tuple[str, ...], method: str) -> Wording:
    return replace(
        DRIFT,
        summary=lambda incident, is_fresh: f"{lead}, {_drift_summary(incident, is_fresh)}",
        facts=lambda incident: (
            *(fact for fact in _drift_facts(incident) if fact[0] not in hidden),
            ("Meaning", meaning),
        ),
        method=(method, *DRIFT.method),
        accept_note="Its next runs become the new reference.",
    )


NEW_MODEL = replace(
    _of_distance(
        "the model changed",
        "The weights, their serving or a hidden prompt are new. Quality may be the same.",
        ("Cases",),
        "driftd asks its own short prompts, and measures how far the first token of each answer is "
        "from the first runs' answers. A new count of input tokens adds to that distance.",
    ),
    recovered=lambda _: "the earlier model is back",
    accepted="the new model was accepted",
)
NEW_WORDING = replace(
    _of_distance(
        "replies read differently",
        "No check tells of this. Read a few to see whether the change matters.",
        (),
        "Each reply is compared with its case's first replies, by the words and pairs of words "
        "that they share. All dates, numbers and ids count as one word. A failing reply is left "
        "out, unless its case has never passed.",
    ),
    recovered=lambda _: "replies read as before",
    accepted="the new wording was accepted",
)


def _breach_summary(incident: Incident, is_fresh: bool) -> str:
    metric, explanation, now = metric_named(incident.metric), incident.latest, incident.now
    assert explanation.limit is not None
    found, measure = explanation.shift.after.value, _measure_text(incident)
    side = "below the floor" if found < explanation.limit else "above the ceiling"
    value = now.value if now else found
    level, limit = (
        level_text(metric, each, value - explanation.limit) for each in (value, explanation.limit)
    )
    if (value - explanation.limit) * (found - explanation.limit) <= 0:
        return f"{measure} is back at {level}, after it was {side} of {limit}"
    if is_fresh or (now and now.is_current):
        return f"{measure} is {level}, {side} of {limit}"
    day = day_text(now.at if now else incident.found_at)
    return f"{measure} was {level} on {day}, {side} of {limit}"


def _rule_facts(incident: Incident) -> Facts:
    explanation, cause = incident.latest, incident.attribute
    names = ", ".join(name_text(case.name) for case in explanation.cases[:_NAMED_CASES])
    lines = _then_and_now(incident) | {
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
    summary=lambda incident, _: (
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


def _outage_summary(incident: Incident, is_fresh: bool) -> str:
    cause = incident.latest.cause
    return f"outage, {_OUTAGES.get(cause[0] if cause else '', 'results are unknown')}"


def _outage_facts(incident: Incident) -> Facts:
    explanation = incident.latest
    share = incident.now.value if incident.now else explanation.shift.after.value
    unknown = (
        "Unknown",
        f"{share:.0%} of results since {moment_text(explanation.onset.at)}",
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
