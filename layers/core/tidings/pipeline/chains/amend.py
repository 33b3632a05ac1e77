"""Changes a notification after it was accepted: cancel, resend, mark read."""

import secrets
from contextlib import suppress
from functools import partial

from tidings import clock
from tidings.parallel import in_parallel
from tidings.pipeline.chains import digests, lookup, origins, status_events
from tidings.pipeline.chains.commit import change, change_all, commit, enqueue
from tidings.pipeline.chains.drain import new_drain
from tidings.pipeline.context import Context
from tidings.pipeline.service import Service
from tidings.rules import ids, interactions, lifecycle, schedule
from tidings.rules.broadcast import Broadcast
from tidings.rules.chain import Chain
from tidings.rules.delivery import Delivery
from tidings.rules.errors import Invalid, NotPossible
from tidings.rules.inbox import Mark, View
from tidings.rules.record import Record
from tidings.rules.vocabulary import Reason, Status
from tidings.store import inbox, layout, queries
from tidings.store.table import Conflict, races

MAX_CHAINS = 50


def cancel(service: Service, notification_id: str) -> list[Chain]:
    chains = lookup.require(service, notification_id)
    return cancel_chains(service, chains, Reason.CANCELED) or chains


def cancel_chains(service: Service, chains: list[Chain], reason: Reason) -> list[Chain]:
    """Cancels the chains and their steps. Returns the chains as they were stored, without any that have been erased."""
    stored = _cancel_each(service, chains, reason)
    step_ids = list(dict.fromkeys(step.id for chain in chains for step in chain.follow_ups))
    cancel_steps(service, step_ids, Reason.CANCELED, origins.WAS_CANCELED)
    return stored


def cancel_steps(service: Service, step_ids: list[str], reason: Reason, detail: str) -> None:
    steps = in_parallel(partial(lookup.load, service), step_ids)
    _cancel_each(service, [chain for chains in steps for chain in chains if _may_yet_leave(chain)], reason, detail)


def cancel_matching(service: Service, user_id: str, wanted: dict[str, str | None]) -> list[str]:
    """Cancels a user's notifications whose subjects have these values. Returns those that had something to cancel.

    It reads the user's own partition, since the index may not yet list what was accepted a moment ago.
    """
    rows = queries.starting_with(service.table, layout.chain(ids.of_user(user_id))).rows()
    chains = [chain for row in rows if (chain := row.read(Chain)).follow_ups or _may_ever_leave(chain)]
    waiting = {chain.notification_id for chain in chains if _may_ever_leave(chain)}
    matching = [
        chain
        for chain in chains
        if all(getattr(chain.subject, name) == value for name, value in wanted.items())
        and not (chain.stop or chain.collection)
        and (_may_ever_leave(chain) or any(step.id in waiting for step in chain.follow_ups))
    ]
    arrived = {chain.id for chain in matching if chain.has_arrived and not (chain.is_open or chain.follow_ups)}
    stored = [chain for chain in cancel_chains(service, matching, Reason.CANCELED) if chain.id not in arrived]
    changed = (chain for chain in stored if chain.current.status is not Status.DIGESTED or chain.follow_ups)
    return list(dict.fromkeys(chain.notification_id for chain in changed))


def _may_yet_leave(chain: Chain) -> bool:
    return chain.is_open or chain.current.status is Status.DIGESTED


def _may_ever_leave(chain: Chain) -> bool:
    """A chain that has ended leaves again if it is replayed, or if a bounce starts its fallback."""
    return _may_yet_leave(chain) or chain.is_dead_letter or bool(chain.spared_deliveries)


def _cancel_each(service: Service, chains: list[Chain], reason: Reason, detail: str | None = None) -> list[Chain]:
    def cancel_one(chain: Chain) -> Chain | None:
        stored = change(service, chain, lambda fresh: lifecycle.cancel(fresh, reason, clock.now(), detail))
        return _withdraw(service, stored, reason) if stored and stored.current.status is Status.DIGESTED else stored

    return [chain for chain in in_parallel(cancel_one, chains) if chain]


