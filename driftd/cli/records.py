"""Runs and diffs as JSON. docs/cli.md lists the fields."""

from driftd.core import Json, Run, RunSummary, iso


def run_json(run: RunSummary) -> Json:
    return {
        "id": run.id,
        "suite": run.suite,
        "model": run.target,
        "served_model": run.served_model,
        "started_at": iso(run.started_at),
        "passed": run.passed,
        "failed": run.failed,
        "unknown": run.unknown,
        "pass_rate": run.pass_rate,
        "cost_usd": run.spent_usd,
        "partial": run.partial,
        "monitored": run.monitored,
    }


def full_run_json(run: Run) -> Json:
    results = [
        {
            "case": result.case,
            "repeat": result.repeat,
            "status": result.status,
            "reason": result.reason or None,
            "reply": result.reply,
            "reasoning": result.reasoning,
            "tool_calls": [vars(call) for call in result.tool_calls],
            "checks": [
                {"check": s.check, "status": s.status, "reason": s.reason} for s in result.scores
            ],
            "latency_s": result.metrics.get("latency_s"),
            "cost_usd": result.metrics.get("cost_usd"),
            "metrics": result.metrics,
        }
        for result in run.results
    ]
    return run_json(RunSummary.of(run)) | {"results": results}
