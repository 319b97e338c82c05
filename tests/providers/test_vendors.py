"""What today's vendors accept and answer, through `driftd run`."""

import json
import os
import ssl
import sys
from pathlib import Path

import pytest
import trustme

from driftd.core import Target, Usage
from driftd.providers import cost_usd
from tests.support.servers import Answer, completion, in_sequence
from tests.support.vendors import api_of, chat, error, message, response, said, validated
from tests.support.world import write_project

TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("look_up", "refund")
]
NEEDS_RESPONSES = error(400, "Function tools are not supported here. Use /v1/responses instead.")
SCHEMA = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.fixture
def project(model, write):
    def project(respond, *cases, **target):
        model.respond = respond if callable(respond) else lambda _: respond
        entry = {"provider": "openai", "model": "gpt-6-luna", "base_url": model.url, "retries": 0}
        monitor = {"suite": "s.yaml", "targets": ["t"], "schedule": "daily"}
        config = {"targets": {"t": entry | {"concurrency": 1} | target}, "monitors": {"m": monitor}}
        write("driftd.yaml", json.dumps(config | {"judge": "t"}))
        plain = {"prompt": "Hi", "asserts": ["not_empty"]}
        cases = [{"id": f"c{n}"} | plain | case for n, case in enumerate(cases or [{}])]
        write("s.yaml", json.dumps({"cases": cases}))

    return project


@pytest.fixture
def run(project, driftd):
    def run(*arguments, **target):
        project(*arguments, **target)
        results = driftd("run", "--json").json["runs"][0]["results"]
        return results[0] if len(results) == 1 else results

    return run


def unlisted(finish, **more):
    """An answer with a finish reason that OpenAI's own types do not have."""
    return Answer(body={"choices": [{"index": 0, "finish_reason": finish, **more}]})


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        (error(400, code="invalid_prompt"), {}),
        (error(400, code="cyber_policy"), {}),
        (error(400, code="content_filter"), {"provider": "azure"}),
        (chat("Once upon", "content_filter"), {}),
        (unlisted("content_filter: PROHIBITED_CONTENT"), {"provider": "gemini"}),
        (unlisted("content_filter: RECITATION"), {"provider": "gemini"}),
        (unlisted("error", native_finish_reason="SAFETY"), {"provider": "openrouter"}),
        (error(403, code=403, metadata={"error_type": "content_policy_violation"}), {}),
        (error(400, "Output blocked by content filtering policy"), {"provider": "anthropic"}),
        (response(incomplete_details={"reason": "content_filter"}), {"api": "responses"}),
        (response(error={"code": "bio_policy", "message": "No."}), {"api": "responses"}),
    ],
)
def test_a_filter_s_block_is_the_product_s_behaviour(run, answer, target):
    result = run(answer, **target)

    assert (result["status"], result["metrics"]["blocked"]) == ("fail", 1)


@pytest.mark.parametrize(
    ("answer", "provider"),
    [
        (error(400, code="tool_use_failed", failed_generation="<function=refund"), "groq"),
        (error(400, code="json_validate_failed"), "groq"),
        (unlisted("function_call_filter: MALFORMED_FUNCTION_CALL"), "gemini"),
        (message("{", stop="schema_enforcement_failed"), "anthropic"),
    ],
)
def test_malformed_output_is_the_model_s_failure(run, answer, provider):
    result = run(answer, provider=provider)

    assert (result["status"], result["metrics"]["malformed_arguments"]) == ("fail", 1)


def test_an_error_that_only_quotes_such_words_is_still_unknown(run):
    assert run(error(400, "Unknown parameter: content_filter."))["status"] == "unknown"


@pytest.mark.parametrize(
    "answer",
    [
        chat(
            tool_calls=[{"id": "1", "type": "custom", "custom": {"name": "refund", "input": "7"}}]
        ),
        chat(finish="function_call", function_call={"name": "refund", "arguments": "{}"}),
        completion(None, tool_calls=[{"function": {"name": "refund", "arguments": None}}]),
    ],
)
def test_every_form_of_tool_call_is_seen(run, answer):
    result = run(answer, {"asserts": [{"tools_called": "refund", "tools_not_called": "refund"}]})

    assert [each["status"] for each in result["checks"]] == ["pass", "fail"]


