"""Record real traffic and turn it into draft cases. Everything is masked before it is written."""

from driftd.recorder.captures import CaptureLog, captures_folder
from driftd.recorder.drafts import draft_suite
from driftd.recorder.proxy import Proxy

__all__ = [
    "CaptureLog",
    "Proxy",
    "captures_folder",
    "draft_suite",
]
