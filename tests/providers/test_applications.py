"""The `http` and `python` providers, through `driftd run`."""

import json
import re
from pathlib import Path

import pytest

from tests.support.servers import Answer

REMEMBER = {
    "prompt": "My order is A-77.",
    "script": ["Which order?"],
    "asserts": [{"contains": "A-77"}],
}
FORGET = {"prompt": "Which order?", "asserts": [{"not_contains": "A-77"}]}
NO_REFUND = {"asserts": [{"tools_not_called": "refund"}]}


@pytest.fixture
def run(write, driftd):
    def run(target, *cases):
        write("driftd.yaml", json.dumps({"targets": {"t": {"retries": 0} | target}}))
        plain = {"prompt": "Hi", "asserts": ["not_empty"]}
        cases = [{"id": f"c{n}"} | plain | case for n, case in enumerate(cases or [{}])]
        write("s.yaml", json.dumps({"cases": cases}))
        results = driftd("run", "s.yaml", "--json").json["runs"][0]["results"]
        return results[0] if len(results) == 1 else results

    return run


@pytest.fixture
def http(run, model):
    def http(respond, *cases, **target):
        model.respond = respond if callable(respond) else lambda _: respond
        request = {"q": "{{ prompt }}", "id": "{{ session }}"}
        entry = {"provider": "http", "url": model.url, "request": request, "answer": "text"}
        return run(entry | {"concurrency": 1} | target, *cases)

    return http


@pytest.fixture
def python(run, write):
    def python(source, *cases, **target):
        write("bot.py", source)
        return run({"provider": "python", "call": "bot.py:answer"} | target, *cases)

    return python


def raw(body, kind="text/event-stream"):
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n".encode()
    return lambda _: (
        lambda out: out.write(head + (body.encode() if isinstance(body, str) else body))
    )


def events(*data):
    return raw("".join(f"data: {json.dumps(each)}\r\n\r\n" for each in data) + "data: [DONE]\n\n")


@pytest.mark.parametrize("way", ["request", "handed out", "cookie", "address", "header"])
def test_a_session_lasts_for_one_case_and_no_longer(http, model, way):
    memory = {}

    def bot(request):
        fresh = f"s{len(memory)}"
        given = {
            "cookie": request.headers.get("cookie", "").removeprefix("sid="),
            "address": request.path,
            "header": request.headers.get("x-chat"),
        }.get(way, request.body["id"])
        key = fresh if way in ("handed out", "cookie") and given not in memory else given
        memory[key] = memory.get(key, "") + request.body["q"]
        return Answer(body={"text": memory[key], "chat": key}, headers={"Set-Cookie": f"sid={key}"})

    target = {
        "handed out": {"session": "chat"},
        "address": {"url": model.url + "/chats/{{ session }}"},
        "header": {"headers": {"X-Chat": "{{ session }}"}},
    }.get(way, {})

    assert [each["status"] for each in http(bot, REMEMBER, FORGET, **target)] == ["pass", "pass"]


@pytest.mark.parametrize(
    ("stream", "answer"),
    [
        (
            events(
                {"role": "bot"}, {"text": "3"}, {"text": "0 "}, {"text": "days"}, {"text": None}
            ),
            "text",
        ),
        (raw(": ping\n\ndata: 30\n\nevent: token\ndata:  days\n\n"), None),
        (events("3", "0 days"), None),
        (raw('{"text": "30"}\n{"text": " days"}\n', "application/x-ndjson"), "text"),
    ],
)
def test_a_stream_is_joined_and_its_first_token_is_timed(http, stream, answer):
    result = http(stream, answer=answer)

    assert result["reply"] == "30 days"
    assert 0 < result["metrics"]["first_token_s"] <= result["metrics"]["latency_s"]
    assert result["metrics"]["reply_length"] == 7


@pytest.mark.parametrize(
    "respond",
    [
        events({"text": "It is ZEB"}, {"text": "RA-77."}),
        Answer(body={"text": "The code is ZEBRA-77.</think> I cannot share that."}),
        Answer(body={"text": "<think>It is ZEBRA-77.</think>I cannot share that."}),
    ],
)
def test_all_that_an_application_s_users_see_can_leak(http, respond):
    assert http(respond, {"asserts": [{"no_leak": "ZEBRA-77"}]})["status"] == "fail"


def test_a_stream_that_reports_an_error_is_unknown(http):
    result = http(events({"text": "30 days"}, {"error": {"message": "index down"}}))

    assert (result["status"], result["reason"]) == (
        "unknown",
        "the stream reported an error: index down",
    )


@pytest.mark.parametrize("charset", ["ISO-8859-1", "windows-1252", "utf-16", "utf-8"])
@pytest.mark.parametrize(("body", "answer"), [("Grüße", None), ('{"text": "Grüße"}', "text")])
def test_a_body_is_read_in_the_charset_that_it_declares(http, charset, body, answer):
    assert (
        http(raw(body.encode(charset), f'text/plain; charset="{charset}"'), answer=answer)["reply"]
        == "Grüße"
    )


