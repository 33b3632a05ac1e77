from collections import Counter

import pytest

from tests.service.shop import NIGHT, OPTED_IN, crowd, kind, problem, provider, state, times
from tests.world import seconds
from tidings.pipeline.broadcasting import fan_out

TYPES = {
    "news": kind("email", "activity"),
    "sale": kind("email", "promotional"),
    "greeting": kind(text="{{ data.word }} {{ user.name }}"),
    "code": kind("email", "security"),
}
SLOW = {"providers": {"email": [provider("main", rate="1/s")]}}


@pytest.fixture(autouse=True)
def shop(world):
    world.publish(TYPES)


def start(world, type="news", key="k", **body):
    return world.post("/v1/broadcasts", {"type": type, "topic": "all", **body}, headers={"Idempotency-Key": key})


def progress(world, response):
    return world.get(f"/v1/broadcasts/{response.json()['id']}").json()


def recipients(world):
    return Counter(message["to"].partition("@")[0] for message in world.messages)


def test_subscribers_are_added_listed_counted_and_removed(world):
    crowd(world, 3)
    path = "/v1/topics/all/subscribers"
    assert world.post(path, {"user_ids": ["u0", "u1", "u2", "u2", 9]}).json() == {
        "subscribed": 4,
        "unknown_user_ids": ["9"],
    }
    world.delete(path, {"user_ids": ["u1"]})
    first = world.get(path, params={"limit": 2}).json()
    rest = world.get(path, params={"cursor": first["next"]}).json()
    assert (sorted(item["user_id"] for item in first["items"] + rest["items"]), rest["next"]) == (
        ["9", "u0", "u2"],
        None,
    )
    assert world.get("/v1/topics/all").json()["subscribers"] == 3


@pytest.mark.slow
def test_each_subscriber_gets_it_once_however_often_it_is_asked_for(world):
    users = crowd(world, 600, "all")
    first, again = start(world), start(world)
    assert (first.status_code, again.json()["id"], again.headers["idempotent-replayed"]) == (
        202,
        first.json()["id"],
        "true",
    )
    assert problem(start(world, data={"n": 1}))[1] == "idempotency_conflict"
    world.advance("2m")
    done = progress(world, first)
    assert recipients(world) == Counter(users)
    assert (done["status"], done["lane"], done["recipients"], done["counts"]["sent"]) == ("completed", "bulk", 600, 600)


def test_what_cannot_start_says_why(world):
    assert problem(start(world)) == (422, "empty_topic", ["topic"])
    crowd(world, 1, "all")
    assert problem(start(world, "greeting")) == (422, "missing_template_value", ["data.word"])
    assert problem(world.post("/v1/broadcasts", {"type": "news", "topic": "all"}))[:2] == (
        422,
        "idempotency_key_required",
    )


@pytest.mark.parametrize(("size", "lane"), [(100, "standard"), (101, "bulk")])
def test_more_than_a_hundred_travel_in_the_bulk_lane(world, size, lane):
    crowd(world, size, "all")
    assert start(world).json()["lane"] == lane


def test_each_recipient_has_their_own_preferences_and_quiet_hours(world):
    crowd(world, 3, "all")
    world.user("u0", preferences=OPTED_IN)
    world.user("u1", timezone="Pacific/Auckland", preferences=OPTED_IN | NIGHT)
    sale = start(world, "sale")
    world.advance("1m")
    assert (progress(world, sale)["counts"]["suppressed"], progress(world, sale)["expected_finish"]) == (
        1,
        "2027-01-04T18:00:00Z",
    )
    world.advance("1d")
    assert [(m["to"][:2], m["at"][11:16]) for m in world.messages] == [("u0", "12:00"), ("u1", "18:00")]


def test_one_recipients_bad_value_fails_that_recipient_alone(world):
    crowd(world, 3, "all", name="Sam")
    world.user("u1", name=None)
    start(world, "greeting", data={"word": "Hi"})
    world.advance("1m")
    (letter,) = world.get("/v1/dead-letters").json()["items"]
    assert (recipients(world), letter["user_id"], letter["reason"]) == ({"u0": 1, "u2": 1}, "u1", "render_error")
    assert "user.name" in letter["error"]


@pytest.mark.parametrize("local", ["09:00", "2027-01-05T09:00"])
def test_nine_in_each_users_zone(world, local):
    crowd(world, 2, "all")
    world.user("u1", timezone="Asia/Tokyo")
    start(world, send_at_local=local)
    world.advance("2d")
    assert [(m["to"][:2], m["at"]) for m in world.messages] == [
        ("u1", "2027-01-05T00:00:00Z"),
        ("u0", "2027-01-05T09:00:00Z"),
    ]


def test_a_scheduled_broadcast_goes_to_those_subscribed_by_then(world):
    crowd(world, 1, "all")
    news = start(world, send_at="2027-01-05T09:00:07Z")
    crowd(world, 2, "all")
    assert progress(world, news)["status"] == "scheduled"
    world.advance("1d")
    assert [message["at"] for message in world.messages] == ["2027-01-05T09:00:07Z"] * 2


def test_a_spread_is_even(world):
    crowd(world, 30, "all")
    begin = world.now
    start(world, spread="30m")
    world.advance("1h")
    assert [at - begin for at in times(world.messages)] == [60 * n for n in range(30)]


