"""In a busy minute, new chains have no row in the due index, and a visit stands in for it."""

from contextlib import contextmanager
from unittest.mock import patch

import pytest

from tests.evidence.workload import broadcast, ok, table_refusing
from tests.scaling import always_busy, scaling_out
from tests.service.shop import (
    ANA,
    crowd,
    kind,
    metric,
    provider,
    send_all,
    ses_event,
    state,
    statuses,
    times,
    while_sending,
)
from tidings.clock import Deadline
from tidings.pipeline import scheduler, worker
from tidings.pipeline.broadcasting import fan_out
from tidings.pipeline.chains import visits
from tidings.rules.errors import NotReady
from tidings.rules.record import Key
from tidings.rules.task import Task
from tidings.rules.values import HOUR, MINUTE
from tidings.rules.visits import BUSY
from tidings.store import activity
from tidings.store.rows import FORMAT
from tidings.store.table import Busy

TYPES = {"note": kind(), "text": kind("sms"), "code": kind("email", "security"), "sale": kind("email", "promotional")}
SETTINGS = {"providers": {"email": [provider("main", rate="1000/s")]}}


@pytest.fixture
def calm(world):
    world.publish(TYPES, SETTINGS)
    world.user("ana", **ANA, preferences={"categories": {"promotional": True}})
    world.invoke("scheduler", {})
    return world


@pytest.fixture
def busy(calm):
    with always_busy():
        yield calm


def chains(world):
    return [item for item in world.items() if item["sk"].startswith("n#")]


def in_lines(world):
    return sum("line" in item for item in chains(world))


def booked(world):
    return sum(item["pk"].startswith("visit#") for item in world.items())


def counts(world):
    return {name: n for item in ok(world.get("/v1/stats"))["items"] for name, n in item["counts"].items() if n}


def lose_messages(world):
    world.sqs.purge_queue(QueueUrl=world.queue_url("email-standard"))


def send_and_lose(world, to="ana", **options):
    notification = world.send("note", to, settle=False, **options)
    lose_messages(world)
    return notification


def reads_by_workers(world):
    calls = (call for call in world.aws_calls if (call.function, call.operation) == ("worker", "BatchGetItem"))
    keys = (key for call in calls for request in call.params["RequestItems"].values() for key in request["Keys"])
    return sum(key["sk"]["S"].startswith("n#") for key in keys)


@contextmanager
def no_index():
    with patch.object(activity, "stretch", side_effect=NotReady("building_activity", "It is being built.")):
        yield


def test_a_quiet_minute_books_no_visit_and_a_busy_one_books_the_next_too(calm):
    users = crowd(calm, BUSY + 5)
    send_all(calm, "note", users[: BUSY - 1], settle=False)
    assert (in_lines(calm), booked(calm)) == (BUSY - 1, 0)

    send_all(calm, "note", users[BUSY - 1 :], settle=False)
    assert (in_lines(calm), booked(calm)) == (BUSY - 1, 2)

    calm.advance("1m")
    calm.send("note", "ana", settle=False)
    assert (in_lines(calm), booked(calm)) == (0, 2)

    calm.advance("1m")
    assert counts(calm) == {"accepted": BUSY + 6, "sent": BUSY + 6}  # No receipt is expected locally.
    calm.send("note", "ana", settle=False)
    assert in_lines(calm) == 1

    calm.advance("2h")
    assert booked(calm) == 0


@pytest.mark.parametrize(
    ("type", "options"), [("code", {}), ("sale", {}), ("note", {"send_at": "2027-01-04T12:00:30Z"})]
)
def test_other_lanes_and_holds_keep_their_rows(busy, type, options):
    busy.send(type, "ana", settle=False, **options)
    assert (in_lines(busy), booked(busy)) == (1, 0)


@pytest.mark.parametrize("second", [0, 1, 59.999])
def test_a_lost_message_is_sent_again_within_five_minutes(busy, second):
    busy.advance(second)
    notification = send_and_lose(busy)
    assert in_lines(busy) == 0

    busy.advance(4 * MINUTE - 1)
    assert (in_lines(busy), busy.messages) == (1, [])
    busy.advance(MINUTE + 1)
    assert state(busy, notification) == ("sent", "accepted")
    assert counts(busy) == {"accepted": 1, "sent": 1}


