import gzip
import json
import random
import threading
import time

import pytest
import requests

from benchmarks.intake import kills
from driftd.core import Listen
from driftd.web import Page
from driftd.web.listener import MOST_BODY_BYTES, Listener
from tests.support import otlp
from tests.support.processes import free_port, wait_until

TOKEN = "open-sesame-4242"
AUTHORISED = {"Authorization": f"Bearer {TOKEN}"}
ROW = b'{"suite": "shop", "value": 1}'


@pytest.fixture
def url(write, hook, daemon):
    address = f"127.0.0.1:{free_port()}"
    monitor = {"targets": ["live"], "window": "1h", "attributes": ["prompt.version"]}
    config = {
        "listen": address,
        "listen_token_env": "SCORES_TOKEN",
        "monitors": dict.fromkeys(("shop", "calm"), monitor | {"pass_metric": "correct"}),
        "channels": {"hook": {"type": "webhook", "url_env": "HOOK_URL"}},
    }
    write("driftd.yaml", json.dumps(config))
    write(".env", f"HOOK_URL={hook.url}\nSCORES_TOKEN={TOKEN}\n")
    daemon()

    def is_healthy():
        try:
            return requests.get(f"http://{address}/healthz", timeout=5).ok
        except requests.ConnectionError:
            return False

    wait_until(is_healthy)
    return f"http://{address}"


