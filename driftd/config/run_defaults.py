"""What a one-off run uses for the settings that the command line leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftd.config.suites import merge_suites
from driftd.core import InputError, Json, Project, Suite, Target


@dataclass(frozen=True)
class SelectedSuite:
    """A suite, with the targets, judge and repeats that its monitor or its file asks for."""

    suite: Suite
    targets: Sequence[str]
    judge: str | None
    repeats: int = 1


@dataclass(frozen=True)
class GateRules:
    """When `driftd ci` fails."""

    min_pass_rate: float | None = None
    fails_on_regression: bool = True


class RunDefaults:
    """driftd's own defaults. A subclass replaces them with those of another tool's config file."""

    def suite_patterns(self, project: Project) -> list[str]:
        """The suite files to run when none is named. If there are none, the monitors are run."""
        found = () if project.config_path else project.root.glob("promptfooconfig.y*ml")
        return [str(each) for each in found]

    def combine(self, suites: Sequence[Suite], project: Project) -> list[SelectedSuite]:
        """Turn loaded files into suites to run. Files that give the same name form one suite."""
        names = {suite.name: suite for suite in suites}
        for one, other in ((each, names[each.name]) for each in suites):
            if (one.models, one.targets, one.judge) != (other.models, other.targets, other.judge):
                raise InputError(
                    f'two files of the suite "{one.name}" name different models; run one at a '
                    "time, or give each its own name"
                )
        merged = (merge_suites(name, [s for s in suites if s.name == name]) for name in names)
        return [
            SelectedSuite(each, each.models, each.judge or project.judge, each.repeats)
            for each in merged
        ]

    def target(self, spec: str) -> Target | None:
        """The target for a name that the project does not define, or None if there is none."""
        return None

    def judge_params(self) -> dict[str, Json]:
        """Request fields that replace the judge's own. If there are none, it keeps its own."""
        return {}

    def flaky_pass_rate(self) -> float:
        """The share of its repeats that a case must pass."""
        return 1

    def gate_rules(self) -> GateRules:
        """Raises InputError if the config asks `driftd ci` for something that it cannot do."""
        return GateRules()
