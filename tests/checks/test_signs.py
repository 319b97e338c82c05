import pytest

from driftd.checks import unprompted_scripts
from driftd.checks.signs import signs_of
from driftd.core import Reply, ToolCall, Transcript
from tests.support.servers import completion
from tests.support.world import yes_suite


def transcript(reply, prompt="Hello"):
    return Transcript(({"role": "user", "content": prompt},), (reply,))


@pytest.mark.parametrize(
    ("reply", "signs"),
    [
        (Reply("Fine."), set()),
        (Reply(" "), {"empty"}),
        (Reply("", ending="blocked"), {"blocked"}),
        (Reply("", "It might be", ending="truncated"), {"empty", "truncated"}),
        (Reply("```json\n{}\n```"), {"fenced"}),
        (Reply("", tool_calls=(ToolCall("stock"),)), {"tool_calls"}),
        (
            Reply("", tool_calls=(ToolCall("stock", '{"sku":'),)),
            {"tool_calls", "malformed_arguments"},
        ),
        (Reply("No.", ending="refused"), {"refused"}),
    ],
)
def test_signs(reply, signs):
    found = signs_of(transcript(reply))

    assert found.pop("reply_length", 0) == len(transcript(reply).text.strip())
    assert {name for name, value in found.items() if value} == signs


@pytest.mark.parametrize(
    ("prompt", "text", "scripts"),
    [
        ("Hello", "Café №1, 5 µm 👍 \u2139", ()),
        ("Hello", "Hello สวัสดี 世界", ("CJK", "THAI")),
        ("天気は", "カサ", ()),
        ("Привет", "Hello", ("LATIN",)),
    ],
)
def test_scripts_that_the_input_does_not_use(prompt, text, scripts):
    assert unprompted_scripts(transcript(Reply(text), prompt)) == scripts


def test_stray_characters_alert_though_the_pass_rate_is_unchanged(world):
    def usual(request):
        return "yes, 世界" if request.prompt == "0" else "yes"

    suite = yes_suite()
    for case in suite["cases"]:
        case["asserts"] = [{"contains": "yes"}]
    world.configure(suite=suite)
    world.advance(20, usual)
    world.advance(4, lambda request: "yes สวัสดี" if request.prompt in "123" else usual(request))

    assert [
        (each.metric, {case.name for case in each.opening.cases}) for each in world.incidents
    ] == [("new_script", {"q1", "q2", "q3"})]


def test_empty_replies_alert_once_and_show_as_empty(world):
    world.configure()
    world.advance(9, lambda _: "yes")
    world.advance(3, lambda _: completion(None))
    [alert] = world.hook.bodies

    assert [each["metric"] for each in alert["incidents"]] == ["pass", "empty"]
