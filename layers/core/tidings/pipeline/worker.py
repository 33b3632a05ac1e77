"""Runs tasks. A task stays stored until it finishes, so the scheduler releases one that fails here again.

It also runs shares of a large release.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import call
from typing import NamedTuple

from pydantic import ValidationError

from tidings import clock
from tidings.clock import Deadline
from tidings.parallel import in_parallel
from tidings.pipeline import selftest, tenants
from tidings.pipeline.broadcasting.fan_out import fan_out, fan_out_range
from tidings.pipeline.chains import status_publishing
from tidings.pipeline.chains.commit import change
from tidings.pipeline.chains.drain import drain
from tidings.pipeline.chains.recheck import recheck, recheck_new
from tidings.pipeline.chains.visits import visit
from tidings.pipeline.files import keeping
from tidings.pipeline.recipients import backfill, erasure
from tidings.pipeline.recurring import runs
from tidings.pipeline.releasing import Share, release_share
from tidings.pipeline.sending import polling
from tidings.pipeline.service import Service
from tidings.rules import lifecycle
from tidings.rules.chain import Chain
from tidings.rules.task import AT_ONCE, Action, Task
from tidings.store import inbox, layout, queues
from tidings.store.rows import Row
from tidings.store.table import Conflict
from tidings.telemetry import best_effort, log_error

STINT = 45
"""Long work stops after this many seconds. A fan-out or a visit goes on at once, and the rest in a minute."""


class Message(NamedTuple):
    id: str
    handle: str
    body: str


def _wipe(service: Service, task: Task, _: Deadline) -> None:
    if task.details.get("inbox"):
        inbox.wipe_if_expired(service.table, task.argument)
    elif chain := service.table.get(layout.chain(task.argument), Chain):
        change(service, chain, lifecycle.wipe)


_RUNNERS: dict[Action, Callable[[Service, Task, Deadline], float | None]] = {
    Action.FAN_OUT: fan_out,
    Action.FAN_OUT_RANGE: fan_out_range,
    Action.SWEEP: erasure.sweep,
    Action.DRAIN: drain,
    Action.WIPE: _wipe,
    Action.DELETE_FILES: keeping.delete_unless_needed,
    Action.RECHECK: recheck,
    Action.RECHECK_NEW: recheck_new,
    Action.RECUR: runs.run,
    Action.CALL_OFF: tenants.call_off,
    Action.BACKFILL: backfill.run,
    Action.POLL: polling.poll,
    Action.END_SELFTEST: selftest.clear_away,
    Action.PUBLISH: status_publishing.publish,
    Action.VISIT: visit,
}


def work(service: Service, messages: list[Message]) -> list[Message]:
    """Runs a batch. Returns the messages that it has given back to the queue.

    A share, a range or a visit may need a whole core, so it keeps one of those at most, and first gives the rest back.
    """
    shares = {message: share for message in messages if (share := _read_share(message.body))}
    keys = {message: key for message in messages if (key := queues.read_task_key(message.body))}
    visits = [message for message, key in keys.items() if layout.is_visit(key)]
    ranges = [message for message, key in keys.items() if layout.is_fan_out_range(key)]
    large = [*shares, *visits, *ranges]  # A range comes straight back, so nothing after it would get a turn.
    spare, deadline = large[1:], Deadline(STINT)
    _give_back(service, spare)
    tasks = {key: message for message, key in keys.items() if message not in spare}
    calls = {tasks[key]: partial(_run, service, deadline, row) for key, row in service.table.fetch(tasks).items()}
    calls |= {message: partial(_release, service, share) for message, share in shares.items() if message not in spare}
    go_on = in_parallel(call, calls.values())
    unfinished = [message for message, goes_on in zip(calls, go_on, strict=True) if goes_on]
    _give_back(service, unfinished)
    return [*spare, *unfinished]


def _give_back(service: Service, messages: list[Message]) -> None:
    """Shows these messages again. New ones would count towards the 16 hops at which Lambda cuts a series."""
    service.queues.hide(queues.WORK, {message.handle: 0 for message in messages})


def _read_share(body: str) -> Share | None:
    with suppress(ValidationError):
        return Share.model_validate_json(body)
    return None


def _release(service: Service, share: Share) -> bool:
    with best_effort("A share of a release failed", (Exception,), channel=share.channel, lane=share.lane):
        release_share(service, share)
    return False


def _run(service: Service, deadline: Deadline, row: Row) -> bool:
    """Returns whether the task goes on at once, with the same message."""
    try:
        task = row.read(Task)
        if task.due_at > clock.now() + 1:  # This repeats a message that has been dealt with.
            return False
        again_at = _RUNNERS[task.action](service, task, deadline)
        if again_at is None:
            service.table.delete_all([task.key])
        else:
            task.run_again(again_at or clock.now())
            if again_at == AT_ONCE:
                task.expect_message(clock.now())
            service.table.commit(task)
        return again_at == AT_ONCE
    except Conflict:
        pass
    except Exception as error:
        service.metrics.count("TaskFailures")
        log_error("A task failed", error, key="/".join(row.key))
    return False
