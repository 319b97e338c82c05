"""The SQL that turns scores into the status of a result and the pass rate of a run."""

# The columns that identify one result.
RESULT = "run, case_key, repeat"


def same_result(one: str, other: str) -> str:
    return " AND ".join(f"{one}.{column} = {other}.{column}" for column in RESULT.split(", "))


def status_of(verdict: str) -> str:
    return f"""CASE WHEN {verdict} >= 0.5 THEN 'pass' WHEN {verdict} < 0.5 THEN 'fail'
        ELSE 'unknown' END"""


def pass_share_of(verdict: str = "if(metric = 'pass', value, NULL)") -> str:
    """An aggregate. It is null if each verdict is 0 or 1, since the counts then give the rate."""
    return f"CASE WHEN bool_or({verdict} NOT IN (0, 1)) THEN avg({verdict}) END"
