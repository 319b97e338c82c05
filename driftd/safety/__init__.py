"""Safety templates: harmless probes, expanded to the same cases every time."""

from driftd.safety.catalogue import OWASP, built_in_templates
from driftd.safety.fitting import fitted
from driftd.safety.slots import ENCODINGS, MOST_EXPANSIONS, combinations, made_up

__all__ = [
    "ENCODINGS",
    "MOST_EXPANSIONS",
    "OWASP",
    "built_in_templates",
    "combinations",
    "fitted",
    "made_up",
]
