"""Proof that the judge can fail. Each story passes, and breaks a check once the service is broken in one place.

A story yields the object to patch, the name, and what to put there. It then goes on to its end.
"""

import secrets
from contextlib import nullcontext, suppress
from dataclasses import replace

import pytest

from tests.scaling import always_busy
from tests.simulation.actors import Actors
from tests.simulation.catalog import DAY, EMAIL_PROVIDERS, HOUR, MINUTE, OTHER_CHANNELS, PARTNER, TENANTS
from tests.simulation.directors import Once, writing
from tests.simulation.judge import CHECKS, judge
from tests.simulation.stage import Stage
from tidings.channels.email import Email
from tidings.pipeline import capacity
from tidings.pipeline.chains import (
    amend,
    case,
    content,
    digests,
    recheck,
    recurrences,
    reporting,
    status_events,
    visits,
)
from tidings.pipeline.chains.case import Case
from tidings.pipeline.context import Context
from tidings.pipeline.files import keeping
from tidings.pipeline.files.loading import Loader
from tidings.pipeline.health import Way
from tidings.pipeline.intake import bus, follow_ups, repeats
from tidings.pipeline.recipients import addresses
from tidings.pipeline.recurring import runs, schedules
from tidings.pipeline.scheduler import LaneRun
from tidings.pipeline.sending import closing, copies, triage
from tidings.pipeline.sending.gate import Gate
from tidings.rules import checks, ids, lifecycle, receipts, schedule, statistics
from tidings.rules.choices import Choices
from tidings.rules.delivery import Delivery
from tidings.rules.user import Target
from tidings.rules.vocabulary import Category, Lane, Outcome, Reason, Status
from tidings.store import day_counters, layout, queues, tenants
from tidings.store.table import Table
from tidings.store.tallies import Tallies

STORIES = []


def breaks(check):
    def register(story):
        STORIES.append(pytest.param(story, check, id=story.__name__))
        return story

    return register


def always(value):
    return lambda *_, **__: value


def send(actors, type, person, count=1, pause=0):
    for _ in range(count):
        note = actors.notify(type, person)
        actors.stage.advance(pause)
    return note


@breaks("one_message_each")
def two_senders_hold_one_message(stage, actors):
    put = Table._put
    yield Table, "_put", lambda *args: {name: put(*args)[name] for name in ("TableName", "Item")}
    twin = lambda: stage.invoke(stage.invocation.function, stage.invocation.event)  # noqa: E731
    stage.director = Once(writing("limit#email"), None, twin)
    send(actors, "receipt", actors.join())


@breaks("everything_ends")
def a_queue_message_is_lost(stage, actors):
    is_due = LaneRun._is_due

    def unless_lost(run, chain, *rest):
        if chain.schedule.look_at not in (None, chain.schedule.wake_at):
            chain.schedule.wake_at += 10**8
            run.service.table.commit(chain)
        return is_due(run, chain, *rest)

    yield LaneRun, "_is_due", unless_lost
    person = actors.join()
    stage.director = Once(lambda call: call.operation == "SendMessageBatch", "crash_before", None)
    actors.notify("receipt", person, tries=1)


@breaks("no_send_against_a_ban")
def an_opt_out_comes_after_intake(stage, actors):
    person = actors.join()
    actors.notify("sale", person)
    actors.switch(person, "opted_out")
    yield checks, "check_allowed", always(None)


# One party's trouble is nobody else's.


def open_the_breakers(stage, actors, type, **fault):
    """Sends enough to open every provider's breaker, if the fault counts against it. Only these people meet it."""
    for _ in range(2):
        person = actors.join()
        stage.fault(**fault, to=person.addresses[fault["channel"]][0])
        actors.notify_in_batch([(type, person)] * 3)
        stage.advance(10)


def trouble_for_one(stage, actors, type, **fault):
    open_the_breakers(stage, actors, type, **fault)
    send(actors, {"email": "receipt", "sms": "reminder"}[fault["channel"]], actors.join())
    stage.outbox.faults.active.clear()


def blames_the_provider():
    learn = Gate.learn

    def without_blame(gate, send, provider, chain_id, result):
        outcome = Outcome.TRANSIENT if result.outcome is Outcome.DECLINED else result.outcome
        learn(gate, send, provider, chain_id, replace(result, outcome=outcome, blames_recipient=False))

    return Gate, "learn", without_blame


