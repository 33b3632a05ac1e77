"""Visits the chains of one minute that have no row in the due index. `rules/visits.py` says which those are.

One that is still open gets its row, and one whose receipt has not come is counted.
"""

import zlib
from collections.abc import Iterator
from typing import Any

from tidings import clock
from tidings.clock import Deadline
from tidings.parallel import chunks
from tidings.pipeline.chains.commit import change_all
from tidings.pipeline.service import Service
from tidings.rules import schedule, visits
from tidings.rules.activity import Filter, place_at
from tidings.rules.chain import Chain
from tidings.rules.errors import NotReady
from tidings.rules.record import Key
from tidings.rules.task import AT_ONCE, Task
from tidings.rules.values import MINUTE
from tidings.rules.vocabulary import Lane
from tidings.store import activity, layout, lines
from tidings.telemetry import best_effort

_ROWS_EACH = 500
_PAGE = 1000
_HEAVY = 500 * MINUTE
"""With this many chains a minute, one shard could not take their rows if they all had to wait."""


def visit(service: Service, task: Task, deadline: Deadline) -> float | None:
    """Reads the minute's chains. An index can lag, so it lists them again much later, and starts over if they differ.

    A sum of their keys' hashes stands for the list.
    """
    progress, shards = task.details, lines.refresh(service.table)
    period, is_check = {"since": progress["since"], "until": progress["until"]}, "expected" in progress
    try:
        for keys in pages(service, Filter(**period), progress):
            seen = keys if is_check else [key for some in chunks(keys, _PAGE) for key in _tend(service, list(some))]
            progress["sum"] = progress.get("sum", 0) + sum(zlib.crc32("".join(key).encode()) for key in seen)
            progress["count"] = progress.get("count", 0) + len(seen)
            if deadline.passed:
                return AT_ONCE
    except NotReady:  # A rollback has removed the index, and an upgrade is building it again.
        if shards.has_activity:
            lines.change(service.table, lambda stored: stored.note_activity(False))
        return clock.now() + MINUTE
    if is_check:
        task.details = period
        return None if progress.get("sum", 0) == progress["expected"] else AT_ONCE
    if progress.get("count", 0) >= _HEAVY:
        lines.spread(service.table, (layout.due_line(channel, Lane.STANDARD) for channel in service.config.channels))
    task.details = period | {"expected": progress.get("sum", 0)}
    return clock.now() + visits.LONGEST_LAG


def pages(service: Service, wanted: Filter, progress: dict[str, Any]) -> Iterator[list[Key]]:
    """Yields the keys of the chains that may await a visit. It notes in `progress` where the next page begins."""
    while newest := progress.get("place", place_at(wanted.until)):
        stretch = activity.stretch(service.table, place_at(wanted.since), newest, wanted.marks_to_visit, _ROWS_EACH)
        progress["place"] = stretch.next
        yield [key for _, key in stretch.found]


def _tend(service: Service, keys: list[Key]) -> list[Key]:
    """Returns the keys but for any that cannot be read, so that the visit comes back for those.

    A stale read costs half as much, and is safe: a chain that has stopped awaiting its visit never does so again.
    """
    found = service.table.fetch(keys, is_consistent=False)
    found |= service.table.fetch(key for key in keys if key not in found)
    awaiting, unread = [], set(found)
    for key, row in found.items():
        with best_effort("A chain cannot be visited", (Exception,), key="/".join(key)):
            if (chain := row.read(Chain)).schedule.awaits_visit:
                awaiting.append(chain)
            unread.remove(key)
    lines.spread_for(service.table, list(filter(None, change_all(service, awaiting, _take_over))))
    return [key for key in keys if key not in unread]


def _take_over(chain: Chain) -> bool:
    """Storing a chain that has ended adds what it owes to the statistics."""
    awaits_visit = chain.schedule.awaits_visit
    if chain.is_open:
        schedule.set_awaits_visit(chain, False)
    return awaits_visit
