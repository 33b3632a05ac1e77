"""`tidings activity`, `content`, `stats` and `users export`."""

import json
from itertools import islice

import pytest

from tests.service.shop import kind
from tidings.client import Client
from tidings.rules.activity import place_at
from tidings.web import export
from tidings_cli.commands import activity
from tidings_cli.output import json_line


def test_the_commands_show_what_happened(cli, served, world):
    world.publish({"receipt": kind()})
    world.user("ana", email="ana@example.com")
    sent = world.send("receipt", "ana", {"n": 7})
    world.send("receipt", {"email": "guest@example.com"})

    assert f"{sent}  receipt  ana  email sent" in cli("activity", "--address", "ana@example.com").stdout
    assert len(cli.json("activity", "--since", "1h")["items"]) == 2
    assert "    Item 7" in cli("content", sent).stdout
    assert cli("stats", "--by", "type,day").stdout.splitlines()[1].split()[:4] == ["receipt", "2027-01-04", "2", "2"]
    assert [each["id"] for each in json.loads(cli("users", "export", "ana").stdout)["notifications"]] == [sent]


@pytest.mark.parametrize("page_bytes", [1, 2000, export.PAGE_BYTES])
@pytest.mark.parametrize("count", [0, 3])
def test_an_export_prints_its_pages_as_one_document(cli, served, world, monkeypatch, page_bytes, count):
    world.publish({"receipt": kind("email inbox")})
    world.user("ana", email="ana@example.com", name="Zoë\u202e")
    for number in range(count):
        world.send("receipt", "ana", {"n": number})
    whole = Client(world.url, world.key, transport=world.transport).export_user("ana")
    monkeypatch.setattr(export, "PAGE_BYTES", page_bytes)

    assert cli("users", "export", "ana").stdout == json_line(whole) + "\n"


def test_following_tells_of_each_notification_and_each_change_once(world, monkeypatch):
    world.publish({"receipt": kind()})
    client, sent = Client(world.url, world.key, transport=world.transport), []

    def send():
        sent.append(world.send("receipt", {"email": "a@example.com"}, {"n": len(sent)}, settle=False))

    steps = iter([send, lambda: None, lambda: world.advance("5m"), send])
    monkeypatch.setattr(activity, "sleep", lambda _: next(steps)())

    followed = activity._followed(client, {"since": None}, [], 50)
    told = [(each.id, each.statuses["email"]) for each in islice(followed, 3)]

    assert told == [(sent[0], "queued"), (sent[0], "sent"), (sent[1], "queued")]


def test_following_failures_tells_of_one_that_was_accepted_before_the_last(cli, served, world, monkeypatch):
    world.publish({"receipt": kind()})
    world.fault("email", always="rejected")
    late = world.send("receipt", "ana", {"n": 1}, send_at="2027-01-04T15:00:00Z")
    world.advance("1h")
    first = world.send("receipt", "ana", {"n": 2})

    def interrupt():
        raise KeyboardInterrupt

    steps = iter([lambda: world.advance("3h"), lambda: None, interrupt])
    monkeypatch.setattr(activity, "sleep", lambda _: next(steps)())
    printed = cli("activity", "--status", "failed", "--follow", "--json", exits=130).stdout

    assert [json.loads(line)["id"] for line in printed.splitlines()] == [first, late]


@pytest.mark.parametrize("wanted", [("--tag", "rare"), ("--status", "bounced")])
def test_following_what_never_matches_stops_reading_old_notifications(cli, served, world, monkeypatch, wanted):
    world.publish({"receipt": kind()})
    world.send("receipt", "ana", {"n": 1})
    old = place_at(world.now)
    world.advance("2d")
    world.send("receipt", "ana", {"n": 2})

    def interrupt():
        raise KeyboardInterrupt

    steps = iter([lambda: None, world.aws_calls.clear, interrupt])
    monkeypatch.setattr(activity, "sleep", lambda _: next(steps)())
    cli("activity", *wanted, "--follow", exits=130)

    searches = [call.params for call in world.aws_calls if "FilterExpression" in call.params]
    assert min(search["ExpressionAttributeValues"][":oldest"]["S"] for search in searches) > old


def test_following_failures_prints_none_from_before_since(cli, served, world, monkeypatch):
    world.publish({"receipt": kind()})
    world.fault("email", always="rejected")
    world.send("receipt", "ana", {"n": 1})
    world.set_time("2027-01-04T15:00:00Z")
    recent = world.send("receipt", "ana", {"n": 2})

    def interrupt():
        raise KeyboardInterrupt

    steps = iter([lambda: None, lambda: None, interrupt])
    monkeypatch.setattr(activity, "sleep", lambda _: next(steps)())
    wanted = ("--status", "failed", "--since", "2027-01-04T14:00:00Z")
    printed = cli("activity", *wanted, "--follow", "--json", exits=130).stdout

    assert [json.loads(line)["id"] for line in printed.splitlines()] == [recent]
