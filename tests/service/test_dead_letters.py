import json

import pytest

from tests.service.shop import ANA, crowd, kind, problem, provider, send_all, state, statuses, subjects
from tidings.pipeline.chains import dead_letters

ONCE = {"retry": {"attempts": 1}}
TYPES = {
    "order": kind(**ONCE),
    "hook": kind("webhook", **ONCE),
    "code": kind("email", "security", "{{ data.n }}", **ONCE),
}
HOOK = "https://hooks.example.com/in"


@pytest.fixture(autouse=True)
def shop(world):
    world.publish(TYPES)
    world.user("ana", webhook=HOOK, **ANA)


def fail(world, type="order", answer="transient", n=1):
    world.fault(TYPES[type]["channels"][0], [answer])
    notification = world.send(type, "ana", {"n": n})
    world.advance("1s")
    return notification


def listed(world, **query):
    page = world.get("/v1/dead-letters", params=query).json()
    ids = [letter["notification_id"] for letter in page["items"]]
    return ids + (listed(world, **query | {"cursor": page["next"]}) if page["next"] else [])


def act(world, action, **selection):
    answer = world.post(f"/v1/dead-letters/{action}", selection).json()
    world.settle()
    return answer


def test_every_failure_is_listed_but_only_incidents_ring(world):
    exhausted, rejected, hook = fail(world), fail(world, answer="rejected"), fail(world, "hook")
    assert (listed(world, limit=1), world.dlq_depth()) == ([hook, rejected, exhausted], 2)
    assert listed(world, channel="email", limit=1) == listed(world, type="order") == [rejected, exhausted]
    assert listed(world, reason="permanent") == listed(world, ids=rejected) == [rejected]
    assert listed(world, since="2027-01-04T12:00:01Z") == [hook, rejected]


def test_a_filtered_replay_leaves_the_others_and_their_alarm(world):
    order, hook = fail(world), fail(world, "hook")
    assert act(world, "replay", channel="email")["replayed"] == 1
    assert (state(world, order)[0], listed(world), world.dlq_depth()) == ("sent", [hook], 1)


def test_a_discard_clears_the_list_and_the_dlq_and_sends_nothing(world):
    order = fail(world)
    assert act(world, "discard", ids=[order])["discarded"] == 1
    assert act(world, "replay", ids=[order])["replayed"] == 0
    assert (listed(world), world.dlq_depth(), world.messages, state(world, order)[0]) == ([], 0, [], "failed")


def test_a_replay_needs_a_filter_or_all(world):
    assert problem(world.post("/v1/dead-letters/replay", {}))[0] == 422


def test_all_replays_none_that_may_have_arrived(world):
    doubtful = fail(world, answer="unknown")
    assert act(world, "replay", all=True) == {"replayed": 0, "skipped": 1, "next": None}
    assert act(world, "replay", ids=[doubtful])["replayed"] == 1


def test_a_replay_uses_the_current_catalog(world):
    fail(world)
    world.publish({"order": kind(text="Mended {{ data.n }}")})
    act(world, "replay", all=True)
    assert subjects(world) == ["Mended 1"]


def test_a_replay_meets_the_rules_again(world):
    order = fail(world)
    world.user("ana", preferences={"all": False})
    act(world, "replay", all=True)
    assert (state(world, order), world.dlq_depth()) == (("suppressed", "opted_out"), 0)


def test_a_replay_that_fails_again_rings_again_once(world):
    fail(world)
    world.fault("email", ["transient"])
    act(world, "replay", all=True)
    world.advance("10m")
    assert (len(listed(world)), world.dlq_depth()) == (1, 1)


def test_the_redrive_that_aws_offers_replays_too(world):
    order = fail(world)
    world.redrive()
    world.advance("1m")
    assert (state(world, order)[0], len(world.messages), listed(world), world.dlq_depth()) == ("sent", 1, [], 0)


