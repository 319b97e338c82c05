"""Read what happened to all monitors in a week or a month."""

from collections import defaultdict
from datetime import date, datetime

from driftd.core import METRICS, Event, Move, PeriodData, RunTotals, SeriesKey, metric_named
from driftd.files import FORMULA_START
from driftd.store.database import Database, literal
from driftd.store.histories import SETUP_COLUMNS

# Levels are compared over this many runs at each end, which bounds the work for a large project.
_COMPARED_RUNS = 14
# With this many standard errors, hardly any of a large suite's cases is listed by chance.
_CLEAR_SDS, _LEAST_CASE_MOVE = 4, 0.5
_RUNS = """(SELECT runs.*, suite, target FROM runs JOIN series ON series.id = runs.series
    WHERE monitored AND started_at >= $1 AND started_at < $2)"""
_CSV_HEADER = "suite,model,time,run_id,passed,failed,unknown,pass_rate,cost_usd,served_model\n"


def activity_by_day(db: Database) -> dict[date, int]:
    """For each day with runs, a number that changes if the runs or their monitors' names do."""
    return dict(
        db.rows(
            "SELECT started_at::DATE, sum(mark + passed) FROM runs JOIN (SELECT id AS series,"
            " hash(suite, target) >> 32 AS mark FROM series WHERE monitored) USING (series)"
            " GROUP BY ALL"
        )
    )


def period_data(db: Database, previous: datetime, start: datetime, end: datetime) -> PeriodData:
    with db.session():
        return PeriodData(
            _daily_totals(db, previous, end),
            _events(db, previous, start, end),
            _moves(db, previous, start, end),
            _runs_csv(db, start, end),
        )


def _daily_totals(
    db: Database, start: datetime, end: datetime
) -> dict[SeriesKey, dict[date, RunTotals]]:
    totals: dict[SeriesKey, dict[date, RunTotals]] = {}
    for suite, target, day, *sums in db.rows(
        "SELECT suite, target, started_at::DATE, count(*), sum(passed), sum(failed),"
        " coalesce(sum(spent_usd), 0),"
        " sum(unknown * (passed + failed > 0 OR error IS NOT NULL)::INT)"
        f" FROM {_RUNS} GROUP BY ALL",
        start,
        end,
    ):
        totals.setdefault((suite, target), {})[day] = RunTotals(*sums)
    return totals


def _events(
    db: Database, previous: datetime, start: datetime, end: datetime
) -> dict[SeriesKey, list[Event]]:
    from driftd.detect import events_between

    setups = defaultdict(list)
    for suite, target, at, values in db.rows(
        f"SELECT suite, target, started_at, [{SETUP_COLUMNS}] AS setup FROM {_RUNS}"
        " QUALIFY setup IS DISTINCT FROM lag(setup) OVER (PARTITION BY series ORDER BY number)"
        " ORDER BY number",
        previous,
        end,
    ):
        setups[suite, target].append((at, values))
    return {
        pair: [e for e in events_between(runs) if e.at >= start and e.what != "fingerprint"]
        for pair, runs in setups.items()
    }


def _moves(
    db: Database, previous: datetime, start: datetime, end: datetime
) -> dict[SeriesKey, list[Move]]:
    """What clearly differs between the period's last runs and the last runs before it.

    In a monitor's first period, its first runs stand for the time before.
    """
    amounts = ", ".join(literal(name) for name, metric in METRICS.items() if metric.is_amount)
    rows = db.rows(
        f"""WITH placed AS (
            SELECT key AS run, series, suite, target, number, greatest(
                min(number) FILTER (started_at >= $3) OVER own,
                least(min(number) OVER own + {_COMPARED_RUNS}, (max(number) OVER own + 1) // 2)
            ) AS split, max(number) OVER own AS last, max(started_at) OVER own >= $3 AS has_runs
            FROM {_RUNS} WINDOW own AS (PARTITION BY series)
        ), chosen AS (
            SELECT *, number >= split AS is_after FROM placed WHERE has_runs AND number
                > if(number >= split, last, split - 1) - {_COMPARED_RUNS}
        ), compared AS (
            -- Each side is joined by itself, so that DuckDB skips the runs between them.
            FROM measurements JOIN (FROM chosen WHERE is_after) USING (run) UNION ALL
            FROM measurements JOIN (FROM chosen WHERE NOT is_after) USING (run)
        ), levels AS (
            SELECT suite, target, metric, case_key, is_after,
                avg(if(metric IN ({amounts}), ln(greatest(value, 1e-9)), value)) AS level
            FROM compared GROUP BY GROUPING SETS (
                (suite, target, metric, is_after, run),
                (suite, target, metric, is_after, run, case_key)
            ) HAVING grouping(case_key) = 1 OR metric = 'pass'
        ), sides AS (
            SELECT suite, target, metric, case_key, avg(level) FILTER (NOT is_after) AS old,
                avg(level) FILTER (is_after) AS new, greatest(
                    var_samp(level) FILTER (is_after) / count(*) FILTER (is_after)
                    + var_samp(level) FILTER (NOT is_after) / count(*) FILTER (NOT is_after), 0
                ) AS variance
            FROM levels GROUP BY ALL
            HAVING least(count(*) FILTER (is_after), count(*) FILTER (NOT is_after)) >= 3
        )
        SELECT suite, target, metric, id,
            if(metric IN ({amounts}), [exp(old), exp(new)], [old, new])
        FROM sides LEFT JOIN cases ON cases.key = case_key
        WHERE abs(new - old) > {_CLEAR_SDS} * sqrt(variance) + 1e-9
            AND (id IS NULL OR abs(new - old) >= {_LEAST_CASE_MOVE})
        ORDER BY metric != 'pass', abs(new - old) DESC, metric, id""",
        previous,
        end,
        start,
    )
    moves = defaultdict(list)
    for suite, target, name, case, (before, after) in rows:
        metric = metric_named(name)
        size = 1 if metric.unit == "share" else max(abs(before), not metric.is_amount)
        if abs(after - before) >= max(metric.least_effect * size, metric.least_absolute):
            moves[suite, target].append(Move(name, case, before, after))
    return moves


def _runs_csv(db: Database, start: datetime, end: datetime) -> str:
    """DuckDB writes the lines, because a month of a large project has hundreds of thousands."""

    def text(column: str) -> str:
        guard = f"if(regexp_matches({column}, {literal(FORMULA_START)}), '''', '')"
        return f"""'"' || {guard} || replace({column}, '"', '""') || '"'"""

    cells = [
        *map(text, ("suite", "target")),
        "strftime(started_at, '%Y-%m-%dT%H:%M:%SZ')",
        *(text("id"), "passed", "failed", "unknown"),
        "round(coalesce(pass_share, passed / nullif(passed + failed, 0)), 6)",
        *("round(spent_usd, 9)", text("served_model")),
    ]
    line = ", ',', ".join(cells)
    [(lines,)] = db.rows(
        f"SELECT string_agg(concat({line}, chr(10)), '' ORDER BY started_at, suite, target)"
        f" FROM {_RUNS}",
        start,
        end,
    )
    return _CSV_HEADER + (lines or "")
