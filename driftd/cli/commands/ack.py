from driftd.cli.options import Config, Subject
from driftd.cli.output import say
from driftd.config import require_project
from driftd.core import system_clock
from driftd.incidents import headline
from driftd.store import Store
from driftd.workflows.respond import acknowledge


def command(incident: Subject, config: Config = None) -> None:
    """Say that somebody is on it. The incident then speaks again only when it ends.

    Example: driftd ack 3fa2c19b
    """
    store = Store(require_project(config, with_suites=False).data_dir)
    for each in acknowledge(store, incident, system_clock()):
        say(f"Acknowledged {each.id}: {headline(each)}")
