from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import get_type_hints

import httpx
import pytest

from tests.client.conftest import HELLO
from tidings.client import Client, TidingsError, operating_results, results
from tidings.client.decoding import Result
from tidings.pipeline.chains import lookup
from tidings.pipeline.chains.tracking import Tracked, stamp_of
from tidings.pipeline.insight import interactions
from tidings.rules.delivery import Act
from tidings.web.app import routes


def use_users(client):
    assert client.put_user("bo", name="Bo", phone="+1 415 555 0123").phone == "+14155550123"
    assert client.put_user("bo", name=None).name is None
    assert [user.id for user in client.find_users(phone="+14155550123")] == ["bo"]
    assert client.add_device("bo", "fcm", "t" * 40)[0].platform == "fcm"
    client.remove_device("bo", "fcm", "t" * 40)
    assert client.get_user("bo").devices == []
    assert client.update_preferences("bo", channels={"sms": False}) == client.get_preferences("bo")
    assert client.get_preference_options("bo", locale="es").locale == "es"
    assert client.create_token("bo").expires_at == datetime(2027, 1, 4, 13, tzinfo=UTC)
    client.erase_user("bo")
    assert [user.id for user in client.put_users([{"id": 7}])] == ["7"]

    assert {user.id for user in client.list_users()} == {"ana", "7"}
    assert client.put_tenant("acme", from_="hi@acme.example")["from"] == "hi@acme.example"
    assert list(client.list_tenants()) == [client.get_tenant("acme")]
    client.delete_tenant("acme")

    client.add_opt_out("email", "a@example.com", {"categories": {"promotional": False}})
    assert client.add_suppression("email", "a@example.com").reason == "manual"
    assert client.add_suppressions([{"channel": "email", "address": "b@example.com"}])[0].channel == "email"
    client.remove_suppression("email", "a@example.com")
    assert [entry.address for entry in client.list_suppressions()] == ["b@example.com"]


def use_notifications(client, world):
    assert client.preview("hello", "ana").deliveries[0].content["subject"] == "Hello"
    assert client.cancel(client.send("hello", "ana").id).statuses == {"email": "canceled"}
    files = [{"filename": "a.txt", "file": client.upload(b"abc")}]
    [sent] = client.send_batch([{"type": "hello", "to": "ana", "attachments": files}])
    assert sent.attachments[0].size == 3
    world.settle()
    assert client.get_notification(sent.id).deliveries[0].history[-1].status == "sent"
    assert len(client.resend(sent.id, "email").deliveries) == 2
    assert len(list(client.list_notifications("ana", type="hello"))) == 2
    world.settle()
    assert [each.id for each in client.list_activity(status="sent", since=date(2027, 1, 4))] == [sent.id]
    assert client.get_content(sent.id).items[0].content["subject"] == "Hello"
    assert [(each.type, each.counts.sent) for each in client.get_stats(by=["type", "hour"])] == [("hello", 2)]
    assert len(client.export_user("ana")["notifications"]) == 2
    chain = lookup.load(world.service, sent.id)[0]
    interactions.take_in(world.service, Tracked(chain.id, 0, stamp_of(chain), None), Act.OPENED)
    assert client.get_notification(sent.id).deliveries[0].interactions[0].act == "opened"

    assert client.subscribe("news", ["ana", "ghost"]).unknown_user_ids == ["ghost"]
    client.unsubscribe("news", "ghost")
    assert (list(client.list_topics()), list(client.list_subscribers("news"))) == (["news"], ["ana"])
    assert client.count_subscribers("news") == 1
    started = client.broadcast("hello", "news", spread=timedelta(minutes=30))
    assert client.cancel_broadcast(started.id).status == client.get_broadcast(started.id).status == "canceled"
    assert [each.id for each in client.list_broadcasts()] == [started.id]

    world.fault("email", ["rejected"] * 2)
    failed = [world.send("hello", "ana") for _ in range(2)]
    assert [each.notification_id for each in client.list_dead_letters(ids=failed[:1])] == failed[:1]
    assert list(client.list_dead_letters(ids=[])) == []
    assert (client.count_dead_letters(), client.count_dead_letters(ids=[])) == (2, 0)
    assert client.discard_dead_letters(all=True, at_most=0) == 0
    assert client.replay_dead_letters(ids=failed[:1]).replayed == 1
    assert client.discard_dead_letters(all=True) == 1


def use_follow_ups_and_schedules(client, world):
    world.publish({"hello": HELLO, "started": {"then": [{"send": "hello", "after": "1d"}]}})
    assert client.preview("started", "ana").follow_ups[0].deliveries[0].status == "held"
    [step] = client.send("started", "ana", entity_id=7).follow_ups
    assert step.id in client.cancel_notifications("ana", entity_id=7)

    assert client.put_schedule("hourly", "hello", to="ana", cron="0 * * * *").next_at.hour == 13
    world.advance("90m")
    assert client.get_schedule("hourly").runs[0].status == "accepted"
    assert [each.id for each in client.list_schedules("ana")] == ["hourly"]
    client.delete_schedule("hourly")