def resend(service: Service, notification_id: str, channel: str, key: str | None) -> list[Chain]:
    """Adds a chain to the notification, and returns all of them. The new one meets every rule afresh."""
    chain_id = f"{notification_id}-r{ids.hash_of(key or secrets.token_hex(), channel, length=8)}"
    for _ in races():
        chains, now = lookup.require(service, notification_id), clock.now()
        if any(chain.id == chain_id for chain in chains):
            return chains
        if doomed := lookup.canceled_by_broadcast(service, chains):  # The API already shows these as canceled.
            cancel_chains(service, [chain for chain in chains if chain.id in doomed], Reason.CANCELED)
            chains = lookup.require(service, notification_id)
        source = next((chain for chain in chains if not chain.subject.is_wiped), chains[0])
        earlier = [chain for chain in chains if any(delivery.channel == channel for delivery in chain.deliveries)]
        their_digests = _digests_of(service, earlier)
        _check_resend(service, [*chains, *their_digests], source, channel)

        again = _copy_for_resend(source, chain_id, channel, now)
        _date_after_cancel(service, again)
        others = [chain for chain in chains if chain.parts and chain not in earlier]
        for chain in chains:
            chain.parts = None
        with suppress(Conflict):
            commit(service, again, *_give_way(earlier, channel), *their_digests, *others)
            break
    enqueue(service, [again])
    return [*chains, again]


def _date_after_cancel(service: Service, again: Chain) -> None:
    """Only a resend that is later than its broadcast's cancel overrules it, and the clocks may not tell them apart."""
    broadcast_id = again.subject.broadcast_id
    broadcast = service.table.get(layout.broadcast(broadcast_id), Broadcast) if broadcast_id else None
    if broadcast and broadcast.canceled_at:
        again.created_at = max(again.created_at, round(broadcast.canceled_at + 0.001, 3))


def retire(service: Service, chains: list[Chain]) -> list[Record]:
    """Keeps a replay from sending a notification that a new one replaces. Returns what must be stored for that."""
    replayable = [c for c in chains if c.deliveries and (c.is_dead_letter or c.current.status is Status.DIGESTED)]
    return [*_give_way(replayable), *_digests_of(service, replayable)]


def _give_way(chains: list[Chain], channel: str | None = None) -> list[Record]:
    """Notes that these chains are being sent again, on one channel or on all, and discards their dead letters.

    Returns what must be stored. Write their digests too, so that a replay at the same moment cannot also win.
    """
    drains = [new_drain()] if any(chain.needs_operator for chain in chains) else []
    for chain in chains:
        lifecycle.discard(chain)
        for delivery in chain.deliveries:
            delivery.was_resent |= channel in (None, delivery.channel)
    return [*chains, *drains]


def _digests_of(service: Service, chains: list[Chain]) -> list[Chain]:
    members = (chain for chain in chains if chain.current.status is Status.DIGESTED)
    return [digest for member in members if (digest := digests.digest_of(service, member))]


def mark_read(service: Service, view: View, notification_ids: list[str]) -> bool:
    """Marks these notifications read, if the view shows them. They need not be in the inbox: a tapped push counts.

    Returns whether an inbox item changed.
    """
    own = view.own(notification_ids)
    chains = [row.read(Chain) for row in service.table.fetch(map(layout.first_chain, own)).values()]
    chains += [member for digest in chains for member in _followed_members(service, digest)]
    edit = partial(lifecycle.mark_read, now=clock.now())
    shown = [chain for chain in chains if view.shows(chain.subject)]
    change_all(service, [chain for chain in shown if chain.minds_reading], edit)
    in_parallel(partial(_leave_out_of_digests, service), shown)
    if status_events.are_wanted(service):  # Otherwise reading costs most chains no write.
        untold = (chain.key for chain in shown if chain.notification_id in own and not chain.told_read)
        fresh = [row.read(Chain) for row in service.table.fetch(untold).values()]
        change_all(service, fresh, partial(interactions.tell_read, now=clock.now()))
    return inbox.mark(service.table, view, Mark.READ, own)


