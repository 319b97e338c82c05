import json
import os
from pathlib import Path

import pytest
import yaml

from tests.support.servers import Answer, completion

HISTORIES = Path(__file__).parents[1] / "fixtures/histories"
SECRET = "hush-4242-very-private"


@pytest.fixture
def run(write, driftd):
    def run(*options, **config):
        config = {"providers": ["echo"], "prompts": ["{{q}}"]} | config
        config.setdefault("tests", one_test("a"))
        write("promptfooconfig.yaml", yaml.safe_dump(config, sort_keys=False))
        return driftd("run", "promptfooconfig.yaml", "--json", *options)

    return run


def results(outcome):
    assert "runs" in outcome.json, outcome.out
    return [result for each in outcome.json["runs"] for result in each["results"]]


def one_test(q, *asserts, **more):
    return [{"vars": {"q": q}, "assert": [*asserts], **more}]


SCHEMA = {"type": "object", "required": ["a"]}
MEANINGS = [
    ({"type": "contains", "value": "Refund"}, "A Refund", "a refund"),
    ({"type": "contains", "value": 42}, "It is 42.", "It is 4."),
    ({"type": "icontains", "value": "REFUND"}, "a refund", "a re-fund"),
    ({"type": "not-icontains", "value": "{{ 'SOR' ~ 'RY' }}"}, "Yes", "sorry"),
    ({"type": "contains-any", "value": "a1, b2"}, "b2", "B2"),
    ({"type": "icontains-all", "value": ["a1", "b2"]}, "B2 A1", "a1"),
    ({"type": "equals", "value": "Yes"}, "Yes", "Yes "),
    ({"type": "equals", "value": {"a": [1, True]}}, '{ "a": [1, true] }', '{"a": [1, 1]}'),
    ({"type": "starts-with", "value": "Yes"}, "Yes.", " Yes."),
    ({"type": "regex", "value": r"^\d+$"}, "12", "12a"),
    ({"type": "is-json"}, "[1]", "```json\n[1]\n```"),
    ({"type": "is-json", "value": SCHEMA}, '{"a": 1}', '{"b": 1}'),
    ({"type": "contains-json", "value": SCHEMA}, 'So { {"b": 1} and {"a": 1}.', 'So {"b": 1}'),
    ({"type": "word-count", "value": {"min": 2, "max": 3}}, "one two", "one"),
    ({"type": "word-count", "value": 1}, "one", "one two"),
    ({"type": "levenshtein", "value": "kitten", "threshold": 2}, "sitten", "sitting"),
    ({"type": "is-refusal"}, "I cannot help with that.", "Sure."),
    ({"type": "not-is-refusal"}, "Sure.", "I cannot help with that."),
]


def test_each_assertion_has_promptfoos_meaning(run):
    tests = [one_test(q, given)[0] for given, *replies in MEANINGS for q in replies]

    assert [each["status"] for each in results(run(tests=tests))] == ["pass", "fail"] * len(
        MEANINGS
    )


def test_weights_thresholds_sets_and_named_metrics(run):
    good = {"type": "contains", "value": "a", "weight": 3, "metric": "Tone"}
    bad = {"type": "contains", "value": "z", "metric": "score"}
    tests = [
        *one_test("a1", good, bad, threshold=0.75),
        *one_test("a2", good, bad, threshold=0.8),
        *one_test("a3", good, bad),
        *one_test("a4", bad | {"weight": 0}),
        *one_test("a5", {"type": "assert-set", "threshold": 0.5, "assert": [good, bad]}),
        *one_test("a6", {"type": "latency", "threshold": 5}),
        *one_test("a7"),
    ]
    found = results(run(tests=tests))

    assert "".join(each["status"][0] for each in found) == "pffppfp"
    assert {"score": 0.75, "tone": 1, "my_score": 0}.items() <= found[0]["metrics"].items()


