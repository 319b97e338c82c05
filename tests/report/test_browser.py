"""The pages in a real Chromium."""

import csv
import json
import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.report.stories import REPORT, drift, leak, monitor_page, published, saying, scores_file
from tests.support.servers import Answer, completion
from tests.support.world import failing, write_project, yes_suite

HOSTILE = '=1+1</td></title></script><b id="planted">2<3</b>\'"{{7*7}}/../'
LONG = "w" * 90


def faults(page, path):
    """Everything that is wrong with a page, at a phone's width in both colour schemes."""
    found, address = [], path.absolute().as_uri()
    listeners = {
        "console": lambda message: found.append(f"console: {message.text}"),
        "pageerror": lambda error: found.append(f"script: {error}"),
        "request": lambda asked: asked.url == address or found.append(f"request: {asked.url}"),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    page.goto(address)
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        found.append("scrolls sideways")
    if page.locator("#planted").count():
        found.append("text became markup")
    for link in set(page.evaluate("[...document.links].map(link => link.href)")):
        if not link.startswith("file:") or not Path(url2pathname(urlsplit(link).path)).is_file():
            found.append(f"broken link: {link}")
    for scheme, rules in (("light", {}), ("dark", {"runOnly": "color-contrast"})):
        page.emulate_media(color_scheme=scheme)
        results = Axe().run(page, options={"resultTypes": ["violations"], **rules})
        found += [
            f"{scheme} {each['id']}: {each['nodes'][0]['html'][:200]}"
            for each in results.response["violations"]
            if each["impact"] in ("serious", "critical")
        ]
    return [f"{path}: {each}" for each in found]


def faults_in(folder, page):
    paths = sorted(folder.rglob("*.html"))
    assert paths
    return [fault for path in paths for fault in faults(page, path)]


def test_the_check_for_faults_finds_each_kind(tab, write):
    path = write(
        "bad.html",
        """<html lang="en"><title>Bad</title><p style="width:900px;color:#ccc" id="planted">Pale</p>
        <a href="gone.html">Gone</a><img alt="" src="gone.png"><script>nothing()</script>""",
    )
    found = " ".join(faults(tab(), path))

    kinds = ("console", "script", "request", "sideways", "markup", "broken link", "color-contrast")
    assert [kind for kind in kinds if kind not in found] == []


def test_hostile_and_overlong_text_stays_text_and_breaks_no_page(world, tab):
    suite = yes_suite()
    for case in suite["cases"]:
        case |= {"id": f"{HOSTILE}{LONG}{case['id']}", "tags": [HOSTILE]}
    world.configure(suite=suite)
    config = json.loads(Path("driftd.yaml").read_text())
    config["targets"][HOSTILE] = config["targets"]["prod"]
    config["monitors"] = {HOSTILE: config["monitors"]["support"] | {"targets": ["prod", HOSTILE]}}
    Path("driftd.yaml").write_text(json.dumps(config))
    world.restart()
    world.advance(12, failing(0))
    world.hook.respond = lambda _: Answer(500, HOSTILE)
    world.advance(4, lambda asked: completion(saying(HOSTILE + LONG)(asked), model=HOSTILE))
    published(world)
    page = tab()

    assert faults_in(REPORT, page) == []
    page.goto((REPORT / f"incidents/{world.incidents[0].id}.html").absolute().as_uri())
    assert HOSTILE + LONG in page.locator("blockquote").all_inner_texts()
    assert page.locator(".heat .name").first.inner_text().startswith(HOSTILE)
    names = [path.name for path in REPORT.glob("*/*")]
    assert [name for name in names if not re.fullmatch(r"[\w-]+\.(html|csv)", name)] == []
    tables = [csv.reader(path.read_text().splitlines()) for path in REPORT.glob("data/*")]
    cells = {cell for table in tables for row in table for cell in row}
    assert (f"'{HOSTILE}" in cells, [cell for cell in cells if cell[:1] == "="]) == (True, [])


def test_a_safety_breach_and_an_outage_have_sound_pages(world, tab):
    leak(world)
    world.advance(2, lambda _: Answer(503))
    published(world)

    assert {each.kind for each in world.incidents} == {"safety", "outage"}
    assert faults_in(REPORT, tab()) == []


@pytest.mark.parametrize("runs", [0, 1])
def test_a_new_project_has_sound_pages(world, tab, runs):
    world.configure()
    world.advance(runs)

    assert ("No results yet", "Too early to tell")[runs] in published(world).read_text()
    assert faults_in(REPORT, tab()) == []


def test_a_backtest_of_hostile_run_means_has_sound_pages(driftd, tab):
    metric = "<b id=planted>=x"
    runs = [[("", metric, 0.8 + run % 3 / 100 - 0.3 * (run > 30))] for run in range(40)]
    driftd("backtest", scores_file(runs), "--report", "out")

    assert len(list(Path("out/incidents").iterdir())) == 1
    assert faults_in(Path("out"), tab()) == []


def test_run_diff_and_matrix_each_stand_alone(driftd, model, hook, tab):
    suite = yes_suite()
    suite["cases"][0]["id"] = HOSTILE + LONG
    write_project(model, hook, suite=suite)
    driftd("run")
    model.respond = saying(HOSTILE)
    driftd("run", "--html", "out/run.html")
    driftd(
        "diff",
        *[r["id"] for r in driftd("runs", "--json").json["runs"]][::-1],
        "--html",
        "out/diff.html",
    )
    driftd("compare", "-p", "prod", "-p", "mock:echo", "--html", "out/matrix.html")

    assert {path.stem for path in Path("out").iterdir()} == {"run", "diff", "matrix"}
    assert faults_in(Path("out"), tab()) == []


def test_exact_values_show_on_hover_and_on_focus(world, tab):
    drift(world)
    published(world)
    page = tab(1200)
    page.goto(monitor_page().absolute().as_uri())
    plot = page.locator(".plot").first

    plot.focus()
    assert plot.locator(".tip").inner_text() == "5 Jan 2021 00:00 UTC: 40.0% (19.4% to 64.8%)"
    page.keyboard.press("ArrowLeft")
    assert plot.locator(".tip").inner_text().startswith("4 Jan 2021 23:00 UTC: 40.0%")
    plot.hover(position={"x": 8, "y": 40})
    assert plot.locator(".tip").inner_text().startswith("4 Jan 2021 09:00 UTC: 100.0%")


def test_the_report_reads_without_javascript(world, tab):
    drift(world)
    page = tab(java_script_enabled=False)
    page.goto(published(world).absolute().as_uri())
    page.get_by_role("link", name="support on prod").click()
    tooltip = page.locator(".tips title").first.text_content()
    page.get_by_role("link", name="Pass rate 100%").first.click()

    assert tooltip.startswith("4 Jan 2021 09:00 UTC: 100.0%")
    assert page.locator("ins").first.inner_text() == "no, not at all"


def test_a_report_that_is_no_longer_written_says_so(world, tab):
    world.configure()
    world.advance(1)
    address, page, seen = published(world).absolute().as_uri(), tab(), []
    for days in (0, 1):
        page.clock.set_fixed_time(world.now.replace(day=world.now.day + days))
        page.goto(address)
        seen.append(page.get_by_text("This page is out of date").is_visible())

    assert seen == [False, True]
