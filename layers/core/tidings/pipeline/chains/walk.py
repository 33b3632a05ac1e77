"""Takes a task through many chains and schedules, a page at a time, so that it can stop and go on later."""

from collections.abc import Callable, Sequence

from tidings import clock
from tidings.clock import Deadline
from tidings.pipeline.chains import recurrences
from tidings.pipeline.context import current_providers
from tidings.pipeline.health import Health
from tidings.pipeline.service import Service
from tidings.rules.chain import Chain
from tidings.rules.task import Task
from tidings.rules.values import MINUTE
from tidings.rules.vocabulary import Lane
from tidings.store import layout, lines, queries

PAGE = 200
SECOND_LOOK = 2 * MINUTE
"""A second walk comes after this long, when any function that read the old facts has stored its result."""


def walk(
    service: Service,
    task: Task,
    ranges: Sequence[queries.Range | None],
    visit: Callable[[list[Chain]], None],
    schedules: queries.Range,
    deadline: Deadline,
    twice: bool,
) -> float | None:
    """Visits each page of chains, then brings the schedules up to date. Returns when to go on, or None at the end."""
    progress = task.details
    while (position := progress.get("range", 0)) <= len(ranges):
        if position == len(ranges):
            rows, cursor = schedules.page(PAGE, progress.get("cursor"))
            recurrences.follow_all(service, rows)
        elif in_use := ranges[position]:
            chains, cursor = in_use.records(Chain, PAGE, progress.get("cursor"))
            visit(chains)
        else:
            progress |= {"range": position + 1, "cursor": None}
            continue
        progress |= {"range": position if cursor else position + 1, "cursor": cursor}
        if deadline.passed:
            return clock.now()
    if progress.get("is_second_look") or not twice:
        return None
    task.details = {"is_second_look": True}
    return clock.now() + SECOND_LOOK


def due_ranges(service: Service) -> list[queries.Range | None]:
    """Returns the ranges that list every open chain, except those that are parked."""
    channels = service.config.channels
    return lines.ranges(service.table, (layout.due_line(channel, lane) for channel in channels for lane in Lane))


def parked_ranges(service: Service) -> list[queries.Range | None]:
    healths = (Health.read(service, name, current_providers(service, name)) for name in service.config.channels)
    ways = [(health.channel, way.name) for health in healths for way in health.parking_ways()]
    return lines.ranges(service.table, (layout.parked_line(name, lane, way) for name, way in ways for lane in Lane))