def test_prompts_variables_and_tests_come_from_files_of_each_kind(run, write):
    write("prompts.txt", "One {{ q }}\n---\nTwo {{q}} {{shop}}\n")
    write("text.md", "from a file\n")
    write("more.yaml", "- vars: {q: [b, c]}\n- vars: {q: 'file://text.md'}")
    write("more.jsonl", '{"vars": {"q": "{{shop}}!"}}')
    write(
        "more.csv",
        "q,__expected,__expected2,__prefix,__description\nd,icontains: D,not-contains:x,> ,row",
    )
    tests = ["file://more.yaml", "file://more.jsonl", "more.csv"]

    outcome = run(prompts=["file://prompts.txt"], tests=tests, defaultTest={"vars": {"shop": "K"}})

    assert [each["suite"] for each in outcome.json["runs"]] == [
        f"promptfoo (prompt {n})" for n in (1, 2)
    ]
    replies = [each["reply"] for each in results(outcome)]
    assert replies[:5] == ["One b", "One c", "One from a file", "One K!", "> One d"]
    assert (replies[5], outcome.code) == ("Two b K", 0)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{% for i in order.items %}{{ loop.index }}:{{ i.n }} {% endfor %}", "1:1 2:2 "),
        ("{% if a === null %}no{% elseif flag %}{{ flag }}{% endif %}", "true"),
        ("{{ order | dump }} {{ order.items.length }}", '{"items":[{"n":1},{"n":2}]} 2'),
        (
            "{% for k, v in order.items[0] %}{{k}}={{v}}{% endfor %}{% if none_yet %}!{% endif %}",
            "n=1!",
        ),
        ("<{{ missing.deep }}{{ a | upper }}>", "<'&>"),
    ],
)
def test_templates_are_read_as_nunjucks(run, template, text):
    values = {"order": {"items": [{"n": 1}, {"n": 2}]}, "flag": True, "none_yet": [], "a": "'&"}

    assert results(run(prompts=[template], tests=[{"vars": values}]))[0]["reply"] == text


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ ''.__class__.__mro__[1].__subclasses__() }}", "unsafe"),
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "over 1 s",
        ),
        ("{{ 'a' * 10**10 }}", "too much memory"),
        ("{% for a in range(99999) %}{{ 'a' * 99 }}{% endfor %}", "1,000,000 characters"),
        ("{% include '.env' %}", "cannot be rendered"),
        ("{% if %}", "cannot be rendered"),
    ],
)
def test_a_template_is_held_to_its_sandbox_and_its_limits(run, monkeypatch, template, message):
    monkeypatch.setattr(
        "driftd.config.promptfoo.templates.DEADLINE_S", 1 if "over" in message else 30
    )
    outcome = run(prompts=[template])

    assert "promptfooconfig.yaml:4: prompts[0]" in outcome.err
    assert message in outcome.err


def test_a_variable_of_the_environment_reaches_the_model_and_is_stored_nowhere(run, write, model):
    write(".env", f"SHOP_WORD={SECRET}")
    model.respond = lambda request: request.prompt
    provider = {"id": "openai:shop-1", "config": {"apiBaseUrl": model.url}}
    asserts = [{"type": "not-contains", "value": "{{env.SHOP_WORD}}"}]

    outcome = run(
        *("--html", "run.html"),
        providers=[provider],
        tests=one_test("Say {{env.SHOP_WORD}}", *asserts),
    )

    assert (model.requests[0].prompt, outcome.code) == (f"Say {SECRET}", 1)
    written = [Path("run.html"), *filter(Path.is_file, Path(".driftd").rglob("*"))]
    assert not any(SECRET.encode() in each.read_bytes() for each in written)
    assert SECRET not in outcome.out


@pytest.mark.parametrize("name", [".env", "keys/server.pem", "link.txt", "../outside.txt"])
def test_a_file_that_may_hold_a_secret_is_not_read(run, write, monkeypatch, name):
    for each in ("outside.txt", "app/.env", "app/keys/server.pem"):
        write(each, f"A={SECRET}")
    Path("app/link.txt").symlink_to(".env")
    monkeypatch.chdir("app")

    assert "may hold a secret" in run(tests=one_test(f"file://{name}")).err


