"""Do once what is due."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from driftd.core import Result, Run
from driftd.workflows.chores import beat, do_chores
from driftd.workflows.deliver import deliver
from driftd.workflows.publish import publish_quietly
from driftd.workflows.watching import Timetable, Turn, Watcher, due_turn

_log = logging.getLogger(__name__)
# The next tick may be hours away, so a channel's hiccup is waited out.
_PATIENCE_WITH_CHANNELS = timedelta(seconds=8)
_MONITORS_AT_ONCE = 32


def due_turns(watcher: Watcher, force: bool) -> list[Turn]:
    timetables, now = watcher.resume(), watcher.services.clock()
    turns = (
        Turn(monitor, target, monitor.schedule.latest(now))
        if force
        else due_turn(monitor, target, timetables.get((monitor.name, target), Timetable()), now)
        for monitor, target in watcher.project.watched
    )
    return [turn for turn in turns if turn]


def tick(
    watcher: Watcher, turns: list[Turn], on_result: Callable[[Result], None] = lambda _: None
) -> list[Run]:
    project, store, clock = watcher.project, watcher.store, watcher.services.clock
    with ThreadPoolExecutor(_MONITORS_AT_ONCE) as pool:
        runs = [
            run for run in pool.map(lambda turn: watcher.observe(turn, on_result), turns) if run
        ]
    watcher.take_in()
    watcher.announce()
    do_chores(project, store, clock())
    with ThreadPoolExecutor(len(watcher.channels) or 1) as pool:
        delivered = list(pool.map(lambda name: _deliver_patiently(watcher, name), watcher.channels))
    # After the alerts, which must not wait for hundreds of pages.
    publish_quietly(project, store, clock())
    if all(delivered) and watcher.heartbeat:
        beat(watcher.heartbeat)
    return runs


def _deliver_patiently(watcher: Watcher, name: str) -> bool:
    clock, redact, starting = watcher.services.clock, watcher.services.secrets.redact, True
    give_up = clock() + _PATIENCE_WITH_CHANNELS
    for _ in range(3):
        retry_at = deliver(watcher.store, name, watcher.channels[name], redact, clock, starting)
        if retry_at is None or retry_at > give_up:
            break
        starting = False
        time.sleep(max((retry_at - clock()).total_seconds(), 0))
    return retry_at is None
