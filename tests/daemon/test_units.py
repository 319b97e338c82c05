"""The files that we ship for systemd and GitHub, checked by those systems' own tools."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import program

ROOT = Path(__file__).parents[2]


def succeeds(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return True


@pytest.fixture
def units(write):
    # `verify` wants the program to exist.
    for path in (ROOT / "systemd").glob("driftd*"):
        write(path.name, path.read_text().replace("/opt/driftd/bin/driftd", sys.executable))
    return sorted(map(str, Path.cwd().iterdir()))


def test_systemd_accepts_the_units(units):
    assert len(units) == 3
    assert succeeds(program("systemd-analyze"), "verify", "--recursive-errors=no", *units)


@pytest.mark.parametrize("name", ["driftd.service", "driftd-tick.service"])
def test_the_services_are_hardened(units, name):
    assert succeeds(
        program("systemd-analyze"),
        "security",
        "--offline=true",
        "--threshold=20",
        Path.cwd() / name,
    )


@pytest.mark.parametrize("name", ["github-gate.yml", "github-nightly.yml"])
def test_actionlint_accepts_the_workflows(name):
    assert succeeds(program("actionlint"), ROOT / "config" / name)
