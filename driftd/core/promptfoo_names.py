"""driftd's names for the parts of a promptfoo config.

The config's reader and the importer of its results share them, so that a history carries on.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from driftd.core.metrics import metric_named
from driftd.core.text import one_line
from driftd.core.values import Json, short_hash


def promptfoo_suite_name(description: str | None, prompt: int, prompts: int) -> str:
    return (description or "promptfoo") + f" (prompt {prompt})" * (prompts > 1)


def promptfoo_metric_name(name: str) -> str:
    plain = "_".join(name.lower().split())
    return f"my_{plain}" if metric_named(plain).is_built_in else plain


def promptfoo_case_ids(tests: Sequence[tuple[str | None, Mapping[str, Json], Json]]) -> list[str]:
    """Each test is its description, variables and assertions. The first that differs names it."""
    forms, checks = defaultdict(set), defaultdict(set)
    for name, variables, asserts in tests:
        forms[name].add(short_hash(variables))
        checks[name, short_hash(variables)].add(short_hash(asserts))
    ids = []
    for name, variables, asserts in tests:
        is_shared = len(checks[name, short_hash(variables)]) > 1
        if not name or len(forms[name]) > 1 or is_shared:
            shown = name or one_line(" ".join(str(variables[k]) for k in sorted(variables)), 40)
            own = [variables, asserts] if is_shared else variables
            name = f"{shown} #{short_hash(own, 8)}".strip()
        ids.append(name)
    return ids