@breaks("no_wait_for_anothers_trouble")
def recipients_are_declined(stage, actors):
    yield blames_the_provider()
    trouble_for_one(stage, actors, "reminder", channel="sms", always="declined")


@breaks("no_wait_for_anothers_trouble")
def recipients_are_deferred(stage, actors):
    yield blames_the_provider()
    trouble_for_one(stage, actors, "reminder", channel="sms", always="deferred")


@breaks("no_wait_for_anothers_trouble")
def a_sender_is_refused(stage, actors):
    yield Way, "of", always(Way())
    trouble_for_one(stage, actors, "invoice", channel="email", always="sender_refused", sender=PARTNER)


@breaks("security_tries_an_open_breaker")
def an_alert_meets_an_open_breaker(stage, actors):
    new_send = Gate.new_send
    yield Gate, "new_send", lambda gate, target, way, _, *rest: new_send(gate, target, way, False, *rest)
    open_the_breakers(stage, actors, "receipt", channel="email", always="misconfigured")
    stage.outbox.faults.active.clear()
    send(actors, "alert", actors.join(devices=0))


@breaks("within_daily_quotas")
def a_quota_is_spent_before_midnight(stage, actors):
    yield day_counters, "_COUNTS_FOR", 2 * HOUR
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(EMAIL_PROVIDERS["main"], "daily", 2)
        stage.push_catalog(0)
        stage.advance(10 * HOUR)
        send(actors, "alert", actors.join(devices=0), count=4, pause=2.5 * HOUR)
        yield


@breaks("statuses_agree_with_providers")
def someone_is_out_of_the_office(stage, actors):
    yield receipts, "_is_news", always(True)
    send(actors, "invite", actors.join())
    for news in ("Delivery", "Reply"):
        actors.receipt(stage.sends[0], news)


# Consent and privacy.


@breaks("no_send_against_a_ban")
def one_of_two_at_a_mailbox_unsubscribes(stage, actors):
    yield Case, "_consent_key", None
    host = actors.join()
    send(actors, "sale", host)
    actors.unsubscribe(host, stage.sends[0])
    actors.erase(host)
    send(actors, "sale", actors.join(host=host))


@breaks("no_send_against_a_ban")
def a_guest_has_a_users_address(stage, actors):
    yield Case, "_others", always([])
    host = actors.join()
    actors.switch(host, "do_not_contact")
    send(actors, "receipt", actors.visit(host))


@breaks("no_send_against_a_ban")
def a_phone_changes_hands(stage, actors):
    yield addresses, "_has_holders", always(False)
    owner = actors.join()
    actors.take_device(actors.join(), owner)
    send(actors, "offer", owner)


@breaks("within_user_limits")
def many_guests_name_one_phone(stage, actors):
    yield Case, "bucket_key", property(lambda own: layout.bucket(own.chain.recipient, "sms", "security"))
    host = actors.join()
    for _ in range(5):
        send(actors, "code", actors.visit(host))


@breaks("no_send_against_a_ban")
def a_subscriber_leaves_while_held(stage, actors):
    yield case, "called_off_by", always(None)
    person = actors.join(topics=["news"], quiet_hours=("12:00", "13:00"))
    actors.broadcast("sale", "news")
    stage.settle()
    actors.leave(person, "news")


@breaks("nothing_crosses_tenants")
def two_tenants_mention_one_person(stage, actors):
    yield digests, "_group", always("shared")
    actors.add_tenants()
    actors.notify_in_batch([("mention", actors.join())] * 2, TENANTS)


@breaks("reasons_are_true")
def two_tenants_have_an_order_of_one_number(stage, actors):
    yield ids, "scope", always(())
    actors.add_tenants()
    person = actors.join()
    for tenant in TENANTS:
        actors.notify("order", person, entity_id=1, tenant=tenant)


# Nothing is dropped, doubled, stale or early.


@breaks("no_real_update_is_swallowed")
def an_update_comes_round_again(stage, actors):
    yield repeats, "is_called_off", always(False)
    person = actors.join()
    for state in ("shipped", "delivered", "shipped"):
        actors.update(person, state)
        stage.settle()


