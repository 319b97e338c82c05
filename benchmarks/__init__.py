"""Measurements of driftd's detection and speed. docs/statistics.md has the current figures."""
