import pytest

from tests.service.shop import (
    ANA,
    NIGHT,
    digest,
    kind,
    problem,
    send_all,
    ses_event,
    state,
    statuses,
    subjects,
    while_sending,
)
from tidings.pipeline.chains import lookup
from tidings.pipeline.chains.case import Case
from tidings.pipeline.sending import closing
from tidings.rules.profile import Profile
from tidings.store.table import Conflict

TYPES = {
    "comment": kind("email", "activity", digest=digest(window="15m")),
    "by_post": kind("email", "activity", digest=digest(window="15m", key="post")),
    "daily": kind("email", "activity", digest=digest(at="08:00")),
    "overflow": kind("email", "activity", over_limit="digest", digest=digest(window="1h")),
    "mixed": kind("email inbox", "activity", digest=digest(window="15m")),
    "chain": kind("sms email", "activity", routing="first", digest=digest("sms email", window="15m")),
}


@pytest.fixture(autouse=True)
def shop(world):
    world.publish(TYPES, {"limits": {"activity": "3/h"}})
    world.user("ana", **ANA)


def comments(world, *numbers, type="comment", to="ana", **data):
    sent = []
    for n in numbers:
        sent.append(world.send(type, to, {"n": n, **data}))
        world.advance("1s")
    return sent


def test_a_window_runs_from_its_first_item_and_lists_the_oldest_first(world):
    members = comments(world, 1, 2, 3)
    held = world.deliveries(members[2])["email"]
    assert (held["status"], held["reason"], held["due_at"]) == ("held", "digest", "2027-01-04T12:15:00Z")
    world.advance("1h")
    assert [(m["subject"], m["at"]) for m in world.messages] == [("3: 1 2 3", "2027-01-04T12:15:00Z")]
    assert statuses(world, members) == {"digested": 3}
    assert state(world, held["digest_id"])[0] == "sent"


def test_twenty_in_one_instant_on_threads_are_one_message(world):
    world.threads = True
    send_all(world, "comment", [{"id": "ana"}] * 20)
    world.advance("1h")
    (subject,) = subjects(world)
    assert sorted(map(int, subject.removeprefix("20:").split())) == list(range(20))


def test_a_digest_of_one_uses_the_ordinary_template(world):
    comments(world, 1)
    world.advance("1h")
    assert subjects(world) == ["Item 1"]


def test_a_large_digest_counts_all_and_lists_a_hundred(world):
    send_all(world, "comment", ["ana"] * 130)
    world.advance("1h")
    count, *items = world.messages[0]["text"].split("\n")[0].split()
    assert (len(world.messages), count, len(items)) == (1, "130:", 100)


def test_keys_users_and_inline_addresses_are_never_mixed(world):
    comments(world, 1, 2, type="by_post", post="a")
    comments(world, 3, 4, type="by_post", post="b")
    comments(world, 5, 6, type="by_post", post="a", to={"id": "ana", "email": "work@example.com"})
    comments(world, 7, 8, type="by_post", post="a", to={"email": "ben@example.com"})
    world.advance("1h")
    assert sorted((m["subject"], m["to"][:3]) for m in world.messages) == [
        ("2: 1 2", "ana"),
        ("2: 3 4", "ana"),
        ("2: 5 6", "wor"),
        ("2: 7 8", "ben"),
    ]


def test_a_missing_key_is_named(world):
    response = world.post("/v1/notifications", {"type": "by_post", "to": "ana", "data": {"n": 1}})
    assert problem(response) == (422, "missing_template_value", ["data.post"])


def test_data_that_would_break_the_digest_is_refused_at_the_door(world):
    assert problem(world.post("/v1/notifications", {"type": "comment", "to": "ana"}))[:2] == (
        422,
        "missing_template_value",
    )


def test_a_daily_digest_goes_at_the_users_own_hour(world):
    world.user("ana", timezone="Asia/Tokyo")
    comments(world, 1, 2, type="daily")
    world.advance("1d")
    comments(world, 3, 4, type="daily")
    world.advance("1d")
    assert [(m["subject"], m["at"]) for m in world.messages] == [
        ("2: 1 2", "2027-01-04T23:00:00Z"),
        ("2: 3 4", "2027-01-05T23:00:00Z"),
    ]


def test_only_what_is_over_the_limit_is_digested(world):
    comments(world, *range(6), type="overflow")
    world.advance("2h")
    assert subjects(world) == ["Item 0", "Item 1", "Item 2", "3: 3 4 5"]


def test_a_channel_with_no_digest_template_goes_singly(world):
    comments(world, 1, 2, type="mixed")
    world.advance("1h")
    assert [message["channel"] for message in world.messages] == ["inbox", "inbox", "email"]


def test_a_digest_follows_its_chain(world):
    world.fault("sms", always="transient")
    comments(world, 1, 2, type="chain")
    world.advance("1h")
    assert subjects(world) == ["2: 1 2"]


