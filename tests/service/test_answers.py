"""One thread stores a batch's answers, so nothing that goes wrong beside it may keep an answer from being stored."""

from unittest.mock import Mock, patch

import pytest

from tests.service.shop import crowd, kind, provider, send_all, statuses
from tidings import parallel
from tidings.pipeline.sending.job import Job


@pytest.fixture
def users(world):
    world.publish({"order": kind()}, {"providers": {"email": [provider("main", rate="5/s")]}})
    return crowd(world, 4)


def test_a_delivery_that_cannot_even_be_failed_spares_the_others_answers(world, users):
    with patch.object(Job, "save", side_effect=ValueError):  # The one that the rate turns away cannot be stored.
        orders = send_all(world, "order", users)
    assert statuses(world, orders) == {"sent": 3, "queued": 1}

    world.advance("10m")

    assert (statuses(world, orders), len(world.messages)) == ({"sent": 4}, 4)


@pytest.mark.parametrize("threads", [0, 1, 2])
def test_a_batch_is_sent_once_when_no_more_threads_can_start(world, users, threads):
    orders = send_all(world, "order", users[:3], settle=False)
    world.threads, real = True, parallel.Thread

    def thread(**options):
        is_refused = made.call_count > threads
        return Mock(start=Mock(side_effect=RuntimeError("can't start new thread"))) if is_refused else real(**options)

    with patch.object(parallel, "_idle", []), patch.object(parallel, "Thread", side_effect=thread) as made:
        world.settle()

    assert (statuses(world, orders), len(world.messages)) == ({"sent": 3}, 3)
