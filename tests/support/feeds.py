"""Send scores to a world's monitor, as a live product would."""

import json
from datetime import timedelta

from driftd.core import iso

SHOP = {"targets": ["live"], "window": "1h", "attributes": {"version": "prompt.version"}}
PROTOBUF = "application/x-protobuf"


def post(world, path, body, content_type=PROTOBUF):
    body = body if isinstance(body, bytes) else body.SerializeToString()
    return world.service.intake.receive(path, content_type, body)[0]


def post_rows(world, rows):
    body = "".join(json.dumps(row) + "\n" for row in rows)
    return post(world, "/scores", body.encode(), "application/x-ndjson")


def rows_at(moment, count, value=1, **more):
    times = (iso(moment + timedelta(milliseconds=n)) for n in range(count))
    return [{"time": each, "metric": "pass", "value": value, **more} for each in times]


def hours_of_scores(world, hours, good, **more):
    """In each hour, `good` of 40 scores of the metric `ok` are 1."""
    for _ in range(hours):
        bad = rows_at(world.now + timedelta(seconds=1), 40 - good, 0, metric="ok", **more)
        post_rows(world, rows_at(world.now, good, metric="ok", **more) + bad)
        world.advance()