@breaks("no_real_update_is_swallowed")
def an_update_comes_again_the_next_day(stage, actors):
    yield repeats, "WINDOW", 30 * DAY
    person = actors.join()
    for _ in range(2):
        actors.update(person, "shipped")
        stage.advance(DAY)


@breaks("no_update_is_doubled")
def an_update_is_repeated(stage, actors):
    yield repeats, "WINDOW", MINUTE
    person = actors.join()
    for _ in range(2):
        actors.update(person, "shipped")
        stage.advance(HOUR)


@breaks("a_bounce_starts_the_fallback")
def a_code_bounces(stage, actors):
    yield lifecycle, "wipe_if_spent", lifecycle.wipe
    send(actors, "pin", actors.join())
    actors.receipt(stage.sends[0], "Transient")


@breaks("only_the_newest_code_waits")
def codes_are_asked_for_again_and_again(stage, actors):
    def first_come_first_served(_, bucket, rate, now, asks_first):
        wait = checks.Verdict(Status.HELD, Reason.RATE_LIMITED, bucket.token_at(rate))
        return None if bucket.take(rate, now, has_turn=True) else wait

    yield checks, "_check_security_limit", first_come_first_served
    person = actors.join()
    stage.fault("email", always="rejected")
    send(actors, "code", person, count=6, pause=10)


@breaks("a_digest_stays_open")
def comments_come_in_quiet_hours(stage, actors):
    window = layout.digest_window
    yield layout, "digest_window", lambda recipient, group: window(recipient, f"{group}{stage.now // HOUR}")
    send(actors, "mention", actors.join(quiet_hours=("12:00", "18:00"), devices=0), count=2, pause=HOUR)


@breaks("reasons_are_true")
def a_field_is_renamed_while_a_digest_is_open(stage, actors):
    yield closing, "_can_carry", always(True)
    person = actors.join()
    for edition in (0, 1):
        stage.push_catalog(edition)
        stage.advance(MINUTE)
        send(actors, "comment", person, count=3)


@breaks("a_hold_follows_the_clock")
def quiet_hours_are_cleared(stage, actors):
    yield recheck, "_move_holds", always(None)
    person = actors.join(quiet_hours=("12:00", "18:00"))
    send(actors, "receipt", person)
    actors.move(person, quiet_hours=None)


@breaks("a_hold_follows_the_clock")
def someone_moves_east(stage, actors):
    yield recheck, "_move_holds", always(None)
    person = actors.join()
    actors.notify("receipt", person, local_hours=12)
    actors.move(person, zone="Asia/Kolkata")


@breaks("no_send_once_called_off")
def someone_moves_west(stage, actors):
    yield schedule, "follow_zone", always(False)
    person = actors.join()
    actors.notify("receipt", person, local_hours=12)
    actors.move(person, zone="America/New_York")


@breaks("a_resend_takes_over")
def a_dead_letter_is_resent_and_replayed(stage, actors):
    yield lifecycle, "discard", always(False)
    person = actors.join()
    stage.fault("email", ["rejected"])
    actors.resend(send(actors, "receipt", person), person, "email")
    actors.replay()


@breaks("no_send_once_called_off")
def a_scheduled_chain_is_resent(stage, actors):
    check_resend = amend._check_resend
    yield amend, "_check_resend", lambda service, _, *rest: check_resend(service, [], *rest)
    person = actors.join()
    actors.resend(actors.notify("invite", person, delay=HOUR), person, "sms")


@breaks("no_replay_unasked")
def a_late_copy_meets_a_dead_letter(stage, actors):
    follow = triage._follow_dead_letter

    def replay_if_late(job, now):
        if job.ticket.sent_at > job.chain.schedule.ended_at and lifecycle.replay(job.chain, ["email"], now):
            job.save(job.chain)
        else:
            follow(job, now)

    yield triage, "_follow_dead_letter", replay_if_late
    stage.fault("email", ["transient", "transient"])
    actors.notify("alert", actors.join(devices=0))
    url = stage.queue_url("email-critical")
    (message,) = stage.sqs.receive_message(QueueUrl=url, VisibilityTimeout=0)["Messages"]
    stage.advance(MINUTE)
    stage.sqs.send_message(QueueUrl=url, MessageBody=message["Body"])


# A login code never waits for a campaign.


