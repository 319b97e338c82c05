"""Histories to import: other tools' files, and scores files that tell a story."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures" / "histories"


def other_tools_files(folder=Path()):
    shutil.copytree(FIXTURES / "promptseal", folder / ".promptseal" / "runs")
    for number in (1, 2):
        shutil.copy(FIXTURES / f"promptfoo-{number}.json", folder / f"results-{number}.json")
    (folder / ".promptcheck").mkdir()
    for name, path in (
        ("promptcheck", ".promptcheck/history.db"),
        ("promptvault", "promptvault.db"),
    ):
        with closing(sqlite3.connect(folder / path)) as connection:
            connection.executescript((FIXTURES / f"{name}.sql").read_text("utf-8"))


def scores_file(name, failing, end, suite="support", model="prod"):
    """Hourly runs of the cases q0 to q9 before `end`. In each, that many of them fail."""
    lines = ["time,suite,model,case,metric,value"]
    for hours, count in enumerate(failing, -len(failing)):
        time = (end + timedelta(hours=hours)).isoformat()
        lines += [f"{time},{suite},{model},q{n},pass,{int(n >= count)}" for n in range(10)]
    Path(name).write_text("\n".join(lines) + "\n")
    return Path(name)
