"""The vendors' own clients, through the recorder, whole and streamed."""

import json
import threading
from pathlib import Path
from queue import SimpleQueue

import anthropic
import openai
import pytest

from driftd.core import ToolCall, system_clock
from driftd.providers import read_any_reply
from driftd.recorder import CaptureLog, Proxy
from tests.support.servers import Answer
from tests.support.vendors import message, response, said

SCHEMA = {"type": "object"}
CALL = {"type": "tool_use", "id": "2", "name": "refund", "input": {"order": 7}}


@pytest.fixture
def recorded(model):
    """Gives the proxy's address, and a function that waits for the exchange."""
    captures, done = CaptureLog(Path("captures"), system_clock), SimpleQueue()
    with Proxy(model.url + "/v1", 0, captures, done.put) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield proxy.origin, lambda: done.get(timeout=30) and next(captures.read())
        proxy.shutdown()


def stream(*events):
    text = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return Answer(body=text, headers={"Content-Type": "text/event-stream"})


def assert_is_the_conversation(exchange):
    assert [(each["role"], each["content"]) for each in exchange.messages] == [
        ("system", "Be brief."), ("user", "I am [email]."), ("assistant", ""), ("tool", "shipped")
    ]  # fmt: skip
    assert exchange.messages[2]["tool_calls"][0]["function"]["name"] == "look_up"
    assert exchange.tools == [
        {"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}
    ]
    assert (exchange.reply, exchange.params) == ("Done.", {"max_tokens": 50})
    assert [(call.name, call.parsed) for call in exchange.tool_calls] == [("refund", {"order": 7})]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_responses_are_recorded(model, recorded, is_streamed):
    call = {"type": "function_call", "call_id": "2", "name": "refund", "arguments": '{"order": 7}'}
    whole = response(said("Done."), call)
    ended = stream({"type": "response.completed", "response": whole.body})
    model.respond = lambda _: ended if is_streamed else whole
    answer = openai.OpenAI(base_url=recorded[0] + "/v1", api_key="unused").responses.create(
        model="gpt-6-luna",
        instructions="Be brief.",
        input=[
            {"role": "user", "content": [{"type": "input_text", "text": "I am jo@example.com."}]},
            {"type": "function_call", "call_id": "1", "name": "look_up", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": "shipped"},
        ],
        tools=[{"type": "function", "name": "refund", "parameters": SCHEMA}],
        max_output_tokens=50,
        stream=is_streamed,
    )

    assert list(answer)
    assert_is_the_conversation(recorded[1]())


@pytest.mark.parametrize("is_streamed", [False, True])
def test_anthropic_s_messages_are_recorded(model, recorded, is_streamed):
    def delta(index, **piece):
        return {"type": "content_block_delta", "index": index, "delta": piece}

    events = stream(
        {"type": "message_start", "message": message(stop=None).body},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(delta(0, type="text_delta", text=piece) for piece in ("Do", "ne.")),
        {"type": "content_block_start", "index": 1, "content_block": CALL | {"input": {}}},
        *(delta(1, type="input_json_delta", partial_json=each) for each in ('{"order"', ": 7}")),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"output_tokens": 3},
        },
    )
    model.respond = lambda _: events if is_streamed else message("Done.", CALL)
    result = {"type": "tool_result", "tool_use_id": "1", "content": "shipped"}
    answer = anthropic.Anthropic(base_url=recorded[0], api_key="unused").messages.create(
        model="claude-haiku-5-5",
        system="Be brief.",
        messages=[
            {"role": "user", "content": "I am jo@example.com."},
            {"role": "assistant", "content": [CALL | {"id": "1", "name": "look_up"}]},
            {"role": "user", "content": [result]},
        ],
        tools=[{"name": "refund", "input_schema": SCHEMA}],
        max_tokens=50,
        stream=is_streamed,
    )

    assert list(answer)
    assert_is_the_conversation(recorded[1]())


@pytest.mark.parametrize("ids", [("x", "y"), (None, None), ("", "")])
@pytest.mark.parametrize("index", [{"index": 0}, {}])
def test_parallel_calls_that_share_an_index_stay_apart(ids, index):
    pieces = [
        {"id": ids[0], "function": {"name": "a", "arguments": '{"n"'}},
        {"function": {"arguments": ": 1}"}},
        {"id": ids[1], "function": {"name": "a", "arguments": '{"n": 2}'}},
    ]
    chunks = [
        {"choices": [{"delta": {"tool_calls": [index | each]}, "finish_reason": "tool_calls"}]}
        for each in pieces
    ]

    assert read_any_reply(chunks).tool_calls == (
        ToolCall("a", '{"n": 1}'),
        ToolCall("a", '{"n": 2}'),
    )
