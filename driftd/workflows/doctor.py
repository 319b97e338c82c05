"""Test everything that a project depends on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from driftd.alerts import notice
from driftd.channels import Section
from driftd.core import CallError, DriftdError, InputError, Request, RunSpec, Suite, plural
from driftd.files import shown_path
from driftd.monitoring.dispatch import try_send
from driftd.monitoring.runtime import Runtime
from driftd.monitoring.status import project_status
from driftd.providers import is_priced
from driftd.runner import Spending

_GREETING = Request(({"role": "user", "content": "Reply with the word OK."},))


@dataclass(frozen=True)
class Diagnosis:
    """One line of `driftd doctor`: what was tested, and how it went."""

    component: str
    # `setup` means that the user must fix a setting. `failed` means that something did not answer.
    outcome: Literal["ok", "note", "setup", "failed"]
    detail: str


def diagnose_project(runtime: Runtime, send_test: bool) -> Iterator[Diagnosis]:
    project = runtime.project
    cases = sum(len(monitor.suite.cases) for monitor in project.monitors.values())
    size = f"{plural(len(project.monitors), 'monitor')}, {plural(cases, 'case')}"
    yield Diagnosis("config", "ok", f"{shown_path(project.config_path or project.root)}: {size}")
    trials = [("store", _store(runtime))]
    trials += [(f"target {name}", _target(runtime, name)) for name in project.targets]
    trials += [(f"channel {name}", _channel(runtime, name, send_test)) for name in project.channels]
    if project.heartbeat_url_env:
        trials.append(("heartbeat", _heartbeat(runtime)))
    for component, outcomes in trials:
        try:
            yield from (Diagnosis(component, *outcome) for outcome in outcomes)
        except (DriftdError, CallError) as error:
            yield Diagnosis(
                component, "setup" if isinstance(error, InputError) else "failed", str(error)
            )
    if not project.channels:
        yield Diagnosis(
            "channels", "note", "there is none, so drift shows only in status and the report"
        )


_Outcomes = Iterator[tuple[Literal["ok", "note", "failed"], str]]


def _store(runtime: Runtime) -> _Outcomes:
    status = project_status(runtime.project, runtime.store, runtime.clock())
    runs = sum(each.run_count for each in status.monitors)
    yield "ok", f"{shown_path(runtime.store.database.path)}: {plural(runs, 'run')} of monitors"
    for monitor, target in status.orphans:
        kind, old = (
            ("target", target) if monitor in runtime.project.monitors else ("monitor", monitor)
        )
        fix = f"if it was renamed, carry it over with `driftd rename {kind} {old} NEW_NAME`"
        yield "note", f"the history of {monitor} on {target} is no longer in the config; {fix}"
    for problem in status.problems:
        yield "failed", problem.with_next_step
    for each in status.monitors:
        where, run = f"{each.monitor} on {each.target}", each.last_run
        if each.error:
            yield "failed", f"{where} cannot be analysed: {each.error}"
        if run and run.error and each.state != "blind":
            yield (
                "note",
                f"{where}: {plural(run.unknown, 'result')} of the last run unknown: {run.error}",
            )


def _target(runtime: Runtime, name: str) -> _Outcomes:
    project = runtime.project
    runner = runtime.runner([RunSpec(Suite(name, ()), name)])
    if name == project.embedder:
        [vector] = runner.callers[name].embed(["OK"], Spending())
        yield "ok", f"gave an embedding of {plural(len(vector), 'dimension')}"
        return
    variables = {
        k: v
        for m, t in project.monitor_targets
        if t == name
        for c in m.suite.cases[:1]
        for k, v in c.vars.items()
    }
    reply = runner.callers[name].complete(Request(_GREETING.messages, vars=variables), Spending())
    served = f" as {runtime.secrets.redact(reply.served_model)}" if reply.served_model else ""
    yield "ok", f"answered in {reply.latency_s or 0:.2f} s{served}"
    if reply.cost_usd is None and not is_priced(project.targets[name], project.prices):
        yield "note", "it has no price, so its cost is not watched; add one under `prices:`"


def _channel(runtime: Runtime, name: str, send_test: bool) -> _Outcomes:
    channel, now = runtime.channel(name), runtime.clock()
    if not send_test:
        yield "ok", "its settings are complete; --send-test sends it an alert"
        return
    section = Section("A test from driftd", (("Result", f'The channel "{name}" works.'),))
    error = try_send(channel, notice(("test", now), section, "info", now), runtime.secrets.redact)
    yield ("failed", str(error)) if error else ("ok", "a test alert was delivered")


def _heartbeat(runtime: Runtime) -> _Outcomes:
    runtime.heartbeat()
    yield "ok", "its address is set"