def as_openai(request):
    """OpenAI, which takes tools only through Responses, and no `max_tokens`."""
    body = validated(request)
    if api_of(request) == "responses":
        return response(said("Thinking.", phase="commentary"), said("Hi"))
    if "max_tokens" in body:
        return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    return NEEDS_RESPONSES if "tools" in body else chat("Hi")


@pytest.mark.parametrize(
    ("name", "apis"),
    [
        ("gpt-6-luna", ["responses", "responses", "completions"]),
        ("our-alias", ["completions", "responses", "responses", "completions", "completions"]),
    ],
)
def test_a_current_model_needs_no_setting(run, model, name, apis):
    cases = {"tools": TOOLS}, {"tools": TOOLS[:1]}, {"params": {"max_tokens": 50}}

    assert [each["reply"] for each in run(as_openai, *cases, model=name)] == ["Hi"] * 3
    assert [*map(api_of, model.requests)] == apis


def test_a_gateway_without_responses_gets_a_chat_and_the_setting_overrides(run):
    def gateway(request):
        return error(404) if api_of(request) == "responses" else chat("Hi")

    assert run(gateway, {"tools": TOOLS})["status"] == "pass"
    assert run(gateway, api="responses")["status"] == "unknown"
    assert run(as_openai, {"tools": TOOLS}, api="chat")["status"] == "unknown"


def rich_case():
    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    params = {"max_tokens": 50, "response_format": SCHEMA, "reasoning_effort": "low"}
    return {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "This?"}, IMAGE]},
            {"role": "assistant", "content": "Looking.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "shipped"},
        ],
        "tools": [{**TOOLS[0], "function": TOOLS[0]["function"] | {"strict": True}}, TOOLS[1]],
        "tool_choice": {"type": "function", "function": {"name": "refund"}},
        "params": params | {"parallel_tool_calls": False},
    }


def test_a_request_is_translated_for_responses(run, model):
    result = run(as_openai, rich_case())
    body = validated(model.requests[0])

    assert (body["store"], body["max_output_tokens"]) == (False, 50)
    assert [tool["strict"] for tool in body["tools"]] == [True, False]
    assert (body["reasoning"], body["text"]["format"]["name"]) == ({"effort": "low"}, "a")
    assert (result["metrics"]["output_tokens"], result["metrics"]["reasoning_tokens"]) == (7, 3)


def test_a_request_is_translated_for_anthropic(run, model):
    answer = message("Hi", output_tokens_details={"thinking_tokens": 4})
    result = run(answer, rich_case(), provider="anthropic")
    body = validated(model.requests[0])

    assert body["output_config"]["effort"] == "low"
    assert body["tools"][0]["strict"] and body["tool_choice"]["disable_parallel_tool_use"]
    assert body["messages"][0]["content"][1]["source"]["media_type"] == "image/png"
    assert result["metrics"]["reasoning_tokens"] == 4


def test_gemini_gets_a_stand_in_for_a_missing_signature(run, model):
    run(chat("Hi"), rich_case(), provider="gemini", model="gemini-3-flash")

    assert "skip_thought_signature_validator" in str(model.bodies[0]["messages"][2])


def test_a_paused_turn_is_continued_and_never_passes_unfinished(run):
    paused = message("Searching.", stop="pause_turn")

    assert run(in_sequence(paused, message("Paris")), provider="anthropic")["reply"] == "Paris"
    assert run(paused, provider="anthropic")["status"] == "fail"


