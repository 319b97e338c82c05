import re

import pytest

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


def test_generated_tables_are_current():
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
        project = load_project(path)
        assert project.targets or project.monitors
    elif name.startswith("templates/"):
        assert load_template(path).cases
    else:
        assert load_suites([name])[0].cases