def test_a_late_copy_in_the_same_batch_does_not_swallow_a_redriven_message(world):
    order = fail(world)
    [letter] = world.sqs.receive_message(QueueUrl=world.queue_url("dead-letters"), VisibilityTimeout=0)["Messages"]
    unmarked = {name: value for name, value in json.loads(letter["Body"]).items() if name != "mark"}
    world.sqs.send_message(QueueUrl=world.queue_url("email-standard"), MessageBody=json.dumps(unmarked))
    world.redrive()
    world.advance("1m")
    assert (state(world, order)[0], len(world.messages), world.dlq_depth()) == ("sent", 1, 0)


def test_a_failed_code_can_be_replayed_until_it_expires_and_is_then_wiped(world):
    early, late = fail(world, "code", n="914726"), fail(world, "code", n="552081")
    act(world, "replay", ids=[early])
    world.advance("11m")
    assert "552081" not in str(world.items())
    act(world, "replay", all=True)
    assert (subjects(world), state(world, late)[0]) == (["914726"], "expired")


@pytest.mark.slow
def test_many_are_replayed_in_one_call(world):
    world.fault("webhook", always="transient")
    send_all(world, "hook", ["ana"] * 250)
    world.fault("webhook", always="ok")
    assert (world.dlq_depth(), act(world, "replay", all=True)["replayed"]) == (250, 250)
    assert (len(world.messages), world.dlq_depth()) == (250, 0)


@pytest.mark.parametrize("action", ["replay", "discard"])
def test_a_bounded_action_leaves_what_failed_after_the_count(world, action):
    world.advance(0.1234)
    shown = [fail(world, answer="rejected") for _ in range(3)]
    until = world.get("/v1/dead-letters").json()["items"][0]["failed_at"]
    later = fail(world, answer="rejected")
    assert world.get("/v1/dead-letters/count", params={"until": until}).json() == {"count": 3, "next": None}
    assert world.get("/v1/overview").json()["dead_letters"] == 4

    assert act(world, action, until=until, at_most=2)[f"{action}ed"] == 2
    assert listed(world) == [later, shown[0]]
    assert act(world, action, until=until)[f"{action}ed"] == 1
    assert listed(world) == [later]


def test_the_counts_leave_out_what_has_expired_or_cannot_match(world):
    fail(world, answer="rejected")
    backwards = {"since": "2027-01-05T00:00:00Z", "until": "2027-01-01T00:00:00Z"}
    assert world.get("/v1/dead-letters/count", params=backwards).json()["count"] == 0
    world.clock.move_to(world.now + (world.service.config.retention_days + 1) * 86400)
    assert world.get("/v1/overview").json()["dead_letters"] == world.get("/v1/dead-letters/count").json()["count"] == 0


def test_a_large_replay_goes_at_the_providers_pace_and_lets_new_mail_by(world, monkeypatch):
    monkeypatch.setattr(dead_letters, "_STRAIGHT_TO_A_QUEUE", 3)
    world.fault("email", ["rejected"] * 60)
    letters = send_all(world, "order", crowd(world, 60))
    world.publish(TYPES, {"providers": {"email": [provider("main", rate="10/m")]}})
    world.advance("1h")

    assert act(world, "replay", all=True)["replayed"] == 60
    assert len(world.messages) == 3
    new = world.send("order", "ana")
    world.advance("90s")
    assert state(world, new)[0] == "sent"
    world.advance("10m")
    assert (statuses(world, letters), len(world.messages), world.dlq_depth()) == ({"sent": 60}, 61, 0)


def test_a_code_in_a_large_replay_does_not_wait(world, monkeypatch):
    monkeypatch.setattr(dead_letters, "_STRAIGHT_TO_A_QUEUE", 0)
    order, code = fail(world), fail(world, "code")
    act(world, "replay", all=True)
    assert (state(world, code)[0], state(world, order)) == ("sent", ("queued", "replayed"))