@breaks("codes_have_room_of_their_own")
def a_code_shares_a_queue(stage, actors):
    yield Category, "lane", Lane.STANDARD
    send(actors, "code", actors.join())


@breaks("codes_have_room_of_their_own")
def other_mail_takes_the_whole_rate(stage, actors):
    yield capacity, "lane_caps", lambda quota, *_, **__: {"all": quota}
    actors.notify_in_batch([("receipt", actors.join(devices=0)) for _ in range(5)])


# Tenants, addresses and channels.


@breaks("no_send_once_called_off")
def a_tenant_is_deleted_and_its_id_reused(stage, actors):
    yield tenants, "was_deleted", always(False)
    actors.add_tenants()
    actors.notify("receipt", actors.join(), tenant="acme")
    actors.delete_tenant("acme")
    actors.add_tenants()
    url = stage.queue_url("email-standard")  # The sender comes before the task that marks the work.
    (message,) = stage.sqs.receive_message(QueueUrl=url, MessageSystemAttributeNames=["All"])["Messages"]
    stage.invoke("sender-email", {"Records": [stage._pollers[url.rpartition("/")[2]]._record(message)]})
    stage.sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])


def with_choices_for(tenant):
    of = Choices.of
    return Choices, "of", lambda profile, _, *rest: of(profile, tenant, *rest)


@breaks("no_send_against_a_ban")
def someone_turns_one_tenant_off(stage, actors):
    yield with_choices_for(None)
    actors.add_tenants()
    person = actors.join()
    actors.switch(person, "opted_out", "email", tenant="acme")
    actors.notify("invoice", person, tenant="acme")


@breaks("reasons_are_true")
def another_tenant_is_turned_off(stage, actors):
    yield with_choices_for("acme")
    actors.add_tenants()
    person = actors.join()
    actors.switch(person, "opted_out", "email", tenant="acme")
    actors.notify("invoice", person, tenant="bolt")


@breaks("no_send_against_a_ban")
def an_address_changes_while_a_message_waits(stage, actors):
    person = actors.join()
    actors.notify("receipt", person, delay=HOUR)
    actors.change_address(person, "email")
    yield Email, "targets", always([Target(person.addresses["email"][0])])


@breaks("no_send_against_a_ban")
def each_other_channel_is_turned_off(stage, actors):
    person = actors.join()
    actors.notify("chat", person)
    for channel in OTHER_CHANNELS:
        actors.switch(person, "opted_out", channel)
    yield checks, "check_allowed", always(None)


@breaks("no_send_against_a_ban")
def an_order_is_muted(stage, actors):
    yield checks, "check_muted", always(None)
    person = actors.join()
    actors.mute(person, ("1",))
    actors.notify("order", person, entity_id=1)


@breaks("no_send_once_called_off")
def all_of_a_type_are_canceled(stage, actors):
    yield amend, "cancel_matching", always([])
    person = actors.join()
    actors.notify("receipt", person, delay=HOUR)
    actors.cancel_all(person, "receipt")


# The bus and the catalog.


@breaks("one_message_each")
def a_bus_event_comes_twice(stage, actors):
    accept = bus.accept
    yield bus, "accept", lambda *args, event_id: accept(*args, event_id=secrets.token_hex())
    actors.notify_by_bus("receipt", actors.join(), times=2)


@breaks("nothing_accepted_is_missing")
def a_bus_event_is_refused(stage, actors):
    yield bus, "keep_rejected", always(None)
    stage.push_catalog(2)
    actors.notify_by_bus("notice", actors.join())


@breaks("nothing_else_went_wrong")
def a_request_is_refused_for_no_reason(stage, actors):
    yield tenants, "find", always(None)
    actors.add_tenants()
    actors.notify("receipt", actors.join(), tenant="acme")


@breaks("a_push_reaches_what_waits")
def a_type_is_reworded_while_a_message_waits(stage, actors):
    of = Context.of
    yield Context, "of", lambda service, name, version, at: of(service, name, version, at).worded_by(version)
    actors.notify("receipt", actors.join(), delay=HOUR)
    stage.push_catalog(1)


@breaks("reasons_are_true")
def a_type_is_removed_while_a_message_waits(stage, actors):
    yield Context, "of", lambda service, name, *_: Context.current(service, name)
    actors.notify("notice", actors.join(), delay=HOUR)
    stage.push_catalog(2)
    stage.advance(3 * DAY)


