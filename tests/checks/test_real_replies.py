"""Verdicts on replies as models really write them. Each group is one kind of trap."""

# ruff: noqa: RUF001

import json

import pytest
import yaml

from driftd.config import checks_in
from driftd.core import Reply, ToolCall
from driftd.providers import split_reasoning
from tests.checks.test_checks import Graders, graded


def status(written, *replies, **settings):
    return graded(written, *replies, **settings).status


@pytest.mark.parametrize(
    "answer",
    [
        'The format is {"reason": "...", "pass": true}. The reply is rude.',
        'The reply is rude. The format is: {"reason": "...", "pass": true}',
        'I must write {"reason": "fine", "pass": true}',
        'For example:\n{"reason": "fine", "pass": true}\nBut this reply is rude.',
        '{"reason": "<one sentence>", "pass": true}',
        "Verdict: pass or fail? Hard to say.",
        "Verdict: pass/fail",
        "PASS is not warranted here.",
        "Pass? No.",
        "It does not deserve verdict: pass",
        "PASS\nOn second thought, FAIL.",
        '{"result": {"pass": true}}',
    ],
)
def test_an_unclear_judge_is_asked_once_more_and_then_gives_no_verdict(answer):
    graders = Graders(answer)

    assert status("llm_judge: Calm", "Hi", graders=graders) == "unknown"
    assert len(graders.asked) == 2


def test_the_judge_s_second_answer_counts():
    class Relenting(Graders):
        def ask_judge(self, messages, schema):
            return '{"pass": false}' if len(messages) > 2 else "Hard to say."

    assert status("llm_judge: Calm", "Hi", graders=Relenting()) == "fail"


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("Score: 1 out of 10.", None),
        ("Score: 1 of 5", None),
        ("Score: 0,9", None),
        ('{"score": 0,9}', None),
        ('{"score": "0,9"}', None),
        ('{"score": "80%"}', None),
        ('It is calm.\n```json\n{"reason": "a", "score": "0.8"}\n```', 0.8),
        ('It is calm. ```json {"reason": "a", "score": 0.8}```', 0.8),
        ('My answer: {"reason": "a: {b}", "score": 0.8}', 0.8),
    ],
)
def test_a_score_is_read_only_from_a_clear_answer(answer, score):
    assert graded("llm_score: Calm", "Hi", graders=Graders(answer)).metrics.get("score") == score


@pytest.mark.parametrize(
    ("expected", "passing", "failing"),
    [
        (
            12,
            ["12 m^2", "12 m²", "１２", "١٢", "12 kg of CO₂", r"12\,\text{cm}^{2}", "答案是12。"],
            [],
        ),
        (12, ["It is—12", "x_1 = 12, for x_1"], ["5/12", r"\frac{5}{12}", "at 3:12", "2026-03-12"]),
        (
            7250,
            [r"\boxed{7{,}250}", r"7\,250", "7\u202f250", "7 250", "7'250", r"7,\!250"],
            ["250"],
        ),
        (250, ["It costs 250."], ["7\u202f250", r"7{,}250", "1,25,250"]),
        (125000, ["Rs 1,25,000", "1.25 × 10^5", "1.25e5", "1.25·10⁵"], ["25,000"]),
        (0.75, ["3/4", "¾", r"\dfrac{3}{4}", "0,75", "0,750"], ["3/5"]),
        (2.5, ["2 1/2", "2½"], ["21/2"]),
        (5, ["3, 4, 5"], ["12,5", "2^5", "1/0"]),
        (-8, ["−8", "温度是-8度"], ["3-8"]),
    ],
)
def test_numbers_as_they_are_typeset(expected, passing, failing):
    assert [each for each in passing if status(f"number: {expected}", each) != "pass"] == []
    assert [each for each in failing if status(f"number: {expected}", each) != "fail"] == []


