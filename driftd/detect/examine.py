"""The one way into the detectors, for the daemon and for `backtest` alike."""

from dataclasses import replace
from math import inf

from driftd.core import (
    RECURRED,
    Finding,
    History,
    MetricWatch,
    Policy,
    Streak,
    Watch,
    from_epoch,
    metric_named,
)
from driftd.detect.drift import accepted, follow_drift
from driftd.detect.gauge import Gauge
from driftd.detect.judges import blame_judge
from driftd.detect.streaks import follow_limit, follow_outage
from driftd.detect.tripwires import follow_tripwires


def examine(history: History, watch: Watch, policy: Policy) -> tuple[Watch, list[Finding]]:
    """Analyse the runs that the watch has not seen. Findings come in the order of their runs."""
    run, metrics, limits = watch.next_run, dict(watch.metrics), dict(watch.limits)
    if run >= history.next_run:
        return watch, []
    outage, findings = follow_outage(history, watch.outage, run)
    tripwires, found = follow_tripwires(history, watch.tripwires, run)
    findings += found
    for name in sorted(history.metrics.keys() - {RECURRED}):
        if name not in policy.ignore:
            gauge = Gauge(metric_named(name), policy)
            metrics[name], found = follow_drift(
                history, gauge, metrics.get(name, MetricWatch()), run
            )
            findings += found
        elif metrics.get(name, MetricWatch()).incident:
            at = from_epoch(history.times_s[run - history.first_run])
            findings.append(Finding("drift", name, "retired", run, at))
            metrics[name] = accepted(metrics[name], run)
        bounds = policy.floors.get(name, -inf), policy.ceilings.get(name, inf)
        # A breach whose limit was taken out of the config still has to close.
        if bounds != (-inf, inf) or limits.get(name, Streak()).is_open:
            limits[name], found = follow_limit(
                history, name, bounds, limits.get(name, Streak()), run
            )
            findings += found
    findings.sort(key=lambda finding: finding.run)
    return Watch(history.next_run, metrics, limits, outage, tripwires), [
        blame_judge(history, each) for each in findings
    ]


def accept_level(watch: Watch, metric: str) -> Watch:
    """Close a metric's drift by making its present level the reference."""
    adopted = accepted(watch.metrics.get(metric, MetricWatch()), watch.next_run)
    return replace(watch, metrics={**watch.metrics, metric: adopted})


def wants_confirming_run(watch: Watch) -> bool:
    """Is a quality score so far off in the latest run that waiting for the next slot is unwise?"""
    return any(
        each.awaits_confirmation and not metric_named(name).is_amount
        for name, each in watch.metrics.items()
    )
