"""Writes every kind of item, as this version stores it, to dumps/: `make dump`.

Keep the dumps of released versions. Each later version must open them and finish their work.
"""

import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

from tests.evidence import workload
from tests.evidence.workload import add_user, broadcast, failing, kind, ok
from tests.scaling import always_busy
from tests.world import World
from tidings.pipeline.broadcasting import broadcasts, fan_out
from tidings.pipeline.capacity import book_for_tenants
from tidings.pipeline.context import current_providers
from tidings.pipeline.sending.single_use import unless_used
from tidings.providers import provider_class
from tidings.providers.base import Callback
from tidings.rules.policy import ProviderConfig
from tidings.rules.reports import Result
from tidings.rules.times import rfc3339
from tidings.rules.vocabulary import Lane, Outcome
from tidings.store import lines
from tidings_cli.local.stand_ins import StandIn

FOLDER = Path(__file__).with_name("dumps")
TYPES = workload.TYPES | {
    "text": kind("transactional", "sms"),
    "chat": kind("transactional", "slack"),
    "card": kind("transactional", "inbox", "push"),
    "pushed": kind("transactional", "push"),
    "started": {"then": [{"send": "transactional", "after": "2h", "if": "user.email"}], "stop_on": ["card"]},
}
SETTINGS = workload.SETTINGS | {"limits": {"transactional": {"sms": "1/h"}}}


class Killed(BaseException):
    """Nothing in a handler catches it, as nothing catches Lambda's timeout."""


def leave_work_open(world):
    """Returns what that work must still send, as the channel and the text of each message."""

    def send(type, word, to="ana", **options):
        return world.send(type, to, {"word": word} | options.pop("more", {}), **options)

    for number, name in enumerate(("ana", "bob", "eve"), 101):
        add_user(world, name, number)
    ok(world.post("/v1/topics/news/subscribers", {"user_ids": ["ana", "bob"]}))
    ok(world.post("/v1/suppressions", {"channel": "email", "address": "gone@example.com"}))
    ok(world.patch("/v1/users/bob/preferences", {"quiet_hours": {"start": "11:00", "end": "14:00"}}))
    world.user("bob", email="bob.moved@example.com")
    ok(world.put("/v1/tenants/acme", {"name": "Acme", "brand": {"color": "#123"}, "reply_to": "hi@acme.example"}))
    send("card", "finished", key="finished")
    world.listen("ana")
    send("text", "first")
    send("text", "over the limit")
    send("transactional", "quiet", "bob", tenant="acme")
    send("transactional", "large", more={"padding": "x" * 2100}, send_at_local="15:00")
    send("tracked", "tracked", entity_id="ORD-1", send_at_local="15:00")
    send("transactional.chain", "escalating", {"id": "ana", "email": "inline@example.com", "phone": "+14155550199"})
    send("started", "followed", entity_id="TRIAL-1")
    once = {"cron": "0 15 * * *", "ends_at": "2027-01-04T16:00:00Z", "data": {"word": "recurring"}}
    ok(world.put("/v1/schedules/daily", {"type": "transactional", "to": "bob", **once}))
    send("transactional", "attached", "eve", attachments=[workload.upload(world, b"file")], cc=["copy@example.com"])
    send("digested", "one")
    send("digested", "two")
    broadcast(world, "promotional", "news", "half done", "sale")
    broadcast(world, "transactional", "news", "scheduled", "news", send_at="2027-01-04T16:00:00Z")
    world.settle()
    with failing(world, "email", "sender_refused"):
        world.service.accounts._ask(current_providers(world.service, "email")[0])
        send("transactional", "refused")
    world.fault("email", ["rejected", "transient"])
    send("security", "dead")
    send("transactional", "retried")
    with failing(world, "slack", "misconfigured"):
        for number in range(6):  # enough to open the breaker
            send("chat", "parked", {"slack": f"https://hooks.slack.com/services/{number}"})
    with failing(world, "email", "transient"):
        send("fragile", "exhausted")
    with patch.object(StandIn, "send", return_value=Result(Outcome.OK, "ticket-1", poll_after=900)):
        send("pushed", "polled")
    with patch.object(StandIn, "send", side_effect=Killed), suppress(Killed):
        send("transactional", "in hand")
    send("transactional", "erased", "eve", settle=False)
    with workload.table_refusing(world, "BatchWriteItem"):
        world.delete("/v1/users/eve")
    ok(world.post("/v1/dead-letters/discard", {"type": "fragile"}))
    take_a_callback(world)
    world.user("ana", timezone="Europe/London")
    world.post("/v1/users/batch", {"users": [{"id": "cho", "timezone": "Asia/Tokyo"}]})
    book_for_tenants(world.service, "email", Lane.STANDARD, [], [("acme", world.now + 1)])
    ok(world.put("/v1/tenants/gone", {}))
    send("transactional", "called off", tenant="gone", send_at_local="15:00", settle=False)
    ok(world.delete("/v1/tenants/gone"))
    with workload.scanning_slowly():
        world.get("/v1/users")
    ok(world.put("/v1/selftests/0123456789abcdef"))
    split = broadcast(world, "transactional", "news", "in ranges", "split")
    fan_out._split(world.service, broadcasts.require(world.service, split), 2)
    send("undeployed", "told", settle=False)
    send("transactional", "queued", settle=False)
    lines.change(world.service.table, lambda shards: shards.note_activity(True))
    with always_busy():
        send("transactional", "in no line", settle=False)

    emails = ["quiet", "large", "tracked", "sale", "news", "news", "retried", "refused", "in hand", "queued"]
    emails += ["followed", "recurring", "in no line"]
    emails += ["split", "split"]
    owed = {"email": emails, "sms": ["over the limit", "escalating"], "slack": ["parked"] * 6}
    return [["email", "2 new"], *([channel, f"Hello {word}"] for channel, words in owed.items() for word in words)]


def take_a_callback(world):
    """Stores a token, as a callback from Mailgun does."""
    mailgun = provider_class("mailgun")("email", ProviderConfig(name="main", kind="mailgun"), None)
    with unless_used(world.service, mailgun, Callback("", {}, b'{"signature": {"token": "used"}}'), []):
        pass


def take_dump(world):
    world.publish({"retired": kind("transactional", "email")})
    world.publish(TYPES, SETTINGS)
    owed = leave_work_open(world)
    pages = world.cloud.client("dynamodb").get_paginator("scan").paginate(TableName=world.service.table.name)
    return {"at": rfc3339(world.now), "owed": sorted(owed), "items": list(pages.search("Items"))}


def main():
    with World(channels=workload.DEPLOYED) as world:
        dump = take_dump(world)
    rows = [{"at": dump["at"], "owed": dump["owed"]}, *dump["items"]]
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{version('tidings')}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    main()