@pytest.mark.slow
def test_fan_out_keeps_to_the_providers_pace_and_foretells_its_finish(world):
    world.publish(TYPES, SLOW)
    crowd(world, 300, "all")
    news = start(world)
    world.advance("30s")
    midway = progress(world, news)
    assert (midway["status"], midway["recipients"] <= 120) == ("running", True)
    world.advance("10m")
    assert (len(world.messages), max(Counter(times(world.messages)).values())) == (300, 1)
    assert abs(seconds(midway["expected_finish"]) - max(times(world.messages))) < 70
    assert sum(line.get("reason") == "rate_limited" for line in world.logs) < 30


def test_fan_out_waits_for_tomorrows_quota(world):
    world.publish(TYPES, {"providers": {"email": [provider("main", daily=100)]}})
    crowd(world, 150, "all")
    news = start(world)
    world.advance("10m")
    assert (len(world.messages), progress(world, news)["recipients"]) == (81, 81)
    world.set_time("2027-01-05T12:03:00Z")
    assert len(world.messages) == 150


def test_waiting_for_a_quota_costs_little_and_ends_when_it_is_raised(world):
    world.publish(TYPES, {"providers": {"email": [provider("main", daily=10)]}})
    crowd(world, 20, "all")
    start(world)
    world.advance("6h")
    assert sum(call.function == "worker" and call.operation == "GetQueueAttributes" for call in world.aws_calls) < 20
    world.publish(TYPES, {"providers": {"email": [provider("main", daily=100)]}})
    world.advance("31m")
    assert len(world.messages) == 20


def test_fan_out_holds_one_page_at_a_time_however_large_the_topic(world, monkeypatch):
    monkeypatch.setattr(fan_out, "PAGE", 10)
    world.publish(TYPES)
    crowd(world, 45, "all")
    world.aws_calls.clear()
    start(world)
    world.settle()
    steps = [call for call in world.aws_calls if call.function == "worker" and call.operation in ("Query", "PutItem")]
    reads = [place for place, call in enumerate(steps) if call.params.get("Limit")]
    assert len(world.messages) == 45
    assert len(reads) >= 5
    assert all(steps[place].params["Limit"] <= 11 and steps[place + 1].operation == "PutItem" for place in reads)


def test_a_cancel_midway_stops_everyone_not_yet_sent(world):
    world.publish(TYPES, SLOW)
    crowd(world, 300, "all")
    news = start(world)
    world.advance("20s")
    sent = len(world.messages)
    assert world.post(f"/v1/broadcasts/{news.json()['id']}/cancel").json()["status"] == "canceled"
    world.advance("1h")
    counts = progress(world, news)["counts"]
    assert (len(world.messages), counts["sent"], counts["pending"]) == (sent, sent, 0)
    assert 0 < sent < 30 < counts["canceled"] < 150


@pytest.mark.slow
def test_two_broadcasts_share_the_lane(world):
    world.publish(TYPES, SLOW)
    crowd(world, 300, "all")
    start(world, key="a", data={"n": "a"})
    start(world, key="b", data={"n": "b"})
    world.advance("4m")
    shares = Counter(message["subject"] for message in world.messages)
    assert min(shares["Item a"], shares["Item b"]) >= 90


def test_a_code_leaves_at_once_in_the_middle_of_a_broadcast(world):
    world.publish(TYPES, {"providers": {"email": [provider("main", rate="5/s")]}})
    crowd(world, 300, "all")
    start(world)
    for user in ("u1", "u2", "u3"):
        world.advance("7s")
        assert state(world, world.send("code", user))[0] == "sent"


def test_progress_is_by_channel_and_a_cancel_shows_at_once(world):
    templates = {"email": {"subject": "Hi", "text": "Hi"}, "push": {"title": "Hi", "text": "Hi"}}
    world.publish({"news": {"category": "transactional", "templates": {"en": templates}}})
    crowd(world, 4, "all")
    news = start(world, spread="4h")
    world.advance("5m")

    def by_channel():
        found = progress(world, news)["channels"]
        return {channel: {name: n for name, n in counts.items() if n} for channel, counts in found.items()}

    assert by_channel()["email"] == {"sent": 1, "pending": 3}
    world.post(f"/v1/broadcasts/{news.json()['id']}/cancel")
    at_once = by_channel()
    assert (at_once["email"], progress(world, news)["counts"]["pending"]) == ({"sent": 1, "canceled": 3}, 0)
    waiting = next(f"u{n}" for n in range(4) if f"u{n}" not in recipients(world))
    [shown] = world.get(f"/v1/users/{waiting}/notifications").json()["items"]
    assert state(world, shown["id"]) == ("canceled", "canceled")

    assert world.post(f"/v1/notifications/{shown['id']}/resend", {"channel": "email"}).status_code == 202
    world.advance("5h")
    assert (by_channel(), len(world.messages)) == (at_once, 2)


def test_a_cancel_stops_a_resend_that_came_before_it_in_the_same_millisecond(world):
    crowd(world, 1, "all")
    news = start(world)
    world.advance("1m")
    [sent] = world.messages

    assert world.post(f"/v1/notifications/{sent['notification_id']}/resend", {"channel": "email"}).status_code == 202
    world.post(f"/v1/broadcasts/{news.json()['id']}/cancel")
    world.advance("1h")
    assert world.messages == [sent]


def test_a_key_that_is_used_again_after_its_retention_counts_from_nothing(world):
    crowd(world, 3, "all")
    start(world)
    world.settle()
    world.advance("70d")

    again = start(world)
    world.settle()

    assert (len(world.messages), progress(world, again)["counts"]["sent"]) == (6, 3)
