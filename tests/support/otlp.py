"""OTLP requests, built with the protocol's own message types."""

import base64
import json

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

EVALUATION = "gen_ai.evaluation.result"
_KINDS = {bool: "bool_value", int: "int_value", float: "double_value", str: "string_value"}


def _value(value):
    if isinstance(value, list):
        return {"array_value": {"values": [*map(_value, value)]}}
    return {_KINDS[type(value)]: value}


def attributes(given):
    return [{"key": key, "value": _value(value)} for key, value in given.items()]


def ids(number):
    return {"trace_id": (number + 1).to_bytes(16), "span_id": (number + 1).to_bytes(8)}


def evaluation(time_s, value, name="pass", call=None, more=None):
    key = "label" if isinstance(value, str) else "value"
    given = {"gen_ai.evaluation.name": name, f"gen_ai.evaluation.score.{key}": value}
    return {
        "event_name": EVALUATION,
        "time_unix_nano": round(time_s * 1e9),
        "attributes": attributes(given | (more or {})),
        **({} if call is None else ids(call)),
    }


def model_call(time_s, call, latency_s=0.5, more=None):
    given = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "shop"}
    return {
        "start_time_unix_nano": round((time_s - latency_s) * 1e9),
        "end_time_unix_nano": round(time_s * 1e9),
        "attributes": attributes(given | (more or {})),
        **ids(call),
    }


def _resource(service, environment):
    given = {"service.name": service, "deployment.environment.name": environment}
    return {"attributes": attributes({key: value for key, value in given.items() if value})}


def logs(records, service="shop", environment=None):
    group = {"resource": _resource(service, environment), "scope_logs": [{"log_records": records}]}
    return ExportLogsServiceRequest(resource_logs=[group])


def traces(spans, service="shop", environment=None):
    group = {"resource": _resource(service, environment), "scope_spans": [{"spans": spans}]}
    return ExportTraceServiceRequest(resource_spans=[group])


def as_json(request):
    """OTLP's JSON differs from protobuf's own in that ids are hex."""

    def with_hex_ids(fields):
        names = fields.keys() & {"traceId", "spanId"}
        return fields | {name: base64.b64decode(fields[name]).hex() for name in names}

    plain = json.dumps(MessageToDict(request, use_integers_for_enums=True))
    return json.dumps(json.loads(plain, object_hook=with_hex_ids)).encode()