def test_an_item_that_arrives_during_the_send_is_in_the_next(world):
    comments(world, 1, 2)
    while_sending(world, lambda _: world.send("comment", "ana", {"n": 3}, settle=False))
    world.advance("1h")
    assert subjects(world) == ["2: 1 2", "Item 3"]


def test_a_repeated_request_is_one_item(world):
    for n in (1, 2, 1):
        world.send("comment", "ana", {"n": n}, key=str(n))
        world.advance("1s")
    world.advance("1h")
    assert subjects(world) == ["2: 1 2"]


@pytest.mark.parametrize("pause", ["1m", "2h"])
def test_canceling_one_item_leaves_the_others_even_after_the_window_has_closed(world, pause):
    world.user("ana", preferences=NIGHT)
    world.set_time("2027-01-04T23:00:00Z")
    members = comments(world, 1, 2, 3)
    world.advance(pause)
    world.post(f"/v1/notifications/{members[1]}/cancel")
    world.advance("1d")
    assert [(m["subject"], m["at"]) for m in world.messages] == [("2: 1 3", "2027-01-05T07:00:00Z")]
    assert state(world, members[1])[0] == "canceled"


def test_an_item_that_has_left_cannot_be_canceled(world):
    (member,) = comments(world, 1)
    world.advance("1h")
    world.post(f"/v1/notifications/{member}/cancel")
    assert state(world, member)[0] == "digested"


def test_a_stalled_sender_cannot_cancel_an_item_that_has_left_meanwhile(world):
    world.fault("email", ["transient"], retry_after=600)
    (member,) = comments(world, 1)
    world.advance("16m")
    (stale,) = lookup.load(world.service, world.deliveries(member)["email"]["digest_id"])
    world.advance("1h")
    world.post(f"/v1/notifications/{member}/cancel")
    with pytest.raises(Conflict):
        closing.take_members(Case.of(world.service, stale, Profile()), closing.Contents([], None, "", {}))
    assert (subjects(world), state(world, member)[0]) == (["Item 1"], "digested")


def test_an_expired_item_is_left_out_and_an_empty_digest_is_not_sent(world):
    member = world.send("comment", "ana", {"n": 1}, expires_at="2027-01-04T12:05:00Z")
    world.advance("1h")
    assert (state(world, member)[0], world.calls) == ("expired", [])


def test_an_opt_out_stops_a_digest(world):
    comments(world, 1, 2)
    world.user("ana", preferences={"categories": {"activity": False}})
    world.advance("1h")
    assert not world.calls


def test_a_retried_digest_keeps_its_items(world):
    world.fault("email", ["transient"], retry_after=1800)
    comments(world, 1, 2)
    world.advance("16m")
    comments(world, 3)
    world.advance("2h")
    assert subjects(world) == ["Item 3", "2: 1 2"]


def test_items_that_a_push_has_made_unlike_go_in_separate_messages(world):
    old = comments(world, 1, 2)
    renamed = digest(window="15m")
    renamed["templates"]["en"]["email"]["subject"] = "New:{% for item in digest.items %} {{ item.number }}{% endfor %}"
    renamed["templates"]["en"]["email"]["text"] = "{{ data.number }}"
    world.publish({"comment": kind("email", "activity", "{{ data.number }}", digest=renamed)})
    for data in ({"number": 3}, {"number": 4}):
        world.send("comment", "ana", data)
        world.advance("1s")
    world.advance("1h")

    assert (subjects(world), statuses(world, old)) == (["2: 1 2", "New: 3 4"], {"digested": 2})


def test_a_type_that_loses_its_digest_still_sends_every_item(world):
    comments(world, 1, 2)
    world.publish({"comment": kind("email", "activity")})
    world.advance("1h")

    assert subjects(world) == ["2: 1 2"]


def test_items_too_large_for_one_message_go_in_several_in_order(world):
    large = digest(window="15m")
    large["templates"]["en"]["email"]["text"] = "{% for item in digest.items %}{{ item.words }}{% endfor %}"
    world.publish({"comment": kind("email", "activity", digest=large)})
    comments(world, *range(10), words="word " * 12_900)
    world.advance("1h")

    assert len(world.messages) > 1
    assert [int(n) for subject in subjects(world) for n in subject.split()[1:]] == list(range(10))


def test_a_webhook_digest_carries_every_item(world, monkeypatch):
    monkeypatch.setattr(closing, "MOST_SHOWN", 10)
    world.publish({"hook": kind("webhook", "activity", digest=digest("webhook", window="15m"))})
    comments(world, *range(25), type="hook", to={"webhook": "https://hooks.example.com/in"})
    world.advance("1h")

    assert [item["n"] for message in world.messages for item in message["body"]["data"]["items"]] == list(range(25))


def test_what_is_over_a_digests_size_follows_at_once(world, monkeypatch):
    monkeypatch.setattr(closing, "MOST_SHOWN", 2)
    monkeypatch.setattr(closing, "MOST_MEMBERS", 4)
    members = comments(world, *range(6))
    world.advance("16m")

    assert (subjects(world), statuses(world, members)) == (["4: 0 1", "2: 4 5"], {"digested": 6})


