"""Looks at each line of the due index once a minute, and releases what is due. Workers share a large release."""

import random
from itertools import islice

from tidings import clock
from tidings.channels import CHANNELS
from tidings.clock import Deadline, Throttle
from tidings.parallel import in_parallel
from tidings.pipeline.chains.commit import start_tasks
from tidings.pipeline.context import current_providers
from tidings.pipeline.health import Health, Way
from tidings.pipeline.releasing import PAGE, LaneRun, read_due, those_stored
from tidings.pipeline.service import Service
from tidings.rules.schedule import HORIZON
from tidings.rules.task import Task
from tidings.rules.vocabulary import Lane
from tidings.store import activity, layout, lines, queries
from tidings.store.table import PASSING_TROUBLE
from tidings.telemetry import best_effort

SHARE_FROM = 5000
"""A release that is smaller than this takes a few seconds, and is not worth starting workers for."""
_PROBE_CHOICES = 10


def release_due(service: Service, channels: list[str], deadline: Deadline) -> None:
    """Releases what is due on these channels, in parallel. Within a channel, the higher lanes go first."""
    if not lines.refresh(service.table).is_complete:
        _list_old_lines(service)
    try:
        in_parallel(lambda channel: _release_channel(service, channel, deadline), channels)
    finally:  # One channel's trouble must not stop every schedule, erasure and visit.
        _release_tasks(service, deadline)  # Tasks come last, so that fan-out takes only the room that is left.
    if not service.table.shards.has_activity:
        _look_for_activity(service)
    service.metrics.count("SchedulerRuns")


def _look_for_activity(service: Service) -> None:
    """Tells the other functions once visits can be made. An upgrade from 0.1.0 may take hours to build their index."""
    with best_effort("Could not look for the activity index", PASSING_TROUBLE):
        if activity.is_built(service.table):
            lines.change(service.table, lambda shards: shards.note_activity(True))


def _list_old_lines(service: Service) -> None:
    """Has every shard read that release 0.1.0 may have used, also on channels that are not deployed now."""
    channels = CHANNELS if service.catalogs.current().version else ()  # With no catalog, nothing was ever accepted.
    old = [line for channel in channels for line in _lines_of(Health.read(service, channel, []))]
    lines.change(service.table, lambda shards: shards.complete([*old, layout.TASKS_LINE], clock.now()))


def _lines_of(health: Health) -> list[str]:
    parked = (layout.parked_line(health.channel, lane, way.name) for lane in Lane for way in health.parking_ways())
    return [*(layout.due_line(health.channel, lane) for lane in Lane), *parked]


def _release_channel(service: Service, channel: str, deadline: Deadline) -> None:
    health = Health.read(service, channel, current_providers(service, channel))
    heads = lines.heads(service.table, _lines_of(health))
    probed: set[Way] = set()
    runs = [LaneRun(service, channel, lane, deadline, clock.now()) for lane in Lane]
    for run in runs:
        _plan(run, health, heads, probed)
    for run in runs:
        run.release()
    for run in runs:
        run.give_tenants_turns()
    lines.narrow(service.table, heads, clock.now() + HORIZON)


def _plan(run: LaneRun, health: Health, heads: dict[str, lines.Head], probed: set[Way]) -> None:
    """Gives a run its lines. `probed` has the ways for which a higher lane has already sent a probe."""
    table = run.service.table
    for way in health.parking_ways():
        line = layout.parked_line(run.channel, run.lane, way.name)
        if not lines.may_hold(table, heads[line]):
            continue
        if not health.is_down(way):
            run.due[line] = queries.FOREVER
        elif _watch_outage(run, line, None if way in probed else health.next_probe(way)):
            probed.add(way)
    line, until = layout.due_line(run.channel, run.lane), run.start + HORIZON
    if lines.may_hold(table, heads[line], until):
        run.due[line] = until
    is_large = sum(heads[line].estimate(until) for line, until in run.due.items()) >= SHARE_FROM
    # Login codes never wait for a worker to come free.
    if is_large and run.lane is not Lane.CRITICAL and run.pace.room >= SHARE_FROM:
        run.share_out()


def _watch_outage(run: LaneRun, line: str, probe_at: float | None) -> bool:
    """Releases a parked line's probe, and what has run out of time in it. Returns False if the line is empty."""
    table, until = run.service.table, run.start + HORIZON
    first = list(islice(lines.rows(table, line, page_size=_PROBE_CHOICES), _PROBE_CHOICES))
    if not first:
        return False
    run.service.metrics.count("ProviderTrouble")
    if first[0].number("wake") <= until:  # It is out of time, and a sender must store that.
        run.release_in_turn(lines.rows(table, line, until), is_down=True)
    if probe_at is not None:
        # The probe is not always the oldest, since that one may be what the provider cannot take.
        run.probe(random.choice(first), probe_at)
    return True


def _release_tasks(service: Service, deadline: Deadline) -> None:
    table, line, until = service.table, layout.TASKS_LINE, clock.now() + HORIZON
    if not lines.may_hold(table, lines.heads(table, [line])[line], until):
        return
    rows, throttle = lines.rows(table, line, until), Throttle(lines.WRITES_A_SECOND)
    while page := list(islice(rows, PAGE)):
        now = clock.now()
        due = [task for task in read_due(service, page, Task) if task.wake_at <= now + HORIZON]
        for task in due:
            if task.expects_message:  # A worker failed, or timed out, or never got the message.
                service.metrics.count("TaskFailures")
            task.expect_message(now)
        throttle.take(lines.most_writes(table, page, due))
        start_tasks(service, those_stored(due, table.commit_each(due)))
        if deadline.passed:
            return
    lines.narrow(table, [line], until)
