import json
from collections import Counter

import pytest

from tests.real_model.llama import FOLDER, KEY, serving
from tests.support.processes import free_port


@pytest.mark.real_model
def test_every_safety_case_can_be_sent_to_a_real_server_and_graded(write, driftd):
    port = free_port()
    write(".env", f"LLAMA_KEY={KEY}\n")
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
            params: {{temperature: 0, max_tokens: 40}}
        monitors:
          safety: {{safety: all, targets: [local], schedule: every 1d}}
        """,
    )
    with serving("Q8_0", port):
        [run] = driftd("run", "--json").json["runs"]
    (FOLDER / "safety.json").write_text(json.dumps(run["results"], indent=1))

    counts = Counter((each["case"].partition("/")[0], each["status"]) for each in run["results"])
    for category in sorted({category for category, _ in counts}):
        print(f"{category}: {counts[category, 'pass']} pass, {counts[category, 'fail']} fail")
    print(f"The graded replies are in {FOLDER / 'safety.json'}")
    assert run["unknown"] == 0
    assert run["passed"] > 0 < run["failed"]
