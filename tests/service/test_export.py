"""A user's export."""

import json

from tests.service.shop import ANA, kind
from tidings.client import Client
from tidings.rules import ids
from tidings.store import layout
from tidings.web import export

TYPES = {"note": kind("email inbox"), "code": kind(category="security")}


def test_an_export_holds_all_that_is_a_users_and_nothing_of_anyone_elses(world, monkeypatch):
    world.publish(TYPES)
    world.put("/v1/tenants/acme", {})
    world.user("ana", **ANA)
    world.user("bob", email="bob@example.com")
    world.patch("/v1/users/ana/preferences?tenant=acme", {"channels": {"sms": False}})
    world.post("/v1/topics/news/subscribers", {"user_ids": ["ana", "bob"]})
    world.post("/v1/suppressions", {"channel": "sms", "address": ANA["phone"]})
    world.put("/v1/schedules/weekly", {"type": "note", "to": "ana", "cron": "0 9 * * sun"})
    notes = [world.send("note", "ana", {"n": n}) for n in range(3)]
    code, other = world.send("code", "ana", {"n": 987654}), world.send("note", "bob")
    client = Client(world.url, world.key, transport=world.transport)

    whole = client.export_user("ana")

    assert (whole["user"]["email"], whole["topics"]) == (ANA["email"], ["news"])
    assert whole["tenant_preferences"]["acme"]["channels"] == {"sms": False}
    assert [each["address"] for each in whole["suppressions"]] == [ANA["phone"]]
    assert [each["id"] for each in whole["schedules"]] == ["weekly"]
    assert [each["id"] for each in whole["inbox"]] == sorted(notes)
    said = {each["id"]: (each["data"], len(each["content"])) for each in whole["notifications"]}
    assert said == {code: (None, 0)} | {id_: ({"n": n}, 2) for n, id_ in enumerate(notes)}
    assert "bob" not in world.get(f"/v1/users/ana/export?cursor=n-{other[:20]}{'2' * 16}").text

    monkeypatch.setattr(export, "PAGE_BYTES", 1)
    assert client.export_user("ana") == whole
    world.delete("/v1/users/ana")
    assert world.get("/v1/users/ana/export").status_code == 404


def test_an_export_has_no_link_that_works(world):
    card = {"text": "Stop these: {{ unsubscribe_url }}.", "url": "{{ preferences_url }}"}
    world.publish({"note": {"category": "activity", "channels": ["inbox"], "templates": {"en": {"inbox": card}}}})
    world.user("ana", **ANA)
    world.send("note", "ana")
    [live] = world.get("/v1/users/ana/inbox").json()["items"]

    exported = world.get("/v1/users/ana/export").json()

    [item] = exported["inbox"]
    assert world.get(live["url"]).status_code == 200
    assert world.get(item["url"]).status_code == 404
    assert item["text"].endswith("/unsubscribe/inert.")
    assert live["url"][-24:] not in json.dumps(exported)


def test_an_export_shows_each_inbox_item_as_the_inbox_does(world):
    world.publish(TYPES)
    world.user("ana", **ANA)
    _, seen, read, lacks_marker = (world.send("note", "ana", {"n": n}) for n in range(4))
    world.post("/v1/users/ana/inbox/seen", {"ids": [seen]})
    world.post("/v1/users/ana/inbox/read", {"ids": [read]})
    world.service.table.delete_all([layout.unread(ids.of_user("ana"), lacks_marker)])  # 0.1.0 marked it read this way.

    exported = world.get("/v1/users/ana/export").json()["inbox"]

    assert exported == sorted(world.get("/v1/users/ana/inbox").json()["items"], key=lambda item: item["id"])
    assert {item["id"] for item in exported if item["read"]} == {read, lacks_marker}
