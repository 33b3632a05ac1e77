"""Lists, replays and discards dead letters."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

from pydantic import Field, StrictBool

from tidings import clock
from tidings.clock import Deadline
from tidings.parallel import chunks, in_parallel, raising
from tidings.pipeline.chains import lookup
from tidings.pipeline.chains.commit import change_each, enqueue, start_tasks
from tidings.pipeline.chains.drain import new_drain
from tidings.pipeline.inputs import MAX_BATCH, Instant
from tidings.pipeline.service import Service
from tidings.rules import ids, lifecycle, schedule
from tidings.rules.chain import Chain
from tidings.rules.delivery import Delivery
from tidings.rules.errors import Invalid
from tidings.rules.values import DAY, Model
from tidings.rules.vocabulary import Reason
from tidings.store import layout, queries

_FIRST_SEARCH = 200
_PAGE = 1000
_AT_ONCE = 200
"""A page is changed in such parts, so that one is edited while another is stored and the next page is read."""
_STRAIGHT_TO_A_QUEUE = 1000
"""The rest of a replay waits for the scheduler. Otherwise new messages would wait behind all of it for the provider."""
_MILLISECOND = 0.001
MOST_COUNTED = 1000
"""A quick count stops here, so that it takes one request."""


class Filter(Model):
    channel: str | None = None
    type: str | None = None
    reason: Reason | None = None
    since: Instant | None = None
    until: Instant | None = Field(None, description="A dead letter whose `failed_at` is this time is included.")
    ids: list[str] | None = Field(None, max_length=MAX_BATCH, description="Of notifications or of dead letters.")

    def delivery_of(self, chain: Chain) -> Delivery | None:
        """Returns the failed delivery that puts the chain in the list, or None if it does not belong there."""
        if not chain.is_dead_letter or self.type not in (None, chain.subject.type):
            return None
        failed_at = chain.schedule.ended_at or 0
        if failed_at < (self.since or 0) or (self.until is not None and failed_at >= self.until + _MILLISECOND):
            return None
        deliveries = (
            delivery for delivery in reversed(chain.failed_deliveries) if self.channel in (None, delivery.channel)
        )
        return next((delivery for delivery in deliveries if self.reason in (None, delivery.reason)), None)


class Selection(Filter):
    all: StrictBool = False
    at_most: int | None = Field(None, ge=0, description="The most to act on, counting those that are skipped.")
    cursor: str | None = Field(None, max_length=2000, description="The `next` of an answer that ran out of time.")


@dataclass
class Done:
    changed: int = 0
    skipped: int = 0
    next: str | None = None


def page(
    service: Service, wanted: Filter, limit: int, cursor: str | None, deadline: Deadline
) -> tuple[list[Chain], str | None]:
    """Returns a page of dead letters, newest first. If few match, a page may be short and still have a cursor."""
    letters: list[Chain] = []
    line = _line(service, wanted)
    is_filtered = bool(wanted.channel or wanted.type or wanted.reason)
    for found, next_cursor in _pages(service, wanted, cursor, max(limit, _FIRST_SEARCH) if is_filtered else limit):
        letters += found
        if len(letters) > limit and wanted.ids is None:
            last = letters[limit - 1]
            return letters[:limit], line.cursor_at(last.key, last.schedule.ended_at or 0)
        if len(letters) == limit or deadline.passed:
            return letters, next_cursor
    return letters, None


def count(service: Service, wanted: Filter, cursor: str | None, deadline: Deadline) -> tuple[int, str | None]:
    """Returns how many match, and a cursor for the rest if the time ran out."""
    total = 0
    for letters, next_cursor in _pages(service, wanted, cursor, _PAGE):
        total += len(letters)
        if deadline.passed:
            return total, next_cursor
    return total, None


def quick_count(service: Service) -> int:
    """Counts the dead letters from the index alone, up to MOST_COUNTED. The index still lists those that expired."""
    kept_since = clock.now() - service.config.retention_days * DAY
    rows = queries.in_line(service.table, layout.DEAD_LETTERS, since=kept_since).rows(page_size=MOST_COUNTED)
    return len(list(itertools.islice(rows, MOST_COUNTED)))


def replay(service: Service, wanted: Selection, deadline: Deadline) -> Done:
    """Replays what matches. One that may have arrived must be asked for by its id or by the reason `unknown`."""
    takes_risk = wanted.ids is not None or wanted.reason is Reason.UNKNOWN
    places = itertools.count(_STRAIGHT_TO_A_QUEUE if wanted.cursor else 0)

    def replay_if_safe(chain: Chain) -> bool:
        is_safe = takes_risk or not chain.may_have_arrived
        if not (is_safe and lifecycle.replay(chain, service.config.channels, clock.now())):
            return False
        if next(places) >= _STRAIGHT_TO_A_QUEUE and not chain.subject.is_urgent:
            schedule.await_release(chain)
        return True

    return _change_all(service, wanted, replay_if_safe, deadline)


def discard(service: Service, wanted: Selection, deadline: Deadline) -> Done:
    return _change_all(service, wanted, lifecycle.discard, deadline)


def _change_all(service: Service, wanted: Selection, edit: Callable[[Chain], bool], deadline: Deadline) -> Done:
    if not wanted.all and all(getattr(wanted, name) is None for name in Filter.model_fields):
        raise Invalid("invalid_request", 'Give a filter, or "all": true.', "all")

    def change_some(letters: Sequence[Chain]) -> list[Chain | None]:
        outcomes = change_each(service, list(letters), edit)
        enqueue(service, (each for each in outcomes if isinstance(each, Chain)))
        return [raising(each) for each in outcomes]

    # The task is stored first and started last, so that the DLQ is drained even if this function dies in between.
    task, done = new_drain(), Done()
    service.table.commit(task)
    pages = _pages(service, wanted, wanted.cursor, min(wanted.at_most or _PAGE, _PAGE))
    page = next(pages)
    while True:
        found, done.next = page
        letters = found if wanted.at_most is None else found[: wanted.at_most - done.changed - done.skipped]
        calls: list[Callable[[], Any]] = [partial(next, pages, None)]
        calls += (partial(change_some, some) for some in chunks(letters, _AT_ONCE))
        page, *parts = in_parallel(call, calls, threads=3)
        stored = [chain for some in parts for chain in some]
        left = sum(1 for chain in stored if chain and chain.is_dead_letter)
        done.changed, done.skipped = done.changed + len(letters) - left, done.skipped + left
        if done.changed + done.skipped == wanted.at_most:
            done.next = None
        if deadline.passed or done.next is None:
            break
    start_tasks(service, [task])
    return done


def _line(service: Service, wanted: Filter) -> queries.Range:
    since = wanted.since or 0
    until = queries.FOREVER if wanted.until is None else max(wanted.until + _MILLISECOND, since)
    return queries.in_line(service.table, layout.DEAD_LETTERS, since, until, newest_first=True)


def _pages(service: Service, wanted: Filter, cursor: str | None, size: int) -> Iterator[tuple[list[Chain], str | None]]:
    if wanted.ids is not None:
        named = set(wanted.ids)
        loaded = in_parallel(partial(lookup.load, service), dict.fromkeys(map(ids.notification_of, wanted.ids)))
        yield (
            [d for group in loaded for d in group if named & {d.id, d.notification_id} and wanted.delivery_of(d)],
            None,
        )
        return
    while True:
        chains, cursor = _line(service, wanted).records(Chain, size, cursor)
        yield [chain for chain in chains if wanted.delivery_of(chain)], cursor
        if cursor is None:
            return
        size = min(2 * size, _PAGE)
