"""Read driftd.yaml and suite files, and report mistakes in them before any call is paid for."""

from driftd.config.asserts import checks_in
from driftd.config.discovery import (
    CONFIG_NAME,
    bare_project,
    find_config,
    find_upwards,
    load_project_and_defaults,
    require_project,
)
from driftd.config.editor_schemas import editor_schemas
from driftd.config.keyring import Keyring
from driftd.config.project import load_project
from driftd.config.promptseal import PROMPTSEAL_NAME
from driftd.config.safety import category_descriptions, load_template, template_paths
from driftd.config.selection import Selection, SelectionArgs

__all__ = [
    "CONFIG_NAME",
    "PROMPTSEAL_NAME",
    "Keyring",
    "Selection",
    "SelectionArgs",
    "bare_project",
    "category_descriptions",
    "checks_in",
    "editor_schemas",
    "find_config",
    "find_upwards",
    "load_project",
    "load_project_and_defaults",
    "load_template",
    "require_project",
    "template_paths",
]
