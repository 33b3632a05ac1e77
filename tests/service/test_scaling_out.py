"""Large releases and broadcasts are shared among workers, and a line has many shards only while it needs them."""

import json
from collections import Counter

import pytest

from tests.evidence.workload import broadcast, ok
from tests.scaling import scaling_out
from tests.service.shop import crowd, kind, provider, times
from tests.world import seconds
from tidings.pipeline.broadcasting import fan_out
from tidings.rules.values import DAY
from tidings.rules.vocabulary import Lane
from tidings.store import layout, lines

TYPES = {"note": kind("email")}
NINE = "2027-01-05T09:00:00Z"
LINE = "due#email#standard"


@pytest.fixture(autouse=True)
def batches(world):
    """The bodies of the messages that each invocation of the worker kept."""
    kept, invoke = [], world.invoke

    def noting(function, event):
        answer = invoke(function, event)
        if function == "worker":
            given_back = {failure["itemIdentifier"] for failure in answer["batchItemFailures"]}
            kept.append([json.loads(r["body"]) for r in event["Records"] if r["messageId"] not in given_back])
        return answer

    world.invoke = noting
    world.publish(TYPES)
    with scaling_out(shards=3):
        yield kept


def limit(world, **quotas):
    world.publish(TYPES, {"providers": {"email": [provider("main", **quotas)]}})


def hold(world, count, name="u", **options):
    """Sends a batch that crowds the line, and then the rest."""
    bodies = [
        {"type": "note", "to": {"email": f"{name}{n}@example.com"}, "data": {"n": n}, "send_at": NINE, **options}
        for n in range(count)
    ]
    for part in filter(None, (bodies[:2], bodies[2:])):
        ok(world.post("/v1/notifications/batch", {"notifications": part}))


def received(world):
    return Counter(message["to"].partition("@")[0] for message in world.messages)


def once_each(count):
    return {f"u{n}": 1 for n in range(count)}


def shares(batches):
    return [body for batch in batches for body in batch if isinstance(body, dict)]


def idle_queries(world):
    world.aws_calls.clear()
    world.invoke("scheduler", {"channels": ["email"]})
    return sum(call.operation == "Query" for call in world.aws_calls)


def test_workers_share_a_large_release_and_each_keeps_one_share(world, batches):
    hold(world, 18)
    world.set_time(NINE)

    assert received(world) == once_each(18)
    assert set(times(world.messages)) == {seconds(NINE)}
    assert [len(batch) for batch in batches] == [1, 1]
    assert len({share["number"] for share in shares(batches)}) == 2


def test_a_small_release_starts_no_worker(world, batches):
    hold(world, 1)
    world.set_time(NINE)

    assert (len(world.messages), batches) == (1, [])


def test_the_shares_together_release_only_what_the_lane_can_send(world, batches):
    limit(world, rate="8/m")
    hold(world, 24)
    world.set_time("2027-01-05T08:59:01Z")

    assert shares(batches)
    assert 0 < world.service.queues.depth("email-standard") <= 6
    world.advance("20m")
    assert received(world) == once_each(24)


def test_a_release_ends_even_if_no_worker_runs(world):
    hold(world, 18)
    invoke = world.invoke
    world.invoke = lambda function, event: None if function == "worker" else invoke(function, event)

    world.set_time("2027-01-05T10:00:00Z")

    assert received(world) == once_each(18)


def test_a_share_that_comes_after_its_minute_is_dropped(world, batches):
    hold(world, 18)
    world.set_time(NINE)
    world.aws_calls.clear()

    world.invoke("worker", {"Records": [{"messageId": "1", "receiptHandle": "1", "body": json.dumps(batches[0][0])}]})

    assert world.aws_calls == []


def test_a_shared_release_still_gives_a_quiet_tenant_its_turn(world, batches):
    limit(world, rate="8/m")
    for tenant in ("flood", "quiet"):
        ok(world.put(f"/v1/tenants/{tenant}", {}))
    hold(world, 24, tenant="flood")
    hold(world, 1, "quiet", tenant="quiet")

    world.set_time("2027-01-05T09:20:00Z")

    assert shares(batches)
    assert times([m for m in world.messages if m["tenant"] == "quiet"])[0] <= seconds(NINE) + 60
    assert len(world.messages) == 25


