import json
import logging
import os
import signal
import sys
import textwrap
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from driftd.cli import main
from driftd.providers import PROVIDERS
from tests.support.processes import Process
from tests.support.servers import Answer, MailServer, Server
from tests.support.world import World

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
collect_ignore = ["real_model/to_gguf.py"]
settings.load_profile("seeded")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, tmp_path_factory, monkeypatch):
    """An empty folder, no real key, and no provider whose address leaves this machine."""
    monkeypatch.chdir(tmp_path)
    unwanted = ("DRIFTD_CONFIG", "GITHUB_STEP_SUMMARY", "JOURNAL_STREAM", "NOTIFY_SOCKET")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in unwanted and not name.upper().endswith(("_KEY", "_PROXY"))
    }
    environment["CACHE_DIRECTORY"] = str(tmp_path_factory.mktemp("cache"))
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(environment)
    with closing(Server(lambda _: Answer(400, "no test should call a preset's address"))) as trap:
        os.environ.update({f"{name.upper()}_BASE_URL": trap.url for name, _ in PROVIDERS.items()})
        yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def serve(cleanup):
    return lambda respond, **settings: cleanup(Server(respond, **settings))


@pytest.fixture
def model(serve):
    return serve(lambda _: "yes")


@pytest.fixture
def hook(serve):
    return serve(lambda _: Answer())


@pytest.fixture
def mail(cleanup):
    return cleanup(MailServer())


@pytest.fixture
def world(model, hook, cleanup):
    return cleanup(World(model, hook))


@pytest.fixture
def daemon(cleanup):
    return lambda **settings: cleanup(Process("daemon", **settings))


@pytest.fixture
def disk():
    """The data folder, on a small disk of its own."""
    from benchmarks.faults import small_disk

    with ExitStack() as stack:
        try:
            stack.enter_context(small_disk(folder := Path(".driftd").absolute()))
        except PermissionError as error:
            pytest.skip(str(error))
        yield folder


@pytest.fixture
def write():
    def write(name, text):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        return path

    return write


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        """Of `sql --json`, each as a list."""
        return [[*row.values()] for row in self.json["rows"]]


@pytest.fixture
def driftd(capsys, monkeypatch):
    """The command line, in this process."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["driftd", *map(str, arguments)])
        handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        logging.getLogger("driftd").propagate = True
        outcome = Outcome(ended.value.code or 0, *capsys.readouterr())
        assert "Traceback" not in outcome.err, outcome.err
        return outcome

    return call
