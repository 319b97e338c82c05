"""driftd watches LLM products for slow drift."""

__version__ = "0.1.0"
