"""Messages as they left, and what readers do with them."""

import random
import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.service.shop import ANA, digest, kind, state
from tests.service.test_activity import counted
from tests.world import URL
from tidings.rules import transcript
from tidings.store import transcripts

PERSON = {"user-agent": "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/133.0"}
PAGE = """<body><!-- <a href="https://hidden.example"> --><p>Hello {{ user.name }}, {{ data.n | default('') }}
<A class=big HREF='https://shop.example/é?a=1&amp;b=2&copy=3'>Shop</A> <a href="mailto:a@shop.example">Write</a>
<a href="https://shop.example/?next={{ preferences_url | urlencode }}">Choose</a></p></body>"""
TARGET = "https://shop.example/%C3%A9?a=1&b=2&copy=3"


def mail(category="activity", **options):
    templates = {"en": {"email": {"subject": "Hi {{ user.name }}", "html": PAGE}, "sms": {"text": "Hi"}}}
    return kind("email", category) | {"templates": templates} | options


TYPES = {
    "news": mail(templates={"en": {"email": {"subject": "Hi {{ user.name }}", "html": PAGE}}}),
    "urgent": mail(channels=["email", "sms"], routing="first", escalate_after="1h"),
    "quiet": kind(text="See https://shop.example", track=[]),
    "code": kind(category="security", text="Code {{ data.n }} https://shop.example"),
    "comment": kind("email sms", "activity", digest=digest("email sms", window="10m")),
}
TRACKED = {"track": ["clicks", "opens"], "status_events": {"eventbridge": True}}


@pytest.fixture(autouse=True)
def shop(world):
    world.publish(TYPES)
    world.user("ana", name="Ana Zielińska", **ANA)


def content(world, notification):
    return world.get(f"/v1/notifications/{notification}/content").json()["items"]


def link(html, purpose):
    return unescape(re.search(f'{URL}(/{purpose}/[^"]+)"', html)[1])


def tracked(world, type="news"):
    world.publish(TYPES, TRACKED)
    notification = world.send(type, "ana")
    world.advance(10)
    return notification, world.messages[-1]["html"]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.text(), st.text(), st.integers(0, 3000))
def check_packing(text, sample, times):
    assert transcript.unpack(transcript.pack(text * times, sample * times), sample * times) == text * times


def test_any_text_comes_back_from_its_packing_and_a_large_one_costs_little():
    check_packing()
    page = random.Random(1).randbytes(30_000).hex()
    assert len(transcript.pack(page[:900] + "Ana" + page[900:], page)) < 1200


def test_content_is_what_left_whatever_changes_and_holds_no_working_link(world):
    notification = world.send("news", "ana", {"n": 7})
    [message] = world.messages
    token = link(message["html"], "unsubscribe").rpartition("/")[2]
    world.user("ana", name="Someone Else")
    world.publish({"other": kind()})

    [item] = content(world, notification)

    for field in ("subject", "text", "html"):
        assert item["content"][field] == message[field].replace(token, "inert")
    assert world.post(link(item["content"]["html"], "unsubscribe"), key=None).status_code == 404
    assert token[-24:] not in str(item)


def test_a_large_message_is_kept_in_parts_that_erasure_deletes(world, monkeypatch):
    monkeypatch.setattr(transcripts, "_PART", 1000)
    noise = random.Random(1).randbytes(1500).hex()
    notification = world.send("news", "ana", {"n": noise})
    assert noise in content(world, notification)[0]["content"]["html"]
    assert sum(item["sk"].startswith("transcript#") for item in world.items()) > 1

    world.delete("/v1/users/ana")

    assert world.get(f"/v1/notifications/{notification}/content").status_code == 404
    assert not [item for item in world.items() if item["sk"].startswith("transcript#") or "Ziel" in str(item)]


def test_only_what_left_has_content_and_a_security_message_never_does(world):
    world.fault("email", ["rejected"])
    assert content(world, world.send("news", "ana")) == []

    code = world.send("code", "ana", {"n": 123456})

    assert world.get(f"/v1/notifications/{code}/content").json() == {"items": [], "withheld": True}
    assert not [item for item in world.items() if code in str(item) and "transcript" in str(item)]


def test_an_item_of_a_digest_shows_the_digest(world):
    first = world.send("comment", "ana", {"n": 1})
    world.advance("1s")
    world.send("comment", "ana", {"n": 2})
    world.advance("10m")

    found = {item["channel"]: item["content"]["text"].splitlines()[0] for item in content(world, first)}

    assert found == {"email": "2: 1 2", "sms": "2: 1 2"}


