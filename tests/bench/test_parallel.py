import gc
import threading
import weakref

import pytest

from tidings import parallel
from tidings.parallel import in_parallel


def test_work_that_starts_more_work_never_runs_out_of_threads():
    everyone = threading.Barrier(200, timeout=30)

    arrivals = in_parallel(lambda _: in_parallel(lambda _: everyone.wait(), range(10)), range(20))

    assert sorted(place for places in arrivals for place in places) == list(range(200))


def test_no_more_run_at_once_than_were_allowed():
    three, room = threading.Barrier(3, timeout=30), threading.Semaphore(3)

    def work(number):
        assert room.acquire(blocking=False)
        three.wait()
        room.release()
        return number

    assert in_parallel(work, range(30), threads=3) == list(range(30))


def test_an_error_is_raised_only_after_all_the_work_has_ended():
    done = []

    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda number: done.append(1 / number), range(50), threads=2)

    assert len(done) == 49


def test_threads_are_used_again():
    threads = {thread for _ in range(100) for thread in in_parallel(lambda _: threading.current_thread(), range(4))}
    assert len(threads) < 100


def test_the_caller_does_it_all_when_no_thread_is_free(monkeypatch):
    monkeypatch.setattr(parallel, "_budget", parallel.ThreadBudget(0))
    assert set(in_parallel(lambda _: threading.current_thread(), range(50))) == {threading.current_thread()}


def test_work_that_raises_an_index_error_does_not_end_the_list():
    outcomes = parallel.try_in_parallel([7].__getitem__, [1, 0, 2])
    assert list(map(type, outcomes)) == [
        IndexError,
        int,
        IndexError,
    ]


@pytest.mark.parametrize("threads", [0, 1])
@pytest.mark.parametrize("length", [0, 2, 3, 4, 9])
def test_reading_ahead_yields_every_item_in_order(monkeypatch, threads, length):
    monkeypatch.setattr(parallel, "_budget", parallel.ThreadBudget(threads))
    assert list(parallel.reading_ahead(iter(range(length)), 3)) == list(range(length))


def test_reading_ahead_has_read_just_one_more_page_once_the_caller_stops():
    source = iter(range(100))
    items = parallel.reading_ahead(source, 3)
    assert next(items) == 0

    items.close()

    assert next(source) == 6


def test_reading_ahead_raises_the_error_of_a_later_page():
    items = parallel.reading_ahead((1 / number for number in (2, 1, 0)), 2)
    assert (next(items), next(items)) == (0.5, 1)
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_results_are_freed_without_the_garbage_collector():
    gc.disable()
    try:
        results = [weakref.ref(each) for each in in_parallel(lambda number: {number}, range(2), threads=1)]
        assert [result() for result in results] == [None, None]
    finally:
        gc.enable()


def test_results_come_in_groups_while_a_slow_item_goes_on():
    slow_one = threading.Event()
    groups = parallel.as_they_end(lambda number: number or (slow_one.wait() and 0), range(6), enough=5, patience=60)

    assert sorted(next(groups)) == [1, 2, 3, 4, 5]
    slow_one.set()
    assert list(groups) == [[0]]


def test_a_result_does_not_wait_for_others_past_its_patience():
    slow_one = threading.Event()
    groups = parallel.as_they_end(lambda number: number or (slow_one.wait() and 0), range(2), enough=5, patience=0)

    assert next(groups) == [1]
    slow_one.set()
    assert list(groups) == [[0]]


@pytest.mark.parametrize("threads", [0, 1, 8])
def test_an_error_in_a_group_is_raised_once_all_the_work_has_ended(monkeypatch, threads):
    monkeypatch.setattr(parallel, "_budget", parallel.ThreadBudget(threads))
    done = []
    with pytest.raises(ZeroDivisionError):
        list(parallel.as_they_end(lambda number: done.append(1 / number), range(50), enough=1, patience=0))
    assert len(done) == 49
