"""The command line: parse, call one workflow, print."""

from driftd.cli.app import main

__all__ = ["main"]