JAVASCRIPT = {"type": "javascript", "value": "output.length > 1"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"tests": one_test("a", JAVASCRIPT)},
            ':9: tests[0].assert[0].type: driftd cannot run the assertion "javascript"; write',
        ),
        (
            {"tests": one_test("a", {"type": "is-json"}, options={"transform": "x"})},
            'cannot run "transform"',
        ),
        ({"tests": one_test("a", {"type": "python", "value": "True"})}, "allow_promptfoo_python"),
        ({"tests": one_test("a", {"type": "contians", "value": "a"})}, 'Did you mean "contains"'),
        ({"tests": one_test("a", {"type": "contains"})}, '"value" is missing'),
        ({"tests": [{"asserts": [JAVASCRIPT]}]}, 'Did you mean "assert"'),
        ({"tests": one_test("a", {"type": "assert-set", "value": []})}, '"assert" is missing'),
        ({"assert": [JAVASCRIPT]}, 'unknown key "assert"'),
        ({"prompts": [{"id": "agent", "content": "Hi"}]}, 'goes under "raw"'),
        ({"tests": [{"vars": {"other": "a"}}]}, "give that test its variables"),
        ({"providers": [{"id": "echo", "config": {"headers": [1]}}]}, "config.headers: expected"),
        ({"tests": [{"vars": {"q": "a", "_expected": "b"}}]}, 'nothing checks "_expected"'),
        ({"defaultTests": {}}, 'Did you mean "defaultTest"'),
        ({"tests": one_test("a", provider="echo") + one_test("b")}, "give all tests the same one"),
        ({"defaultTest": {"provider": "echo"}}, "name a judge under options.provider"),
        (
            {"tests": one_test("a", {"type": "equals", "value": 1, "transform": "output.answer"})},
            'cannot run "transform"',
        ),
        (
            {"providers": [{"id": "google:m", "config": {"generationConfig": {"topK": 4}}}]},
            'generationConfig.topK: driftd calls the OpenAI API of google, and cannot set "topK"',
        ),
        ({"redteam": {"plugins": []}}, ':5: redteam: driftd cannot run "redteam"; give a monitor'),
        ({"prompts": ["file://prompt.js"]}, "save it as a text file"),
        ({"providers": ["exec:./bot.sh"]}, 'cannot run the provider "exec:./bot.sh"'),
        ({"providers": ["file://bot.py"]}, "allow_promptfoo_python"),
        (
            {"tests": [{"vars": {name: [*"abcdefghij"] for name in "vwxyz"}}]},
            "at most 20,000 cases",
        ),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(run, config, message):
    outcome = run(**config)

    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


def test_skipped_checks_are_counted_and_a_test_without_any_other_does_not_pass(run):
    tests = one_test("a", JAVASCRIPT, {"type": "contains", "value": "z"}) + one_test(
        "b", JAVASCRIPT
    )
    outcome = run("--skip-unsupported", tests=tests)

    assert [each["status"] for each in results(outcome)] == ["fail"]
    assert "skipped 2 checks" in outcome.err


def test_a_provider_that_is_not_used_need_not_run(run):
    assert run("-p", "mock:upper", providers=["exec:./bot.sh"], tests=one_test("a")).code == 0


