"""Runs a step on a batch's jobs, so that an error affects only its own job."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tidings import clock
from tidings.parallel import MAX_THREADS, in_parallel
from tidings.pipeline.sending import triage
from tidings.pipeline.sending.job import Job
from tidings.rules.chain import Chain
from tidings.store.queues import Ticket
from tidings.store.table import PASSING_TROUBLE, Conflict
from tidings.telemetry import best_effort, log_error

STORE_ERRORS: tuple[type[Exception], ...] = (Conflict, *PASSING_TROUBLE)
R = TypeVar("R")


def run_step(step: Callable[[Job], bool | None], jobs: list[Job], threads: int = MAX_THREADS) -> list[Job]:
    """Runs a step on all the jobs at once, and returns those that pass it."""
    passes = in_parallel(partial(guarded, step), jobs, threads)
    return [job for job, passed in zip(jobs, passes, strict=True) if passed]


def guarded(step: Callable[[Job], R], job: Job) -> R | None:
    """Runs a step on one job. After an error it returns None, having set when the job comes back.

    It never raises, since the batch may hold other jobs' answers that are still to be stored.
    """
    try:
        return step(job)
    except Conflict:
        job.back_at = clock.now()  # Another writer changed it, so it needs a fresh look.
    except Exception as error:
        log_error("A delivery met an error", error, notification_id=job.chain.notification_id)
        job.back_at = after_trouble(job.ticket)
        if not isinstance(error, PASSING_TROUBLE):
            _give_up(job, type(error).__name__)
    return None


def _give_up(job: Job, error: str) -> None:
    """Fails a chain as poison. It starts from the stored one, since the one in hand may be half changed."""
    with best_effort("Could not record a poisonous delivery", (Exception,)):
        stored = job.service.table.get(job.chain.key, Chain)
        if (
            stored
            and stored.is_open
            and not stored.schedule.lease
            and stored.schedule.generation == job.ticket.generation
        ):
            job.chain = stored
            triage.give_up(job, error)


def after_trouble(ticket: Ticket) -> float:
    return clock.now() + float(2 ** min(ticket.receives - 1, 7))
