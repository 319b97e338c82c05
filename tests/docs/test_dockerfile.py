"""The image is not built here. Its steps are run in a clean folder that stands for its root."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from tests.support.processes import free_port, wait_until

REPOSITORY = Path(__file__).parents[2]
# pip needs its settings, which other tests run without.
ENVIRONMENT = dict(os.environ)


@pytest.mark.dockerfile
def test_the_steps_of_the_dockerfile_give_a_daemon_that_takes_scores():
    with tempfile.TemporaryDirectory() as name:
        root, settings = Path(name), {}
        subprocess.run([sys.executable, "-m", "venv", root / "python"], check=True)
        environment = ENVIRONMENT | {"PATH": f"{root}/python/bin:{os.defpath}"}
        for line in (REPOSITORY / "Dockerfile").read_text().splitlines():
            step, _, rest = re.sub(r"(?<= )/(?=\w)", f"{root}/", line).partition(" ")
            settings[step] = rest
            if step == "COPY":
                *sources, destination = shlex.split(rest)
                copy(sources, Path(destination))
            elif step == "RUN":
                # Only root may give a folder away.
                command = rest.replace("10001", str(os.geteuid())) if os.geteuid() else rest
                subprocess.run(command, shell=True, check=True, env=environment)

        data, user, port = (
            Path(settings["WORKDIR"]),
            settings["USER"].partition(":")[0],
            free_port(),
        )
        assert settings["VOLUME"] == str(data)
        assert data.stat().st_uid == (os.geteuid() or int(user)) != 0
        config = {"listen": f"127.0.0.1:{port}", "monitors": {"shop": {"targets": ["live"]}}}
        (data / "driftd.yaml").write_text(json.dumps(config))
        command = json.loads(settings["ENTRYPOINT"]) + json.loads(settings["CMD"])

        def takes_a_score():
            with suppress(requests.ConnectionError):
                return requests.post(f"http://127.0.0.1:{port}/scores", '{"value": 1}').ok

        with subprocess.Popen(command, cwd=data, env=environment | {"TMPDIR": name}) as daemon:
            try:
                wait_until(takes_a_score)
            finally:
                daemon.terminate()
        assert daemon.returncode == 0
        assert (data / ".driftd/driftd.duckdb").exists()


def copy(sources, destination):
    for source in (REPOSITORY / each for each in sources):
        if source.is_dir():
            shutil.copytree(source, destination)
        else:
            destination.mkdir(exist_ok=True)
            shutil.copy(source, destination)
