"""The page to which every case's name leads: its history, its prompt and its replies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftd.core import CONTROL, History, safety_category
from driftd.report.heatmap import HeatMap, HeatRow
from driftd.report.inputs import ReplyPolicy, SeriesInfo, Site, TimedResult
from driftd.report.rendering import render
from driftd.report.replies import ShownReply, compared, shown_reply

# These bound the page. Cases past the first limit are not on it, and replies past the second do
# not expand.
MOST_CASES = 250
_MOST_EXPANDED_CHARACTERS = 300_000


@dataclass(frozen=True)
class CaseStory:
    """One case. If it has failed, `replies` are an earlier pass and its last failure."""

    name: str
    tags: tuple[str, ...]
    row: HeatRow | None
    # The status of its last result, if results are stored.
    status: str | None
    replies: tuple[tuple[str, ShownReply], ...]

    @property
    def failure(self) -> ShownReply | None:
        return next((each for _, each in self.replies if each.status == "fail"), None)

    @property
    def prompt(self) -> str:
        return next((each.prompt for _, each in reversed(self.replies) if each.prompt), "")


def cases_to_show(series: SeriesInfo, history: History, named: Iterable[str]) -> list[str]:
    """The cases of incidents and those that pages name, and then those that failed most lately."""
    incidents = (*series.open_incidents, *series.incidents[::-1])
    names = [case.name for each in incidents[:5] for case in each.latest.cases] + [*named]
    seen, last_failed = history.observed("pass"), np.full(len(history.cases), -1)
    last_failed[seen.case[seen.value < 1]] = seen.run[seen.value < 1]
    names += [history.cases[case].id for case in np.argsort(-last_failed, kind="stable")]
    return list(dict.fromkeys(names))[:MOST_CASES]


def case_stories(
    names: Sequence[str],
    history: History,
    heat: HeatMap | None,
    examples: Sequence[TimedResult],
    policy: ReplyPolicy,
) -> list[CaseStory]:
    by_case = defaultdict(list)
    for each in examples:
        by_case[each[1].case].append(each)
    tags = {case.id: case.tags for case in history.cases}
    rows = {row.case: row for row in reversed(heat.rows)} if heat else {}
    return [
        CaseStory(
            name,
            tags.get(name, ()),
            rows.get(name),
            by_case[name][0][1].status if by_case[name] else None,
            _replies(by_case[name], policy),
        )
        for name in names
    ]


def _replies(own: Sequence[TimedResult], policy: ReplyPolicy) -> tuple[tuple[str, ShownReply], ...]:
    failure = next((each for each in own if each[1].status == "fail"), None)
    passes = [each for each in own if each[1].status == "pass"]
    # A case that began by failing has only later passes.
    earlier = [each for each in passes if failure and each[0] <= failure[0]]
    chosen = {"Earlier pass" if earlier else "Latest pass": next(iter(earlier or passes), None)}
    chosen["Latest failure"] = failure
    shown = {label: shown_reply(each, policy) for label, each in chosen.items() if each}
    if len(shown) == 2:
        shown = dict(zip(shown, compared(*shown.values()), strict=True))
    if own and own[0][1].status == "unknown":
        shown["Latest result"] = shown_reply(own[0], policy)
    return tuple(shown.items())


def cases_page(
    site: Site, series: SeriesInfo, stories: Sequence[CaseStory], heat: HeatMap | None, total: int
) -> str:
    groups: dict[str, list[CaseStory]] = defaultdict(list)
    room = _MOST_EXPANDED_CHARACTERS
    for story in sorted(stories, key=lambda each: (each.status != "fail", not each.failure)):
        room -= len(story.prompt) + sum(len(each.expanded) for _, each in story.replies)
        if room < 0:
            brief = tuple((k, replace(v, text="", prompt=v.prompt[:300])) for k, v in story.replies)
            story = replace(story, replies=brief)
        groups[safety_category(story.tags) or ""].append(story)
    ordered: Mapping[str, list[CaseStory]] = dict(sorted(groups.items()))
    return render(
        "cases",
        site=site,
        series=series,
        groups=ordered,
        heat=heat,
        total=total,
        shown=len(stories),
        control=CONTROL,
    )