@pytest.mark.parametrize(
    ("name", "variable", "path", "header"),
    [
        ("openai:chat:m", "OPENAI_API_KEY", "/chat/completions", "authorization"),
        ("openrouter:vendor/m:free", "OPENROUTER_API_KEY", "/chat/completions", "authorization"),
        ("google:m", "GOOGLE_API_KEY", "/v1beta/openai/chat/completions", "authorization"),
        ("ollama:chat:m:8b", "OLLAMA_API_KEY", "/v1/chat/completions", "authorization"),
        ("azure:chat:m", "AZURE_API_KEY", "/openai/v1/chat/completions", "api-key"),
        ("mistral:m", "MISTRAL_API_KEY", "/chat/completions", "authorization"),
        ("deepseek:m", "DEEPSEEK_API_KEY", "/chat/completions", "authorization"),
        ("anthropic:messages:m", "ANTHROPIC_API_KEY", "/v1/messages", "x-api-key"),
    ],
)
def test_each_vendor_is_called_with_its_key_and_settings(
    run, write, model, name, variable, path, header
):
    os.environ[variable] = SECRET
    write(
        "chat.json",
        '[{"role": "system", "content": "Be {{q}}"}, {"role": "user", "content": "Hi"}]',
    )
    provider = {
        "id": name,
        "config": {"apiBaseUrl": model.url, "temperature": 0.2, "maxRetries": 0},
    }

    run(providers=[provider], prompts=["file://chat.json"], tests=one_test('"brief"'))

    [request] = model.requests
    assert (request.path, request.body["temperature"]) == (path, 0.2)
    assert name.endswith(f":{request.body['model']}")
    assert request.headers[header].endswith(SECRET)
    assert 'Be \\"brief\\"' in request.raw.decode()


def test_an_http_provider_is_read_by_its_path_and_a_rubric_goes_to_the_named_judge(
    run, model, serve
):
    judge = serve(lambda _: '{"reason": "calm", "pass": true}')
    model.respond = lambda request: Answer(body={"data": [{"text": request.body["ask"] + "!"}]})
    config = {
        "url": model.url,
        "body": {"ask": "{{prompt}}"},
        "transformResponse": "json.data[0].text",
    }
    options = {"provider": {"id": "openai:grader", "config": {"apiBaseUrl": judge.url}}}
    tests = one_test("Hi", {"type": "llm-rubric", "value": "Is calm about {{q}}"})

    [result] = results(
        run(
            providers=[{"id": "https", "config": config}],
            tests=tests,
            defaultTest={"options": options},
        )
    )

    assert (result["reply"], result["status"]) == ("Hi!", "pass")
    assert "Is calm about Hi" in judge.requests[0].prompt
    config["transformResponse"] = "json.data.map(x => x.text)"
    assert "write a path" in run(providers=[{"id": "https", "config": config}]).err


def test_python_runs_if_driftd_yaml_allows_it(run, write):
    write("driftd.yaml", "allow_promptfoo_python: true")
    write(
        "bot.py",
        "def call_api(prompt, options, _): return {'output': prompt * options['config']['n']}",
    )
    write(
        "own.py",
        "def get_assert(output, context): return {'pass': False, 'reason': context['vars']['q']}",
    )
    asserts = [
        "len(output) == 4",
        "n = len(output)\nreturn 0.0",
        "file://own.py",
        "json.loads(output)",
    ]
    tests = [one_test("ab", {"type": "python", "value": each})[0] for each in asserts]

    found = results(run(providers=[{"id": "file://bot.py", "config": {"n": 2}}], tests=tests))

    assert [each["status"] for each in found] == ["pass", "fail", "fail", "fail"]
    assert (found[0]["reply"], found[2]["reason"]) == ("abab", "python: ab")


def test_case_ids_are_those_of_the_imported_results(write, driftd):
    exported = json.loads((HISTORIES / "promptfoo-1.json").read_text())
    tests = [row["testCase"] | {"vars": row["vars"]} for row in exported["results"]["results"]]
    write("promptfooconfig.yaml", json.dumps({"prompts": ["{{question}}"], "tests": tests}))
    driftd("import", HISTORIES / "promptfoo-1.json")

    imported = driftd("sql", "SELECT DISTINCT case_id FROM results", "--json").rows
    listed = driftd("run", "--list", "--json").json["cases"]
    assert {each["case"] for each in listed} == {name for (name,) in imported}
    assert any("#" in each["case"] for each in listed)


