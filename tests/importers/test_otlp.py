import json
import resource
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftd.core import Feed, InputError
from driftd.importers import Admission
from driftd.importers.otlp import read_otlp
from driftd.importers.score_rows import read_score_rows
from driftd.store.inbox import as_texts
from tests.support import otlp

NOW = 1.7e9
quick = settings(max_examples=150, deadline=None, derandomize=True)
KEYS = [
    *(f"gen_ai.evaluation.{each}" for each in ("name", "score.value", "score.label")),
    *(f"gen_ai.response.{each}" for each in ("model", "id", "finish_reasons")),
    *("gen_ai.usage.output_tokens", "gen_ai.output.messages", "gen_ai.operation.name"),
    *("error.type", "version"),
]
plain = st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text(max_size=8)
given_attributes = st.dictionaries(st.sampled_from(KEYS), plain | st.lists(plain, max_size=2))
any_json = st.recursive(
    plain | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


def read(request, signal, as_json=False):
    body = otlp.as_json(request) if as_json else request.SerializeToString()
    return [*read_otlp(body, signal, as_json, NOW)]


def storable(arrivals):
    """What gets past the limits. It must be fit to be written to the inbox."""
    admission = Admission(Feed(attributes={"version": "version"}, keeps_text=True))
    kept = [each for each in arrivals if not admission.admit(each, NOW)]
    for text in as_texts(kept):
        json.dumps(json.loads(text), ensure_ascii=False).encode()
    return kept


@quick
@given(given_attributes, given_attributes)
def test_protobuf_and_json_give_the_same_results(of_call, of_event):
    event = {"name": otlp.EVALUATION, "attributes": otlp.attributes(of_event)}
    request = otlp.traces([otlp.model_call(NOW, 7, more=of_call) | {"events": [event]}])

    one, other = (storable(read(request, "traces", as_json)) for as_json in (False, True))

    assert one == other


@quick
@given(st.data(), st.booleans())
def test_a_damaged_request_is_read_or_refused_and_never_crashes(data, as_json):
    request = otlp.logs([otlp.evaluation(NOW, 0.5, call=n) for n in range(2)])
    body = bytearray(otlp.as_json(request) if as_json else request.SerializeToString())
    place = data.draw(st.integers(0, len(body) - 1))
    body[place : place + data.draw(st.integers(0, 40))] = data.draw(st.binary(max_size=4))

    try:
        arrivals = [*read_otlp(bytes(body), "logs", as_json, NOW)]
    except ValueError as error:
        assert "is not an OTLP logs request" in str(error)
    else:
        assert len(storable(arrivals)) <= 2


@quick
@given(st.data(), any_json)
def test_json_of_any_shape_in_any_place_is_read_or_refused(data, value):
    span = otlp.model_call(NOW, 1) | {"events": [{"name": otlp.EVALUATION}], "status": {"code": 1}}
    place = request = json.loads(otlp.as_json(otlp.traces([span])))
    while True:
        key = data.draw(st.sampled_from([*place] if isinstance(place, dict) else range(len(place))))
        if not isinstance(place[key], dict | list) or data.draw(st.integers(0, 6)) == 0:
            break
        place = place[key]
    place[key] = value

    try:
        arrivals = [*read_otlp(json.dumps(request).encode(), "traces", True, NOW)]
    except ValueError as error:
        assert "is not an OTLP traces request" in str(error)
    else:
        assert all(0 < each.time_s < 2**33 for each in storable(arrivals))


@quick
@given(
    st.dictionaries(
        st.sampled_from(["time", "value", "metric", "case", "tags", "id", "attributes"]), any_json
    )
)
def test_a_row_of_any_shape_is_kept_or_has_a_reason(row):
    with suppress(InputError):
        [arrival] = read_score_rows(json.dumps(row).encode(), "shop", NOW)
        assert not storable([arrival]) or arrival.is_result or row.get("metric") == "error"


@pytest.mark.parametrize(
    ("given_score", "value"), [(0.25, 0.25), (3, 3), (True, 1), ("Pass", 1), ("not relevant", 0)]
)
def test_a_value_or_a_label_is_a_score(given_score, value):
    [arrival] = read(otlp.logs([otlp.evaluation(NOW, given_score, "Help Level")]), "logs")

    assert arrival.metrics == {"help_level": value}


def test_a_label_that_is_no_verdict_is_refused_by_name():
    [arrival] = read(otlp.logs([otlp.evaluation(NOW, "spicy", "tone")]), "logs")

    assert '"tone" has no number' in arrival.fault


def test_a_model_call_gives_latency_tokens_and_signs_and_a_failed_one_is_unknown():
    more = {"gen_ai.usage.output_tokens": 12, "gen_ai.response.finish_reasons": ["length"]}
    spans = [
        otlp.model_call(NOW, 1, 0.5, more | {"gen_ai.response.model": "shop-2"}),
        otlp.model_call(NOW, 2, 9, {"error.type": "timeout"}),
        otlp.model_call(NOW, 3, 9, {"gen_ai.operation.name": "embeddings"}),
    ]

    good, failed, other = read(otlp.traces(spans), "traces")

    signs = {"truncated": 1, "blocked": 0, "tool_calls": 0}
    assert good.metrics == {"latency_s": 0.5, "output_tokens": 12, **signs}
    assert (good.served_model, good.trace_id) == ("shop-2", f"{2:032x}")
    assert (failed.metrics, failed.error, other.is_result) == ({}, "timeout", False)


def test_equal_scores_are_each_counted_and_keep_their_ids_when_they_are_sent_again():
    same = [otlp.evaluation(NOW, 1.0)] * 3
    first, again = (read(otlp.logs(same), "logs") for _ in range(2))
    other_batch = read(otlp.logs([*same, otlp.evaluation(NOW, 0.0)]), "logs")

    assert first == again
    assert len({each.id for each in first + other_batch}) == 7
    assert replace(first[0], id=0) == replace(first[1], id=0)


BOMBS = {
    "empty records": "read_otlp(nested(b'\\x12\\x00' * 8_000_000), 'logs', False, 0)",
    "empty groups": "read_otlp(b'\\x0a\\x00' * 8_000_000, 'logs', False, 0)",
    "one large record": "read_otlp(nested(field(2, b'\\x32\\x00' * 8_000_000)), 'logs', False, 0)",
    "attributes": "read_otlp(nested(field(2, b'\\x32\\x00' * 500_000) * 16), 'logs', False, 0)",
    "events": "read_otlp(nested(field(2, b'\\x5a\\x00' * 500_000) * 16), 'traces', False, 0)",
    "objects": "read_otlp(b'[' + b'{},' * 5_000_000 + b'{}]', 'logs', True, 0)",
    "lines": "read_score_rows(b'{}\\n' * 400_000, None, 0)",
    "one long line": "read_score_rows(b'{\"a\":[' + b'1,' * 1_900_000 + b'1]}', None, 0)",
}
PROGRAM = """
from driftd.core import TooLargeError
from driftd.importers.otlp import read_otlp
from driftd.importers.score_rows import read_score_rows

def field(number, content):
    size = bytes(len(content) >> shift & 127 | 128 * (shift < 28) for shift in range(0, 35, 7))
    return bytes([number << 3 | 2]) + size + content

def nested(records):
    return field(1, field(2, records))

for name, bomb in {bombs}.items():
    try:
        list(eval(bomb))
    except TooLargeError:
        print(name)
"""


def test_a_request_that_would_unfold_hugely_is_refused_within_a_cap_on_memory_and_time():
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (500 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    command = [sys.executable, "-c", PROGRAM.format(bombs=BOMBS)]
    environment = {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, preexec_fn=cap, capture_output=True, text=True)

    assert done.stdout.splitlines() == [*BOMBS], done.stderr