# Files and copies.


@breaks("each_email_has_its_files")
def an_invoice_has_a_file(stage, actors):
    yield Loader, "files", lambda *_, **__: nullcontext(())
    actors.notify("invoice", actors.join(), file="upload")


@breaks("no_file_outlives_its_record")
def a_user_with_a_file_is_erased(stage, actors):
    yield keeping, "erase", lambda service, recipient, rows: rows
    person = actors.join()
    actors.notify("invoice", person, file="inline")
    stage.advance(HOUR)
    actors.erase(person)


@breaks("copies_go_where_they_may")
def a_copy_is_for_someone_who_said_no(stage, actors):
    yield copies, "choose", lambda own: copies.Copies(cc=tuple(own.chain.subject.cc))
    other = actors.join()
    actors.switch(other, "do_not_contact")
    actors.notify("invoice", actors.join(), cc=other.addresses["email"])


@breaks("copies_go_where_they_may")
def a_copy_is_for_someone_who_said_nothing(stage, actors):
    yield copies, "choose", always(copies.Copies())
    actors.notify("invoice", actors.join(), bcc=["archive@example.com"])


@breaks("copies_go_where_they_may")
def a_copy_could_show_a_signed_link(stage, actors):
    yield content, "token_for", always("signed")
    actors.notify("invoice", actors.join(), cc=["accounts@example.com"])


# Follow-ups and schedules.


@breaks("nothing_accepted_is_missing")
def a_trial_starts(stage, actors):
    yield follow_ups, "_add_steps", always(None)
    send(actors, "trial", actors.join())


@breaks("no_step_after_its_stop")
def a_trial_is_paid_for(stage, actors):
    yield follow_ups, "stop", always(([], []))
    person = actors.join()
    send(actors, "trial", person)
    actors.pay(person)


@breaks("reasons_are_true")
def another_trial_is_paid_for(stage, actors):
    yield follow_ups, "_series_name", lambda order, type_name: type_name
    person = actors.join()
    actors.notify("trial", person, entity_id=1)
    actors.pay(person, entity_id=2)


@breaks("no_step_after_its_stop")
def a_steps_condition_is_false(stage, actors):
    check = checks.check
    yield checks, "check", lambda chain, facts, now, _: check(chain, facts, now, always(None))
    actors.notify("trial", actors.join(), post=0)


@breaks("no_step_after_its_stop")
def a_trial_is_read(stage, actors):
    yield lifecycle, "mark_read", always(False)
    actors.read(actors.notify("trial", actors.join(), post=1))


@breaks("one_message_each")
def a_schedule_runs_again_after_a_crash(stage, actors):
    yield runs, "_key_of", lambda *_: secrets.token_hex()
    actors.schedule(actors.join(), hours=1)
    stage.director = Once(writing('\\"runs\\":['), "crash_before", None)


@breaks("nothing_accepted_is_missing")
def a_schedule_has_several_occurrences(stage, actors):
    actors.schedule(actors.join(), hours=3)
    yield runs, "next_at", always(None)


@breaks("occurrences_keep_to_their_schedule")
def a_schedule_is_deleted(stage, actors):
    yield recurrences, "remove", always(None)
    actors.withdraw(actors.schedule(actors.join(), hours=1))


@breaks("occurrences_keep_to_their_schedule")
def a_schedule_has_an_end(stage, actors):
    request = schedules.put
    yield schedules, "put", lambda service, id, body: request(service, id, body.model_copy(update={"ends_at": None}))
    actors.schedule(actors.join(), hours=1)


@breaks("occurrences_keep_to_their_schedule")
def a_subscriber_moves_west_before_an_occurrence(stage, actors):
    yield schedule, "follow_zone", always(False)
    person = actors.join(topics=["news"])
    actors.schedule(topic="news")
    stage.advance(2 * HOUR)
    actors.move(person, zone="America/New_York")


# Each of the usual rules.


@breaks("no_send_in_quiet_hours")
def someone_is_asleep(stage, actors):
    yield checks, "quiet_hours_end", always(None)
    send(actors, "receipt", actors.join(quiet_hours=("12:00", "13:00")))