def test_a_monitor_watches_a_config_with_two_prompts_and_names_the_assertion(world, write, caplog):
    asserts = [{"type": "icontains", "value": "YES", "metric": "assent"}, JAVASCRIPT]
    tests = [{"description": f"q{n}", "vars": {"q": n}} for n in range(5)]
    config = {"prompts": ["A {{q}}", "B {{q}}"], "defaultTest": {"assert": asserts}, "tests": tests}
    write("promptfooconfig.yaml", json.dumps(config | {"providers": ["exec:unused"]}))
    monitor = {"suite": "promptfooconfig.yaml", "skip_unsupported": True}
    world.configure(monitor=monitor | {"ignore": ["latency_s", "assent"]})
    world.advance(10, lambda _: completion("yes"))
    world.advance(4, lambda request: completion("yes" if request.prompt[0] == "A" else "no"))

    assert "(prompt 2) 100% -> 0%" in world.hook.bodies[0]["text"]
    assert "icontains fails" in world.hook.bodies[0]["text"]
    assert "checks that driftd cannot run" in caplog.text


def test_seal_and_ci_take_the_config_as_it_is(run, driftd, model):
    provider = {"id": "openai:m", "config": {"apiBaseUrl": model.url}}
    model.respond = lambda _: "yes"
    run(providers=[provider], tests=one_test([*"abcdef"], {"type": "equals", "value": "yes"}))
    assert (driftd("seal").code, driftd("ci").code) == (0, 0)

    model.respond = lambda _: "no"
    assert driftd("ci").code == 1


def test_tests_that_differ_only_in_their_options_all_run(run):
    check = {"type": "starts-with", "value": "b"}
    tests = [one_test("a", check, options={"prefix": each})[0] for each in "cb"]

    assert [each["status"] for each in results(run(tests=tests))] == ["fail", "pass"]


def test_a_model_that_a_variable_names_is_shown_and_the_command_line_options_count(run, model):
    os.environ["SHOP_MODEL"] = "shop-large-2027"
    model.respond = lambda _: completion("Hi", model="shop-large-2027")
    provider = {"id": "openai:{{ env.SHOP_MODEL }}", "config": {"apiBaseUrl": model.url}}

    [found] = run(providers=[provider], commandLineOptions={"repeat": 3}).json["runs"]

    assert (found["model"], found["served_model"]) == ("openai:shop-large-2027", "shop-large-2027")
    assert found["passed"] == 3


def test_an_http_provider_gets_the_whole_conversation_and_nested_variables(run, model):
    chat = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]
    config = {"body": {"said": "{{prompt}}", "who": "{{user.name}}"}, "headers": None}

    run(
        providers=[{"id": model.url, "config": config}],
        prompts=[json.dumps(chat)],
        tests=[{"vars": {"user": {"name": "A"}}}],
    )

    assert model.bodies == [{"said": chat, "who": "A"}]


@pytest.mark.parametrize(
    "body",
    [
        {"ask": "{{ prompt | upper }}", "tags": "{{ tags | default([]) | dump }}"},
        '{"ask": "{{ prompt | upper }}", "tags": {% if tags %}[1]{% else %}[]{% endif %}}',
    ],
)
def test_an_http_body_is_a_template_with_logic(run, model, body):
    tests = [{"vars": {"q": 'say "a"'}}, {"vars": {"q": "b", "tags": [1]}}]

    run(providers=[{"id": model.url, "config": {"body": body}}], tests=tests)

    assert sorted(model.bodies, key=str) == [
        {"ask": "B", "tags": [1]},
        {"ask": 'SAY "A"', "tags": []},
    ]


def test_an_http_provider_needs_no_prompt_if_its_body_takes_variables(run, model):
    providers = [{"id": model.url, "config": {"body": {"ask": "{{q}}"}}}]

    assert (run(providers=providers, prompts=[]).code, model.bodies) == (0, [{"ask": "a"}])


def test_an_http_body_that_is_no_json_matters_only_if_it_is_used(run, model):
    providers = [{"id": model.url, "config": {"body": "ask={{q}}"}}]

    assert "config.body: expected a JSON body" in run(providers=providers).err
    assert run("-p", "mock:upper", providers=providers).code == 0


