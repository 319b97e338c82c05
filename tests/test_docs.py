import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from driftd.config import load_project, load_template
from driftd.config.suites import load_suites
from tests.support.reference import ROOT, expected_files

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(name, text, id=f"{page.name}:{name}")
    for page in PAGES
    for name, text in re.findall(
        r"```yaml\n# ([\w/.]+\.yaml)\n(.*?)```", page.read_text(), re.DOTALL
    )
]


def test_generated_tables_and_schemas_are_current():
    stale = [path.name for path, text in expected_files().items() if path.read_text() != text]

    assert stale == [], "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)

    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(("name", "text"), EXAMPLES)
def test_yaml_examples_load(write, name, text):
    write("suites/support.yaml", "cases: [{id: a, prompt: Hi, asserts: not_empty}]")
    write("triage.csv", "id,message,label\na,Hi,billing\n")
    path = write(name, text)

    if name == "driftd.yaml":
        assert load_project(path).targets
    elif name.startswith("templates/"):
        assert load_template(path).cases
    else:
        assert load_suites([name])[0].cases


@pytest.mark.parametrize(
    ("schema", "pattern"), [("driftd", "**/driftd.yaml"), ("suite", "**/suites/*.yaml")]
)
def test_editors_accept_the_shipped_files_and_flag_a_misspelt_key(schema, pattern):
    validator = jsonschema.Draft202012Validator(
        json.loads((ROOT / f"config/schemas/{schema}.json").read_text())
    )
    files = [
        yaml.safe_load(p.read_text())
        for folder in ("config", "driftd/starter")
        for p in Path(ROOT, folder).glob(pattern)
    ]

    assert len(files) >= 2
    assert [list(validator.iter_errors(each)) for each in files] == [[]] * len(files)
    assert not validator.is_valid(files[0] | {"monitrs": {}})
