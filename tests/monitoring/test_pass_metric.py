"""Naming, changing and removing the metric that is `pass`."""

import json
from datetime import timedelta

import pytest

import driftd as sdk
from driftd.core import InputError, iso
from driftd.store import pass_metric
from driftd.workflows.incident_actions import accept
from tests.support.feeds import SHOP, hours_of_scores, post_rows, rows_at
from tests.support.world import START


def name(world, metric, pager=False, shop=SHOP, **more):
    shop = shop | ({"pass_metric": metric} if metric else {}) | more
    hook = {"type": "webhook", "url_env": "HOOK_URL"}
    hook |= {"min_severity": "critical"} if pager else {}
    world.configure(monitors={"shop": shop}, listen="127.0.0.1:4318", channels={"hook": hook})


def totals(driftd):
    sql = "SELECT metric, count(*), sum(value) FROM scores GROUP BY 1 ORDER BY 1"
    return driftd("sql", sql, "--json").rows


def two_metrics(world, hours):
    for _ in range(hours):
        post_rows(world, rows_at(world.now, 20, 0.25, metric="tone"))
        hours_of_scores(world, 1, 38)


def test_a_pass_metric_that_never_comes_is_not_steady_and_is_told(world):
    name(world, "corect")
    states = set()
    for _ in range(14):
        post_rows(world, rows_at(world.now, 20, metric="correct"))
        world.advance(minutes=120)
        states.add(world.status.monitors[0].state)
    world.tick()

    assert states == {"no data", "learning", "blind"}
    assert "others arrive, but no corect" in world.hook.bodies[0]["text"]


def test_naming_the_pass_metric_later_is_not_the_end_of_that_metric(world):
    for step in range(20):
        if step in (0, 5):
            name(world, "ok" if step else None)
        post_rows(world, rows_at(world.now, 20, metric="ok"))
        world.advance(minutes=120)

    assert world.status.monitors[0].state == "steady"


@pytest.mark.parametrize(
    ("before", "after", "told"), [(None, "ok", "pass"), ("ok", None, "ok"), ("ok", "tone", "ok")]
)
def test_a_drop_that_begins_with_a_change_of_the_setting_is_told(world, before, after, told):
    name(world, before)
    two_metrics(world, 14)
    name(world, after)
    hours_of_scores(world, 6, 20)

    [incident] = world.incidents
    assert (incident.metric, incident.latest.shift.before) == (told, pytest.approx(0.95))
    assert world.told == ["opened"]


def test_a_change_to_a_metric_with_a_lower_level_is_no_drift(world):
    name(world, "ok")
    two_metrics(world, 14)
    name(world, "tone")
    two_metrics(world, 6)

    assert (world.incidents, world.status.monitors[0].state) == ([], "steady")
    assert {run.pass_rate for run in world.runs} == {0.25}


@pytest.mark.parametrize(("before", "after"), [(None, "ok"), ("ok", None)])
def test_an_open_incident_goes_on_under_the_new_name_and_severity(world, before, after):
    name(world, before, pager=True)
    hours_of_scores(world, 14, 38)
    hours_of_scores(world, 6, 20)
    name(world, after, pager=True)
    hours_of_scores(world, 4, 20)
    [incident] = (each for each in world.incidents if not each.ending)
    assert (incident.metric, incident.latest.shift.before) == (
        "pass" if after else "ok",
        pytest.approx(0.95),
    )
    assert (incident.now.value, incident.now.is_current) == (0.5, True)

    hours_of_scores(world, 8, 38)

    assert {each.ending.what for each in world.incidents} == {"retired", "recovered"}
    assert world.told == ["opened", "resolved"]


def test_an_open_incident_about_a_rise_hides_no_drop(world):
    name(world, None)
    for hours, good in ((14, 16), (30, 39), (6, 27)):
        hours_of_scores(world, hours, good)
    name(world, "ok")
    hours_of_scores(world, 1, 27)

    [incident] = (each for each in world.incidents if not each.ending)
    assert (incident.metric, incident.latest.shift.before) == ("pass", pytest.approx(0.975))
    assert any("pass rate 98% -> 68%" in each for each in world.summaries)


def test_a_metric_on_another_scale_keeps_its_incident_and_the_mistake_is_told(world):
    name(world, None)
    for low in [2] * 14 + [30] * 6:
        ratings = rows_at(world.now, low, 1) + rows_at(world.now, 40 - low, 5)
        post_rows(world, [each | {"metric": "stars"} for each in ratings])
        world.advance()
    world.advance()
    [opened] = world.incidents
    name(world, "stars")
    world.tick()

    assert [(each.id, each.ending) for each in world.incidents] == [(opened.id, None)]
    assert "its `pass_metric`, stars, is not from 0 to 1" in world.hook.bodies[-1]["text"]