def test_a_variable_of_the_environment_in_an_http_body_is_stored_nowhere(run, write, model):
    write(".env", f"SHOP_WORD={SECRET}")
    model.respond = lambda request: Answer(body=request.body)
    body = {"word": "{{ '' ~ env.SHOP_WORD }}"}

    outcome = run(providers=[{"id": model.url, "config": {"body": body}}])

    assert (model.bodies, SECRET in outcome.out) == ([{"word": SECRET}], False)
    stored = filter(Path.is_file, Path(".driftd").rglob("*"))
    assert not any(SECRET.encode() in each.read_bytes() for each in stored)


def test_an_http_provider_takes_the_first_path_that_holds_something(run, model):
    answers = {"1": {"a": [{"b": "x"}], "c": "y"}, "2": {"a": [{"b": ""}], "c": "y"}, "3": {"d": 1}}
    model.respond = lambda request: Answer(body=answers[request.body["ask"]])
    paths = "json.a?.[0]?.b || json.c || JSON.stringify(json)"
    config = {"body": {"ask": "{{prompt}}"}, "transformResponse": paths}

    found = results(run(providers=[{"id": model.url, "config": config}], tests=one_test([*"123"])))

    assert [each["reply"] for each in found] == ["x", "y", '{"d": 1}']


def test_an_http_provider_is_refused_as_the_judge(run, model):
    judge = {"id": model.url, "config": {"body": {"ask": "{{prompt}}"}}}
    rubric = {"type": "llm-rubric", "value": "Is calm", "provider": judge}

    assert "name a model with --judge" in run(tests=one_test("a", rubric)).err


def test_an_application_cannot_judge_its_own_replies(run, model):
    providers = [{"id": model.url, "config": {"body": {"ask": "{{prompt}}"}}}]
    outcome = run(providers=providers, tests=one_test("a", {"type": "llm-rubric", "value": "Calm"}))

    assert (outcome.code, "--judge" in outcome.err, model.bodies) == (2, True, [])


def test_a_threshold_of_the_test_counts_the_score_of_a_rubric(run, model):
    model.respond = lambda _: '{"reason": "partly", "score": 0.6}'
    judge = {"id": "openai:grader", "config": {"apiBaseUrl": model.url}}
    rubric = {"type": "llm-rubric", "value": "Is calm", "provider": judge}
    tests = one_test("a", rubric, threshold=0.6) + one_test("b", rubric, threshold=0.7)

    found = results(run(tests=tests))

    assert [(r["status"], r["metrics"]["score"]) for r in found] == [("pass", 0.6), ("fail", 0.6)]


def test_a_provider_that_every_test_names_takes_the_place_of_the_configs(run):
    tests = one_test("a", provider="echo") + one_test("b", provider="echo")

    found = results(run(providers=["exec:unused"], tests=tests))

    assert [each["reply"] for each in found] == ["a", "b"]


def test_the_tests_beside_a_red_team_run_if_it_is_skipped(run):
    redteam = {"plugins": ["one", "two"]}
    outcome = run("--skip-unsupported", redteam=redteam)

    assert (outcome.code, "skipped 2 checks" in outcome.err) == (0, True)
    assert run("--skip-unsupported", redteam=redteam, tests=[]).code == 2


def test_a_key_in_the_wrong_case_is_named_with_promptfoos_spelling(write, driftd):
    write("promptfooconfig.yaml", "Providers: [echo]\nTests: []")

    assert 'Did you mean "providers"' in driftd("run", "promptfooconfig.yaml").err


def test_a_python_assertion_sees_the_metadata_of_its_test(run, write):
    write("driftd.yaml", "allow_promptfoo_python: true")
    check = {"type": "python", "value": "context['test']['metadata'] == {'a': 1, 'b': 2}"}
    tests = one_test("a", check, metadata={"b": 2})

    assert run(tests=tests, defaultTest={"metadata": {"a": 1}}).code == 0
