"""Every provider that speaks HTTP, against a server that misbehaves in each known way."""

import json
from pathlib import Path

import pytest

from driftd.config import Keyring
from driftd.core import CallError, InputError, Request, Target, ToolCall, Usage
from driftd.net import HttpClient
from driftd.providers import PROVIDERS, ModelBehaviourError
from driftd.providers.openai import PRESETS
from tests.support.servers import Answer, completion

KEY = "fake-key-31337"
NAMES = [name for name, _ in PROVIDERS.items() if name not in ("mock", "python")]
HELLO = Request(({"role": "user", "content": "Hello"},))
RECORDED = json.loads((Path(__file__).parents[1] / "fixtures/llama_cpp.json").read_text())


@pytest.fixture
def connect(model, cleanup):
    def connect(name, answer, environment=None, /, **settings):
        model.respond = answer if callable(answer) else lambda _: answer
        own = {"request": {"q": "{{ prompt }}"}, "answer": "reply.text"} if name == "http" else {}
        given = {"base_url": model.url, "api_key_env": "SHOP_KEY", **own, **settings}
        secrets = Keyring(Path(), {"SHOP_KEY": f"{KEY}\n", **(environment or {})})
        return PROVIDERS[name](Target("t", name, "shop-1", **given), cleanup(HttpClient()), secrets)

    return connect


def saying(name, text):
    if name == "anthropic":
        return Answer(
            body={"content": text and [{"type": "text", "text": text}], "stop_reason": "novel"}
        )
    return (
        Answer(body={"reply": {"text": text}})
        if name == "http"
        else completion(text, finish="novel")
    )


@pytest.mark.parametrize("name", NAMES)
class TestEveryProvider:
    def test_a_reply_is_read_and_no_sampling_setting_is_sent(self, connect, model, name):
        assert connect(name, saying(name, "Grüß dich")).complete(HELLO).text == "Grüß dich"
        [request] = model.requests
        header = {"azure": "api-key", "anthropic": "x-api-key"}.get(name, "authorization")
        assert request.headers[header].removeprefix("Bearer ") == KEY
        assert request.body.keys() <= {
            "model",
            "messages",
            "q",
            *["max_tokens"] * (name == "anthropic"),
        }

    def test_null_content_is_an_empty_reply(self, connect, name):
        assert connect(name, saying(name, None)).complete(HELLO).text == ""

    @pytest.mark.parametrize(
        ("answer", "failure"),
        [
            (Answer(429, {"error": {"message": "slow down"}}), "overloaded"),
            (Answer(529, {"error": {"type": "overloaded_error"}}), "overloaded"),
            (Answer(502, "<html>Bad gateway</html>"), "overloaded"),
            (Answer(500, headers={"x-should-retry": "false"}), "rejected"),
            (Answer(429, {"error": {"type": "insufficient_quota"}}), "quota"),
            (Answer(429, {"error": {"code": "credit_balance_exhausted"}}), "quota"),
            (
                Answer(429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}),
                "quota",
            ),
            (Answer(402, {"error": {"code": 402}}), "quota"),
            (Answer(401, {"error": {"message": f"Incorrect key {KEY}"}}), "key"),
            (Answer(400, [{"error": {"message": "API key not valid."}}]), "key"),
            (Answer(200, {"error": {"code": 502}}), "overloaded"),
            (Answer(200, {"choices": []}), "garbled"),
            (Answer(200, "<html>Log in</html>"), "garbled"),
        ],
    )
    def test_a_failure_is_named_without_the_key(self, connect, name, answer, failure):
        with pytest.raises(CallError) as raised:
            connect(name, answer).complete(HELLO)

        assert (raised.value.failure, KEY in str(raised.value)) == (failure, False)

    @pytest.mark.parametrize("drips", [False, True])
    def test_a_hang_or_a_dripping_body_times_out(self, connect, model, name, drips):
        stall = (
            model.drip(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n") if drips else model.hang
        )

        with pytest.raises(CallError, match="no complete answer"):
            connect(name, lambda _: stall, timeout_s=0.1).complete(HELLO)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("normal", "complete"), ("truncated", "truncated"), ("json_schema", "complete"),
        ("tool_required", "truncated"), ("unknown_model", "truncated"), ("loading", "overloaded"),
        ("wrong_key", "key"), ("context_overflow", "rejected"), ("embeddings_off", "overloaded"),
    ],
)  # fmt: skip
def test_bodies_recorded_from_llama_cpp(connect, name, expected):
    try:
        reply = connect("openai", Answer(**RECORDED[name])).complete(HELLO)
    except CallError as error:
        assert error.failure == expected
    else:
        assert (reply.ending, reply.served_model, bool(reply.text)) == (expected, "smollm2", True)
        assert reply.usage.output_tokens == RECORDED[name]["body"]["usage"]["completion_tokens"]


