"""What running a suite costs, beside the peers that are installed.

python -m benchmarks.throughput [--peers VENV_BIN]

VENV_BIN is the bin folder of a venv with promptseal and promptcheck-drift. Every tool is pointed at
one loopback model, which runs in this process.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import driftd
from tests.support.servers import Server

CONCURRENCY = 16
PROMPTCHECK = (
    "import os, promptcheck.providers.groq as groq; from promptcheck.cli import app;"
    "groq._URL = os.environ['MODEL_URL'] + '/chat/completions'; app()"
)
# A child's peak memory starts at its parent's, so a small process stands in between.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.monotonic()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def write_suites(folder, cases, url):
    prompts = [f"Question {number}" for number in range(cases)]
    ours = [{"id": each, "prompt": each, "asserts": [{"contains": "yes"}]} for each in prompts]
    theirs = [{"input": each, "assert": [{"type": "contains", "value": "yes"}]} for each in prompts]
    (folder / "cases").mkdir()
    files = {
        "cases/suite.yaml": {"cases": ours},
        "check.yaml": {"name": "s", "prompt": "{{ input }}", "models": ["groq/m"], "tests": theirs},
        "promptseal.yaml": {
            "defaults": {"provider": "local:m"},
            "providers": {"local": {"base_url": url}},
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))


def tools(peers):
    """By name: the program, and its arguments for a run."""
    found = {"driftd": ([sys.executable, "-m", "driftd"], ["run", "--concurrency"])}
    if peers:
        found["promptcheck"] = (
            [peers / "python", "-c", PROMPTCHECK],
            ["run", "check.yaml", "--concurrency"],
        )
        found["promptseal"] = [peers / "promptseal"], ["run", "--concurrency"]
    return found


def measure(command, folder, url=""):
    """Wall seconds, CPU seconds and peak megabytes."""
    environment = os.environ | {"MODEL_URL": url, "GROQ_API_KEY": "unused"}
    launcher = [sys.executable, "-S", "-c", LAUNCHER, *command]
    done = subprocess.run(launcher, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True)
    return [float(figure) for figure in done.stdout.split()]


def run_suite(program, arguments, cases, delay_s):
    with (
        closing(Server(lambda _: time.sleep(delay_s) or "yes")) as model,
        tempfile.TemporaryDirectory() as name,
    ):
        write_suites(Path(name), cases, model.url)
        figures = measure([*program, *arguments, str(CONCURRENCY)], name, model.url)
        assert len(model.requests) == cases
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path)
    # pip has compiled the peers. With PYTHONDONTWRITEBYTECODE, nothing would do that for driftd.
    compileall.compile_dir(Path(driftd.__file__).parent, quiet=1)
    floor_s = -(-1000 // CONCURRENCY) * 0.1
    print(
        "| Tool | 100 ms replies: wall, over the floor | Instant replies: CPU | Memory | `--help` |"
    )
    print("|---|---|---|---|---|")
    for name, (program, arguments) in tools(parser.parse_args().peers).items():
        help_s = min(measure([*program, "--help"], None)[0] for _ in range(3))
        wall_s = run_suite(program, arguments, 1000, 0.1)[0]
        _, cpu_s, megabytes = run_suite(program, arguments, 1000, 0)
        print(
            f"| {name} | {wall_s / floor_s:.2f} times | {cpu_s:.1f} s | "
            f"{megabytes:.0f} MB | {help_s:.2f} s |",
            flush=True,
        )
    _, cpu_s, megabytes = run_suite(*tools(None)["driftd"], 10_000, 0)
    print(f"| driftd, 10,000 cases | | {cpu_s:.1f} s | {megabytes:.0f} MB | |")


if __name__ == "__main__":
    main()
