"""A batch that expects room is claimed while it takes that room. If it was wrong, no attempt is spent."""

from unittest.mock import patch

import pytest

from tests.service.shop import ANA, OPTED_IN, THRICE, crowd, kind, provider, send_all, ses_event, state, statuses
from tidings.pipeline import capacity
from tidings.pipeline.sending import room
from tidings.pipeline.sending.user_limits import Draw
from tidings.store.table import Busy

TYPES = {"order": kind(), "sale": kind("email", "promotional"), "once": kind(retry=THRICE | {"attempts": 1})}


@pytest.fixture
def users(world):
    """Ten users, and a sender whose provider has had room so far."""
    settings = {"limits": {"transactional": "3/h"}, "status_events": {"eventbridge": True}}
    world.publish(TYPES, settings | {"providers": {"email": [provider("main", rate="5/s")]}})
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


def test_undoing_a_claim_keeps_what_another_writer_has_counted(world, users):
    orders, unclaim = send_all(world, "order", users, settle=False), room._unclaim

    def after_a_read(service, jobs):
        assert world.post("/v1/users/u0/inbox/read", {"ids": orders[:1]}).is_success
        return unclaim(service, jobs)

    with patch.object(room, "_unclaim", after_a_read):
        world.advance("10m")

    [stats] = world.get("/v1/stats").json()["items"]
    assert (stats["counts"]["accepted"], stats["counts"]["sent"]) == (11, 11)


def test_a_late_receipt_spares_the_fallback_whose_claim_is_undone(world):
    world.publish({"text": kind("sms"), "either": kind("email sms", routing="first", retry=THRICE)})
    world.user("ana", **ANA)
    world.fault("email", always="unknown")
    world.send("text", {"phone": "+14155550100"})
    either, unclaim = world.send("either", "ana"), room._unclaim

    def after_a_receipt(service, jobs):
        ses_event(world, world.calls[-1].message.reference, "Delivery")
        return unclaim(service, jobs)

    def busy_once_for_the_text(service, provider, *rest):
        if provider.channel == "sms" and not spy.called:
            raise Busy
        return take(service, provider, *rest)

    take = capacity.take_from_rate
    with (
        patch.object(room, "_unclaim", side_effect=after_a_receipt) as spy,
        patch.object(capacity, "take_from_rate", busy_once_for_the_text),
    ):
        world.advance("10m")

    assert (state(world, either)[0], state(world, either, "sms")) == ("delivered", ("suppressed", "not_needed"))


def test_a_claim_that_cannot_be_undone_costs_an_attempt_but_no_message(world, users):
    with patch.object(room, "change_each", lambda _, chains, edit: [Busy()] * len(chains)):
        orders = send_all(world, "order", users)
    world.advance("10m")

    assert (statuses(world, orders), attempts(world, orders), len(world.messages)) == ({"sent": 10}, [2] * 10, 10)
    assert "unknown" in reasons(world, orders)


@pytest.mark.parametrize("name", ["sale", "once"])
def test_what_would_not_be_tried_again_is_claimed_only_once_it_has_room(world, users, name):
    with patch.object(room, "change_each", lambda _, chains, edit: [Busy()] * len(chains)):
        notifications = send_all(world, name, users)
        world.advance("10m")

    assert statuses(world, notifications) == {"sent": 10}