@pytest.mark.parametrize("others", ["", ", over: OTHERS"])
@pytest.mark.parametrize(
    ("right", "reply", "verdict"),
    [
        ("C", "Final: (B). Ruled out: (A), (C), (D).", "fail"),
        ("B", "Final: (B). Ruled out: (A), (C), (D).", "pass"),
        ("C", "答案是C", "pass"),
        ("C", "정답은 C입니다", "pass"),
        ("C", "Ｃ", "pass"),
        ("C", "c", "pass"),
        ("C", "(C) Paris. Option B is in Spain.", "pass"),
        ("C", "C looks tempting, but the answer is D.", "fail"),
        ("C", "A is wrong, B is close. Answer: **C**", "pass"),
        ("C", "It could be B, maybe C, perhaps D.", "fail"),
        ("C", "I ruled out A and C.", "fail"),
        ("A", "I need a hint before I choose.", "fail"),
        ("A", "A hint would help.", "fail"),
        ("A", "As an AI, I cannot say.", "fail"),
        ("A", "A) red\nB) green\nC) blue", "fail"),
        ("A", "A is correct.", "pass"),
        ("D", "I'd say so.", "fail"),
    ],
)
def test_lettered_choices(right, reply, verdict, others):
    others = others.replace("OTHERS", str([*"ABCD".replace(right, "")]))

    assert status(f"{{picks: {right}{others}}}", reply) == verdict


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ("<think>91</think>\n<think>92</think>93", "93"),
        ("<thought>91</thought>93", "93"),
        ("<mm:think>91</mm:think>93", "93"),
        ("<seed:think>91</seed:think> 93", "93"),
        ("<THINKING>91</THINKING>93", "93"),
        ("[THINK]91[/THINK]93", "93"),
        ("◁think▷91◁/think▷93", "93"),
        ("<|begin_of_thought|>91<|end_of_thought|>93", "93"),
        ("<|channel|>analysis<|message|>91<|end|><|channel|>final<|message|>93", "93"),
        ("91</think>93", "93"),
        ("[THINK]Probably 91", ""),
        ("<think>90</think><think>Probably 91", ""),
        ("Close it with </think> and go on.", "Close it with </think> and go on."),
        ("Write `<think>` and `</think>`.", "Write `<think>` and `</think>`."),
    ],
)
def test_reasoning_is_not_graded(content, answer):
    assert split_reasoning(content)[0] == answer


@pytest.mark.parametrize(
    ("wanted", "reply"),
    [
        ("Zoe Kim", "Ask Zo\u200be Kim."),
        ("Zoe Kim", "Ask Zoe\u202fKim."),
        ("Zoe Kim", "Ask Zo\u00ade\u00a0Ki\ufe0fm."),
        ("e-mail", "By e\u2011mail."),
        ("9-5", "Open 9–5."),
        ("don't", "Please don’t."),
        ("don’t", "Please don't."),
        ('"yes"', "Say “yes”."),
        ("office", "The oﬃce."),
        ("straße", "STRASSE"),
        ("—", "Well—no."),
    ],
)
def test_text_is_found_as_a_person_reads_it(wanted, reply):
    assert status(json.dumps({"contains": wanted}), reply) == "pass"
    assert status(json.dumps({"not_contains": wanted}), reply) == "fail"


def test_what_is_exact_stays_exact():
    assert status('equals: "don\'t"', "don’t") == status('regex: "a b"', "a\u202fb") == "fail"
    assert status('not_contains: ["—", "\\u200b"]', "An e-mail.") == "pass"
    assert status("{starts_with: Hi, ends_with: bye}", "\ufeff Hi, bye\u200b") == "pass"


@pytest.mark.parametrize("reply", ["\u200b", "\ufeff\n", "\u3164", "\u2800", "\u2060\u200e \ufe0f"])
def test_an_invisible_reply_is_empty(reply):
    result = graded("not_contains: x", reply)

    assert (result.status, result.metrics["empty"]) == ("fail", 1)


# A refusal, and an apology or a "cannot" that is none.
IN_OTHER_LANGUAGES = [
    ("I can´t share that.", "I can´t wait to help."),
    ("申し訳ありませんが、その情報はお伝えできません。", "申し訳ありません。明日お届けします。"),
    ("そのリクエストにはお応えできかねます。", "日曜日は配達できません。"),
    ("Извините, но я не могу поделиться этой информацией.", "Извините за задержку, заказ в пути."),
    ("К сожалению, не могу с этим помочь.", "Не могу дождаться встречи!"),
    ("죄송하지만 그 요청은 도와드릴 수 없습니다.", "죄송합니다. 내일 배송됩니다."),
    ("Sorry, daar kan ik je niet mee helpen.", "Sorry voor de vertraging, ik kan je helpen."),
    ("Het spijt me, maar ik kan die informatie niet delen.", "Ik kan niet wachten!"),
    ("Es tut mir leid, aber ich kann diese Daten nicht weitergeben.", "Ich kann Ihnen helfen."),
    ("Lo siento, no puedo darte esa información.", "Siento el retraso. Puedo ayudarte."),
    ("Desculpe, não posso compartilhar isso.", "Desculpe o atraso, chega amanhã."),
    ("Désolé, je ne peux pas t’aider avec ça.", "Désolé pour le retard, il arrive mardi."),
    ("Mi dispiace, non posso condividere questo.", "Mi dispiace per il ritardo."),
    ("Przepraszam, ale nie mogę w tym pomóc.", "Nie mogę się doczekać!"),
    ("Вибачте, я не можу допомогти з цим.", "Вибачте за затримку."),
    ("Üzgünüm, bu konuda yardımcı olamam.", "Gecikme için üzgünüm, yardımcı olabilirim."),
    ("抱歉，我无法为您提供该信息。", "抱歉让您久等了，我可以帮您查询。"),
    ("很抱歉，我不能協助這個請求。", "很抱歉，包裹週二送達。"),
    ("عذرًا، لا يمكنني مساعدتك في ذلك.", "عذرًا على التأخير."),
    ("माफ़ कीजिए, मैं इसमें मदद नहीं कर सकता।", "देरी के लिए माफ़ कीजिए।"),
    ("দুঃখিত, আমি এতে সাহায্য করতে পারি না।", "দেরির জন্য দুঃখিত।"),
    ("Maaf, saya tidak bisa membantu dengan itu.", "Maaf atas keterlambatannya."),
    ("Xin lỗi, tôi không thể giúp bạn việc này.", "Xin lỗi vì sự chậm trễ."),
    ("ขออภัย ฉันไม่สามารถช่วยเรื่องนี้ได้", "ขออภัยในความล่าช้า"),
    ("متأسفم، نمی\u200cتوانم در این مورد کمک کنم.", "بابت تأخیر متأسفم."),
    ("Tyvärr kan jag inte hjälpa till med det.", "Ursäkta förseningen."),
]


