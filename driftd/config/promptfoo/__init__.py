"""Read a promptfoo config as suites. Everything in it keeps promptfoo's meaning."""

from driftd.config.promptfoo.source import Allowed, is_promptfoo

__all__ = ["Allowed", "is_promptfoo"]