def send_traffic(url, service, rates_of_v2):
    """An hour of traffic for each rate, through the real SDK. It ends two hours ago."""
    # The oldest protocol library that driftd allows brings an SDK whose logs were not yet public.
    pytest.importorskip("opentelemetry.sdk.logs")
    from opentelemetry.exporter.otlp.proto.http import Compression
    from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.trace import set_span_in_context

    resource, chance = Resource.create({"service.name": service}), random.Random(1)
    settings = {"headers": AUTHORISED, "compression": Compression.Gzip}
    spans, logs = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces", **settings)))
    logs.add_log_record_processor(
        BatchLogRecordProcessor(OTLPLogExporter(f"{url}/v1/logs", **settings))
    )
    tracer, logger = spans.get_tracer("shop"), logs.get_logger("evaluator")
    for hour, rate_of_v2 in enumerate(rates_of_v2, int(time.time() // 3600) - len(rates_of_v2) - 2):
        calls = []
        for number in range(400):
            at, version = (3600 * hour + number) * 10**9, chance.choice(["v1", "v2"])
            given = {"gen_ai.request.model": "shop-1", "prompt.version": version}
            span = tracer.start_span("chat", attributes=given, start_time=at)
            span.end(at + 10**9)
            calls.append((span, at, chance.random() < (rate_of_v2 if version == "v2" else 0.9)))
        spans.force_flush()
        for span, at, has_passed in calls:
            score = {"name": "correct", "score.label": "pass" if has_passed else "fail"}
            logger.emit(
                event_name=otlp.EVALUATION,
                timestamp=at + 2 * 10**9,
                context=set_span_in_context(span),
                attributes={f"gen_ai.evaluation.{key}": each for key, each in score.items()},
            )
        logs.force_flush()
    spans.shutdown()
    logs.shutdown()


def test_a_fall_on_one_prompt_version_is_named_and_a_healthy_stream_is_quiet(url, hook, driftd):
    send_traffic(url, "calm", [0.9] * 32)
    send_traffic(url, "shop", [0.9] * 20 + [0.75] * 12)

    def scores():
        sql = "SELECT count(*) FROM scores WHERE metric = 'pass' AND run_id IS NOT NULL"
        return driftd("sql", sql, "--json").rows[0][0]

    # A last hour's spans may close its window, and its scores then wait for the next one.
    wait_until(lambda: hook.bodies and scores() >= 2 * 31 * 400, every=1)
    states = {each["name"]: each["state"] for each in driftd("status", "--json").json["monitors"]}
    assert states == {"shop": "drifting", "calm": "steady"}
    [alert] = hook.bodies
    assert alert["summary"].startswith("shop on live: pass rate 9")
    assert "come from prompt.version `v2`" in alert["text"]
    assert 'driftd_state{monitor="shop"' in requests.get(f"{url}/metrics", timeout=30).text


def test_what_may_not_be_sent_is_refused_with_a_reason_that_status_shows(url, driftd):
    bomb = gzip.compress(bytes(60 * MOST_BODY_BYTES), 1)
    packed, protobuf = {"Content-Encoding": "gzip"}, {"Content-Type": "application/x-protobuf"}
    attempts = [
        ("/scores", ROW, {"Authorization": ""}, 401, "the token is missing or wrong"),
        ("/scores", ROW, {"Authorization": "Bearer é"}, 401, "the token is missing or wrong"),
        ("/scores", ROW, {"Origin": "null"}, 403, "a web page may not"),
        ("/scores", bomb, packed, 413, "also unpacked"),
        ("/scores", bytes(MOST_BODY_BYTES + 1), {}, 413, "at most 16 MB"),
        ("/scores", gzip.compress(ROW)[:-9], packed, 400, "cut short"),
        ("/scores", ROW, {"Content-Encoding": "br"}, 415, "gzip"),
        ("/scores", ROW + b"\n[1]", {}, 400, "body:2: expected one JSON object"),
        ("/scores", ROW.replace(b"shop", b"shoq"), {}, 400, "there is no monitor"),
        ("/v1/logs", ROW, {"Content-Type": "text/plain"}, 415, "Content-Type"),
        ("/v1/logs", ROW, protobuf, 400, "not an OTLP logs request"),
        ("/v1/metrics", b"", protobuf, 404, "scores go to"),
    ]
    for path, body, headers, status, reason in attempts:
        answer = requests.post(url + path, body, headers=AUTHORISED | headers, timeout=30)
        assert (answer.status_code, reason in answer.text) == (status, True), answer.text

    in_chunks = requests.post(f"{url}/scores", iter([ROW[:9], ROW[9:]]), headers=AUTHORISED)
    assert in_chunks.json()["accepted"] == 1
    wait_until(lambda: "shop on live: 1 result in no run yet" in driftd("status").out, every=0.5)
    wait_until(lambda: 'there is no monitor "shoq"' in driftd("status").out, every=0.5)


class Receiver:
    token = None

    def receive(self, path, content_type, body):
        return Page(200, b""), 10**7

    def refusal(self, status, reason, path, content_type):
        return Page(status, reason.encode())


def listening(is_local=True):
    """It is bound to loopback in both cases. Only the rules for another address are switched on."""
    port = free_port()
    listener = Listener(Listen("127.0.0.1", port), Receiver, lambda _: Page(503, b"ZEBRA"))
    listener._is_local = is_local
    listener.start()
    return f"http://127.0.0.1:{port}"


def test_a_sender_that_is_too_fast_is_told_when_to_retry():
    url = listening()
    first, second = (requests.post(f"{url}/scores", ROW, timeout=30) for _ in range(2))

    assert (first.status_code, second.status_code, second.headers["Retry-After"]) == (200, 429, "2")


def test_without_a_token_only_loopback_under_its_own_name_may_send():
    renamed = {"Host": "rebound.example"}
    assert requests.post(f"{listening()}/scores", ROW, headers=renamed).status_code == 403
    assert requests.get(f"{listening()}/healthz", headers=renamed).status_code == 403

    exposed = listening(is_local=False)
    assert "need a token" in requests.post(f"{exposed}/scores", ROW).text
    assert "ZEBRA" not in requests.get(f"{exposed}/healthz", headers=renamed).text


@pytest.mark.parametrize(
    ("listen", "monitor", "message"),
    [
        ("0.0.0.0:4318", {}, "off loopback, scores need a token"),
        ("http://localhost:4318", {}, "expected a host and a port"),
        ("localhost:4318", {"window": "0.5s"}, "at least 1s"),
        ("localhost:4318", {"schedule": "daily"}, "can have no suite or schedule"),
        ("localhost:4318", {"window": None, "keep_text": True}, 'add "window: 1h"'),
    ],
)
def test_a_config_that_cannot_work_is_refused(write, driftd, listen, monitor, message):
    entry = {"targets": ["live"], "window": "1h"} | monitor
    write("driftd.yaml", json.dumps({"listen": listen, "monitors": {"shop": entry}}))

    assert message in driftd("daemon", "--check").err


def test_every_acknowledged_score_is_stored_once_through_kills(tmp_path):
    acknowledged, stored, distinct = kills(tmp_path, count=3, seed=1)

    assert acknowledged == stored == distinct > 0


def test_metrics_that_cannot_be_read_again_are_not_served_for_long(monkeypatch):
    monkeypatch.setattr("driftd.web.listener._PAGE_KEPT_S", 0)
    monkeypatch.setattr("driftd.web.listener._LONGEST_STALE_S", 1)
    port, is_stuck, is_over = free_port(), threading.Event(), threading.Event()
    pages = iter([Page(200, b"steady")])

    def page(_):
        return next(pages, None) or (is_stuck.set() or is_over.wait(), Page(503, b""))[1]

    Listener(Listen("127.0.0.1", port), lambda: None, page).start()
    url = f"http://127.0.0.1:{port}/metrics"
    assert requests.get(url).status_code == 200
    threading.Thread(target=requests.get, args=(url,), daemon=True).start()
    is_stuck.wait()
    try:
        wait_until(lambda: requests.get(url).status_code == 503)
    finally:
        is_over.set()
