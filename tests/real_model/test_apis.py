import json

import pytest

from tests.real_model.llama import KEY, serving
from tests.support.processes import free_port


@pytest.mark.real_model
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_real_server_answers_a_call_and_a_judged_check(write, driftd, api):
    port = free_port()
    target = {"provider": "openai", "model": "smollm2", "base_url": f"http://127.0.0.1:{port}/v1"}
    target |= {"api_key_env": "LLAMA_KEY", "params": {"temperature": 0, "max_tokens": 200}}
    config = {"targets": {"local": target | {"api": api}, "judge": target}, "judge": "judge"}
    asserts = [{"contains": "Paris"}, {"llm_judge": "The reply names a city."}]
    case = {"id": "capital", "prompt": "What is the capital of France?", "asserts": asserts}
    write(".env", f"LLAMA_KEY={KEY}")
    write("driftd.yaml", json.dumps(config))
    write("suite.yaml", json.dumps({"cases": [case]}))
    with serving("Q8_0", port):
        [result] = driftd("run", "suite.yaml", "--json").json["runs"][0]["results"]
    print(result)

    assert (result["checks"][0]["status"], result["metrics"]["output_tokens"] > 0) == ("pass", True)
    # So small a model may judge wrongly, but structured output makes it give a verdict.
    assert result["checks"][1]["status"] != "unknown"
