"""Counts how often a run really met each feature, from what providers saw and how deliveries ended."""

from collections import Counter

from tests.simulation.catalog import CHANNELS, REMOVABLE


def count(evidence):
    """Every feature is in the answer, with 0 if the run never met it."""
    sent = [(send, note, evidence.people[send.person]) for send in evidence.taken for note in evidence.notes_in(send)]
    ended = [delivery for delivery in evidence.deliveries if delivery.note]
    counts = {name: sum(bool(meets(evidence, *each)) for each in sent) for name, meets in _SENT.items()}
    counts |= {name: sum(bool(meets(delivery)) for delivery in ended) for name, meets in _ENDED.items()}
    counts |= {f"sent on {name}": sum(send.channel == name for send, *_ in sent) for name in CHANNELS}
    counts |= {f"a {name} handed to a worker": evidence.stage.hand_offs[name] for name in ("share", "range", "visit")}
    return Counter(counts)


def _edition_at(evidence, instant):
    return max(edition for edition, at in evidence.stage.pushed_at.items() if at <= instant)


def _waited_through_a_push(evidence, send):
    pushes = evidence.stage.pushed_at.values()
    return any(each.chain["created_at"] < at < send.by.at for each in _parts(evidence, send) for at in pushes)


def _parts(evidence, send):
    return evidence.deliveries_of[send.reference.rpartition("-")[0]]


_SENT = {
    "sent for a tenant": lambda e, send, note, person: note.tenant,
    "sent for a tenant with a deleted one's id": lambda e, send, note, person: any(
        note.tenant and old.id == note.tenant.id and old.created < note.tenant.created
        for old in e.actors.deleted_tenants
    ),
    "a step sent": lambda e, send, note, person: note.first,
    "a user's schedule sent": lambda e, send, note, person: note.schedule and not note.is_broadcast,
    "a topic's schedule sent": lambda e, send, note, person: note.schedule and note.is_broadcast,
    "a schedule sent on the user's clock": lambda e, send, note, person: note.schedule and note.schedule.local_time,
    "a broadcast sent": lambda e, send, note, person: note.is_broadcast and not note.schedule,
    "a digest of several sent": lambda e, send, note, person: len(send.marks) > 1,
    "an inline file sent": lambda e, send, note, person: send.files and "content" in note.body["attachments"][0],
    "an uploaded file sent": lambda e, send, note, person: send.files and "file" in note.body["attachments"][0],
    "a copy sent": lambda e, send, note, person: send.copies,
    "a copy left out": lambda e, send, note, person: send.channel == "email" and note.copies - {send.to, *send.copies},
    "a resend sent": lambda e, send, note, person: send.is_resend,
    "a bus event sent": lambda e, send, note, person: note.is_from_bus,
    "sent in the words of a later push": lambda e, send, note, person: send.edition and _waited_through_a_push(e, send),
    "sent after a push removed its type": lambda e, send, note, person: (
        send.type in REMOVABLE and _edition_at(e, send.by.at) % 3 == 2 and _waited_through_a_push(e, send)
    ),
    "sent after a change of zone": lambda e, send, note, person: (
        len({clock.zone for clock in person.clocks if clock.since < send.step}) > 1
    ),
    "sent to an address that changed while it waited": lambda e, send, note, person: any(
        ban.reason == "moved" and ban.address in person.addresses[send.channel] and note.stored < ban.asked < send.step
        for ban in person.bans
    ),
    "sent to an address that two people have": lambda e, send, note, person: person.neighbours(send.channel),
    "sent to a guest": lambda e, send, note, person: person.is_guest,
}
_ENDED = {
    "canceled by its tenant's deletion": lambda each: (
        each.reason == "canceled" and each.note.has_lost_its_tenant and not each.note.cancel
    ),
    "muted": lambda each: each.reason == "muted",
    "a step stopped": lambda each: each.reason == "stopped",
    "a step's condition false": lambda each: each.reason == "condition",
    "opted out for one tenant": lambda each: (
        each.reason == "opted_out"
        and any(ban.tenant and ban.tenant == each.chain.get("tenant") for ban in each.person.bans)
    ),
}
