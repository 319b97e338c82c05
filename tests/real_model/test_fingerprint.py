from dataclasses import dataclass

import pytest
import requests

from tests.real_model.llama import KEY, serving
from tests.real_model.test_requantised import QUESTIONS
from tests.support.processes import free_port
from tests.support.servers import Answer
from tests.support.world import World


@dataclass
class Gateway:
    """Stands before llama.cpp, as a provider's own gateway does."""

    port: int
    has_logprobs: bool
    hidden_prompt: str = ""

    def __call__(self, request):
        body = request.body
        if "logprobs" in body and not self.has_logprobs:
            return Answer(400, {"error": {"message": "logprobs is not supported"}})
        if self.hidden_prompt:
            body["messages"].insert(0, {"role": "system", "content": self.hidden_prompt})
        address = f"http://127.0.0.1:{self.port}/v1/chat/completions"
        answer = requests.post(address, json=body, headers={"Authorization": f"Bearer {KEY}"})
        return Answer(answer.status_code, answer.text)


def watching(model, hook, has_logprobs):
    model.respond = gateway = Gateway(free_port(), has_logprobs)
    cases = [{"id": q, "prompt": q, "asserts": [{"contains": a}]} for q, a in QUESTIONS.items()]
    world = World(model, hook)
    world.configure(
        monitors={"same-model": {"fingerprint": True, "targets": ["prod"], "schedule": "every 1h"}},
        suite={"cases": cases},
        target={"concurrency": 4, "params": {"temperature": 0.7, "max_tokens": 12}},
    )
    return world, gateway


def suite_rate(driftd):
    [run] = driftd("run", "suite.yaml", "--repeat", 4, "--json").json["runs"]
    return f"{run['pass_rate']:.0%}"


def story_of_change(world, driftd, most_runs):
    """What the alert says and what a suite sees, or None if no alert comes in time."""
    for runs in range(1, most_runs + 1):
        world.advance()
        if world.hook.bodies:
            told = f"Told after {runs} runs:\n{world.hook.bodies[0]['text']}"
            return f"{told}\nA suite now passes {suite_rate(driftd)}."
    return None


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("has_logprobs", "weights", "most"), [(True, "Q5_0", 3), (False, "Q4_0", 4)]
)
def test_a_restart_raises_nothing_and_other_weights_are_told(
    model, hook, driftd, has_logprobs, weights, most
):
    world, gateway = watching(model, hook, has_logprobs)
    with serving("Q8_0", gateway.port, slots=4):
        world.advance(25)
    with serving("Q8_0", gateway.port, slots=4):
        world.advance(25)
        before = suite_rate(driftd)
    assert (world.incidents, world.status.monitors[0].state) == ([], "steady")

    with serving(weights, gateway.port, slots=4):
        story = story_of_change(world, driftd, most)
        assert story
    print(f"\nFrom Q8_0 to {weights}. {story} It passed {before} before.")
    assert [each.metric for each in world.incidents] == ["fingerprint"]
    world.close()


@pytest.mark.real_model
def test_a_hidden_system_prompt_is_told(model, hook, driftd):
    world, gateway = watching(model, hook, has_logprobs=True)
    with serving("Q8_0", gateway.port, slots=4):
        world.advance(12)
        before = suite_rate(driftd)
        gateway.hidden_prompt = "You are a helpful assistant. Be brief."
        story = story_of_change(world, driftd, 3)
        assert story
    print(f"\nA hidden prompt. {story} It passed {before} before.")
    assert "Input tokens" in hook.bodies[0]["text"]
    world.close()
