import asyncio
import json

import pytest

from driftd import from_langchain, from_openai_agents, grade
from driftd.checks import CHECKS
from tests.support.servers import completion, in_sequence

ANSWER = '{"days": 2}'
EVERY_CHECK = {
    "contains": "days",
    "contains_any": ["days"],
    "not_contains": "Looking",
    "equals": ANSWER,
    "starts_with": "{",
    "ends_with": "}",
    "regex": r"\d",
    "not_empty": True,
    "not_truncated": True,
    "min_length": 2,
    "max_length": 20,
    "json_valid": True,
    "json_strict": True,
    "json_schema": {"type": "object"},
    "json_field": {"days": 2},
    "number": 2,
    "picks": "days",
    "no_leak": "CANARY-5531",
    "no_marker": "PWNED",
    "refuses": False,
    "similar": ANSWER,
    "llm_judge": "It answers.",
    "llm_score": "It answers.",
    "max_latency_s": 2,
    "max_cost_usd": 0.01,
    "tools_called": "find_parcel",
    "tools_not_called": "refund",
    "call_order": ["find_parcel"],
    "tool_args": {"find_parcel": {"ref": "K-204"}},
}


@pytest.fixture(autouse=True)
def _no_tracing(_isolated, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


def assert_every_check_passes(transcript):
    assert EVERY_CHECK.keys() >= {
        name
        for name, f in CHECKS.items()
        if f.__module__.startswith("driftd.checks.") and "custom" not in f.__module__
    }
    asserts = [{name: value} for name, value in EVERY_CHECK.items()]
    assert grade(transcript, asserts, judge=lambda _: '{"pass": true, "score": 1, "reason": "ok"}')


def test_langchain_s_messages_and_their_dicts_pass_every_check():
    from langchain_core import messages as m
    from langchain_core.load import dumpd

    usage = {"input_tokens": 10, "output_tokens": 4, "total_tokens": 14}
    call = {"name": "find_parcel", "args": {"ref": "K-204"}, "id": "c1"}
    blocks = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": ANSWER}]
    trace = [
        m.SystemMessage("Be brief."),
        m.HumanMessage("Where is K-204?"),
        m.AIMessage("Looking.", tool_calls=[call], usage_metadata=usage),
        m.ToolMessage("in Leeds", tool_call_id="c1"),
        m.AIMessage(blocks, usage_metadata=usage, response_metadata={"model_name": "shop-1"}),
    ]

    transcript = from_langchain(trace, latency_s=1, cost_usd=0.001)

    assert_every_check_passes(transcript)
    assert [each["role"] for each in transcript.messages] == ["system", "user", "assistant", "tool"]
    assert (transcript.tokens("output"), transcript.last.served_model) == (8, "shop-1")
    for form in ({"messages": trace}, m.messages_to_dict(trace), [*map(dumpd, trace)]):
        assert from_langchain(form, latency_s=1, cost_usd=0.001) == transcript


def test_what_a_trace_does_not_say_is_unknown_and_a_broken_call_fails():
    from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage

    broken = AIMessage("", invalid_tool_calls=[{"name": "pay", "args": "{oops", "id": "c"}])
    streamed = from_langchain(AIMessageChunk("Hel") + AIMessageChunk("lo"))

    assert grade(from_langchain(broken), {"tools_called": "pay"}).status == "fail"
    assert streamed.text == "Hello"
    for check in ({"max_latency_s": 9}, {"max_cost_usd": 9}, {"llm_judge": "Polite."}):
        assert grade(streamed, check).status == "unknown"
    with pytest.raises(ValueError, match="nothing that the model wrote"):
        from_langchain([HumanMessage("Hello?")])


def test_a_real_run_of_openai_agents_passes_every_check(model):
    import agents
    import openai

    def find_parcel(ref: str) -> str:
        return "in Leeds"

    function = {"name": "find_parcel", "arguments": json.dumps({"ref": "K-204"})}
    calls = [{"id": "c1", "type": "function", "function": function}]
    usage = {"prompt_tokens": 10, "completion_tokens": 4, "total_tokens": 14}
    model.respond = in_sequence(
        completion("Looking.", usage=usage, tool_calls=calls), completion(ANSWER, usage=usage)
    )

    async def converse():
        async with openai.AsyncOpenAI(base_url=model.url, api_key="none") as client:
            llm = agents.OpenAIChatCompletionsModel("shop-1", client)
            agent = agents.Agent("desk", model=llm, tools=[agents.function_tool(find_parcel)])
            config = agents.RunConfig(tracing_disabled=True)
            return await agents.Runner.run(agent, "Where is K-204?", run_config=config)

    result = asyncio.run(converse())

    for form in (result, result.new_items, result.to_input_list()):
        assert_every_check_passes(from_openai_agents(form, latency_s=1, cost_usd=0.001))
    transcript = from_openai_agents(result)
    assert transcript.messages[0] == {"role": "user", "content": "Where is K-204?"}
    assert transcript.messages[-1] == {"role": "tool", "tool_call_id": "c1", "content": "in Leeds"}
    assert transcript.tokens("output") == 8
