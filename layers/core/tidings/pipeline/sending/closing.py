"""Gathers a digest's items, and makes the digest take them when it is about to leave.

`gather` only reads. `close` fixes the list in the digest's own chain, and then marks each item. An item's own chain
decides which digest it is in, so it cannot be in two. Items are read a page at a time, and only those shown are kept.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import to_json

from tidings import clock
from tidings.channels import CHANNELS
from tidings.parallel import chunks
from tidings.pipeline.chains import digests
from tidings.pipeline.chains.case import Case, call_off_keys, called_off_by, data_key, data_of
from tidings.pipeline.chains.commit import change_all, commit
from tidings.pipeline.chains.content import Items, compose_with
from tidings.pipeline.service import Service
from tidings.rules import lifecycle
from tidings.rules.chain import Chain, Collection
from tidings.rules.checks import Verdict, check_muted, check_wanted
from tidings.rules.errors import Invalid
from tidings.rules.expiring import DigestEntry, DigestWindow
from tidings.rules.record import Key, Record
from tidings.rules.subject import MAX_TAGS
from tidings.rules.vocabulary import Reason, Status
from tidings.store import layout, queries
from tidings.store.rows import Found
from tidings.store.table import Conflict

MOST_MEMBERS = 5000
MOST_SHOWN = 100
MOST_RAW_BYTES = 512 * 1024
"""The most data in one digest on a channel that has no templates, and so passes on every item as it is."""
_PAGE = 100
_WITHDRAWN_AT_ONCE = 20
_PAUSE_BETWEEN_PARTS = 5
"""A digest's parts are this many seconds apart, which lets each leave before the next."""


class Item(NamedTuple):
    member: str
    data: dict[str, Any]
    catalog: str


@dataclass
class Contents:
    """What a digest would carry if it left now."""

    members: list[str]
    items: Items | None
    catalog: str
    """A version of the catalog that can render these items together."""
    entries: dict[Key, str]
    """The entries that were read, each with the item that it lists."""
    leaves_some: bool = False


def gather(case: Case) -> Contents:
    """Reads a digest's items, oldest first. If it is still open, it picks those that can go in one message.

    The digest takes on its items' tags, so that an inbox which is filtered by one of them shows it.
    """
    service, digest = case.context.service, case.chain
    collection, entries = digests.collection_of(digest), {}
    if collection.members is None:
        rows = queries.starting_with(service.table, layout.digest_entry(collection.pile or digest.id)).rows()
        entries = {row.key: row.read(DigestEntry).chain_id.removeprefix(digest.recipient) for row in rows}
    listed = dict.fromkeys(entries.values()) if collection.members is None else collection.members

    inside = (m for page in _pages(case, listed) for m, objection in page if _is_for(digest, m, objection))
    kept = list(islice(inside, MOST_SHOWN))
    members = [digests.short_id(member) for member in kept]
    for member in islice(inside, MOST_MEMBERS - MOST_SHOWN):
        members.append(digests.short_id(member))
        kept[MOST_SHOWN:] = [member]  # The template also sees the newest item's data.

    digest.subject.tags = list(dict.fromkeys(tag for member in kept for tag in member.subject.tags))[:MAX_TAGS]

    found = service.table.fetch(filter(None, map(data_key, kept)))
    items = [
        Item(digests.short_id(m), data, m.subject.catalog) for m in kept if (data := data_of(m, found)) is not None
    ]
    if not items:
        return Contents([], None, digest.subject.catalog, entries)
    whole = Items([item.data for item in items[:MOST_SHOWN]], len(members) - len(kept) + len(items), items[-1].data)
    if collection.members is not None:
        return Contents(members, whole, digest.subject.catalog, entries)
    if _can_carry(case, case.context.edition.version, whole):
        return Contents(members, whole, case.context.edition.version, entries, next(inside, None) is not None)
    part, version = _first_part(case, items[:MOST_SHOWN])
    carried = Items.of(*(item.data for item in part))
    return Contents([item.member for item in part], carried, version, entries, len(part) < len(members))


def close(service: Service, digest: Chain, contents: Contents) -> Chain | None:
    """Fixes the digest's list. Returns a further digest for the items that it leaves behind, if there are any."""
    collection, now = digests.collection_of(digest), clock.now()
    if collection.members is not None:
        return None
    collection.members, successor = contents.members, None
    companions: list[Record] = []
    if contents.leaves_some:
        rest = Collection(group=collection.group, timing=collection.timing, pile=collection.pile or digest.id)
        successor = digests.new_digest(digest, rest, now + _PAUSE_BETWEEN_PARTS, now)
        window = service.table.get(layout.digest_window(digest.recipient, collection.group), DigestWindow)
        is_ours = window is not None and window.chain_id == digest.id
        companions = [successor, digests.point_window(service, window, successor)] if is_ours else [successor]
    commit(service, digest, *companions)
    return successor


