"""Runs many round trips at once, on a bounded number of threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Semaphore, Thread
from time import monotonic
from typing import Any, TypeVar

MAX_THREADS = 100
"""This is the most that one call of `in_parallel` should ask for. It is the size of a batch."""

T = TypeVar("T")
R = TypeVar("R")

_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]
_idle: list[_Inbox] = []
"""Holds the inbox of each thread that has nothing to do. Threads are kept, since a batch would start hundreds."""


class ThreadBudget:
    """Limits the threads that one sort of work uses in the whole process.

    Lambda allows 1,024 threads and 1,024 open files. There are two budgets, one for `in_parallel` and one for the
    providers' timed calls. They take half of the threads, and leave most of the files for idle connections.
    """

    def __init__(self, threads: int = 256) -> None:
        self._free = Semaphore(threads)

    def start(self, call: Callable[[], R], patience: float = 0) -> Future[R] | None:
        """Starts the call on a thread. Returns None if none becomes free within `patience` seconds."""
        if not self._free.acquire(timeout=patience):
            return None
        try:
            future = in_background(call)
        except RuntimeError:  # The system has no thread to give.
            self._free.release()
            return None
        future.add_done_callback(lambda _: self._free.release())
        return future


_budget = ThreadBudget()


def _take_items(work: Callable[[T], R], left: deque[tuple[int, T]], outcomes: list[Any], threads_wanted: int) -> None:
    """As a nested function, this would refer to itself, and keep every result in memory until a full collection."""
    join = partial(_take_items, work, left, outcomes, threads_wanted - 1)
    other = _budget.start(join) if threads_wanted and len(left) > 1 else None
    try:
        with suppress(IndexError):
            while True:
                position, item = left.popleft()
                outcomes[position] = caught(partial(work, item))
    finally:
        if other:
            other.result()


def in_parallel(work: Callable[[T], R], items: Iterable[T], threads: int = 32) -> list[R]:
    """Returns the results in order, or raises the first item's error. Either way, all the work has ended."""
    return [raising(outcome) for outcome in try_in_parallel(work, items, threads)]


def try_in_parallel(work: Callable[[T], R], items: Iterable[T], threads: int = 32) -> list[R | Exception]:
    """Returns each item's result, or its error.

    The caller works through the items itself, and so does each thread that joins it. A thread asks for the next one as
    it starts, and can start only while the others wait, so work that never waits uses hardly any. With no thread to
    spare, those that are there do it all. Nested calls therefore cannot deadlock.
    """
    left = deque(enumerate(items))
    if len(left) <= 1:
        return [caught(partial(work, item)) for _, item in left]
    outcomes: list[Any] = [None] * len(left)
    _take_items(work, left, outcomes, threads - 1)
    return outcomes


def side_by_side(first: Callable[[], T], second: Callable[[], R]) -> tuple[T, R]:
    """Works as `in_parallel` does on two different calls."""
    calls: list[Callable[[], Any]] = [first, second]
    one, other = in_parallel(lambda call: call(), calls)
    return one, other


def as_they_end(work: Callable[[T], R], items: Sequence[T], enough: int, patience: float) -> Iterator[list[R]]:
    """Starts the work on all the items at once, and yields its results in groups, in the order in which they come.

    A group has all that has come by the time it has `enough`, or its first has waited for `patience` seconds.
    """
    ended: SimpleQueue[R | Exception] = SimpleQueue()
    work_on_all = partial(in_parallel, lambda item: ended.put(caught(partial(work, item))), items, MAX_THREADS)
    if not (working := _budget.start(work_on_all)):
        work_on_all()
    left = len(items)
    try:
        while left:
            group, until = [ended.get()], monotonic() + patience
            with suppress(Empty):
                while len(group) < left:
                    group.append(ended.get(timeout=max(until - monotonic(), 0) if len(group) < enough else 0))
            left -= len(group)
            yield [raising(outcome) for outcome in group]
    finally:  # Lambda would freeze work that outlived its invocation.
        wait([working] if working else [])


def reading_ahead(items: Iterator[T], count: int) -> Iterator[T]:
    """Yields the items, and reads the next `count` of them while the caller works on those before."""

    def read() -> list[T]:
        return list(islice(items, count))

    page = read()
    while len(page) == count:
        reading = _budget.start(read)
        try:
            yield from page
        finally:  # The caller may stop early, and Lambda would freeze a read that outlived its invocation.
            wait([reading] if reading else [])
        page = reading.result() if reading else read()
    yield from page


def caught(call: Callable[[], R]) -> R | Exception:
    try:
        return call()
    except Exception as error:
        return error


def raising(outcome: R | Exception) -> R:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def in_background(call: Callable[[], R]) -> Future[R]:
    """Starts the call on an idle thread or a new one. It sets no limit, so repeated work needs a `ThreadBudget`."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        Thread(target=_serve, args=(inbox,), daemon=True).start()
    future: Future[R] = Future()
    inbox.put((partial(copy_context().run, call), future))
    return future


def _serve(inbox: _Inbox) -> None:
    while True:
        settle = _run(*inbox.get())
        # The thread is listed as idle first, so that whoever hears the result reuses it and starts no other.
        _idle.append(inbox)
        settle()
        del settle


def _run(call: Callable[[], R], future: Future[R]) -> Callable[[], None]:
    """Makes the call, and returns a function that gives its result or its error to the future."""
    try:
        return partial(future.set_result, call())
    except BaseException as error:
        return partial(future.set_exception, error)


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