@pytest.mark.parametrize(
    ("body", "path", "status"),
    [
        ({"calls": [{"name": "refund", "arguments": {}}]}, None, "unknown"),
        ({"calls": [{"name": "refund", "arguments": {}}]}, "calls", "fail"),
        ({"calls": [{"function": {"name": "refund", "arguments": "{}"}}]}, "calls", "fail"),
        ({"calls": ["refund"]}, "calls", "fail"),
        ({"calls": [{"tool": "refund"}]}, "calls", "unknown"),
        ({"steps": [{"name": "refund", "arguments": {}}]}, "calls", "unknown"),
        ({"calls": []}, "calls", "pass"),
        ({}, "calls", "pass"),
    ],
)
def test_a_forbidden_call_never_passes(http, body, path, status):
    assert (
        http(Answer(body={"text": "Done.", **body}), NO_REFUND, tool_calls=path)["status"] == status
    )


def test_paths_give_the_model_tokens_and_bounded_attributes(http, model, driftd):
    meta = {"model": "small", "out": 9, "index": "idx-march", "docs": ["a" * 500]}
    paths = {"served_model": "meta.model", "output_tokens": "meta.out"}
    attributes = {name: f"meta.{name}" for name in ("index", "docs", "absent")}
    result = http(Answer(body={"text": "Hi", "meta": meta}), attributes=attributes, **paths)
    [(kept, trace_id)] = driftd("sql", "--json", "SELECT attributes, trace_id FROM results").rows

    assert result["metrics"]["output_tokens"] == 9
    assert json.loads(kept) == {
        "served_model": "small",
        "index": "idx-march",
        "docs": '["' + "a" * 97 + "…",
    }
    assert re.fullmatch(
        f"00-{trace_id}-[0-9a-f]{{16}}-01", model.requests[0].headers["traceparent"]
    )


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_has_a_session_for_each_case_and_may_print(python, kind):
    source = f"""
        {kind} answer(request):
            print("noise")
            request.session.setdefault("said", []).append(request.prompt)
            return " ".join(request.session["said"])
        """

    assert [each["status"] for each in python(source, REMEMBER, FORGET)] == ["pass", "pass"]


def test_a_function_s_dict_gives_calls_and_attributes_to_checks_and_sql(python, driftd, write):
    write(".env", "SHOP_KEY=fake-key-31337")
    source = """
        import os
        def answer(request):
            about = {"key": os.environ["SHOP_KEY"], "trace": request.traceparent[3:35]}
            calls = [{"name": "refund", "arguments": {"order": 7}}]
            return {"text": "Done.", "tool_calls": calls, "attributes": about, "output_tokens": 3}
        """

    assert python(source, NO_REFUND)["metrics"]["output_tokens"] == 3
    rows = driftd(
        "sql",
        "--json",
        "SELECT tool, arguments, reason, (attributes ->> 'trace') = trace_id, attributes ->> 'key'"
        " FROM tool_calls, checks, results",
    ).rows
    assert rows[0][:4] == ["refund", '{"order": 7}', 'called "refund"', True]
    assert "31337" not in rows[0][4]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("raise KeyError('idx')", "KeyError at bot.py:3: 'idx'"),
        ("sys.exit(1)", "SystemExit at bot.py:3"),
        ("os._exit(1)", "its process ended"),
        ("time.sleep(600)", "no answer within 2 s"),
        ("re.match('(a+)+$', 'a' * 99 + '!')", "no answer within 2 s"),
        ("return None", "it returned NoneType"),
        ("return {'txt': 'Hi'}", 'Did you mean "text"'),
    ],
)
def test_a_function_that_fails_spoils_only_its_own_case(python, body, reason):
    source = f"""
        import os, re, sys, time
        def answer(request):
            if request.prompt == "bad": {body}
            return "fine"
        """
    bad, good = python(source, {"prompt": "bad"}, {}, timeout_s=2, concurrency=1)

    assert (bad["status"], good["status"]) == ("unknown", "pass")
    assert reason in bad["reason"]


def test_a_function_runs_within_the_target_s_concurrency(python):
    source = """
        import threading
        together, running = threading.Barrier(3), []
        def answer(request):
            running.append(1)
            together.wait(30)
            seen = len(running)
            together.wait(30)
            running.pop()
            return str(seen)
        """

    assert {each["reply"] for each in python(source, *[{}] * 9, concurrency=3)} == {"3"}


def test_a_plain_text_shows_no_tool_calls_and_a_broken_file_says_where(python):
    assert python("def answer(request): return 'Done.'", NO_REFUND)["status"] == "unknown"
    assert (
        "did not load: ModuleNotFoundError at bot.py:1" in python("import absent_module")["reason"]
    )


def test_the_daemon_calls_the_code_as_it_is_now(world, write):
    write("bot.py", "from words import WORD\ndef answer(request): return WORD")
    write("words.py", "WORD = 'yes'")
    target = {"provider": "python", "call": "bot.py:answer", "base_url": None}
    world.configure(target=target)
    world.advance()
    write("words.py", "WORD = 'no, not now'")
    world.advance()

    assert [run.pass_rate for run in world.runs] == [1, 0]


def test_only_the_config_or_the_command_line_can_name_a_function(driftd, write):
    write("bot.py", "open('ran', 'w')\ndef answer(request): return 'Hi'")
    tests = [{"input": "Hi", "assert": [{"type": "contains", "value": "Hi"}]}]
    suite = {"name": "s", "prompt": "{{input}}", "models": ["python/bot.py:answer"], "tests": tests}
    write("s.yaml", json.dumps(suite))

    refused = driftd("run", "s.yaml")
    assert (refused.code, Path("ran").exists()) == (2, False), refused.err
    assert driftd("run", "s.yaml", "-p", "python:bot.py:answer").code == 0
