"""Model replies on a page. Each goes through `shown_reply`, which decides what may be shown."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

from driftd.core import Status, is_blank, one_line, with_built_in
from driftd.files import fill
from driftd.report.inputs import ReplyPolicy, TimedResult

# A longer text is shown in part, and expands to at most `_LONGEST` characters.
_EXCERPT, _LONGEST, _CONTEXT = 600, 6000, 150
_MOST_REASONS = 5
# A piece of text, and whether it is marked as different.
Piece = tuple[str, bool]


@dataclass(frozen=True)
class ShownReply:
    """A result as a page shows it, with its reply and reasons only if they may be shown."""

    case: str
    at: datetime
    status: Status
    # A check's name and its reason, which is empty where it is withheld.
    reasons: list[tuple[str, str]]
    # The reply in pieces, each with whether it is marked. None where it is not shown.
    pieces: list[Piece] | None = None
    # The whole reply, with its tool calls.
    text: str = ""
    prompt: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    trace_url: str | None = None
    reason_hidden: str = ""
    value: float | None = None
    # It has no checks, so its status says nothing about it.
    is_ungraded: bool = False

    @property
    def expanded(self) -> str:
        """What opens under an excerpt. It is empty if the pieces are the whole reply."""
        return shortened(self.text, _LONGEST) if len(self.text) > _EXCERPT else ""


def shortened(text: str, most: int) -> str:
    """Keep both ends, because an answer is often at the end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[… {len(text) - most:,} characters …]\n{text[-most // 2 :]}"


def shown_reply(timed: TimedResult, reply_policy: ReplyPolicy) -> ShownReply:
    at, result = timed
    scores = [s for s in result.scores if s.status == result.status != "pass"][:_MOST_REASONS]
    bare = ShownReply(result.case, at, result.status, [(each.check, "") for each in scores])
    bare = replace(bare, is_ungraded=result.status == "unknown" and not (result.error or scores))
    if result.trace_id and reply_policy.trace_url:
        bare = replace(bare, trace_url=fill(reply_policy.trace_url, {"trace_id": result.trace_id}))
    if not reply_policy.allows(result.tags):
        whose = "Replies" if reply_policy.replies == "none" else "Replies to safety cases"
        return replace(bare, reason_hidden=f"{whose} are left out of this report.")
    attributes = with_built_in(result.attributes, result.served_model, None)
    bare = replace(bare, prompt=result.prompt or "", attributes=attributes)
    if reply_policy.has_expired(at):
        return replace(bare, reason_hidden="The reply is no longer kept.")
    reasons = [(each.check, one_line(each.reason, 400)) for each in scores]
    if result.error and not reasons:
        reasons = [("", one_line(result.error, 400))]
    if result.reply is None:
        return replace(
            bare, reasons=reasons, reason_hidden="" if result.error else "No reply is stored."
        )
    calls = (f"{call.name}({call.arguments})" for call in result.tool_calls)
    text = "\n".join(filter(None, [result.reply, *calls]))
    pieces = [] if is_blank(text) else _excerpt(text, 0, [(text[:_EXCERPT], False)])
    return replace(bare, reasons=reasons, pieces=pieces, text=text)


def compared(old: ShownReply, new: ShownReply) -> tuple[ShownReply, ShownReply]:
    """Both replies with their differences marked. Long ones are shown from where they differ."""
    if not (old.pieces and new.pieces):
        return old, new
    same = sum(1 for _ in takewhile(bool, map(eq, old.text, new.text)))
    is_far = same > _EXCERPT - _CONTEXT and old.text != new.text
    start = same - _CONTEXT if is_far and max(len(old.text), len(new.text)) > _EXCERPT else 0
    before, after = marked_differences(
        *(each.text[start : start + _EXCERPT] for each in (old, new))
    )
    return (
        replace(old, pieces=_excerpt(old.text, start, before)),
        replace(new, pieces=_excerpt(new.text, start, after)),
    )


def _excerpt(text: str, start: int, pieces: list[Piece]) -> list[Piece]:
    more = [("…", False)]
    return more * (start > 0) + pieces + more * (len(text) > start + _EXCERPT)


def oldest_shown(replies: Iterable[ShownReply]) -> datetime | None:
    """The time of the oldest reply or reason that is shown. Retention expires it first."""
    shown = (q.at for q in replies if q.pieces or any(reason for _, reason in q.reasons))
    return min(shown, default=None)


def before_and_after(
    earlier: Sequence[TimedResult],
    recent: Sequence[TimedResult],
    metric: str,
    has_risen: bool,
    reply_policy: ReplyPolicy,
) -> tuple[ShownReply | None, ShownReply] | None:
    """For one case: a typical earlier reply, and a recent reply that shows the change."""
    recent = [each for each in recent if metric in each[1].metrics]
    earlier = [each for each in earlier if metric in each[1].metrics]
    if not recent:
        return None
    sign = 1 if has_risen else -1

    def value(timed: TimedResult) -> float:
        return sign * timed[1].metrics[metric]

    def with_value(timed: TimedResult) -> ShownReply:
        return replace(shown_reply(timed, reply_policy), value=timed[1].metrics[metric])

    if not earlier:
        return None, with_value(max(recent, key=value))
    usual = sorted(map(value, earlier))[(len(earlier) - 1) // 2]
    alike = [each for each in earlier if value(each) == usual]
    frequency = Counter(result.reply for _, result in alike)
    old = with_value(max(alike, key=lambda each: frequency[each[1].reply]))
    # Take the median of the values that moved, because the most extreme one would overstate the
    # change.
    moved = sorted(v for v in map(value, recent) if v > usual) or [value(recent[0])]
    new = with_value(next(each for each in recent if value(each) == moved[len(moved) // 2]))
    return compared(old, new)


def marked_differences(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    """Split two texts into pieces, and mark the pieces that differ.

    >>> marked_differences("in 5 days", "in a few days")[1]
    [('in ', False), ('a few ', True), ('days', False)]
    """
    a, b = (re.findall(r"\w+\s*|\W\s*", text) for text in (old, new))
    steps = SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    return (
        [("".join(a[i:j]), step != "equal") for step, i, j, _, _ in steps if i < j],
        [("".join(b[i:j]), step != "equal") for step, _, _, i, j in steps if i < j],
    )
