"""The pages of `ci`, `diff` and `compare`."""

import pytest

from tests.report.stories import page_text
from tests.support.servers import Answer, completion
from tests.support.world import down, failing, write_project


@pytest.mark.parametrize(
    ("respond", "code", "heading", "detail"),
    [
        (failing(0), 0, "The gate passed", "Pass rate before 100.0%"),
        (failing(3), 1, "The gate failed", 'no equals expected "yes"'),
        (down, 3, "The gate could not evaluate", "q8, q9. q0 0 Unknown After"),
    ],
)
def test_the_page_of_ci_is_headed_by_the_gate_s_outcome(
    driftd, model, hook, respond, code, heading, detail
):
    write_project(model, hook)
    model.respond = failing(0)
    driftd("seal")
    model.respond = respond
    outcome, text = driftd("ci", "--html", "gate.html"), page_text("gate.html")

    assert (outcome.code, text.startswith(heading), detail in text) == (code, True, True)
    assert ("Stable" in text) == (code == 0)


def test_a_failed_case_is_not_listed_as_one_that_could_not_be_evaluated(driftd, model, hook):
    write_project(model, hook)
    model.respond = failing(0)
    driftd("seal")
    model.respond = lambda asked: Answer(503) if asked.prompt == "9" else failing(3)(asked)
    unknown = driftd("ci").out.partition("Could not evaluate")[2]

    assert ("q9" in unknown, "q0" in unknown) == (True, False)


def test_compare_shows_signs_that_differ_and_the_replies_of_failing_cases(
    driftd, model, hook, serve
):
    model.respond = failing(0)
    cut_off = serve(lambda asked: completion(failing(2)(asked), finish="length"))
    targets = {
        name: {"provider": "openai", "model": name, "base_url": server.url}
        for name, server in (("whole", model), ("cut", cut_off))
    }
    write_project(model, hook, targets=targets, monitor={"targets": list(targets)})
    outcome, text = driftd("compare", "--html", "both.html"), page_text("both.html")

    assert "truncated" in outcome.out
    assert ("Share of truncated replies 0% 100%" in text, "refusal" in text.lower()) == (
        True,
        False,
    )
    assert 'no equals expected "yes"' in text