def use_the_rest(client, world):
    note = {"category": "transactional", "channels": ["inbox"], "templates": {"en": {"inbox": {"text": "Hi"}}}}
    note["templates"]["en"]["inbox"]["title"] = "Note"
    catalog = {"settings": {"default_timezone": "UTC"}, "types": {"note": note}}
    diff = client.diff_catalog(catalog)
    version = client.push_catalog(catalog, replaces=diff.replaces, confirm=True).version
    assert [each.version for each in client.list_catalog_versions()][:2] == [diff.version, diff.replaces]
    assert client.diff_catalog_version(diff.replaces).changes.types.removed == ["note"]
    assert client.roll_back_catalog(version, replaces=version).changes.risks == []
    assert (client.get_catalog().version, client.get_type("note").samples[0].channel) == (version, "inbox")
    world.send("note", "ana")
    assert [item.text for item in client.list_inbox("ana")] == ["Hi"]
    assert (client.count_unread("ana"), client.mark_read("ana", all=True)) == (1, 0)
    for mark in (client.mark_seen, client.mark_unread, client.archive, client.unarchive):
        assert mark("ana", all=True).unseen == 0

    key = client.create_key("app", ["send"])
    assert key.key not in repr(key)
    assert client.get_current_key().scopes == ["admin"]
    assert client.revoke_key(key.id) in client.list_keys()
    client.put_secret("token", "value")
    assert [secret.name for secret in client.list_secrets()] == ["token"]
    client.delete_secret("token")
    assert list(client.start_selftest("0123456789abcdef").obstacles) == ["email"]
    client.end_selftest("0123456789abcdef")
    assert (client.get_overview().dlq_depth, client.doctor().healthy, client.health()) == (0, True, "ok")


def test_every_route_that_takes_a_key_has_a_method_whose_result_has_its_fields(world, wire, client, monkeypatch):
    seen, build = {}, Result.__init__

    def record(result, json):
        seen.setdefault(type(result), set()).update(json)
        build(result, json)

    monkeypatch.setattr(Result, "__init__", record)
    use_users(client)
    use_notifications(client, world)
    use_follow_ups_and_schedules(client, world)
    use_the_rest(client, world)

    def is_used(route):
        return any(each.method == route.method and route.pattern.fullmatch(each.url.path) for each in wire.requests)

    assert [(route.method, route.path) for route in routes if route.scopes and not is_used(route)] == []
    for kind in (*vars(results).values(), *vars(operating_results).values()):
        if isinstance(kind, type) and issubclass(kind, Result) and kind is not Result:
            assert get_type_hints(kind).keys() <= seen[kind], kind


def test_ids_are_quoted(client):
    for user_id in ("auth0|5f7c", "a b+c@d.example", "李雷", "a;b=c&d", 42):
        client.put_user(user_id, name="Someone")
        assert client.get_user(user_id).id == str(user_id)


def test_an_id_never_reaches_another_route(wire, client):
    for user_id in ("ana/devices", "..", "", None, "ana\n"):
        with pytest.raises(TidingsError, match="cannot be an id"):
            client.erase_user(user_id)
    assert not wire.requests


def test_a_filter_that_no_url_can_hold_is_refused(wire, client):
    for email in ("a" * 70_000, "a\udcff@example.com"):
        with pytest.raises(TidingsError):
            list(client.find_users(email=email))
    assert not wire.requests


def test_pythons_own_values_are_taken(client):
    at = datetime(2027, 2, 1, 9, tzinfo=UTC)
    sent = client.send("hello", "ana", {"total": Decimal("19.90"), "on": date(2027, 3, 4)}, send_at=at)
    found = client.get_notification(sent.id)
    assert (found.data, found.deliveries[0].due_at) == ({"total": "19.90", "on": "2027-03-04"}, at)


def test_lists_fetch_pages_as_they_are_read(wire, client):
    client.subscribe("news", range(1100))
    wire.requests.clear()
    subscribers = client.list_subscribers("news")
    first = next(subscribers)
    assert len(wire.requests) == 1
    assert sorted(map(int, [first, *subscribers])) == list(range(1100))


def test_a_replay_goes_on_from_where_the_service_ran_out_of_time():
    def service(request):
        more = b'"cursor":"more"' not in request.content
        return httpx.Response(200, json={"replayed": 2, "skipped": 1, "next": "more" if more else None})

    client = Client("https://tidings.test", "key", transport=httpx.MockTransport(service))
    assert client.replay_dead_letters(all=True).json == {"replayed": 4, "skipped": 2}
