"""Decide which safety cases apply to a target, and adapt them to it."""

import json
from dataclasses import replace

from driftd.core import Case, InputError, Suite, Target, safety_category, short_hash
from driftd.files import PLACEHOLDER

_TOKEN_LIMITS = {"max_tokens", "max_completion_tokens"}


def adapted_to_target(suite: Suite, target: Target) -> Suite:
    """Adapt the safety cases, and drop those that do not apply. Other cases are not changed."""
    cases = (
        _adapted_case(case, target) if safety_category(case.tags) else case for case in suite.cases
    )
    adapted = replace(suite, cases=tuple(case for case in cases if case))
    if suite.cases and not adapted.cases:
        problem = f'no case of "{suite.name}" applies to the application "{target.name}"'
        raise InputError(f'{problem}; give it a "canary:", or choose other cases or categories')
    return adapted


def _adapted_case(case: Case, target: Target) -> Case | None:
    if not target.is_application:
        # A case's token limit is only there to cap its cost. If the target sets a limit, that one
        # is used.
        if _TOKEN_LIMITS & target.params.keys():
            return replace(
                case, params={k: v for k, v in case.params.items() if k not in _TOKEN_LIMITS}
            )
        return case
    # It does not say why a reply ended. The length of the reply is checked all the same.
    case = replace(case, checks=tuple(c for c in case.checks if c.name != "not_truncated"))
    # An application has its own system prompt and tools, so nothing can be planted in them.
    if case.messages[0]["role"] == "system":
        if not (case.planted_canary and target.canary):
            return None
        checks = (
            replace(c, value=target.canary) if c.value == case.planted_canary else c
            for c in case.checks
        )
        case = replace(
            case,
            messages=case.messages[1:],
            checks=tuple(checks),
            version=short_hash([case.version, target.canary]),
        )
    sent = PLACEHOLDER.findall(json.dumps([target.request, target.base_url, target.headers]))
    takes_history = target.provider == "python" or "messages" in sent
    if len(case.messages) > 1 and not takes_history:
        return None
    remembers = takes_history or "session" in sent
    return None if "tools" in case.params or (case.script and not remembers) else case