def test_a_chain_gets_its_row_at_once_if_its_message_cannot_be_sent_or_it_must_wait(busy):
    with patch.object(busy.service.queues, "send", list):
        busy.send("note", "ana", settle=False)
    assert in_lines(busy) == 1

    busy.fault("sms", ["transient"])
    busy.send("text", "ana")
    assert in_lines(busy) == 2


def test_a_chain_gets_its_row_if_its_visit_cannot_be_booked(busy):
    table = busy.service.table
    commit_each = table.commit_each

    def refusing_tasks(records):
        if not any(record.key.name.startswith("task#") for record in records):
            return commit_each(records)
        with table_refusing(busy, "PutItem"):
            return commit_each(records)

    with patch.object(table, "commit_each", refusing_tasks):
        busy.send("note", "ana", settle=False)
    assert (in_lines(busy), booked(busy)) == (1, 0)


def test_processes_share_a_minutes_visit(busy):
    for _ in range(2):
        busy.cold_start()
        busy.send("note", "ana", settle=False)
    assert (in_lines(busy), booked(busy)) == (0, 2)


def test_a_send_is_counted_with_its_receipt_in_one_transaction(busy):
    busy.send("note", "ana")
    assert counts(busy) == {}

    ses_event(busy, busy.messages[0]["reference"], "Delivery")
    assert counts(busy) == {"accepted": 1, "sent": 1, "delivered": 1}
    busy.advance("2h")
    assert counts(busy) == {"accepted": 1, "sent": 1, "delivered": 1}
    assert [call.function for call in busy.aws_calls if call.operation == "TransactWriteItems"][-1:] == ["receipts"]
    assert reads_by_workers(busy) == 1


def test_the_visit_counts_a_send_whose_receipt_is_late(busy):
    busy.send("note", "ana")
    busy.advance("4m")
    assert counts(busy) == {"accepted": 1, "sent": 1}

    ses_event(busy, busy.messages[0]["reference"], "Bounce")
    assert counts(busy) == {"accepted": 1, "sent": 1, "bounced": 1}


def test_a_send_is_counted_at_once_if_no_receipt_is_expected_or_it_needs_a_transaction_anyway(busy):
    busy.send("text", "ana")
    assert counts(busy) == {"accepted": 1, "sent": 1}

    busy.publish(TYPES, SETTINGS | {"status_events": {"eventbridge": True}})
    busy.send("note", "ana")
    assert counts(busy) == {"accepted": 2, "sent": 2}


def test_a_send_that_ends_just_after_its_visit_is_counted_at_once(busy):
    busy.send("note", "ana", settle=False)
    key = min((item["pk"], item["sk"]) for item in busy.items() if item["pk"].startswith("visit#"))
    task = busy.service.table.get(Key(*key), Task)
    while_sending(busy, lambda _: visits.visit(busy.service, task, Deadline(10)))
    busy.settle()
    assert counts(busy) == {"accepted": 1, "sent": 1}


def test_erasure_counts_what_the_visit_will_no_longer_find(busy):
    busy.send("note", "ana")
    ok(busy.delete("/v1/users/ana"))
    busy.advance("2h")
    assert (counts(busy), booked(busy)) == ({"accepted": 1, "sent": 1}, 0)


def test_a_row_that_shows_late_in_the_index_is_found_by_the_second_look(busy):
    notification = send_and_lose(busy)
    with patch.object(activity, "stretch", return_value=activity.Stretch([], None)):
        busy.advance("1h")
    assert not busy.messages

    busy.advance("6m")
    assert state(busy, notification) == ("sent", "accepted")


def test_a_chain_that_a_stale_read_misses_is_read_again(busy):
    notification, table = send_and_lose(busy), busy.service.table
    fetch = table.fetch
    with patch.object(table, "fetch", lambda keys, is_consistent=True: fetch(keys if is_consistent else ())):
        busy.advance("5m")
    assert state(busy, notification) == ("sent", "accepted")


def test_a_scheduler_that_was_stopped_for_hours_catches_up(busy):
    invoke = busy.invoke
    with patch.object(busy, "invoke", lambda name, event: name == "scheduler" or invoke(name, event)):
        lost = []
        for _ in range(3):
            lost.append(send_and_lose(busy))
            busy.advance(HOUR)
    assert not busy.messages

    busy.advance("3m")
    assert statuses(busy, lost) == {"sent": 3}