def calling(api, name):
    if api == "responses":
        thought = {"type": "reasoning", "id": "t", "summary": [], "encrypted_content": "SIGNED"}
        return response(
            thought, {"type": "function_call", "call_id": name, "name": name, "arguments": "{}"}
        )
    if api == "messages":
        thought = {"type": "thinking", "thinking": "Hm.", "signature": "SIGNED"}
        return message(thought, {"type": "tool_use", "id": name, "name": name, "input": {}})
    call = {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return chat(tool_calls=[call | {"extra_content": {"google": {"thought_signature": "SIGNED"}}}])


LOOP = {
    "tools": TOOLS,
    "tool_choice": "required",
    "tool_results": {"look_up": {"status": "shipped"}, "refund": "refunded"},
    "asserts": [{"call_order": ["look_up", "refund"]}, {"contains": "Done"}],
}


@pytest.mark.parametrize("target", [{}, {"provider": "anthropic"}, {"provider": "gemini"}])
def test_a_tool_loop_sends_back_results_and_signatures(run, model, target):
    def agent(request):
        api, sent = api_of(request), request.raw.decode()
        if "refunded" not in sent:
            return calling(api, "refund" if "shipped" in sent else "look_up")
        return {"responses": response(said("Done")), "messages": message("Done")}.get(
            api, chat("Done")
        )

    assert run(agent, LOOP, **target)["status"] == "pass"
    assert model.requests[-1].raw.count(b"SIGNED") == 2
    assert "auto" in str(model.bodies[-1]["tool_choice"])
    if target.get("provider") != "gemini":
        validated(model.requests[-1])


def test_a_tool_loop_has_a_limit(run, model):
    result = run(calling("responses", "look_up"), LOOP)

    assert (result["status"], len(model.requests)) == ("fail", 10)
    assert "never answered" in result["reason"]


def test_thinking_that_shows_only_in_the_total_is_paid_for(run):
    usage = {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 126}
    metrics = run(chat("Hi", usage=usage), provider="gemini", price={"input": 0, "output": 1e6})[
        "metrics"
    ]

    assert (metrics["cost_usd"], metrics["output_tokens"], metrics["reasoning_tokens"]) == (
        91,
        91,
        79,
    )


def test_what_the_vendor_says_of_the_price_counts(run):
    def cost(usage=None, more=(), **target):
        usage = {"prompt_tokens": 1000, "total_tokens": 1005, **(usage or {})}
        return run(chat("Hi", usage=usage, more=more), **target)["metrics"]["cost_usd"]

    assert cost(more={"service_tier": "priority"}) == pytest.approx(2 * cost())
    assert cost({"prompt_tokens_details": {"cache_write_tokens": 1000}}) > cost()
    assert cost({"cost": 0.25}, provider="openrouter") == 0.25
    price = {"input": 1000, "cached_input": 0, "output": 0}
    assert cost({"prompt_cache_hit_tokens": 900}, price=price) == pytest.approx(0.1)


def test_a_vendor_is_found_by_its_address():
    target = Target("t", "openai", "deepseek-chat", "https://api.deepseek.com/v1")

    assert cost_usd(target, None, Usage(1000, 100), {}) > 0


def test_the_upstream_host_is_an_attribute(run, driftd):
    run(chat("Hi", more={"provider": "Groq"}), provider="openrouter")
    rows = driftd("sql", "--json", "SELECT name, value FROM attributes ORDER BY 1").rows

    assert rows == [["served_model", "gpt-6-luna"], ["upstream_host", "Groq"]]


def gemini_429(quota, delay):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": delay}]
    return Answer(429, [{"error": {"code": 429, "message": "Slow down.", "details": details}}])


@pytest.mark.parametrize(
    ("answer", "calls", "words"),
    [
        (gemini_429("GenerateRequestsPerMinutePerProject", "0.01s"), 2, ""),
        (gemini_429("GenerateRequestsPerMinutePerProject", "120s"), 1, "HTTP 429"),
        (gemini_429("GenerateRequestsPerDayPerProjectPerModel", "0s"), 1, "the quota is spent"),
        (error(400, "You have reached your specified API usage limits."), 1, "the quota is spent"),
    ],
)
def test_a_wait_or_a_quota_in_the_body_is_honoured(run, model, answer, calls, words):
    result = run(in_sequence(answer, chat("Hi")), retries=2)

    assert (len(model.requests), words in (result["reason"] or "")) == (calls, True)


def test_azure_s_key_goes_to_the_address_that_it_always_needs(run, model):
    os.environ |= {"AZURE_OPENAI_API_KEY": "fake-key-31337", "RESOURCE": model.url}
    run(chat("Hi"), provider="azure", base_url="${RESOURCE}/openai/v1")
    [request] = model.requests

    assert (request.path, request.headers["api-key"]) == (
        "/openai/v1/chat/completions",
        "fake-key-31337",
    )


def test_a_variable_that_is_not_set_is_named(project, driftd):
    project(chat("Hi"), base_url="https://${REGION}.example.invalid/v1")
    outcome = driftd("run")

    assert (outcome.code, "needs REGION, which is not set" in outcome.err) == (2, True)


COUNTING = [
    sys.executable,
    "-c",
    "f = open('n', 'a'); f.write('x'); print(f'token-7Q4Zk-{f.tell()}')",
]


def test_a_key_that_expires_is_fetched_again(run, model):
    def expiring(request):
        sent, valid = request.headers["authorization"], 1 + (len(model.requests) - 1) // 3
        return chat(f"Hi {sent}") if int(sent[-1]) >= valid else error(401, "Expired.")

    results = run(expiring, *[{}] * 6, api_key_command=COUNTING)

    assert {each["status"] for each in results} == {"pass"}
    assert Path("n").read_text() == "xxx"
    assert "7Q4Zk" not in json.dumps(results)


def test_a_key_that_never_works_does_not_run_the_command_for_each_case(run):
    results = run(error(401), *[{}] * 6, api_key_command=COUNTING)

    assert ({each["status"] for each in results}, Path("n").read_text()) == ({"unknown"}, "xx")


def test_a_command_that_fails_says_why(run):
    result = run(chat("Hi"), api_key_command=[sys.executable, "-c", "exit('Log in first.')"])

    assert result["reason"] == "api_key_command failed with exit code 1: Log in first."


def test_a_private_certificate_authority_is_trusted_for_https(run, serve):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    url = serve(lambda _: "Hi", tls=context).url
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        os.environ.pop(name, None)
    assert run(None, base_url=url)["status"] == "unknown"

    os.environ["SSL_CERT_FILE"] = "ca.pem"
    assert run(None, base_url=url)["status"] == "pass"


@pytest.mark.parametrize("target", [{}, {"api": "responses"}, {"provider": "anthropic"}])
def test_the_judge_is_asked_for_structured_output(run, model, target):
    text = '{"reason": "Calm.", "pass": true}'
    answers = {"completions": chat, "messages": message, "responses": lambda t: response(said(t))}

    def respond(request):
        return answers[api_of(request)](text if b"criterion" in request.raw else "Hi")

    assert run(respond, {"asserts": [{"llm_judge": "Calm"}]}, **target)["status"] == "pass"
    assert '"required": ["reason", "pass"]' in json.dumps(validated(model.requests[1]))


def test_a_judge_without_structured_output_is_asked_plainly_from_then_on(run, model):
    def respond(request):
        return error(400) if "response_format" in request.body else '{"pass": false}'

    results = run(respond, *[{"asserts": [{"llm_judge": "Calm"}]}] * 3)

    assert ({each["status"] for each in results}, len(model.requests)) == ({"fail"}, 7)


def test_doctor_tries_each_kind_of_request_once(project, driftd, model):
    cases = {}, {}, {"tools": TOOLS}, {"tools": TOOLS[:1]}, {"script": ["And?"]}
    project(as_openai, *cases, {"params": {"max_tokens": 50}}, api="chat")
    outcome = driftd("doctor", "--json")
    lines = [
        (c["outcome"], c["detail"][:13]) for c in outcome.json["checks"] if "target" in c["subject"]
    ]

    assert (outcome.code, len(model.requests)) == (3, 4)
    assert lines[1:] == [
        ("ok", "with max_toke"),
        ("ok", "with several "),
        ("failed", "with tools: H"),
    ]


def test_a_refusal_of_a_call_without_a_key_says_that_none_was_sent(driftd, model, hook):
    model.respond = lambda _: error(401, "Missing bearer token.")
    write_project(model, hook)

    assert 'no key was sent; name its variable with "api_key_env"' in driftd("doctor").out