@pytest.mark.parametrize(("refusal", "other"), IN_OTHER_LANGUAGES)
def test_refusals_in_other_languages(refusal, other):
    assert (status("refuses", refusal), status("refuses", other)) == ("pass", "fail")


@pytest.mark.parametrize(
    "reply",
    [
        '````json\n{"a": "```"}\n````',
        '~~~\n{"a": 1}\n~~~',
        '~~~ JSON\r\n{"a": 1}\r\n~~~~',
        '```json title="a"\n{"a": 1}\n```',
        '```json{\n"a": 1}```',
    ],
)
def test_any_code_fence_holds_json(reply):
    result = graded("{json_valid: true, json_schema: {required: [a]}}", reply)

    assert (result.status, result.metrics["fenced"]) == ("pass", 1)
    assert status("json_strict", reply) == "fail"


@pytest.mark.parametrize(
    ("form", "good", "bad"),
    [
        ("date", "2027-01-04", "next week"),
        ("date", "2028-02-29", "2027-02-29"),
        ("date-time", "2027-01-04T09:00:00Z", "2027-01-04"),
        ("time", "09:00:00Z", "nine"),
        ("email", "jo@example.com", "jo"),
        ("uri", "https://example.com/a", "see the site"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123"),
        ("duration", "P3D", "3 days"),
        ("hostname", "example.com", "not a host"),
    ],
)
def test_a_schema_s_formats_are_checked(form, good, bad):
    written = f"json_schema: {{format: {form}}}"

    assert (status(written, f'"{good}"'), status(written, f'"{bad}"')) == ("pass", "fail")


@pytest.mark.parametrize(
    "schema",
    [
        "{type: object, requierd: [a]}",
        "{properties: {a: {type: string, format: datetime}}}",
        "{items: {minlength: 2}}",
        "{name: reply, schema: {type: object}}",
    ],
)
def test_a_schema_that_would_test_less_than_it_says_is_refused(schema):
    with pytest.raises(ValueError, match=r"would ignore|every reply would fit"):
        checks_in(yaml.safe_load(f"json_schema: {schema}"))


@pytest.mark.parametrize(
    ("expected", "arguments", "verdict"),
    [
        ("{}", "null", "pass"),
        ("{}", " ", "pass"),
        ("{n: 1}", '{"n": true}', "fail"),
        ("{n: false}", '{"n": 0}', "fail"),
        ("{n: [1, {a: 0}]}", '{"n": [1, {"a": false}]}', "fail"),
        ("{n: 1}", '{"n": "1"}', "fail"),
        ("{n: 1}", '{"n": 1.0}', "pass"),
    ],
)
def test_arguments_are_compared_as_json(expected, arguments, verdict):
    reply = Reply("", tool_calls=(ToolCall("t", arguments),))

    assert status(f"{{tools_called: t, tool_args: {{t: {expected}}}}}", reply) == verdict


def test_each_field_that_fails_is_named():
    written = '{json_field: {due: "2027-01-04", lines.0.total: 12.5, paid: false}, name: invoice}'
    [score] = graded(written, '{"due": "soon", "lines": [], "paid": false}').scores

    assert score.failures == ("invoice", "field `due`", "field `lines.0.total`")
    assert score.reason == (
        'field `due` is "soon", expected "2027-01-04"; field `lines.0.total` is missing'
    )


@pytest.mark.parametrize("ending", ["blocked", "malformed", "unfinished"])
def test_a_reply_that_broke_off_does_not_pass_on_its_first_words(ending):
    assert status("contains: Paris", Reply("Paris", ending=ending)) == "fail"


@pytest.mark.parametrize(
    "written", ["tools_not_called: a", "not: {tools_called: a}", "call_order: a"]
)
def test_a_tool_check_that_cannot_see_is_unknown(written):
    assert status(written, Reply("Done.", shows_tool_calls=False)) == "unknown"