def take_members(case: Case, contents: Contents) -> None:
    """Marks the listed items as digested. It is safe to repeat. Raises Conflict if they differ from those gathered."""
    service, digest = case.context.service, case.chain
    inside: list[str] = []
    for page in _pages(case, digests.collection_of(digest).members or ()):
        wanted = [member for member, objection in page if _is_for(digest, member, objection)]
        taken = change_all(service, wanted, partial(_take, digest))
        inside += [digests.short_id(member) for member in taken if member and _is_in(digest, member)]
        # An item that has gone out on an earlier channel stays `digested`, even if it is left out of this one.
        if not digest.has_left:
            _withdraw(service, digest, [(m, objection) for m, objection in page if objection and _is_in(digest, m)])
    if contents.items and inside != contents.members:
        raise Conflict([digest.key], Found())
    if contents.leaves_some:  # The next digest reads the same pile, and need not look at these again.
        gone = set(inside)
        service.table.delete_all(key for key, member in contents.entries.items() if member in gone)


def _pages(case: Case, listed: Iterable[str]) -> Iterator[list[tuple[Chain, Verdict | None]]]:
    """Yields the listed items, each with the verdict that keeps it from being sent, if there is one."""
    service, digest, choices = case.context.service, case.chain, case.facts().choices
    for names in chunks(list(listed), _PAGE):
        keys = [layout.chain(digest.recipient + name) for name in names]
        found = service.table.fetch(keys)
        members = [found[key].read(Chain) for key in keys if key in found]
        found, now = service.table.fetch(key for member in members for key in call_off_keys(member)), clock.now()
        yield [(m, check_wanted(m, called_off_by(m, found), now) or check_muted(m, choices)) for m in members]


def _is_in(digest: Chain, member: Chain) -> bool:
    return member.digest_id == digest.notification_id and member.current.status is Status.DIGESTED


def _is_for(digest: Chain, member: Chain, objection: Verdict | None) -> bool:
    """Returns whether the item belongs in this digest.

    An item that was resent after the digest took it stays out on that channel, and on every channel if the digest has
    not left yet.
    """
    resent = [delivery.channel for delivery in member.deliveries if delivery.was_resent]
    was_resent_alone = digest.current.channel in resent if digest.has_left else bool(resent)
    return not objection and (member.waits_for_digest or (_is_in(digest, member) and not was_resent_alone))


def _take(digest: Chain, member: Chain) -> bool:
    if not member.waits_for_digest:
        return False
    member.digest_id = digest.notification_id
    for delivery in member.deliveries:  # A resend so far was of a channel that had ended, and that the digest lacks.
        delivery.was_resent = False
    lifecycle.end(member, Status.DIGESTED, Reason.DIGEST, clock.now())
    return True


def _withdraw(service: Service, digest: Chain, unwanted: list[tuple[Chain, Verdict]]) -> None:
    for group in chunks(unwanted, _WITHDRAWN_AT_ONCE):
        for member, verdict in group:
            lifecycle.withdraw(member, verdict.status, verdict.reason, clock.now())
        # The digest is written too, so that this fails if another sender has sent it meanwhile.
        commit(service, *(member for member, _ in group), digest)


def _first_part(case: Case, items: list[Item]) -> tuple[list[Item], str]:
    """Returns the oldest item with as many others as can go with it, and the catalog version that renders them."""
    current = case.context.edition.version

    def version_for(item: Item) -> str:
        return current if _can_carry(case, current, Items.of(item.data, item.data)) else item.catalog

    version = version_for(items[0])
    alike = [item for item in items if version_for(item) == version]

    def is_too_many(count: int) -> bool:
        return not _can_carry(case, version, Items.of(*(item.data for item in alike[:count])))

    return alike[: 1 + bisect_left(range(2, len(alike) + 1), True, key=is_too_many)], version


def _can_carry(case: Case, version: str, items: Items) -> bool:
    """Returns whether every channel that the digest may still try can carry these items in one message."""
    for channel in (CHANNELS[delivery.channel] for delivery in case.chain.open_deliveries):
        is_raw = not channel.required_fields
        if is_raw and (items.total > len(items.shown) or len(to_json(items.shown)) > MOST_RAW_BYTES):
            return False
        try:
            compose_with(case, version, channel.name, items)
        except Invalid:
            return False
    return True
