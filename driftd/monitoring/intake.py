"""Take in the scores that are sent to the daemon. A request gets a 200 once they are on disk."""

import json
import threading
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from driftd.core import Arrival, InputError, Refusal, TooLargeError, one_line
from driftd.importers import Admission
from driftd.importers.otlp import read_otlp
from driftd.importers.otlp_wire import Signal
from driftd.importers.score_rows import read_score_rows
from driftd.monitoring.runtime import Runtime
from driftd.store import SavedState, metric_hours
from driftd.web import Page

MOST_WAITING_BYTES, MOST_WAITING_FILES = 128 * 2**20, 20_000
_MOST_REASONS = 10
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_SIGNALS: dict[str, Signal] = {"/v1/logs": "logs", "/v1/traces": "traces"}


class Intake:
    """Gives each result to its monitor, and keeps count of what it refuses."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._inbox, listen = runtime, runtime.store.inbox, runtime.project.listen
        name = listen and listen.token_env
        self.token = runtime.secrets.require(name, "listen") if name else None
        self._monitors = {n: each for n, each in runtime.project.monitors.items() if each.is_fed}
        self._admissions = {
            name: Admission(each.feed, runtime.secrets.redact)
            for name, each in self._monitors.items()
        }
        self._day, self._knows_metrics = runtime.clock().date(), False
        self._refused, self._counting = Counter[str](), threading.Lock()
        self._is_behind, self._looked_at = False, -1.0
        # Something has come since the analyser last looked.
        self.has_news = False

    def receive(self, path: str, content_type: str, body: bytes) -> tuple[Page, int]:
        try:
            if self._cannot_keep_up():
                reason = "too many scores wait for the database; send it again"
                return self.refusal(503, reason, path, content_type), 0
            if path not in _SIGNALS:
                return self._rows(body)
            if content_type not in (_PROTOBUF, _JSON):
                reason = f"the Content-Type of OTLP is {_PROTOBUF} or {_JSON}"
                return self.refusal(415, reason, path, content_type), 0
            return self._otlp(body, _SIGNALS[path], content_type)
        except TooLargeError as error:
            return self.refusal(413, f"{error}; send smaller batches", path, content_type), 0
        except (InputError, ValueError) as error:
            return self.refusal(400, str(error), path, content_type), 0
        except OSError:
            reason = "driftd cannot write to its disk; send it again"
            return self.refusal(503, reason, path, content_type), 0

    def refusal(self, status: int, reason: str, path: str, content_type: str) -> Page:
        reason = one_line(self._runtime.secrets.redact(reason), 300)
        self._count({reason: 1})
        # OTLP asks for a google.rpc.Status. A span's Status has its message in the same field.
        is_protobuf = path in _SIGNALS and content_type == _PROTOBUF
        return _page(status, Status(message=reason), _PROTOBUF if is_protobuf else _JSON)

    def _rows(self, body: bytes) -> tuple[Page, int]:
        """A sender of rows may look only at the status, so all rows are taken or none is."""
        only = next(iter(self._monitors)) if len(self._monitors) == 1 else None
        arrivals = [*read_score_rows(body, only, self._runtime.clock().timestamp())]
        known = {name: set(each.metrics) for name, each in self._admissions.items()}
        kept, refused = self._admitted(arrivals)
        if refused:
            for name, metrics in known.items():
                self._admissions[name].metrics &= metrics
            first, reason = refused[0]
            self._count({reason: len(arrivals)})
            message = f"line {first.line}: {reason}. No row of this request was taken."
            return _page(400, Status(message=message), _JSON), len(arrivals)
        answer = {"accepted": len(arrivals), "notes": self._store(kept)}
        return Page(200, json.dumps(answer).encode(), _JSON), len(arrivals)

    def _otlp(self, body: bytes, signal: Signal, content_type: str) -> tuple[Page, int]:
        now_s = self._runtime.clock().timestamp()
        arrivals = [*read_otlp(body, signal, content_type == _JSON, now_s)]
        kept, refused = self._admitted(arrivals)
        reasons = Counter(reason for _, reason in refused)
        self._count(reasons)
        kept += [
            each
            for each, _ in refused
            if not self._route(each)
            and self._admissions[each.monitor].admit_as_unknown(each, now_s)
        ]
        message = "; ".join([*reasons, *self._store(kept)][:3])
        answer = ExportLogsServiceResponse() if signal == "logs" else ExportTraceServiceResponse()
        if message:
            field = "rejected_log_records" if signal == "logs" else "rejected_spans"
            setattr(answer.partial_success, field, len(refused))
            answer.partial_success.error_message = message
        return _page(200, answer, content_type), len(arrivals)

    def _admitted(
        self, arrivals: Iterable[Arrival]
    ) -> tuple[list[Arrival], list[tuple[Arrival, str]]]:
        kept, refused, now = [], [], self._runtime.clock()
        if now.date() != self._day:
            self._day = now.date()
            for admission in self._admissions.values():
                admission.forget_values()
        for each in arrivals:
            is_score = each.is_result or each.fault
            reason = self._route(each) or self._admissions[each.monitor].admit(
                each, now.timestamp()
            )
            if reason and is_score:
                refused.append((each, self._runtime.secrets.redact(reason)))
            elif not reason and (each.is_result or each.attributes):
                kept.append(each)
        return kept, refused

    def _route(self, arrival: Arrival) -> str | None:
        """Set its target. Returns why it has none, if so."""
        name = one_line(arrival.monitor, 60)
        if (monitor := self._monitors.get(arrival.monitor)) is None:
            if not name:
                return "no monitor is named; set service.name, or a row's suite"
            if arrival.monitor in self._runtime.project.monitors:
                return f'the monitor "{name}" runs its own cases, and takes no scores'
            return f'there is no monitor "{name}"; add one with "window:" to driftd.yaml'
        if arrival.target is None and len(monitor.targets) == 1:
            [arrival.target] = monitor.targets
        if arrival.target in monitor.targets:
            return None
        given = (
            f'no target "{one_line(arrival.target, 60)}"' if arrival.target else "several targets"
        )
        fix = (
            f"set deployment.environment.name, or a row's model, to {' or '.join(monitor.targets)}"
        )
        return f'the monitor "{name}" has {given}; {fix}'

    def _store(self, arrivals: list[Arrival]) -> list[str]:
        """Returns notes on what was left out of them."""
        self._inbox.put(arrivals)
        self.has_news |= bool(arrivals)
        notes = Counter[str]()
        for admission in self._admissions.values():
            notes += admission.notes
            admission.notes.clear()
        self._count(notes)
        return [*notes]

    def _cannot_keep_up(self) -> bool:
        if time.monotonic() > self._looked_at + 1:
            sizes, self._looked_at = self._inbox.sizes(), time.monotonic()
            self._is_behind = (
                sum(sizes.values()) > MOST_WAITING_BYTES or len(sizes) > MOST_WAITING_FILES
            )
        return self._is_behind

    def _count(self, reasons: dict[str, int]) -> None:
        with self._counting:
            for reason, count in reasons.items():
                if reason in self._refused or len(self._refused) < _MOST_REASONS:
                    self._refused[reason] += count
                    self.has_news = True

    def load_metrics(self) -> None:
        """The stored metrics count toward the limit, so that a restart does not lift it."""
        if self._knows_metrics:
            return
        store, since = self._runtime.store, self._runtime.clock() - timedelta(weeks=4)
        for (name, _), series in store.series.monitored().items():
            hours = metric_hours.of_series(store.database, series) if name in self._monitors else {}
            for metric in (metric for metric, own in hours.items() if max(own) > since):
                self._admissions[name].metrics.add(metric)
        self._knows_metrics = True

    def note_refusals(self) -> None:
        """Leave them in the state file, for `status`."""
        now = self._runtime.clock()
        with self._counting:
            refused, self._refused = self._refused, Counter()

        def noted(state: SavedState) -> SavedState:
            known = {r.reason: r for r in state.refusals if now - r.at < Refusal.SHOWN_FOR}
            for reason, count in refused.items():
                earlier = known.pop(reason, Refusal(reason, 0, now))
                known[reason] = Refusal(reason, earlier.count + count, now)
            return replace(state, refusals=tuple(known.values())[-_MOST_REASONS:])

        self._runtime.store.state.update(noted)


def _page(status: int, message: Message, content_type: str) -> Page:
    if content_type == _PROTOBUF:
        return Page(status, message.SerializeToString(), _PROTOBUF)
    return Page(status, MessageToJson(message, indent=None).encode(), _JSON)
