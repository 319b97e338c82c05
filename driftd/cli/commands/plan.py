from dataclasses import asdict
from typing import Annotated

from typer import Argument

from driftd.cli.options import AsJson, Config, monitor_names
from driftd.cli.output import print_json, print_table, say
from driftd.config import require_project
from driftd.core import plural, require_known, system_clock
from driftd.store import Store
from driftd.workflows.plan import (
    HORIZON_DAYS,
    FingerprintPlan,
    Plan,
    PlanOption,
    fingerprint_plan,
    plan,
)

_ABOUT_DROPS = (
    "A drop is in points of pass rate, spread over all cases, and is found four times in five.\n"
    "A case that breaks completely, or failures in cases that never fail, are found sooner."
)


def command(
    monitor: Annotated[
        str | None, Argument(help="Default: every monitor.", autocompletion=monitor_names)
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Show how small a drop in pass rate a monitor would find, and what the monitor costs.

    It also shows both figures for more runs and for more repeats. It calls no model.

    Example: driftd plan support
    """
    project = require_project(config)
    require_known("monitor", [monitor], project.monitors)
    store, now = Store(project.data_dir), system_clock()
    chosen = [(m, t) for m, t in project.monitor_targets if monitor in (None, m.name)]
    plans = [plan(project, store, m, t, now) for m, t in chosen if not m.is_fingerprint]
    costs = [fingerprint_plan(project, store, m, t, now) for m, t in chosen if m.is_fingerprint]
    if as_json:
        print_json({"plans": [*map(asdict, plans)], "fingerprints": [*map(asdict, costs)]})
        return
    for fingerprint in costs:
        _print_fingerprint(fingerprint)
    for each in plans:
        _print(each)
    if plans:
        say(_ABOUT_DROPS)


def _print_fingerprint(plan: FingerprintPlan) -> None:
    basis = "; its first run finds out which method works" * (len(plan.options) > 1)
    say(f"{plan.monitor} on {plan.target}: a fingerprint{basis}", "bold")
    cost = "cost a year" if plan.is_cost_measured else "estimated cost a year"
    rows = [
        (
            each.method,
            f"{round(plan.runs_per_day, 2):g}",
            str(each.calls_per_run),
            f"{each.calls_per_year:,}",
            _dollars(each.usd_per_year),
        )
        for each in plan.options
    ]
    print_table(("method", "runs a day", "calls a run", "calls a year", cost), rows)
    say()


def _dollars(usd: float | None) -> str:
    return "no price" if usd is None else f"${usd:,.2f}"


def _print(plan: Plan) -> None:
    if not plan.options:
        say(f"{plan.monitor} on {plan.target}: too few pass/fail scores to forecast from", "bold")
        say("If they have another name than `pass`, give it as the monitor's `pass_metric`.\n")
        return
    basis = (
        f"from its {plural(plan.runs, 'run')}"
        if plan.runs
        else "assuming a month's history of a typical suite"
    )
    say(f"{plan.monitor} on {plan.target}: {plural(plan.cases, 'case')}, {basis}", "bold")
    horizons = (f"drop found in a {name}" for name in HORIZON_DAYS)
    cost = "cost a month" if plan.is_cost_measured else "estimated cost"
    rows = [("now" * (index == 0), *_cells(option)) for index, option in enumerate(plan.options)]
    print_table(("", "runs a day", "repeats", *horizons, "calls a month", cost), rows)
    say()


def _cells(option: PlanOption) -> list[str]:
    drops = [
        "none" if drop is None else f"{100 * drop:.1f} points" for drop in option.drops.values()
    ]
    return [
        f"{round(option.runs_per_day, 2):g}",
        str(option.repeats),
        *drops,
        f"{option.calls_per_month:,}",
        _dollars(option.usd_per_month),
    ]