def test_the_line_that_a_shared_backlog_moves_to_is_spread_before_any_share_starts(world, monkeypatch):
    spread, send = [], world.service.queues.send
    world.fault("email", always="misconfigured")
    hold(world, 30)
    world.set_time("2027-01-05T08:58:00Z")
    lines.spread(world.service.table, [layout.parked_line("email", Lane.STANDARD, "")])
    world.advance("10m")
    monkeypatch.setattr("tidings.rules.shards.CROWD", 3)
    world.advance("30m")  # All of it is parked, and the lane's own line goes quiet.
    assert lines.refresh(world.service.table).to_write(LINE, world.now) == 1

    def noting(letters):
        letters = list(letters)
        spread.extend(world.service.table.shards.to_write(LINE, world.now) for each in letters if each.queue == "work")
        return send(letters)

    monkeypatch.setattr(world.service.queues, "send", noting)
    world.fault("email", always="ok")
    world.advance("10m")

    assert (set(spread), received(world)) == ({3}, once_each(30))


def test_a_backlog_of_status_events_does_not_hold_up_other_tasks(world, batches):
    world.publish(TYPES, {"status_events": {"eventbridge": True}})
    users = crowd(world, 50, "all")
    for notification in [world.send("note", user, send_at=NINE) for user in users]:
        ok(world.post(f"/v1/notifications/{notification}/cancel"))
    batches.clear()

    started = broadcast(world, "note", "all", "key")
    world.settle()

    assert f"broadcast#{started}" in [partition for partition, _ in batches[0]]


def test_a_line_goes_back_to_one_shard_and_strands_nothing(world):
    idle_queries(world)  # The very first run also looks for the activity index.
    before = idle_queries(world)
    hold(world, 12)
    assert len({item["line"] for item in world.items() if item.get("line", "").startswith(LINE)}) == 3

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("tidings.rules.shards.CROWD", 200)
        world.advance("30m")
        assert idle_queries(world) > before == idle_queries(world)  # It has noted when the first row is due.
        world.set_time(NINE)
        for _ in range(3):
            world.advance("11m")
            idle_queries(world)

    assert received(world) == once_each(12)
    assert lines.refresh(world.service.table).spreads == {}


def test_deleting_a_tenant_finds_its_mail_in_every_shard(world):
    ok(world.put("/v1/tenants/gone", {}))
    hold(world, 12, tenant="gone")

    ok(world.delete("/v1/tenants/gone"))
    world.settle()

    assert not [item for item in world.items() if item.get("line", "").startswith(LINE)]


def test_a_split_broadcast_reaches_everyone_once_and_counts_exactly(world, batches, monkeypatch):
    monkeypatch.setattr(fan_out, "PAGE", 3)
    crowd(world, 20, "all")

    started = broadcast(world, "note", "all", "key", exclude=["u19"])
    world.settle()  # The clock has not moved, so no range has waited for the scheduler.

    shown = ok(world.get(f"/v1/broadcasts/{started}"))
    assert received(world) == once_each(19)
    assert (shown["status"], shown["recipients"], shown["skipped"], shown["counts"]["sent"]) == ("completed", 19, 1, 19)
    assert len({key[0] for batch in batches for key in batch if key[0].startswith("range#")}) == 2


def test_the_ranges_together_keep_to_the_lanes_pace_and_stop_at_a_cancel(world):
    limit(world, rate="8/m")
    crowd(world, 24, "all")

    started = broadcast(world, "note", "all", "key")
    world.advance("30s")
    midway = ok(world.get(f"/v1/broadcasts/{started}"))
    ok(world.post(f"/v1/broadcasts/{started}/cancel"))
    world.advance("10m")

    assert (midway["status"], 3 < midway["recipients"] <= 6) == ("running", True)
    assert ok(world.get(f"/v1/broadcasts/{started}"))["recipients"] == midway["recipients"]
    assert not [item for item in world.items() if item["pk"].startswith("range#")]


def test_the_ranges_take_turns_through_a_spread(world):
    crowd(world, 20, "all")
    begin = world.now

    broadcast(world, "note", "all", "key", spread="20m")
    world.advance("1h")

    minutes = [(at - begin) // 60 for at in times(world.messages)]
    assert (len(minutes), minutes[:10], max(minutes) <= 20) == (20, list(range(10)), True)


def test_a_split_broadcast_is_kept_for_as_long_as_a_daily_quota_holds_it_up(world):
    limit(world, daily=10)
    crowd(world, 12, "all")
    started = broadcast(world, "note", "all", "key")
    world.advance("5m")
    assert len(world.messages) < 12

    world.clock.move_to(world.now + 100 * DAY)  # As if other mail had used up the quota on each of these days.
    world.advance("5m")

    assert (received(world), ok(world.get(f"/v1/broadcasts/{started}"))["status"]) == (once_each(12), "completed")