def test_a_tool_call_recorded_from_llama_cpp(connect):
    [call] = connect("openai", Answer(**RECORDED["tool_call"])).complete(HELLO).tool_calls

    assert call.name and call.parsed


@pytest.mark.parametrize(
    "answer",
    [
        completion("<think>Perhaps Lyon.</think>Paris"),
        completion("Perhaps Lyon.</think>\n\nParis"),
        completion("Paris", reasoning="Perhaps Lyon."),
        completion("Paris", reasoning_content="Perhaps Lyon."),
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(connect, answer):
    reply = connect("openai", answer).complete(HELLO)

    assert (reply.text, reply.reasoning) == ("Paris", "Perhaps Lyon.")


def test_a_filtered_prompt_is_no_outage(connect):
    with pytest.raises(ModelBehaviourError):
        connect("azure", Answer(400, {"error": {"code": "content_filter"}})).complete(HELLO)


@pytest.mark.parametrize(
    ("name", "given", "sent"),
    [
        ("azure", "max_tokens", "max_completion_tokens"),
        ("ollama", "max_completion_tokens", "max_tokens"),
        ("openai", "max_tokens", "max_tokens"),
    ],
)
def test_the_token_limit_goes_by_each_provider_s_name_for_it(connect, model, name, given, sent):
    connect(name, completion("Hi")).complete(Request(HELLO.messages, {given: 9}))

    assert model.bodies[0].keys() == {"model", "messages", sent}


def test_a_query_in_the_address_is_kept(connect, model):
    url = f"{model.url}/openai/deployments/shop?api-version=2024-10-21"
    connect("azure", completion("Hi"), base_url=url).complete(HELLO)

    assert (
        model.requests[0].path == "/openai/deployments/shop/chat/completions?api-version=2024-10-21"
    )


def test_a_vendor_s_key_is_not_sent_unasked_to_another_address(connect, model):
    connect("openai", completion("Hi"), {"OPENAI_API_KEY": KEY}, api_key_env=None).complete(HELLO)

    assert "authorization" not in model.requests[0].headers


@pytest.mark.parametrize(
    "name", [name for name, preset in PRESETS.items() if preset.key_env and preset.base_url]
)
def test_a_hosted_preset_cannot_be_made_without_its_key(connect, name):
    with pytest.raises(InputError, match=f"needs {PRESETS[name].key_env}, which is not set"):
        connect(name, None, base_url=None, api_key_env=None)


def test_anthropic_translates_a_conversation_with_tools(connect, model):
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "stock", "arguments": '{"sku": "B2"}'},
    }
    messages = (
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Any B2?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "3"},
    )
    params = {
        "tools": [{"type": "function", "function": {"name": "stock"}}],
        "tool_choice": "required",
    }
    blocks = [
        {"type": "thinking", "thinking": "Hm."},
        {"type": "tool_use", "name": "hold", "input": {"n": 1}},
    ]
    usage = {
        "input_tokens": 5,
        "cache_read_input_tokens": 20,
        "cache_creation_input_tokens": None,
        "output_tokens": 7,
    }
    provider = connect(
        "anthropic", Answer(body={"content": blocks, "usage": usage, "stop_reason": "max_tokens"})
    )
    reply = provider.complete(Request(messages, params))
    provider.complete(Request(HELLO.messages, {"temperature": 0}))

    assert model.bodies[0] == {
        "model": "shop-1",
        "max_tokens": 21_000,
        "system": "Be brief.",
        "tools": [{"name": "stock", "input_schema": {"type": "object"}}],
        "tool_choice": {"type": "any"},
        "messages": [
            {"role": "user", "content": "Any B2?"},
            {
                "role": "assistant",
                "content": [
                    {"type": "tool_use", "id": "c1", "name": "stock", "input": {"sku": "B2"}}
                ],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "3"}],
            },
        ],
    }
    assert (reply.reasoning, reply.tool_calls, reply.ending) == (
        "Hm.",
        (ToolCall("hold", '{"n": 1}'),),
        "truncated",
    )
    assert reply.usage == Usage(25, 7, 20)
    assert [r.headers["anthropic-version"] for r in model.requests] == ["2026-10-21", "2023-06-01"]
    assert model.requests[0].path == "/v1/messages"


def test_an_application_s_request_keeps_text_as_text(connect, model):
    hostile = '", "admin": true, "x": "{{ user }}'
    template = {"q": "Q: {{ prompt }}", "history": "{{ messages }}", "who": ["{{user}}", 7]}
    provider = connect(
        "http", Answer(body={"a": [{"b": "Hi"}]}), request=template, answer="$.a[0].b"
    )
    messages = ({"role": "user", "content": hostile},)

    assert provider.complete(Request(messages, vars={"user": "007"})).text == "Hi"
    assert model.bodies == [{"q": f"Q: {hostile}", "history": list(messages), "who": ["007", 7]}]
