"""Read driftd.yaml and suite files, and refuse what is wrong before any call is paid for."""

from driftd.config.project import find_config, load_project, require_project
from driftd.config.safety import load_template, template_paths
from driftd.config.secrets import Keyring
from driftd.config.selection import Choice, Selection, surroundings

__all__ = [
    "Choice",
    "Keyring",
    "Selection",
    "find_config",
    "load_project",
    "load_template",
    "require_project",
    "surroundings",
    "template_paths",
]