def test_a_long_visit_goes_on_where_it_stopped_and_reads_no_broadcast(busy):
    users = crowd(busy, 40, "news")
    broadcast(busy, "note", "news", "news")
    send_all(busy, "note", users)
    busy.aws_calls.clear()
    with patch.object(worker, "STINT", 0), patch.object(visits, "_ROWS_EACH", 2):
        busy.advance("2h")

    assert (counts(busy), booked(busy)) == ({"accepted": 80, "sent": 80}, 0)
    assert reads_by_workers(busy) == 40


def test_a_visit_does_not_wait_for_broadcasts_that_keep_every_worker_busy(busy):
    crowd(busy, 60, "news")
    notification, invoke, start = send_and_lose(busy), busy.invoke, busy.now

    def taking_its_time(function, event):
        if function == "worker":  # A range keeps its message, so that is older than a visit's.
            event["Records"].sort(key=lambda record: "visit#" in record["body"])
            busy.clock.move_to(busy.now + 10)
        return invoke(function, event)

    busy.advance("3m")
    with scaling_out(shards=3), patch.object(fan_out, "PAGE", 1), patch.object(busy, "invoke", taking_its_time):
        broadcast(busy, "sale", "news", "news")
        busy.advance("20m")

    [message] = (each for each in busy.messages if each["notification_id"] == notification)
    assert times([message])[0] <= start + 5 * MINUTE


def test_heavy_traffic_keeps_the_lane_spread(busy):
    busy.send("note", "ana")
    with patch.object(visits, "_HEAVY", 1):
        busy.advance("4m")
    assert busy.service.table.shards.to_write("due#email#standard", busy.now) > 1


def test_a_chain_that_cannot_be_read_holds_up_no_other_and_is_not_forgotten(busy):
    later, put = send_and_lose(busy), busy.cloud.client("dynamodb").update_item
    [item] = chains(busy)

    def set_format(number):
        key = {name: {"S": item[name]} for name in ("pk", "sk")}
        change = {"UpdateExpression": "SET v = :v", "ExpressionAttributeValues": {":v": {"N": str(number)}}}
        put(TableName=busy.service.table.name, Key=key, **change)

    set_format(FORMAT + 1)
    other = send_and_lose(busy, entity_id="other")
    busy.advance("2h")
    assert [message["notification_id"] for message in busy.messages] == [other]

    set_format(FORMAT)
    busy.advance("1h")
    assert state(busy, later) == ("sent", "accepted")


def test_every_chain_has_its_row_until_the_activity_index_is_built(world):
    world.publish(TYPES, SETTINGS)
    with always_busy():
        with no_index():
            world.invoke("scheduler", {})
        world.send("note", {"email": "a@example.com"}, settle=False)
        world.invoke("scheduler", {})
        world.send("note", {"email": "b@example.com"}, settle=False)
    assert (len(chains(world)), in_lines(world)) == (2, 1)


def test_a_visit_waits_for_an_index_that_has_gone_and_new_chains_get_rows_meanwhile(busy):
    notification = send_and_lose(busy)
    with no_index():
        busy.advance("10m")
        busy.send("text", "ana", settle=False)
        assert in_lines(busy) == 1

    busy.advance("3m")
    assert state(busy, notification) == ("sent", "accepted")
    assert metric(busy, "TaskFailures") == 0


def test_deleting_a_tenant_cancels_its_chains_that_are_in_no_line(busy):
    for tenant in ("acme", "bolt"):
        ok(busy.put(f"/v1/tenants/{tenant}", {}))
    gone, kept = (send_and_lose(busy, tenant=tenant) for tenant in ("acme", "bolt"))
    ok(busy.delete("/v1/tenants/acme"))
    busy.settle()

    assert (state(busy, gone)[0], state(busy, kept)[0]) == ("canceled", "queued")
    assert counts(busy) == {"accepted": 1}


def test_trouble_in_releasing_one_channel_holds_up_no_task(busy, monkeypatch):
    notification, release_channel = send_and_lose(busy), scheduler._release_channel

    def failing_for_sms(service, channel, deadline):
        if channel == "sms":
            raise Busy
        release_channel(service, channel, deadline)

    monkeypatch.setattr(scheduler, "_release_channel", failing_for_sms)
    invoke = busy.invoke  # The local runtime would name only the channels on which something is due.
    busy.invoke = lambda function, event: invoke(function, {} if function == "scheduler" else event)
    busy.advance("6m")
    assert state(busy, notification) == ("sent", "accepted")
    assert {type(crash) for crash in busy.crashes} == {Busy}
    busy.crashes.clear()
