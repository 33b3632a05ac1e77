"""Is the final table complete, and does it tell the truth? Read as plain JSON, with none of the service's code."""

import json
from collections import Counter
from datetime import datetime
from unittest.mock import patch

from tests.roles import denied
from tests.simulation.catalog import TYPES
from tests.simulation.judge_plans import fails_its_condition, fell_in_downtime, is_owed
from tests.simulation.judge_sends import group_by
from tests.simulation.log import NEVER
from tests.simulation.stage import INJECTED_ERRORS, Director

OPEN = ("queued", "held", "sending", "retrying")
LEFT = ("sent", "delivered", "bounced")
_PASSING_ERRORS = (*INJECTED_ERRORS, "ReadTimeoutError", "TransactionConflictException")
COUNTED = ("delivered", "bounced", "failed", "suppressed")


def everything_ends(evidence):
    for delivery in evidence.deliveries:
        if delivery.status in OPEN or not delivery.reason:
            yield f"Not final with a reason: {delivery}"
        elif not delivery.entries(delivery.status, delivery.reason):
            yield f"Its history does not tell how it ended: {delivery}"
    for item in evidence.items:
        if item.get("line", "").startswith(("due#", "parked#", "tasks#", "running")) and not _keeps_files(item):
            yield f"Work is left: {item}"


def _keeps_files(item):
    """Such a task waits for its notification to expire. `no_file_outlives_its_record` judges its work."""
    return "files#" in item["sk"]


def nothing_accepted_is_missing(evidence):
    """Each subscriber of a broadcast, each step and each occurrence of a schedule is there too, once."""
    originals = (each for each in evidence.deliveries if each.reason != "duplicate" and not each.is_resend)
    stored = Counter((each.note, each.person, each.channel) for each in originals)
    for note in evidence.actors.notes.values():
        for person in (person for person in note.audience if note.is_accepted and not person.erasure):
            counts = {stored[note, person, channel] for channel in note.channels}
            may_be_left_out = note.is_broadcast and (note.cancel or note.body["topic"] not in person.topics)
            may_be_left_out = may_be_left_out or (note.is_broadcast and note.has_lost_its_tenant)
            may_be_left_out = may_be_left_out or (note.schedule and not is_owed(note, person))
            may_be_left_out = may_be_left_out or (note.schedule and fell_in_downtime(note, evidence.stage))
            if counts != {1} and not (counts == {0} and may_be_left_out):
                yield f"{note} has {counts} deliveries for a channel of {person.id}"


def broadcasts_add_up(evidence):
    """Each has ended, and its counts equal a recount, but for the deliveries that erasure has since deleted."""
    erased = sum(bool(person.erasure) for person in evidence.actors.people)
    notes = {each.chain["broadcast_id"]: each.note for each in evidence.deliveries if _is_scheduled_broadcast(each)}
    notes |= {note.id: note for note in evidence.actors.notes.values() if note.is_broadcast and note.id}
    for broadcast_id, note in notes.items():
        with patch.object(evidence.stage, "director", Director()):
            shown = evidence.actors.call("GET", f"/v1/broadcasts/{broadcast_id}")
        counts, channels = Counter(shown["counts"]), len(note.channels)
        recount = Counter(each.status for each in evidence.deliveries if each.note is note and not each.is_resend)
        endings = ["canceled"] if note.cancel else ["completed", *["canceled"] * note.has_lost_its_tenant]
        if shown["status"] not in endings or counts["pending"]:
            yield f"It has not ended: {shown}"
        if recount - counts or (counts - recount).total() > erased * channels:
            yield f"A recount gives {recount}: {shown}"
        if not (shown["status"] == "canceled" or erased) and counts.total() != shown["recipients"] * channels:
            yield f"Its recipients and its counts differ: {shown}"


def _is_scheduled_broadcast(delivery):
    return delivery.note and delivery.note.schedule and delivery.note.is_broadcast


