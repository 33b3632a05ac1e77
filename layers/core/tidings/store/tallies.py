"""Adds to exact counts. `broadcast_counts.py` and `statistics.py` define the tallies, and read them.

A count is added in the same transaction as the change that it counts, so it is never lost or doubled. Writes that wait
while a transaction is in flight share the next one, which makes a batch cost a few requests instead of a hundred.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from itertools import count
from threading import Lock
from typing import Any, NamedTuple, Protocol

from tidings import clock
from tidings.parallel import caught
from tidings.rules.record import Key, Record
from tidings.rules.values import MINUTE
from tidings.store import counters
from tidings.store.rows import Item, size_of
from tidings.store.table import TRANSACTION_BYTES, Conflict, Errors, Table

SHARDS = 16
"""Two transactions that touch one item at once conflict, so each adds to a random one of these."""
_WIDE = 32 * SHARDS
"""After a conflict, a process picks among this many items for a minute. Otherwise it uses fewer, which read faster."""
_MOST_ACTIONS = 50
"""DynamoDB takes 100 actions, but a larger transaction meets more conflicts."""


class Tally(Protocol):
    """A set of counters that is spread over several items."""

    def adding(self, table: Table, amounts: Counter[str], pick: int) -> counters.Update:
        """Returns the update that adds these amounts to one of its items, which `pick` chooses."""


Counts = Mapping[Tally, Counter[str]]
"""What to add to each tally's counters."""


class _Write(NamedTuple):
    records: Sequence[Record]
    items: list[Item]
    counts: Counts
    weight: int
    done: Future[None]


class Tallies:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._waiting: list[_Write] = []
        self._listing, self._committing = Lock(), Lock()
        self._wide_until = 0.0
        self._own: int | None = None

    @contextmanager
    def keeping_to(self, shard: int) -> Iterator[None]:
        """Tries this shard first. Workers that each keep to their own do not conflict, however busy they are."""
        self._own = shard
        try:
            yield
        finally:
            self._own = None

    def commit_each(self, writes: Sequence[tuple[Sequence[Record], Counts]]) -> Errors:
        """Stores each write's records as `Table.commit` does, and adds its counts in the same transaction."""
        own = [self._prepare(records, counts) for records, counts in writes]
        with self._listing:
            self._waiting += own
        for write in own:
            while not write.done.done():
                with self._committing:
                    if not write.done.done():
                        self._commit_group(self._next_group())
        return [caught(write.done.result) for write in own]

    def _prepare(self, records: Sequence[Record], counts: Counts) -> _Write:
        items = [self._table.item_of(record) for record in records]
        return _Write(records, items, counts, sum(map(size_of, items)), Future())

    def _next_group(self) -> list[_Write]:
        group: list[_Write] = []
        touched: set[Key | Tally] = set()
        room = TRANSACTION_BYTES
        with self._listing:
            for write in self._waiting:
                keys = {record.key for record in write.records}
                fits = write.weight <= room and len(touched.union(keys, write.counts)) <= _MOST_ACTIONS
                if not group or (fits and not keys & touched):
                    room -= write.weight
                    group.append(write)
                    touched.update(keys, write.counts)
                if len(touched) >= _MOST_ACTIONS:
                    break
            chosen = {write.done for write in group}
            self._waiting = [write for write in self._waiting if write.done not in chosen]
        return group

    def _commit_group(self, group: list[_Write]) -> None:
        """Stores the writes in one transaction. If some meet a conflict, the others wait for the next transaction."""
        records, tries = [record for write in group for record in write.records], count()
        items = [item for write in group for item in write.items]
        try:
            self._table.commit(*records, also=lambda: self._adds(group, is_retry=next(tries) > 0), items=items)
        except Conflict as conflict:
            for write in group:
                if lost := [record.key for record in write.records if record.key in conflict.lost]:
                    write.done.set_exception(Conflict(lost, conflict.current))
                else:
                    with self._listing:
                        self._waiting.append(write)
        except BaseException as error:
            for write in group:
                write.done.set_exception(error)
        else:
            for write in group:
                write.done.set_result(None)

    def _adds(self, group: list[_Write], is_retry: bool) -> list[dict[str, Any]]:
        totals: defaultdict[Tally, Counter[str]] = defaultdict(Counter)
        for write in group:
            for tally, amounts in write.counts.items():
                totals[tally].update(amounts)
        if is_retry:
            self._wide_until = clock.now() + MINUTE
        pick = random.randrange(_WIDE if clock.now() < self._wide_until else SHARDS)
        if (own := self._own) is not None and not is_retry:
            pick = own
        return [{"Update": tally.adding(self._table, amounts, pick)} for tally, amounts in totals.items()]
