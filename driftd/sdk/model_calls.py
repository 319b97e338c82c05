"""Fill an experiment's prompt, and send it to the model that the experiment names."""

import hashlib
import re
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from driftd.core import (
    CallError,
    Clock,
    Message,
    Project,
    Reply,
    Request,
    RunSpec,
    Suite,
    Target,
    unknown_name,
)
from driftd.files import read_text, shown_path
from driftd.monitoring.runtime import Runtime
from driftd.providers import cost_usd
from driftd.runner import Spending
from driftd.sdk.settings import custom_prices

_FAMILIES = {"claude": "anthropic", r"gpt|chatgpt|o\d": "openai"}
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


@dataclass(frozen=True)
class Prompt:
    """A prompt with its variables filled in, and the hash of its templates."""

    hash: str
    system: str | None
    user: str


def load_prompt(folder: Path, name: str, variables: Mapping[str, object]) -> Prompt:
    """Read `NAME.txt` and `NAME.system.txt`, and fill and hash them as PromptVault does."""
    path, system_path = folder / f"{name}.txt", folder / f"{name}.system.txt"
    if not path.is_file():
        raise FileNotFoundError(f'the prompt "{name}" has no file; write it in {shown_path(path)}')
    user, system = read_text(path), read_text(system_path) if system_path.is_file() else ""

    def value(match: re.Match[str]) -> str:
        if match[1] not in variables:
            raise KeyError(f"{name} uses an {unknown_name('variable', match[1], variables)}")
        return str(variables[match[1]])

    prompt_hash = hashlib.sha256(f"{system}\n{user}".encode()).hexdigest()[:8]
    return Prompt(
        prompt_hash, _PLACEHOLDER.sub(value, system) or None, _PLACEHOLDER.sub(value, user)
    )


def target_for(project: Project, model: str) -> Target:
    if model in project.targets:
        return project.targets[model]
    for pattern, provider in _FAMILIES.items():
        if re.match(pattern, model):
            return Target(model, provider, model)
    provider, _, name = model.partition(":")
    if not name:
        raise ValueError(
            f'driftd cannot tell who serves "{model}"; write PROVIDER:MODEL, such as '
            f"ollama:{model}, or the name of a target in driftd.yaml"
        )
    return Target(model, provider, name)


def ask(project: Project, target: Target, prompt: Prompt, clock: Clock) -> Reply:
    """Send the prompt, with the same deadline and retries as the daemon. Raises CallError."""
    target = replace(target, price=custom_prices().get(target.model, target.price))
    runtime = Runtime(replace(project, targets={target.name: target}), clock)
    system = "\n\n".join(filter(None, (target.system, prompt.system)))
    messages: list[Message] = [{"role": "system", "content": system}] if system else []
    request = Request((*messages, {"role": "user", "content": prompt.user}))
    redact = runtime.secrets.redact
    try:
        with closing(runtime.runner([RunSpec(Suite("", ()), target.name)])) as runner:
            reply = runner.callers[target.name].complete(request, Spending())
    except CallError as error:
        raise _as_vendor_error(CallError(error.failure, redact(str(error))), target) from None
    finally:
        runtime.close()
    # If the served model has no price, use that of the requested model, as PromptVault does.
    cost = reply.cost_usd
    return replace(
        reply,
        text=redact(reply.text),
        served_model=reply.served_model and redact(reply.served_model),
        stop_reason=reply.stop_reason and redact(reply.stop_reason),
        cost_usd=cost_usd(target, None, reply.usage, project.prices) if cost is None else cost,
    )


def _as_vendor_error(error: CallError, target: Target) -> CallError:
    """Make the error also an instance of the vendor's APIError, if the script has imported that.

    Scripts that were written for PromptVault catch the APIError of `openai` or `anthropic`.
    """
    vendor = sys.modules.get("anthropic" if target.provider == "anthropic" else "openai")
    if not isinstance(vendor_error := getattr(vendor, "APIError", None), type):
        return error
    both = type("CallError", (CallError, vendor_error), {"__init__": Exception.__init__})
    combined: CallError = both(str(error))
    vars(combined).update(vars(error), message=str(error), body=None, code=None, request=None)
    return combined