def statistics_add_up(evidence):
    """They equal a recount. They may be higher only for a type that an erased user had, and then `sent` is bounded."""
    with patch.object(evidence.stage, "director", Director()):
        items = evidence.actors.call("GET", "/v1/stats?since=2020-01-01&by=type,channel,tenant,hour")["items"]
    shown, recount = Counter(), Counter()
    for item in items:
        cell = (item["type"], item["channel"], item["tenant"], datetime.fromisoformat(item["hour"]).timestamp())
        shown.update({(*cell, name): item["counts"][name] for name in ("accepted", "sent", *COUNTED)})
    for each in evidence.deliveries:
        chain = each.chain
        cell = (chain["type"], each.channel, chain.get("tenant"), chain["created_at"] // 3600 * 3600)
        facts = {"accepted": not chain["is_digest"], "sent": each.status in LEFT, each.status: True}
        recount.update((*cell, name) for name in ("accepted", "sent", *COUNTED) if facts.get(name))

    notes, is_erased = evidence.actors.notes.values(), lambda person: bool(person.erasure)
    erased_types = {
        note.type
        for note in notes
        if any(map(is_erased, evidence.actors.people if note.is_broadcast else note.audience))
    }
    erased_types |= {"shipment" for update in evidence.actors.updates if is_erased(update.person)}
    for key in shown.keys() | recount.keys():
        if shown[key] < recount[key] or (shown[key] > recount[key] and key[0] not in erased_types):
            yield f"{key} is {shown[key]}, and a recount gives {recount[key]}"
    gone = {send.reference for send in evidence.taken} - {each.reference for each in evidence.deliveries}
    if (extra := sum(count for key, count in (shown - recount).items() if key[-1] == "sent")) > len(gone):
        yield f"{extra} more were sent than are stored, but only {len(gone)} were erased after they left"


def statuses_agree_with_providers(evidence):
    for delivery in evidence.deliveries:
        taken = evidence.taken_by_reference[delivery.reference]
        if delivery.status in LEFT and not taken:
            yield f"No provider took {delivery}"
        if (
            delivery.status not in LEFT
            and taken
            and not (all(s.is_in_doubt for s in taken) and delivery.may_have_arrived)
        ):
            yield f"A provider took {delivery}: {taken}"
        if delivery.reference in evidence.actors.bounces and delivery.status != "bounced":
            yield f"Its bounce was lost: {delivery}"
        if delivery.reference in evidence.actors.confirmed - evidence.actors.bounces and delivery.status != "delivered":
            yield f"It was delivered, and never bounced: {delivery}"


def reasons_are_true(evidence):
    for delivery in evidence.deliveries:
        if delivery.status not in (*OPEN, *LEFT) and not _has_cause(evidence, delivery):
            yield f"Nothing that happened explains {delivery}"


def no_replay_unasked(evidence):
    """Only a call to the API replays a delivery, or a redrive that came after its chain had failed."""
    for delivery in evidence.deliveries:
        for replay in delivery.entries("queued", "replayed"):
            failed_at = max((e.at for e in delivery.history if e.status == "failed" and e.at < replay.at), default=0)
            was_redriven = any(failed_at <= at <= replay.at for at in evidence.actors.redrives)
            if not (was_redriven or any(began <= replay.at <= ended for began, ended in evidence.actors.replays)):
                yield f"Nobody replayed {delivery}"


def _has_cause(evidence, delivery):
    definition, note, person = TYPES[delivery.chain["type"]], delivery.note, delivery.person
    addresses = person.addresses[delivery.channel]
    others = [other for other in evidence.deliveries_of[delivery.chain["id"]] if other is not delivery]
    nearby = [ban for other in person.neighbours(delivery.channel) for ban in other.bans]
    bans = [*person.bans, *(ban for ban in nearby if ban.is_shared or person.is_guest)]
    is_banned = any(
        ban.reason == delivery.reason
        and ban.channel in (None, delivery.channel)
        and ban.category in (None, definition["category"])
        and ban.type in (None, delivery.chain["type"])
        and ban.tenant in (None, delivery.chain.get("tenant"))
        and ban.topic in (None, delivery.chain.get("topic"))
        for ban in bans
    )
    match delivery.reason:
        case "opted_out" | "do_not_contact":
            return is_banned
        case "address_suppressed" | "no_address":
            is_dead = any(send.answer == "permanent" for to in addresses for send in evidence.sends_to[to])
            return is_banned or is_dead or not (person.joined_with_device if delivery.channel == "push" else addresses)
        case "not_opted_in":
            return definition["category"] == "promotional" and not person.wants_promotions
        case "canceled":
            was_asked = note and (note.cancel or (note.schedule and note.schedule.withdrawal[0] <= delivery.ended_at))
            is_update = delivery.notification_id in evidence.actors.canceled
            notes = [note] if note else _unanswered_secrets(evidence, delivery)
            is_swept = any(s.matches(n, person) and s.stored > n.asked for n in notes for s in evidence.actors.sweeps)
            return was_asked or is_update or is_swept or _has_lost_its_tenant(evidence, delivery)
        case "stopped":
            return any(stop.stored > note.asked for stop in evidence.stops_of(note, person))
        case "condition":
            return fails_its_condition(note) or (note.type == "nudge" and note.first.read < NEVER)
        case "muted":
            return any(note.subjects.intersection(ban.muted) for ban in bans)
        case "superseded":
            return (note and evidence.rivals(note)) or _has_newer_of_its_type(evidence, delivery)
        case "expired":
            return delivery.ended_at >= delivery.chain.get("expires_at", delivery.ended_at + 1)
        case "duplicate":
            return "dedup_window" in definition
        case "rate_limited":
            return definition["category"] == "promotional"
        case "digest":
            return "digest" in definition
        case "not_needed":
            return delivery.chain.get("is_digest") or any(o.status in LEFT or o.may_have_arrived for o in others)
        case "permanent":
            return any(
                s.answer in ("permanent", "rejected", "declined")
                for s in evidence.sends_by_reference[delivery.reference]
            )
        case "exhausted":
            return delivery.attempts >= definition["retry"]["attempts"]
        case "unknown":
            return delivery.may_have_arrived
    return False


def _unanswered_secrets(evidence, delivery):
    """Returns the notes that a wiped secret may be, since it has no mark and its app never learned its id."""
    own = (delivery.chain["type"], [delivery.person], delivery.chain.get("tenant"))
    notes = evidence.actors.notes.values() if delivery.chain["category"] == "security" else ()
    return [note for note in notes if not note.id and (note.type, note.audience, note.body.get("tenant")) == own]


def _has_lost_its_tenant(evidence, delivery):
    """A digest has no note, so only its time tells which of the tenants with that id it was for."""
    if delivery.note and not delivery.chain["is_digest"]:
        return delivery.note.has_lost_its_tenant
    deleted = (tenant for tenant in evidence.actors.deleted_tenants if tenant.id == delivery.chain.get("tenant"))
    return any(delivery.chain["created_at"] <= tenant.deleted_at + 300 for tenant in deleted)


def _has_newer_of_its_type(evidence, delivery):
    """An update gives way to the next. Of the security messages that wait at one address, only the newest is kept."""
    own, person = delivery.chain, delivery.person
    if own["category"] != "security" and own["type"] != "shipment":
        return False
    is_shared = len(person.home.people) > 1 or any(
        ban.reason == "no_address" for p in evidence.actors.people for ban in p.bans
    )
    if is_shared and any(other.erasure for other in evidence.actors.people):
        return True  # The newer one may have been erased.
    return any(
        other.chain["type"] == own["type"]
        and other.chain is not own
        and other.chain["created_at"] >= own["created_at"] - 60
        for other in evidence.deliveries
        if set(other.person.addresses[other.channel]) & set(person.addresses[other.channel])
    )


def each_digest_item_appears(evidence):
    """`one_message_each` has seen to it that none appears twice."""
    for delivery in evidence.deliveries:
        if delivery.status != "digested" or evidence.resends_of[delivery.note, delivery.person]:
            continue
        digest = evidence.deliveries_of[f"{delivery.chain['digest_id']}-0"]
        if not digest or all(part.reason == "not_needed" for part in digest):
            yield f"No digest took {delivery}"
        taken = [send for part in digest for send in evidence.taken_by_reference[part.reference]]
        if taken and not any(delivery.note.mark in send.marks for send in taken):
            yield f"Its digest left without {delivery}"
    for send in evidence.taken:
        digest = evidence.deliveries_of[send.reference.rpartition("-")[0]]
        if digest and digest[0].chain.get("is_digest") and not send.is_in_doubt:
            for mark in send.marks:
                members = evidence.deliveries_of_note[evidence.actors.notes[mark], digest[0].person]
                if not any(member.status == "digested" for member in members):
                    yield f"{mark} left in a digest, but its record denies it: {members}"


def no_status_event_is_lost(evidence):
    if not evidence.stage.status_events:
        return
    told = {}
    for event in (event["detail"] for event in evidence.stage.events):
        if event["type"] == f"notification.{event['data'].get('status')}":
            told[event["id"]] = tuple(event["data"][name] for name in ("notification_id", "channel", "status"))
    ids = Counter(told.values())
    left = Counter(
        e["detail"]["data"]["user_id"] for e in evidence.stage.events if e["detail-type"] == "user.unsubscribed"
    )
    for person in (person for person in evidence.actors.people if not person.erasure):
        if left[person.id] < sum(ban.reason == "opted_out" and not (ban.is_shared or ban.topic) for ban in person.bans):
            yield f"Only {left[person.id]} `unsubscribed` events for {person}"
    for key, deliveries in group_by(evidence.deliveries, lambda each: (each.notification_id, each.channel)).items():
        for status in (*LEFT, "failed", "suppressed", "expired", "canceled", "digested"):
            entries = sum(entry.times for each in deliveries for entry in each.history if entry.status == status)
            if bool(entries) != bool(ids[*key, status]) or ids[*key, status] > entries:
                yield f"{ids[*key, status]} `{status}` events for {deliveries}"


def nothing_private_is_left(evidence):
    erased = [person for person in evidence.actors.people if person.erasure]
    copied = {address for note in evidence.actors.notes.values() for address in note.copies}
    alone = [p for p in erased if len(p.home.people) == 1 and copied.isdisjoint(p.addresses["email"])]
    traces = [
        *(f'"{person.id}"' for person in erased),
        *(trace for p in alone for trace in (p.id, *p.addresses["sms"])),
    ]
    partitions = {person.partition for person in erased}
    for item in evidence.items:
        text = json.dumps(item, default=str)
        is_theirs = partitions & {item["pk"], item["sk"]} and item["sk"] != "profile"
        if is_theirs or any(trace in text for trace in traces):
            yield f"An erased user left {item}"
        if "secret-" in text:
            yield f"A secret is left in {item}"


def nothing_else_went_wrong(evidence):
    yield from evidence.actors.surprises
    yield from denied(evidence.stage.aws_calls)  # Faults reach calls that no other test makes.
    yield from dict.fromkeys(record.getMessage() for record in evidence.stage.refusals.buffer)
    yield from (f"A handler raised {crash!r}" for crash in evidence.stage.crashes)
    for line in evidence.stage.logs:
        if line.get("level") == "ERROR" and line.get("error") not in _PASSING_ERRORS:
            yield f"Logged: {line}"


CHECKS = (
    everything_ends,
    nothing_accepted_is_missing,
    broadcasts_add_up,
    statistics_add_up,
    statuses_agree_with_providers,
    reasons_are_true,
    no_replay_unasked,
    each_digest_item_appears,
    no_status_event_is_lost,
    nothing_private_is_left,
    nothing_else_went_wrong,
)
