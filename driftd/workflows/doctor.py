"""Test everything that a project depends on."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from driftd.alerts import notice
from driftd.channels import Section
from driftd.checks import UNSEEN_CALLS, grade, needs_tool_calls
from driftd.core import (
    CallError,
    Case,
    CheckSpec,
    DriftdError,
    InputError,
    Project,
    Reply,
    RunSpec,
    Session,
    Suite,
    Transcript,
    plural,
)
from driftd.files import shown_path
from driftd.monitoring.dispatch import try_send
from driftd.monitoring.runtime import Runtime
from driftd.monitoring.status import project_status
from driftd.providers import is_priced
from driftd.runner import (
    Caller,
    Fingerprinter,
    Job,
    Runner,
    Spending,
    TargetGraders,
    TrialFailedError,
    converse,
)

_GREETING = ({"role": "user", "content": "Reply with the word OK."},)
_MOST_KINDS = 16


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
    with closing(runtime.runner([RunSpec(Suite(name, ()), name)])) as runner:
        caller = runner.callers[name]
        if name == project.embedder:
            [vector] = caller.embed(["OK"], Spending())
            yield "ok", f"gave an embedding of {plural(len(vector), 'dimension')}"
            return
        is_judge = any(monitor.judge == name for monitor in project.monitors.values())
        if is_judge:
            yield _judge(runner, name)
        if any(m.is_fingerprint and name in m.targets for m in project.monitors.values()):
            yield _fingerprint(runner, name)
        replies = []
        for kind, case in _kinds_of_request(project, name, is_judge).items():
            try:
                replies.append(reply := _send(caller, case))
            except CallError as error:
                yield "failed", f"{kind}{runtime.secrets.redact(str(error))}"
                # Any other failure would be the same for every kind.
                if error.failure != "rejected":
                    return
                continue
            served = (
                f" as {runtime.secrets.redact(reply.served_model)}" if reply.served_model else ""
            )
            yield "ok", f"{kind}answered in {reply.latency_s or 0:.2f} s{served}"
            if not reply.shows_tool_calls and any(map(needs_tool_calls, case.checks)):
                yield "failed", f"{kind}{UNSEEN_CALLS}"
    if any(r.cost_usd is None for r in replies) and not is_priced(caller.target, project.prices):
        yield "note", "it has no price, so its cost is not watched; add one under `prices:`"


def _kinds_of_request(project: Project, target: str, is_judge: bool) -> dict[str, Case]:
    """One of the monitors' own cases for each kind of request that a server might refuse."""
    kinds: dict[str, Case] = {}
    for monitor in (each for each, name in project.monitor_targets if name == target):
        for case in monitor.run_spec(target).suite.cases:
            roles = [message["role"] for message in case.messages]
            traits = {
                "several turns": bool(case.script) or "assistant" in roles,
                "tool results": bool(case.tool_results) or "tool" in roles,
                "attachments": any(isinstance(m.get("content"), list) for m in case.messages),
                "tool checks": project.targets[target].is_application
                and any(map(needs_tool_calls, case.checks)),
            }
            named = [*(trait for trait, has in traits.items() if has), *sorted(case.params)]
            kinds.setdefault(f"with {', '.join(named)}: " if named else "", case)
    if not (kinds or is_judge):
        return {"": Case("greeting", _GREETING, ())}
    return dict(sorted(kinds.items())[:_MOST_KINDS])


def _send(caller: Caller, case: Case) -> Reply:
    """Make the case's first call. A script's second turn is added, after a made-up reply."""
    later = [
        ({"role": "assistant", "content": "OK."}, {"role": "user", "content": turn})
        for turn in case.script
    ]
    case = replace(case, messages=case.messages + sum(later[:1], ()), script=())
    return converse(case, caller, Session(), Spending()).last


def _judge(runner: Runner, name: str) -> tuple[Literal["ok", "failed"], str]:
    case = Case("greeting", _GREETING, (CheckSpec("llm_judge", "The reply is the word OK."),))
    graders = TargetGraders(Job(case, 0, name, name), runner.callers, Spending())
    [score] = grade(case.checks, Transcript(_GREETING, (Reply("OK"),)), graders).scores
    return (
        ("failed", score.reason)
        if score.status == "unknown"
        else ("ok", "gave a verdict as the judge")
    )


def _fingerprint(runner: Runner, name: str) -> tuple[Literal["ok", "failed"], str]:
    try:
        params = Fingerprinter(runner, name, name).supported_params()
    except TrialFailedError as error:
        return "failed", f"for a fingerprint: {error}"
    if "logprobs" in params:
        return "ok", f"gives {params['top_logprobs']} log-probabilities for a fingerprint"
    return "ok", "gives no log-probabilities, so a fingerprint compares histograms of its answers"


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
