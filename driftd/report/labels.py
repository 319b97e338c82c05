"""How pages show numbers, dates and states."""

from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

from driftd.core import Estimate, Metric, from_epoch
from driftd.incidents import KINDS, Incident, change_text, kind_of, level_text, moment_text

NOTHING = "\N{EN DASH}"
# The tone and the icon of each state. An incident kind is listed only if it has its own icon.
_LOOKS = {
    "drifting": ("bad", "fall"),
    "breach": ("bad", "alarm"),
    "outage": ("warn", "barred"),
    "improving": ("good", "rise"),
    "steady": ("good", "tick"),
    "learning": ("info", "clock"),
    "no data": ("quiet", "dash"),
    "overdue": ("warn", "clock"),
    "blind": ("warn", "query"),
    "recovered": ("good", "tick"),
    "accepted": ("info", "level"),
    "retired": ("quiet", "dash"),
    "acknowledged": ("info", "tick"),
    "pass": ("good", "tick"),
    "fail": ("bad", "cross"),
    "unknown": ("warn", "query"),
    "recommended": ("good", "tick"),
    "regression": ("bad", "fall"),
    "improvement": ("good", "rise"),
    "stable": ("good", "level"),
    "regressed": ("bad", "fall"),
    "worse": ("warn", "fall"),
    "improved": ("good", "rise"),
    "better": ("info", "rise"),
    "added": ("quiet", "plus"),
    "removed": ("quiet", "dash"),
    "error": ("warn", "cross"),
    "silenced": ("info", "dash"),
}


class Look(NamedTuple):
    """How a state is drawn: a colour class in page.css, and an icon in parts.html.j2."""

    tone: str
    icon: str


def look(state: str) -> Look:
    if state in _LOOKS:
        return Look(*_LOOKS[state])
    tones = {kind.state: kind.tone for kind in reversed(KINDS.values())}
    return Look(tones[state], "alarm")


def level(metric: Metric, value: float | None, apart: float | None = 0.01) -> str:
    return NOTHING if value is None else level_text(metric, value, apart)


# Every chart on a page, and every row of its heat map, names the same moments.
@lru_cache(2048)
def stretch(first_s: float, last_s: float) -> str:
    """A span of time in words, or one moment if both ends read the same.

    >>> stretch(0, 0), stretch(0, 9 * 86400)
    ('1 Jan 1970 00:00 UTC', '1 Jan 1970 to 10 Jan 1970')
    """
    span = timedelta(seconds=abs(last_s - first_s))
    ends = (moment_text(from_epoch(each), span) for each in dict.fromkeys((first_s, last_s)))
    return " to ".join(dict.fromkeys(ends))


def change(metric: Metric, estimate: Estimate, per: str = "") -> tuple[str, str]:
    """The change, and its interval."""
    text = change_text(metric, estimate, per).replace("-", "\N{MINUS SIGN}")
    value, _, interval = text.partition(" (")
    if abs(estimate.high - estimate.low) < 1e-12:
        # Results that never varied give no interval, and one of no width would claim certainty.
        return value, ""
    # The two ends stay on one line.
    return value, interval.removesuffix(")").replace(
        " to ", "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}"
    )


def short_range(first: str, last: str) -> str:
    """Two moments, without the day or the year that they share.

    >>> short_range("9 Oct 2026", "17 Nov 2026").split()
    ['9', 'Oct', 'to', '17', 'Nov', '2026']
    >>> short_range("9 Oct 2026 08:10 UTC", "9 Oct 2026 09:40 UTC")
    '08:10 to 09:40 UTC'
    """
    if first.split()[:3] == last.split()[:3]:
        return f"{first.split()[3]} to {last.split()[3]} UTC"
    year = last.split()[2]
    ends = first.replace(f" {year}", "").removesuffix(" UTC"), last
    return " to ".join(each.replace(" ", "\N{NO-BREAK SPACE}", 2) for each in ends)


def listed(names: Sequence[str], most: int = 3) -> str:
    """
    >>> listed("a"), listed("abc"), listed("abcde")
    ('a', 'a, b and c', 'a, b, c and 2 more')
    """
    *first, last = [*names[:most], f"{len(names) - most} more"] if len(names) > most else names
    return f"{', '.join(first)} and {last}" if first else last


def arrows(text: str) -> str:
    return text.replace(" -> ", "\N{NO-BREAK SPACE}→ ")


def sentence(text: str) -> str:
    """Capitalise the text, unless it begins with a user's own metric name, such as `f1`."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].rstrip(":,").isalpha() else text


def incident_state(incident: Incident) -> str:
    if incident.ending:
        return incident.ending.what
    return kind_of(incident).state


def step(metric: Metric, difference: float | None) -> str:
    """The change from one run to the next, with its sign."""
    size = abs(difference or 0)
    # A distance has a fixed scale, on which so small a change is only rounding.
    if not difference or (metric.is_distance and size < 5e-4):
        return ""
    text = f"{100 * size:.1f} pts" if metric.unit == "share" else level_text(metric, size)
    return ("+" if difference > 0 else "\N{MINUS SIGN}") + text
