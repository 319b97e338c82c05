from dataclasses import asdict
from textwrap import indent

from driftd.alerts import commands
from driftd.cli.options import AsJson, Config, IncidentOrMonitor
from driftd.cli.output import print_json, print_table, say
from driftd.config import require_project
from driftd.core import Json, iso, metric_named, system_clock
from driftd.incidents import (
    averaged_text,
    facts,
    headline,
    incident_json,
    level_text,
    moment_text,
    severity_of,
)
from driftd.report import ShownReply, timeline_of
from driftd.store import Store
from driftd.workflows.show import IncidentDetail, incident_detail


def command(incident: IncidentOrMonitor, config: Config = None, as_json: AsJson = False) -> None:
    """Print an incident in full: its figures, cases and cause, and replies from before and now.

    Example: driftd show 3fa2c19b
    """
    project = require_project(config, with_suites=False)
    store = Store(project.data_dir, config_path=project.config_path)
    detail = incident_detail(project, store, incident, system_clock())
    if as_json:
        print_json(_as_json(detail))
    else:
        _print(detail)


def _as_json(detail: IncidentDetail) -> Json:
    def result(shown: ShownReply) -> Json:
        return {
            "at": iso(shown.at),
            "status": shown.status,
            "value": shown.value,
            "reply": None if shown.pieces is None else shown.text,
            "reasons": [{"check": check, "reason": reason} for check, reason in shown.reasons],
            "attributes": shown.attributes,
            "trace_url": shown.trace_url,
        }

    return incident_json(detail.incident) | {
        "facts": dict(facts(detail.incident)),
        "case_levels": [*map(asdict, detail.incident.latest.cases)],
        "examples": [
            {
                "case": new.case,
                "prompt": new.prompt or None,
                "before": old and result(old),
                "now": result(new),
            }
            for old, new in detail.examples
        ],
        "rerun": detail.rerun,
    }


def _print(detail: IncidentDetail) -> None:
    incident, metric = detail.incident, metric_named(detail.incident.metric)
    say(f"{incident.id}  {headline(incident)}", "bold")
    lines = [("Severity", severity_of(incident)), *(f for f in facts(incident) if f[0] != "Cases")]
    lines += [("Silenced", f"until {moment_text(each.until)}") for each in detail.silences]
    print_table(("", ""), lines)
    if cases := incident.latest.cases:
        say()
        print_table(
            ("case", "before", averaged_text(incident)),
            [(c.name, level_text(metric, c.before), level_text(metric, c.after)) for c in cases],
        )
    for old, new in detail.examples:
        say(f"\n{new.case}", "bold")
        if new.prompt:
            say(f"  Prompt\n{indent(new.prompt, '    ')}")
        for label, shown in (("Before", old), ("Now", new)):
            if shown:
                _print_reply(label, shown)
    say("\nTimeline", "bold")
    print_table(("", ""), [(moment_text(at), text) for at, _, text in timeline_of(incident)])
    steps = {detail.rerun: "run these cases again"} if detail.rerun else {}
    steps |= {} if incident.ending else dict([*commands(incident).items()][1:])
    steps |= {f"driftd show {each.id}": headline(each) for each in detail.others}
    say("\n".join(["", *(f"{line}  # {does}" for line, does in steps.items())]))


def _print_reply(label: str, shown: ShownReply) -> None:
    status = [] if shown.is_ungraded else [shown.status]
    about = [moment_text(shown.at), *status, *map("=".join, shown.attributes.items())]
    say(f"  {label} ({', '.join(about)})")
    text = "".join(piece for piece, _ in shown.pieces or ()) or shown.reason_hidden or "(empty)"
    reasons = (f"{check}: {reason or 'failed'}".lstrip(": ") for check, reason in shown.reasons)
    say(
        indent(
            "\n".join([text, *(f"-> {each}" for each in reasons), shown.trace_url or ""]), "    "
        ).rstrip()
    )
