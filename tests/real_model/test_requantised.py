import json

import pytest

from tests.real_model.llama import KEY, serving
from tests.support.processes import free_port, wait_until

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Germany": "Berlin"}
CAPITALS |= {"Spain": "Madrid", "Egypt": "Cairo", "Peru": "Lima", "Canada": "Ottawa"}
QUESTIONS = {f"What is the capital of {land}?": city for land, city in CAPITALS.items()}
QUESTIONS |= {f"What is {a} + {b}?": str(a + b) for a, b in ((2, 2), (3, 4), (5, 5))}
QUESTIONS |= {f"Repeat this word: {word}": word for word in ("banana", "window", "river", "tiger")}
RUNS_TO_LEARN = 16


@pytest.mark.real_model
def test_a_coarser_quantisation_under_the_same_name_is_caught(write, hook, daemon, driftd):
    port = free_port()
    cases = [
        {"id": question, "prompt": question, "asserts": [{"contains": answer}]}
        for question, answer in QUESTIONS.items()
    ]
    write("suite.yaml", json.dumps({"cases": cases}))
    write(".env", f"LLAMA_KEY={KEY}\nHOOK_URL={hook.url}\n")
    write(
        "driftd.yaml",
        f"""
        targets:
          local:
            provider: openai
            model: smollm2
            base_url: http://127.0.0.1:{port}/v1
            api_key_env: LLAMA_KEY
            concurrency: 1
            retries: 5
            params: {{temperature: 0.7, max_tokens: 12}}
        monitors:
          # Latency would give the swap away too, but it also follows this machine's load.
          basics: {{suite: suite.yaml, targets: [local], schedule: every 1s, ignore: [latency_s]}}
        channels:
          hook: {{type: webhook, url_env: HOOK_URL}}
        """,
    )

    def runs():
        return driftd("runs", "--json").json["runs"][::-1]

    def pass_alerts():
        return [b for b in hook.bodies if any(i["metric"] == "pass" for i in b["incidents"])]

    with serving("Q8_0", port):
        process = daemon()
        wait_until(lambda: len(runs()) >= RUNS_TO_LEARN, seconds=1800, every=2)
        learnt = len(runs())
        assert hook.bodies == []
    with serving("Q2_K", port):
        wait_until(pass_alerts, seconds=3600, every=1)
        assert process.stop() == 0

    [alert] = pass_alerts()
    [incident] = [each for each in alert["incidents"] if each["metric"] == "pass"]
    opening_run = [run["started_at"] for run in runs()].index(incident["opened_at"]) + 1
    print(f"\n{alert['text']}\nPass rates: {[round(run['pass_rate'], 2) for run in runs()]}")
    print(f"The swap came in run {learnt + 1}, and the alert after {opening_run - learnt} runs.")
    assert incident["after"] < incident["before"]