def test_a_level_that_was_accepted_stays_accepted(world):
    name(world, None)
    hours_of_scores(world, 14, 38)
    hours_of_scores(world, 10, 20)
    accept(world.project, world.store, world.incidents[0].id, world.now)
    name(world, "ok")
    hours_of_scores(world, 6, 20)

    assert [(each.metric, each.ending.what) for each in world.incidents] == [("pass", "accepted")]


@pytest.mark.parametrize("mistake", ["corect", "ok", "stars"])
def test_a_setting_that_is_taken_back_leaves_every_score_as_it_was(world, driftd, mistake):
    name(world, None)
    for metric, value in (("pass", 1), ("ok", 0), ("stars", 1), ("stars", 5)):
        post_rows(world, rows_at(world.now, 20, value, metric=metric))
    world.advance(3)
    before, [run] = totals(driftd), world.runs
    for metric in (mistake, None):
        name(world, metric)
        world.advance()

    assert (totals(driftd), world.runs) == (before, [run])


def test_relabelling_that_was_cut_short_is_finished_even_if_the_setting_is_taken_back(
    world, driftd, monkeypatch
):
    name(world, None)
    hours_of_scores(world, 6, 38)
    world.advance(2)
    before, relabel, done = totals(driftd), pass_metric.relabel, []

    def dying(*arguments):
        if len(done) == 2:
            raise KeyboardInterrupt
        done.append(relabel(*arguments))

    name(world, "ok")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pass_metric, "runs_at_once", lambda *_: 2)
        patch.setattr(pass_metric, "relabel", dying)
        world.advance()
    assert totals(driftd) == [["ok", 80, 76], ["pass", 160, 152]]

    for metric, expected in (("ok", [["pass", 240, 228]]), (None, before)):
        name(world, metric)
        world.advance()
        assert totals(driftd) == expected


def test_a_floor_may_name_the_pass_metric(world):
    name(world, "ok", floors={"ok": 0.8})
    hours_of_scores(world, 6, 20)

    assert [(each.kind, each.metric) for each in world.incidents] == [("breach", "pass")]


@pytest.mark.parametrize(
    ("metric", "more", "error"),
    [
        ("error", {}, "pass_metric: it marks unknown results"),
        ("ok", {"floors": {"ok": 80}}, "floors.ok: expected a share from 0 to 1"),
        ("ok", {"floors": {"pass": 0.7, "ok": 0.8}}, "floors.ok: .* remove one of them"),
    ],
)
def test_a_setting_that_cannot_be_meant_is_refused(world, metric, more, error):
    with pytest.raises(InputError, match=error):
        name(world, metric, **more)


@pytest.fixture(params=[{}, {"window": "1h"}], ids=["runs", "windows"])
def shop(request):
    return {"targets": ["live"], **request.param}


@pytest.fixture
def imports(driftd, write):
    def run(hours, good, *options, metrics=("ok",)):
        rows = (
            {"time": iso(START + timedelta(hours=hour)), "case": f"q{n}", "metric": metric}
            | {"value": int(n < (10 if metric == "tone" else good))}
            for hour in hours
            for n in range(40)
            for metric in metrics
        )
        write("scores.jsonl", "\n".join(map(json.dumps, rows)))
        return driftd("import", "scores.jsonl", "--monitor", "shop", *options)

    return run


@pytest.mark.parametrize("named_at", [0, 1])
def test_one_import_that_names_the_pass_metric_does_not_split_the_history(
    world, driftd, imports, shop, named_at
):
    name(world, None, shop=shop)
    for part, (hours, good) in enumerate(((range(14), 38), (range(14, 20), 20))):
        imports(hours, good, *["--pass-metric", "ok"] * (part == named_at))
    imports(range(14), 38)
    world.now += timedelta(hours=20)
    sdk.log_score("shop", {f"q{n}": n < 20 for n in range(40)}, metric="ok", time=world.now)
    world.advance(3)

    assert [(each.metric, each.ending) for each in world.incidents] == [("pass", None)]
    assert totals(driftd) == [["pass", 840, 672]]
    assert [run.pass_rate for run in world.runs] == [0.95] * 14 + [0.5] * 7


def test_imported_scores_follow_a_later_change(world, driftd, imports, shop):
    name(world, "ok", shop=shop)
    imports(range(3), 38, metrics=("ok", "tone"))
    assert totals(driftd) == [["pass", 120, 114], ["tone", 120, 30]]

    name(world, "tone", shop=shop)
    world.advance()

    assert totals(driftd) == [["ok", 120, 114], ["pass", 120, 30]]


