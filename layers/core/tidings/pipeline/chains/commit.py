"""Stores chains, and no other code does. It decides the next step, writes the tasks and counts, and reports it."""

import contextlib
import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from tidings import clock
from tidings.parallel import MAX_THREADS, in_parallel, raising, try_in_parallel
from tidings.pipeline.chains import reporting, status_events
from tidings.pipeline.service import Service
from tidings.rules import fairness, lifecycle, schedule, statistics, visits
from tidings.rules.chain import Chain
from tidings.rules.record import Record
from tidings.rules.schedule import InHand
from tidings.rules.steps import Enqueue
from tidings.rules.task import Action, Task
from tidings.rules.vocabulary import Reason, Status
from tidings.store import layout, lines, queues
from tidings.store.table import PASSING_TROUBLE, Conflict, Errors

MAX_HOPS = 8
"""Lambda cuts a series of messages at 16 hops. Well before that, the scheduler takes over and starts a new one."""


class Write:
    """Records that are about to be stored together, with the tasks and counts that their changes call for.

    `in_hand` is the queue message that a sender holds for the first record. With `is_erasing`, all that is owed is
    counted, and no task is made.
    """

    def __init__(
        self, service: Service, *records: Record, in_hand: InHand | None = None, is_erasing: bool = False
    ) -> None:
        self.chains, now = [record for record in records if isinstance(record, Chain)], clock.now()
        for chain in self.chains:
            schedule.decide(chain, now, in_hand if chain is records[0] else None)
            if visits.suits(chain, now):
                schedule.set_awaits_visit(chain, service.visits.take_on(now))
        tasks = [] if is_erasing else [*status_events.for_chains(service, self.chains), *_wipes(self.chains, now)]
        self.records = [*records, *tasks]
        self.counts, self.give_counts_back = reporting.take_counts(self.chains, len(self.records), is_erasing)


def commit(service: Service, *records: Record, in_hand: InHand | None = None) -> None:
    """Stores all of the records or none, as one `Write`. Raises Conflict.

    Call `enqueue` afterwards: it is apart so that many chains can share its requests.
    """
    raising(commit_each(service, [Write(service, *records, in_hand=in_hand)])[0])


def commit_each(service: Service, writes: list[Write]) -> Errors:
    """Stores each write apart from the others, in few requests. No two may hold the same record."""
    counted = [write for write in writes if write.counts]
    single = [write for write in writes if not write.counts and len(write.records) == 1]
    several = [write for write in writes if not write.counts and len(write.records) > 1]
    errors = [
        *service.tallies.commit_each([(write.records, write.counts) for write in counted]),
        *service.table.commit_each([write.records[0] for write in single]),
        *try_in_parallel(lambda write: service.table.commit(*write.records), several, MAX_THREADS),
    ]
    error_of, tasks = dict(zip([*counted, *single, *several], errors, strict=True)), list[Task]()
    for write in writes:
        if error_of[write]:
            write.give_counts_back()
            continue
        tasks += (record for record in write.records if isinstance(record, Task))
        for chain in write.chains:
            events, chain.events = chain.events, []
            for event in events:
                reporting.report(service, event)
    start_tasks(service, tasks)
    return [error_of[write] for write in writes]


def change(service: Service, chain: Chain, edit: Callable[[Chain], object]) -> Chain | None:
    """Stores an edit, applying it again if another writer wins. Returns None if the chain has been erased."""
    return change_all(service, [chain], edit)[0]


def change_all(service: Service, chains: list[Chain], edit: Callable[[Chain], object]) -> list[Chain | None]:
    """Works as `change` does on each chain, in few requests. It raises the first error, once all have been tried."""
    return [raising(outcome) for outcome in change_each(service, chains, edit)]


def change_each(
    service: Service, chains: list[Chain], edit: Callable[[Chain], object], is_erasing: bool = False
) -> list[Chain | Exception | None]:
    """Works as `change_all` does, but returns each chain's error in place of raising it."""

    def store(edited: list[Chain]) -> Errors:
        return commit_each(service, [Write(service, chain, is_erasing=is_erasing) for chain in edited])

    return [None if isinstance(each, Conflict) else each for each in service.table.change_each(chains, edit, store)]


def delete(service: Service, chains: list[Chain]) -> None:
    """Deletes an erased user's chains. They stay in the statistics, and a broadcast counts open ones as canceled."""

    def count_for_the_last_time(chain: Chain) -> bool:
        if chain.is_counted and chain.is_open:
            lifecycle.end(chain, Status.CANCELED, Reason.CANCELED, clock.now())
        was_counted, chain.is_counted = chain.is_counted, False
        return was_counted or any(statistics.owed(chain, delivery) for delivery in chain.deliveries)

    for outcome in change_each(service, chains, count_for_the_last_time, is_erasing=True):
        raising(outcome)
    service.table.delete_all(chain.key for chain in chains)


def enqueue(service: Service, chains: Iterable[Chain | None], hops: int = 0) -> None:
    """Sends the queue messages that stored chains need. It never raises: the scheduler sends what this could not."""
    now, letters, stored = clock.now(), {}, list(filter(None, chains))
    for chain in stored:
        if isinstance(step := schedule.take_step(chain), Enqueue):
            queue = queues.lane_queue(chain.current.channel, chain.schedule.lane)
            body = queues.ticket_body(chain.id, chain.schedule.generation, hops, hints=chain.hints)
            group = chain.subject.tenant and fairness.group_of(chain.subject.tenant)
            letters[queues.Letter(queue, body, step.at - now, group)] = chain
    unsent = letters if hops > MAX_HOPS else service.queues.send(letters)
    in_parallel(partial(_leave_to_scheduler, service), [letters[letter] for letter in unsent])
    lines.spread_for(service.table, stored)


def start_tasks(service: Service, stored: Iterable[Task]) -> None:
    """Sends a message for each task that expects one. If one is lost, the scheduler sends another."""
    now = clock.now()
    service.queues.send(_letter_for(task, now) for task in stored if task.expects_message)


def _letter_for(task: Task, now: float) -> queues.Letter:
    """Status events are a group of their own, so that a slow receiver's backlog holds up no other work."""
    group = "status-events" if task.action is Action.PUBLISH else None
    return queues.Letter(queues.WORK, json.dumps(task.key), task.due_at - now, group)


def _leave_to_scheduler(service: Service, chain: Chain) -> None:
    schedule.leave_to_scheduler(chain)
    with contextlib.suppress(Conflict, *PASSING_TROUBLE):  # Recovery then comes at its usual time.
        commit(service, chain)


def _wipes(chains: list[Chain], now: float) -> Iterator[Task]:
    """Yields a task for each security message that has ended and still holds its data."""
    for chain in chains:
        if chain.events and not chain.is_open and chain.subject.is_secret and not chain.subject.is_wiped:
            key = layout.task(chain.recipient, secrets.token_hex(8))
            yield Task.new(key, Action.WIPE, now, chain.id, due_at=chain.schedule.expires_at, epoch=chain.epoch)
