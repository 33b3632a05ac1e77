"""A batch that expects room is claimed while it takes that room. If it was wrong, no attempt is spent."""

from unittest.mock import patch

import pytest

from tests.service.shop import OPTED_IN, crowd, kind, provider, send_all, state, statuses
from tidings.pipeline import capacity
from tidings.pipeline.sending import room
from tidings.pipeline.sending.user_limits import Draw
from tidings.store.table import Busy

TYPES = {"order": kind(), "sale": kind("email", "promotional")}


@pytest.fixture
def users(world):
    """Ten users, and a sender whose provider has had room so far."""
    limits = {"transactional": "3/h"}
    world.publish(TYPES, {"providers": {"email": [provider("main", rate="5/s")]}, "limits": limits})
    users = crowd(world, 10, preferences=OPTED_IN)
    world.send("order", {"email": "first@example.com"})
    world.advance("1m")
    world.messages.clear()
    return users


@pytest.fixture
def unclaim():
    with patch.object(room, "_unclaim", wraps=room._unclaim) as spy:
        yield spy


def attempts(world, notifications):
    return [world.deliveries(each)["email"]["attempts"] for each in notifications]


def reasons(world, notifications):
    return {entry["reason"] for each in notifications for entry in world.deliveries(each)["email"]["history"]}


def test_those_that_the_rate_turns_away_wait_with_no_attempt_spent(world, users, unclaim):
    orders = send_all(world, "order", users)
    assert (statuses(world, orders), sorted(attempts(world, orders))) == ({"sent": 3, "held": 7}, [0] * 7 + [1] * 3)

    world.advance("10m")

    assert (attempts(world, orders), len(world.messages)) == ([1] * 10, 10)
    assert "unknown" not in reasons(world, orders)
    assert unclaim.call_count == 1  # After that, the sender waited for its room.


def test_one_whose_token_another_sender_took_is_held(world, users, unclaim):
    take = Draw.take

    def after_another_sender(draw):
        [bucket] = draw._buckets
        world.service.table.commit(bucket.model_copy(update={"full_at": world.now + 3600}))
        return take(draw)

    with patch.object(Draw, "take", after_another_sender):
        order = world.send("order", "u0")

    assert (state(world, order), attempts(world, [order]), world.messages) == (("held", "rate_limited"), [0], [])
    assert unclaim.call_count == 1
    world.advance("1h")
    assert (state(world, order)[0], attempts(world, [order]), len(world.messages)) == ("sent", [1], 1)


def test_trouble_with_the_quota_leaves_nothing_in_doubt(world, users, unclaim):
    with patch.object(capacity, "take_from_rate", side_effect=Busy):
        orders = send_all(world, "order", users[:2])
    assert (statuses(world, orders), unclaim.call_count) == ({"queued": 2}, 1)

    world.advance("5s")

    assert (statuses(world, orders), attempts(world, orders)) == ({"sent": 2}, [1, 1])
    assert "unknown" not in reasons(world, orders)


def test_a_cancel_that_comes_before_the_claim_is_undone_wins(world, users):
    orders, unclaim = send_all(world, "order", users, settle=False), room._unclaim

    def after_a_cancel(service, jobs):
        world.post(f"/v1/notifications/{orders[0]}/cancel")
        return unclaim(service, jobs)

    with patch.object(room, "_unclaim", after_a_cancel):
        world.advance("1m")

    assert (state(world, orders[0]), attempts(world, orders[:1])) == (("canceled", "canceled"), [0])
    assert len(world.messages) == 9


def test_a_promotion_is_claimed_only_once_it_has_room(world, users, unclaim):
    sales = send_all(world, "sale", users)
    world.advance("10m")

    assert (statuses(world, sales), unclaim.call_count) == ({"sent": 10}, 0)