def _leave_out_of_digests(service: Service, first: Chain) -> None:
    """Ends the parts of a read notification that wait for a digest, if its type has `digest.skip_read`."""
    definition = service.catalogs.find_type(service.catalogs.current().version, first.subject.type)
    if definition and definition.digest and definition.digest.skip_read:
        for chain in lookup.load(service, first.notification_id):
            change(service, chain, partial(lifecycle.skip_read_item, now=clock.now()))


def _followed_members(service: Service, digest: Chain) -> list[Chain]:
    """Returns a digest's items if its type has a step with `unless_read`, since reading the digest reads them."""
    if not (digest.collection and digest.collection.members):
        return []
    context = Context.of(service, digest.subject.type, digest.subject.catalog, digest.created_at)
    steps = (*context.definition.then, *context.worded_by(digest.subject.catalog).definition.then)
    if not any(step.unless_read for step in steps):
        return []
    found = service.table.fetch(layout.chain(digest.recipient + name) for name in digest.collection.members)
    return [row.read(Chain) for row in found.values()]


def _withdraw(service: Service, member: Chain, reason: Reason) -> Chain | None:
    """Takes a canceled item out of its digest, unless the digest is leaving or has left.

    The digest is written too, so that a sender which has already read its items loses its claim and reads them again.
    """
    digest_key = layout.first_chain(member.digest_id or "")
    for _ in races():
        found = service.table.fetch([member.key, digest_key])
        stored, digest = found.read(member.key, Chain), found.read(digest_key, Chain)
        if not (stored and digest and stored.current.status is Status.DIGESTED):
            break
        if digest.schedule.lease or digest.has_left or not (digest.is_open or digest.is_dead_letter):
            break  # It stays `digested`, and its `stop` keeps it out of any further try.
        lifecycle.withdraw(stored, Status.CANCELED, reason, clock.now())
        with suppress(Conflict):
            commit(service, stored, digest)
            break
    return stored


def _copy_for_resend(source: Chain, chain_id: str, channel: str, now: float) -> Chain:
    again = Chain(
        key=layout.chain(chain_id),
        epoch=source.epoch,
        id=chain_id,
        created_at=now,
        subject=source.subject.model_copy(),
        deliveries=[Delivery(channel=channel)],
        schedule=schedule.for_resend(source),
        parts=None,
        fingerprint=source.fingerprint,
        collection=source.collection,
    )
    lifecycle.start(again, now, Reason.RESENT)
    return again


def _check_resend(service: Service, chains: list[Chain], source: Chain, channel: str) -> None:
    subject = source.subject
    if not source.deliveries:
        raise Invalid("unknown_channel", f"{subject.type} has no templates, so there is nothing to resend.", "channel")
    context = Context.of(service, subject.type, subject.catalog, source.created_at)
    definitions = (context.definition, context.worded_by(subject.catalog).definition)
    named = (
        name for each in definitions for name in each.channels if not source.collection or each.has_digest_for(name)
    )
    channels = [name for name in dict.fromkeys(named) if name in service.config.channels]
    if channel not in channels:
        raise Invalid("unknown_channel", f"channel must be one of {subject.type}'s: {', '.join(channels)}.", "channel")
    if subject.is_wiped:
        raise NotPossible("data_wiped", "A security notification's data is wiped once it is sent. Send a new one.")
    still_open = [delivery for chain in chains for delivery in chain.open_deliveries]
    if any(delivery.channel == channel for delivery in still_open):
        raise NotPossible("still_open", f"The {channel} delivery has not ended yet.")
    is_collecting = source.collection is not None and source.collection.members is None
    if is_collecting or any(delivery.reason is Reason.SCHEDULED for delivery in still_open):
        raise NotPossible("still_open", "The notification's time has not come yet.")
    if len(chains) >= MAX_CHAINS:
        raise NotPossible("too_many_resends", f"A notification may have at most {MAX_CHAINS} deliveries.")
