"""Build the providers, runners and channels of a project. Building one reads its secrets."""

import os
from collections.abc import Iterable

from driftd.channels import CHANNELS, Channel, SecretUrl
from driftd.config import Keyring
from driftd.core import Budget, Clock, Project, RunSpec
from driftd.net import HttpClient
from driftd.providers import PROVIDERS
from driftd.runner import Runner, SpendingLimit
from driftd.store import Store


class Runtime:
    """A project with its clock, store, secrets and HTTP clients."""

    def __init__(self, project: Project, clock: Clock, store: Store | None = None) -> None:
        self.project, self.clock = project, clock
        self.store = store or Store(project.data_dir, config_path=project.config_path)
        self.secrets = Keyring(project.root, os.environ)
        # There are two clients, so that alerts can still go out after model calls are aborted at
        # shutdown.
        self.model_http, self.alert_http = HttpClient(), HttpClient()

    def runner(
        self, run_specs: Iterable[RunSpec], spending_limit: SpendingLimit | None = None
    ) -> Runner:
        run_specs = [*run_specs]
        for value in (value for each in run_specs for value in each.suite.secrets):
            self.secrets.redact.add(value)
        names = sorted({name for run_spec in run_specs for name in run_spec.targets_used})
        providers = {
            target.name: (target, PROVIDERS[target.provider](target, self.model_http, self.secrets))
            for target in (self.project.targets[name] for name in names)
        }
        spending_limit = spending_limit or SpendingLimit(Budget(), self.clock)
        return Runner(
            providers, self.project.prices, spending_limit, self.secrets.redact, self.clock
        )

    def channel(self, name: str) -> Channel:
        spec = self.project.channels[name]
        return CHANNELS[spec.type](name, spec.options, self.alert_http, self.secrets)

    def heartbeat(self) -> SecretUrl | None:
        if variable := self.project.heartbeat_url_env:
            return SecretUrl(variable, "the heartbeat", self.alert_http, self.secrets)
        return None

    def close(self) -> None:
        self.model_http.close()
        self.alert_http.close()