@breaks("within_provider_limits")
def copies_count_against_the_rate(stage, actors):
    yield copies.Copies, "count", 0
    for _ in range(3):
        actors.notify("invoice", actors.join(devices=0), cc=["accounts@example.com"], bcc=["archive@example.com"])


@breaks("one_channel_of_a_chain")
def a_page_is_read_before_it_escalates(stage, actors):
    note = send(actors, "page", actors.join())
    yield lifecycle, "mark_read", always(False)
    actors.read(note)


@breaks("each_digest_item_appears")
def a_digest_has_two_items(stage, actors):
    scene = content._scene

    def with_one_item(context, user, items, *rest, **options):
        return scene(context, user, items._replace(shown=items.shown[:1]), *rest, **options)

    yield content, "_scene", with_one_item
    send(actors, "mention", actors.join(), count=2)


@breaks("nothing_private_is_left")
def a_user_is_erased(stage, actors):
    person = actors.join()
    send(actors, "receipt", person)
    yield Table, "delete_all", always(None)
    actors.erase(person)


@breaks("no_status_event_is_lost")
def status_events_are_on(stage, actors):
    stage.status_events = True
    stage.push_catalog(0)
    yield status_events, "for_chains", always([])
    send(actors, "receipt", actors.join())


# Records and counts.


@breaks("everything_ends")
def a_history_leaves_out_the_end(stage, actors):
    send(actors, "receipt", actors.join(quiet_hours=("12:00", "13:00")))
    yield Delivery, "note", always(None)


@breaks("broadcasts_add_up")
def a_broadcast_is_counted(stage, actors):
    actors.join(topics=["news"], quiet_hours=("12:00", "13:00"))
    actors.broadcast("sale", "news")
    stage.settle()
    yield reporting, "_for_broadcast", always({})


@breaks("statistics_add_up")
def a_receipt_counts_the_send_again(stage, actors):
    yield statistics, "settle", always(None)
    send(actors, "receipt", actors.join())
    stage.advance(MINUTE)
    actors.receipt(stage.sends[0], "Delivery")


@breaks("statistics_add_up")
def a_crash_falls_between_a_change_and_its_count(stage, actors):
    def count_afterwards(tallies, writes):
        for records, counts in writes:
            tallies._table.commit(*records)
            for tally, amounts in counts.items():
                tallies._table.client.update_item(**tally.adding(tallies._table, amounts, 0))
        return [None] * len(writes)

    yield Tallies, "commit_each", count_afterwards
    stage.director = Once(lambda call: "statistics#" in str(call.body), "crash_before", None)
    send(actors, "receipt", actors.join())


@breaks("statistics_add_up")
def a_visit_does_not_count_a_send_that_has_no_receipt(stage, actors):
    yield visits, "_take_over", always(False)
    stage.invoke("scheduler", {})
    with always_busy():
        send(actors, "receipt", actors.join())


@breaks("everything_ends")
def a_visit_does_not_recover_a_lost_message(stage, actors):
    yield visits, "_take_over", always(False)
    stage.invoke("scheduler", {})
    person = actors.join()
    stage.director = Once(lambda call: call.operation == "SendMessageBatch", "crash_before", None)
    with always_busy():
        actors.notify("receipt", person, tries=1)


@breaks("nothing_else_went_wrong")
def aws_would_refuse_a_request(stage, actors):
    def send_and_swallow(*_):
        with suppress(Exception):
            stage.service.queues._client.send_message_batch(QueueUrl=stage.queue_url(queues.WORK), Entries=[])

    yield reporting, "report", send_and_swallow
    send(actors, "receipt", actors.join())


def test_every_check_has_a_story():
    assert {story.values[1] for story in STORIES} == {check.__name__ for check in CHECKS}


@pytest.mark.slow
@pytest.mark.parametrize("is_broken", [False, True], ids=["passes", "fails if the service is broken"])
@pytest.mark.parametrize(("story", "check"), STORIES)
def test_the_story(story, check, is_broken, monkeypatch):
    with Stage(seed=0, status_events=False, shards=1) as stage:
        steps = story(stage, actors := Actors(stage))
        breakage = next(steps)
        if is_broken:
            monkeypatch.setattr(*breakage)
        next(steps, None)
        stage.advance(DAY)
        violations = judge(stage, actors).violations
        steps.close()
    assert check in dict(violations) if is_broken else violations == []