def test_a_digest_stays_open_through_quiet_hours_and_its_items_sleep(world):
    world.user("ana", preferences=NIGHT)
    world.set_time("2027-01-04T22:30:00Z")
    for n in range(24):
        world.send("comment", "ana", {"n": n})
        world.advance("20m")
    wake_ups = sum(call.function == "sender-email" and call.operation == "PutItem" for call in world.aws_calls)
    world.advance("1d")

    assert [(m["subject"], m["at"][11:16]) for m in world.messages] == [
        (f"24: {' '.join(map(str, range(24)))}", "07:00")
    ]
    assert wake_ups < 5


def test_a_digest_stays_open_while_the_users_limit_holds_it(world):
    world.publish(TYPES, {"limits": {"activity": "1/2h"}})
    for n in range(5):
        world.send("comment", "ana", {"n": n})
        world.advance("20m")
    world.advance("1d")

    assert subjects(world) == ["Item 0", "4: 1 2 3 4"]


@pytest.mark.parametrize(
    ("trouble", "fate"),
    [
        ("rejected", ("failed", "permanent")),
        ("bounce", ("bounced", "hard_bounce")),
        ("opt_out", ("suppressed", "opted_out")),
        ("cancel", ("canceled", "canceled")),
    ],
)
def test_an_item_shows_what_became_of_its_digest(world, trouble, fate):
    members = comments(world, 1, 2)
    if trouble == "rejected":
        world.fault("email", ["rejected"])
    elif trouble == "opt_out":
        world.user("ana", preferences={"all": False})
    elif trouble == "cancel":
        world.post(f"/v1/notifications/{world.deliveries(members[0])['email']['digest_id']}/cancel")
    world.advance("1h")
    if trouble == "bounce":
        ses_event(world, world.messages[0]["reference"], "Bounce")

    listed = [each["deliveries"][0] for each in world.get("/v1/users/ana/notifications").json()["items"]]
    assert [state(world, member) for member in members] == [(d["status"], d["reason"]) for d in listed] == [fate] * 2


@pytest.mark.parametrize(("answer", "fate"), [("ok", "digested"), ("transient", "digested"), ("declined", "failed")])
def test_an_item_shows_what_became_of_its_digests_resend(world, answer, fate):
    world.publish({"note": kind("email", "activity", digest=digest(window="15m"))})
    item, _ = (world.send("note", "ana", {"n": n}) for n in (1, 2))
    world.fault("email", ["declined", answer])
    world.advance("1h")

    world.post(f"/v1/notifications/{world.deliveries(item)['email']['digest_id']}/resend", {"channel": "email"})
    world.settle()

    assert state(world, item)[0] == fate


def test_a_replayed_digest_leaves_out_an_item_that_was_resent(world):
    world.fault("email", ["rejected"])
    members = comments(world, 1, 2, 3)
    world.advance("1h")

    world.post(f"/v1/notifications/{members[0]}/resend", {"channel": "email"})
    world.settle()
    world.post("/v1/dead-letters/replay", {"all": True})
    world.settle()

    assert (subjects(world), state(world, members[1])[0]) == (["Item 1", "2: 2 3"], "digested")


def test_a_digests_fallback_leaves_out_an_item_that_was_resent_on_that_channel(world):
    world.publish({"comment": kind("email sms", "activity", digest=digest("email sms", window="15m"), routing="first")})
    members = comments(world, 1, 2, 3)
    world.advance("1h")

    world.post(f"/v1/notifications/{members[0]}/resend", {"channel": "sms"})
    world.settle()
    ses_event(world, world.messages[0]["reference"], "Bounce")
    world.settle()

    assert [message["text"] for message in world.messages[1:]] == ["Item 1", "2: 2 3"]


def test_a_digest_keeps_its_types_sender(world):
    comment = kind("email", "activity", digest=digest(window="15m"))
    comment["templates"]["en"]["email"] |= {"from": "Forum <forum@example.com>", "reply_to": "replies@example.com"}
    world.publish({"comment": comment})
    comments(world, 1, 2)
    world.advance("1h")

    assert [(m["subject"], m["from"], m["reply_to"]) for m in world.messages] == [
        ("2: 1 2", "Forum <forum@example.com>", "replies@example.com")
    ]


@pytest.mark.parametrize("answer", ["ok", "transient"])
def test_an_item_whose_first_channel_is_resent_still_leaves_in_its_digest_on_the_next(world, answer):
    world.publish(
        {"mention": kind("email push", "activity", routing="first", digest=digest("email push", window="10m"))}
    )
    world.user("ana", **ANA, preferences={"channels": {"email": False}})
    resent, other = (world.send("mention", "ana", {"n": n}) for n in (1, 2))
    assert world.post(f"/v1/notifications/{resent}/resend", {"channel": "email"}).status_code == 202

    world.fault("push", [answer])
    world.advance("30m")
    assert [(message["channel"], message["text"][:2]) for message in world.messages] == [("push", "2:")]
    assert [state(world, each, "push")[0] for each in (resent, other)] == ["digested"] * 2