def test_only_ordinary_web_links_are_tracked_and_only_when_asked(world):
    world.send("news", "ana")
    _, html = tracked(world)
    world.send("quiet", "ana")
    world.send("code", "ana", {"n": 1})
    world.send("urgent", "ana", cc=[])

    assert [len(re.findall(f"{URL}/(?:click|open)/", each["html"])) for each in world.messages] == [0, 2, 0, 0, 2]
    assert re.search(r'<a class="big" href="[^"]+/click/[^"]+">Shop.*<img src="[^"]+/open/[^>]+></body>', html, re.S)


def test_a_persons_click_counts_once_and_ends_an_escalation_and_an_open_does_not(world):
    notification, html = tracked(world, "urgent")

    image = world.get(link(html, "open"), key=None, headers=PERSON)
    assert (image.headers["content-type"], image.content[:6]) == ("image/gif", b"GIF89a")
    assert state(world, notification, "sms") == ("held", "escalation")
    for _ in range(2):
        answer = world.get(link(html, "click"), key=None, headers=PERSON)
        assert (answer.status_code, answer.headers["location"]) == (302, TARGET)
    world.settle()

    assert state(world, notification, "sms") == ("suppressed", "not_needed")
    assert counted(world, channel="email") == {"accepted": 1, "sent": 1, "opened": 1, "clicked": 1}
    told = sorted(event["detail"]["type"].removeprefix("notification.") for event in world.events)
    assert told == ["clicked", "opened", "read", "sent", "suppressed"]


@pytest.mark.parametrize(
    ("method", "agent", "wait"),
    [
        ("HEAD", PERSON["user-agent"], 10),
        ("GET", PERSON["user-agent"], 0),
        ("GET", "Mozilla/5.0", 10),
        ("GET", "Mozilla/5.0 (Windows NT 5.1; rv:11.0) Gecko Firefox/11.0 (via ggpht.com GoogleImageProxy)", 10),
        ("GET", "curl/8.5.0", 10),
    ],
)
def test_a_machine_is_marked_and_not_counted(world, method, agent, wait):
    world.publish(TYPES, TRACKED)
    notification = world.send("urgent", "ana")
    world.advance(wait)

    world.request(method, link(world.messages[0]["html"], "click"), key=None, headers={"user-agent": agent})

    assert [each["machine"] for each in world.deliveries(notification)["email"]["interactions"]] == [True]
    assert counted(world, channel="email") == {"accepted": 1, "sent": 1}
    assert state(world, notification, "sms") == ("held", "escalation")


def test_a_tracked_link_outlives_its_record_and_cannot_be_changed(world):
    notification, html = tracked(world)
    path = link(html, "click")
    shown = link(content(world, notification)[0]["content"]["html"], "click")
    reference, _, signature = path.split(".")
    changed = f"{reference}.aHR0cHM6Ly9vdGhlci5leGFtcGxl.{signature}"
    world.delete("/v1/users/ana")

    assert world.get(path, key=None, headers=PERSON).headers["location"] == TARGET
    for bad in (changed, shown, link(html, "open").replace("/open/", "/click/"), f"{path}/x", "/click/"):
        answer = world.get(bad, key=None, headers=PERSON)
        assert answer.text == world.get("/preferences/bad", key=None, headers=PERSON).text
        assert (answer.status_code, "location" in answer.headers) == (404, False)


@pytest.mark.parametrize("is_erased", [True, False])
def test_a_click_in_old_mail_is_not_one_on_a_later_notification_with_the_same_id(world, is_erased):
    world.publish(TYPES, TRACKED)
    first = world.send("urgent", "ana", key="k")
    if is_erased:
        world.delete("/v1/users/ana")
        world.user("ana", name="Ana", **ANA)
    else:
        world.advance("40d")
    assert world.send("urgent", "ana", key="k") == first
    world.advance(10)

    assert world.get(link(world.messages[0]["html"], "click"), key=None, headers=PERSON).headers["location"] == TARGET

    assert world.deliveries(first)["email"]["interactions"] == []
    assert state(world, first, "sms") == ("held", "escalation")


def test_an_unsubscribe_counts_once_for_the_message_that_carried_the_link(world):
    world.send("news", "ana")
    world.advance("1d")
    world.send("news", "ana", {"n": 2})

    for _ in range(2):
        world.post(link(world.messages[0]["html"], "unsubscribe"), key=None)

    assert [counts.get("unsubscribed") for counts in counted(world, "day").values()] == [1, None]
