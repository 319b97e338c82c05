"""Every example on these pages, in order, as a reader would follow them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.histories import other_tools_files
from tests.support.processes import Process, free_port

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)
PYTHON = shlex.quote(sys.executable)
COMMANDS = f"""set -e
driftd() {{ {PYTHON} -m driftd "$@"; }}
pytest() {{ {PYTHON} -m pytest -p driftd.pytest_plugin "$@"; }}
"""


@pytest.mark.parametrize("page", ["importing.md", "python.md", "recorder.md"])
def test_the_examples_run_and_print_what_the_page_says(page, model, write, cleanup):
    other_tools_files()
    text = (DOCS / page).read_text("utf-8").replace("8819", str(free_port()))
    blocks = BLOCK.findall(text.replace("https://api.openai.com", model.url))
    settings = {"OPENAI_API_KEY": "none", "CI": "", "LANGSMITH_TRACING": "false"}
    recorder, printed = None, ""
    assert blocks
    for file, language, code in blocks:
        if file:
            write(file, code)
        elif language == "text":
            assert code in printed
        elif code.startswith("driftd record --upstream"):
            recorder = cleanup(Process(*shlex.split(code)[1:]))
            recorder.wait_for("Set your base URL")
        else:
            command = {
                "sh": ["bash", "-c", COMMANDS + code],
                "python": [sys.executable, "-c", code],
            }
            done = subprocess.run(
                command[language], capture_output=True, text=True, env=os.environ | settings
            )
            assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"
            printed = done.stdout
            if recorder:
                recorder.wait_for("recorded exchange")
