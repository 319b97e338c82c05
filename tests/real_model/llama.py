"""A llama.cpp server on loopback."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests.support.processes import wait_until

FOLDER = Path(__file__).parents[2] / ".real-model"
KEY = "local-test-key"


@contextmanager
def serving(weights, port, slots=1):
    """Whatever the weights, the model goes by the same name."""
    command = [FOLDER / "llama/bin/llama-server", "-m", FOLDER / f"{weights}.gguf"]
    command += f"--host 127.0.0.1 --port {port} -t 1 -tb 1 -c 2048 -np {slots}".split()
    command += ["--alias", "smollm2", "--api-key", KEY]
    threads = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

    def is_ready():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok

    with subprocess.Popen(command, env=os.environ | threads, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(is_ready)
            yield
        finally:
            server.kill()