@pytest.mark.parametrize(("in_file", "mended"), [("pass", None), ("correct", "correct")])
def test_mending_a_misspelt_setting_takes_no_imported_score_from_pass(
    world, driftd, imports, shop, in_file, mended
):
    name(world, "corect", shop=shop)
    refused = imports(range(14), 38, "--pass-metric", in_file, metrics=(in_file,))
    assert 'the `pass_metric` of "shop" is "corect"' in refused.err
    imports(range(14), 38, metrics=(in_file,))
    name(world, mended, shop=shop)
    imports(range(14, 20), 20, metrics=(in_file,))
    world.now += timedelta(hours=20)
    world.advance()

    assert totals(driftd) == [["pass", 800, 652]]
    [incident] = world.incidents
    assert (incident.metric, incident.latest.shift.before) == ("pass", pytest.approx(0.95))


def exported(world, driftd, imports, shop, file):
    """A history whose pass was sent as `pass` at first, and then as `=ok`."""
    name(world, "=ok", shop=shop)
    imports(range(2), 38, metrics=("pass", "tone"))
    imports(range(2, 5), 36, metrics=("=ok", "tone"))
    world.now += timedelta(hours=6)
    world.advance()
    driftd("export", file)
    assert totals(driftd) == [["pass", 200, 184], ["tone", 200, 50]]


@pytest.mark.parametrize("file", ["all.csv", "all.jsonl", "all.parquet"])
@pytest.mark.parametrize("later", [None, "=ok", "tone"])
def test_an_export_adds_nothing_to_its_own_store_whatever_the_setting_is_by_then(
    world, driftd, imports, shop, file, later
):
    exported(world, driftd, imports, shop, file)
    name(world, later, shop=shop)
    world.advance()
    before = totals(driftd)

    again = driftd("import", file)
    world.advance(3)

    assert (again.code, totals(driftd)) == (0, before)
    assert "left out" not in again.out + again.err
    assert "ignored" not in again.out + again.err


@pytest.mark.parametrize("setting", [None, "=ok"])
def test_an_export_gives_a_new_monitor_the_same_scores_and_the_names_they_came_under(
    world, driftd, imports, shop, setting
):
    exported(world, driftd, imports, shop, "all.csv")
    monitor = shop | ({"pass_metric": setting} if setting else {})
    world.configure(monitors={"shop": monitor}, data_dir="new")

    assert driftd("import", "all.csv").code == 0
    world.advance()
    assert totals(driftd) == [["pass", 200, 184], ["tone", 200, 50]]
    assert [run.pass_rate for run in world.runs] == [0.95] * 2 + [0.9] * 3

    world.configure(monitors={"shop": shop | {"pass_metric": "pass"}}, data_dir="new")
    world.advance()
    assert totals(driftd) == [["=ok", 120, 108], ["pass", 80, 76], ["tone", 200, 50]]


def test_an_export_has_its_pass_rate_without_any_monitor(world, driftd, imports, shop):
    exported(world, driftd, imports, shop, "all.csv")
    world.configure(data_dir="new")

    assert driftd("import", "all.csv").code == 0
    assert totals(driftd) == [["pass", 200, 184], ["tone", 200, 50]]


def test_a_tool_that_has_renamed_its_score_continues_the_history(world, driftd, imports, shop):
    name(world, None, shop=shop)
    for hours, metric in ((range(3), "ok"), (range(3, 5), "right")):
        imports(hours, 38, "--pass-metric", metric, metrics=(metric,))

    assert totals(driftd) == [["pass", 200, 190]]


def test_an_export_gives_back_a_run_that_was_on_another_scale(world, driftd, imports, shop):
    name(world, None, shop=shop)
    imports(range(3), 38)
    world.now += timedelta(hours=3)
    sdk.log_score("shop", {f"q{n}": 2 for n in range(40)}, metric="ok", time=world.now)
    name(world, "ok", shop=shop)
    world.advance(3)
    driftd("export", "all.csv")

    for folder in (".driftd", "new"):
        world.configure(monitors={"shop": shop | {"pass_metric": "ok"}}, data_dir=folder)
        assert driftd("import", "all.csv").code == 0
        assert totals(driftd) == [["ok", 40, 80], ["pass", 120, 114]]


def test_a_row_of_an_export_that_is_posted_has_the_name_that_it_came_under(world, driftd):
    name(world, None)
    post_rows(
        world, [each | {"pass_metric": "ok"} for each in rows_at(world.now, 20, metric="pass")]
    )
    world.advance(3)

    assert totals(driftd) == [["ok", 20, 20]]


def test_the_option_changes_what_an_import_named_but_not_what_the_config_names(
    world, driftd, imports, shop
):
    name(world, None, shop=shop)
    for metric in ("tone", "ok"):
        imports(range(3), 38, "--pass-metric", metric, metrics=("ok", "tone"))
    assert totals(driftd) == [["pass", 120, 114], ["tone", 120, 30]]

    name(world, "pass", shop=shop)
    world.advance()
    assert totals(driftd) == [["ok", 120, 114], ["tone", 120, 30]]

    name(world, "ok", shop=shop)
    refused = imports(range(3), 38, "--pass-metric", "tone", metrics=("ok", "tone"))
    assert 'the `pass_metric` of "shop" is "ok"' in refused.err
