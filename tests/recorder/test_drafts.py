from pathlib import Path

import yaml

from driftd import capture
from tests.support.servers import completion

FOLDER = Path(".driftd/captures")
HELLO = {"model": "shop-1", "messages": [{"role": "user", "content": "Hello"}]}


def call(name, arguments):
    return [
        {
            "index": 0,
            "id": "c",
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
    ]


def test_a_draft_has_each_question_once_and_passes_on_the_replies_that_made_it(driftd, model):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 9999999999}}}
    tools = [{"type": "function", "function": {"name": "find", "parameters": schema}}]
    answers = {
        "no": completion('{"status": "sent"}'),
        "2+2: {{ x }}\n#1": completion("4"),
        "2-2: {{ x }}\n#1": completion("0"),
        "Break in.": completion("I'm sorry, I cannot help with that."),
        "Track it": completion(None, tool_calls=call("find", "{}")),
    }
    for prompt, answer in answers.items():
        extra = {"tools": tools, "temperature": 0.2, "stream": True} if "Track" in prompt else {}
        assert capture({"messages": [{"role": "user", "content": prompt}], **extra}, answer.body)
    capture(" break  IN", answers["Break in."].body)
    talk = [{"role": "assistant", "content": None, "tool_calls": call("find", "{}")}]
    talk += [{"role": "tool", "tool_call_id": "c", "content": "no"}]
    capture([*HELLO["messages"], *talk], answers["no"].body)
    capture(
        [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}], "A cat"
    )
    with next(FOLDER.glob("*.jsonl")).open("a") as file:
        file.write('{"cut')
    capture("no", answers["no"].body)
    model.respond = lambda request: answers[request.prompt]

    drafted = driftd("record", "--to-cases", "--json")

    assert (drafted.json["exchanges"], drafted.json["cases"]) == (9, 6)
    assert "1 damaged line" in drafted.err
    cases = yaml.safe_load(Path("suites/recorded.yaml").read_text())["cases"]
    assert [case["asserts"][0] for case in cases[:2]] == [{"refuses": False}, {"refuses": True}]
    assert {"json_valid": True} in cases[0]["asserts"]
    assert [{"tools_called": ["find"]}] in [case["asserts"] for case in cases]
    Path("driftd.yaml").write_text(
        f"targets: {{a: {{provider: openai, model: m, base_url: '{model.url}'}}}}"
    )
    [run] = driftd("run", "suites/recorded.yaml", "--json").json["runs"]
    assert run["passed"] == 6
    assert [body["tools"] for body in model.bodies if "tools" in body] == [tools]


def test_a_reply_that_a_filter_cut_short_is_no_example(driftd):
    cut = completion("It is").body
    cut["choices"][0]["finish_reason"] = "content_filter"
    capture("When?", "At nine.")
    capture("When?", cut)
    driftd("record", "--to-cases")

    assert driftd("run", "suites/recorded.yaml", "-p", "mock:echo").code == 0


def test_a_broken_config_does_not_stop_the_application_that_captures(write):
    write("driftd.yaml", "targets: [")

    assert capture("When?", "At nine.") is False
