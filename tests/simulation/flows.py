"""The main flows. Each prepares what it needs, and yields where the faults may begin."""

from tests.simulation.catalog import CODE_LIFE, ESCALATION, HOUR, MINUTE


def single_send(stage, actors):
    person = actors.join()
    yield
    actors.notify("receipt", person)


def caller_gives_up(stage, actors):
    person = actors.join()
    yield
    actors.notify("code", person, tries=1)


def several_channels(stage, actors):
    person = actors.join(devices=2)
    yield
    actors.notify("order", person, entity_id=1)


def retry(stage, actors):
    person = actors.join()
    stage.fault("sms", ["transient"], to=person.addresses["sms"][0])
    actors.notify("reminder", person)
    yield


def chain(stage, actors):
    person = actors.join()
    stage.fault("push", ["permanent"], to=person.addresses["push"][0])
    actors.notify("offer", person)
    yield


def escalation(stage, actors):
    person = actors.join(devices=0)
    actors.notify("page", person)
    stage.advance(ESCALATION - 120)
    yield


def digest(stage, actors):
    person = actors.join()
    yield
    actors.notify("mention", person)
    actors.notify("mention", person)


def broadcast(stage, actors):
    topic = f"topic-{stage.step()}"
    for _ in range(2):
        actors.join(topics=[topic])
    yield
    actors.broadcast("sale", topic)


def a_split_broadcast(stage, actors):
    yield from broadcast(stage, actors)


def a_shared_release(stage, actors):
    """The first two spread the line. More follow until one is in its second shard."""
    person = actors.join(devices=0)
    while not any(item.get("line") == "due#email#standard#1" for item in stage.items()):
        actors.notify("receipt", person, delay=600)
        stage.invoke("scheduler", {"channels": ["email"]})
    yield


def cancel(stage, actors):
    """Of a digest's item, which takes the most writes."""
    person = actors.join()
    stage.fault("email", always="transient", to=person.addresses["email"][0], retry_after=HOUR)
    stage.fault("push", ["transient"], to=person.addresses["push"][0], retry_after=HOUR / 2)
    note = actors.notify("mention", person)
    stage.advance(180)
    yield
    actors.cancel(note)


def receipt(stage, actors):
    actors.notify("invite", actors.join(devices=0))
    stage.settle()
    yield
    actors.receipt(stage.sends[-1], "Permanent")


def replay(stage, actors):
    person = actors.join()
    stage.fault("email", ["rejected"], to=person.addresses["email"][0])
    note = actors.notify("receipt", person)
    stage.settle()
    yield
    actors.replay()
    stage.advance(HOUR)
    assert any(note.mark in send.marks for send in stage.sends if send.was_taken)


def erasing_a_subscriber(stage, actors):
    """The broadcast must still end, with the held delivery counted once."""
    topic = f"topic-{stage.step()}"
    person = actors.join(topics=[topic], quiet_hours=("12:00", "13:00"))
    actors.broadcast("sale", topic)
    stage.settle()
    yield
    actors.erase(person)


def wiping_a_failed_code(stage, actors):
    person = actors.join(devices=0)
    stage.fault("email", ["rejected"], to=person.addresses["email"][0])
    actors.notify("alert", person)
    stage.advance(CODE_LIFE - 120)
    yield


def erasure(stage, actors):
    person = actors.join(topics=["news"])
    actors.notify("order", person, padding=3000)
    actors.notify("comment", person)
    stage.settle()
    actors.receipt(next(send for send in reversed(stage.sends) if send.channel == "email"), "Permanent")
    yield
    actors.erase(person)


def status_events(stage, actors):
    person = actors.join()
    actors.notify("reminder", person)
    yield
    stage.settle()
    actors.switch(person, "opted_out")


def a_stop_and_a_new_start(stage, actors):
    person = actors.join()
    actors.notify("trial", person)
    stage.settle()
    yield
    actors.pay(person)
    actors.notify("trial", person)


def a_users_schedule(stage, actors):
    actors.schedule(actors.join(), hours=1)
    stage.advance(29 * MINUTE - 1)
    yield


def a_topics_schedule(stage, actors):
    topic = f"topic-{stage.step()}"
    actors.join(topics=[topic])
    actors.schedule(topic=topic, hours=1)
    stage.advance(29 * MINUTE - 1)
    yield


def a_file_and_a_copy(stage, actors):
    person = actors.join()
    yield
    actors.notify("invoice", person, file="upload", cc=["accounts@example.com"])


def a_bus_event(stage, actors):
    person = actors.join()
    yield
    actors.notify_by_bus("receipt", person)


def deleting_a_tenant(stage, actors):
    actors.add_tenants()
    actors.notify("receipt", actors.join(), tenant="acme", delay=HOUR)
    yield
    actors.delete_tenant("acme")


def a_busy_minute(stage, actors):
    """The caller does not retry and no receipt comes, so the visit alone must recover it or count it."""
    person = actors.join()
    yield
    actors.notify("receipt", person, tries=1)


def a_busy_minute_with_a_receipt(stage, actors):
    actors.notify("receipt", actors.join())
    stage.settle()
    yield
    actors.receipt(stage.sends[-1], "Delivery")


SCALING_OUT = (a_split_broadcast, a_shared_release)
BUSY = (a_busy_minute, a_busy_minute_with_a_receipt)
FLOWS = (
    *SCALING_OUT,
    *BUSY,
    *(single_send, caller_gives_up, several_channels, retry, chain, escalation, digest, broadcast),
    *(cancel, receipt, replay, wiping_a_failed_code, erasure, erasing_a_subscriber, status_events),
    *(a_stop_and_a_new_start, a_users_schedule, a_topics_schedule, a_file_and_a_copy, a_bus_event, deleting_a_tenant),
)
