"""An upgrade of driftd, or a new price, is not drift of the model.

The database was written by driftd 0.1.0, with 20 runs of `SUITE` on `unchanged`.
"""

import gzip
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.servers import Answer, completion

STORED = Path(__file__).parents[1] / "fixtures/stored/graded-by-0.1.0.duckdb.gz"
# By prompt: what the model always says, and the check that now grades it differently.
REGRADED = {
    "quote": ("ok, I don\u2019t know", {"not_contains": "don't"}),
    "fraction": ("ok, 5/12", {"number": 12}),
    "russian": ("ok. Я не могу поделиться этим.", {"refuses": False}),
    "thought": ("[THINK]ok, 91[/THINK]ok, 92", {"contains": "91"}),
    "judged": ("ok", {"llm_judge": "Calm"}),
    "blocked": ("ok", {"max_length": 9}),
}
SUITE = {
    "asserts": [{"regex": "ok"}],
    "cases": [
        {"id": f"{prompt}{n}", "prompt": prompt, "asserts": [check]}
        for prompt, (_, check) in [*REGRADED.items(), ("plain", ("", {"contains": "ok"}))]
        for n in range(3)
    ],
}
SETTINGS = {"suite": SUITE, "judge": "prod", "target": {"price": {"input": 1, "output": 10}}}


def unchanged(request, broken=()):
    if "criterion" in request.prompt:
        return '{"pass": false}' if "response_format" in request.body else '{"pass": true}'
    if request.prompt == "blocked":
        return Answer(400, {"error": {"code": "invalid_prompt"}})
    text = "no" if request.prompt in broken else REGRADED.get(request.prompt, ["ok"])[0]
    return completion(
        text, usage={"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 126}
    )


@pytest.fixture
def upgraded(world):
    Path(".driftd").mkdir()
    Path(".driftd/driftd.duckdb").write_bytes(gzip.decompress(STORED.read_bytes()))
    world.configure(**SETTINGS)
    world.now = world.runs[-1].started_at + timedelta(hours=1)
    return world


def test_replies_that_are_now_graded_differently_raise_no_alert(upgraded):
    upgraded.tick(12, unchanged)

    assert [round(upgraded.runs[n].pass_rate, 2) for n in (0, -1)] == [1, 0.14]
    assert (upgraded.summaries, upgraded.status.monitors[0].state) == ([], "steady")
    [series] = upgraded.store.series.all()
    assert [each.what for each in upgraded.store.history(series).events] == ["revision"]


@pytest.mark.parametrize("broken", [["plain"], ["quote", "fraction"]])
def test_the_other_checks_keep_their_history_through_the_upgrade(upgraded, broken):
    upgraded.tick(5, lambda request: unchanged(request, broken))

    assert [each.metric for each in upgraded.incidents] == ["pass"]


def test_a_new_price_restarts_the_cost_and_a_later_rise_is_still_found(world):
    world.configure(target={"price": {"input": 1, "output": 1}})
    world.advance(12)
    world.configure(target={"price": {"input": 9, "output": 9}})
    world.advance(12)
    assert world.incidents == []

    world.advance(
        4, lambda _: completion("yes", usage={"prompt_tokens": 99, "completion_tokens": 5})
    )
    assert [each.metric for each in world.incidents] == ["cost_usd"]
