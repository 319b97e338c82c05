"""Read a promptfoo config as suites. Everything in it keeps promptfoo's meaning."""

from driftd.config.promptfoo.source import Leave, is_promptfoo

__all__ = ["Leave", "is_promptfoo"]
