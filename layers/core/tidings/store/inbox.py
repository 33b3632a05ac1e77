"""Stores and marks the messages in a user's inbox.

An entry that counts as unread has one small marker, which is written in the same transaction as the entry. The marker's
key says whether the entry has been seen. So both counts are counts of keys, and cannot drift from the list.
"""

import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from tidings import clock
from tidings.parallel import chunks, in_parallel
from tidings.providers.base import Message
from tidings.rules import ids
from tidings.rules.inbox import InboxEntry, Mark, Unread, View
from tidings.rules.record import Key
from tidings.rules.task import Action, Task
from tidings.rules.values import DAY
from tidings.rules.vocabulary import Category
from tidings.store import layout, listeners, queries
from tidings.store.rows import Row, key_item, to_item
from tidings.store.table import Conflict, Table, races

_IN_A_TRANSACTION = 25
"""One transaction marks this many entries. Each takes up to three of its 100 actions."""


class Counts(NamedTuple):
    unread: int
    unseen: int


def add(table: Table, message: Message) -> None:
    """Stores a message once, however often it is retried, and tells the user's open pages.

    A resend replaces its notification's entry, which is then new and unread again.
    """
    now, config = clock.now(), table.config
    resend = message.reference if ids.is_resend(message.reference) else None
    until = now + config.inbox_retention_days * DAY
    if message.category is Category.SECURITY:  # Its text may hold a code.
        until = min(until, now + config.retention_days * DAY, message.expires_at or until)
    entry = InboxEntry(
        key=layout.inbox_entry(message.notification_id),
        epoch=message.epoch,
        notification_id=message.notification_id,
        type=message.type_name,
        content=message.content,
        at=now,
        tenant=message.tenant,
        tenant_epoch=message.tenant_epoch,
        tags=list(message.tags),
        until=until,
        resend=resend,
    )
    wipes = [_wipe_task(entry)] if message.category is Category.SECURITY else []
    unseen, seen = (layout.unread(entry.key.partition, entry.notification_id, is_seen) for is_seen in (False, True))
    for _ in races():
        try:
            table.commit(entry, *wipes, also=lambda: [_put_marker(table, unseen, entry)])
        except Conflict as conflict:
            # An entry outlives its notification, whose idempotency key and id may then be used for a new one.
            stored = conflict.current.read(entry.key, InboxEntry)
            is_resent = stored and stored.epoch == entry.epoch and resend not in (None, stored.resend)
            if not stored or is_resent or stored.epoch < entry.epoch or stored.at + config.retention_days * DAY <= now:
                table.delete_all([seen])
                entry.revision = stored.revision if stored else None
                continue
        break
    listeners.announce(table, entry.key.partition, entry.epoch, [entry.tenant])


def _wipe_task(entry: InboxEntry) -> Task:
    """Returns the task that wipes a security item when it expires, since DynamoDB's TTL may take days."""
    key = layout.task(entry.key.partition, secrets.token_hex(8))
    due_at = entry.until + 2  # The expiry is rounded up, and the worker may run a task a second early.
    return Task.new(key, Action.WIPE, entry.at, entry.notification_id, {"inbox": True}, due_at, entry.epoch)


def wipe_if_expired(table: Table, notification_id: str) -> None:
    key = layout.inbox_entry(notification_id)
    if key not in table.fetch([key]):  # A read leaves out what has expired, so anything found is a newer item.
        table.delete_all([key])


def read(table: Table, notification_ids: Iterable[str]) -> list[InboxEntry]:
    """Returns these notifications' entries, in order, without any that do not exist."""
    keys = {layout.inbox_entry(id_): layout.unread(ids.recipient_of(id_), id_) for id_ in notification_ids}
    found = table.fetch([*keys, *keys.values()])
    entries = [found[key].read(InboxEntry) for key in keys if key in found]
    for entry in entries:
        if entry.seen_at is None and keys[entry.key] not in found:  # Format 1 marked it read by deleting the marker.
            entry.seen_at = entry.read_at = entry.at
    return entries


def read_range(table: Table, rows: Sequence[Row]) -> list[InboxEntry]:
    """Returns the entries of rows that a query gave in order. Only those that lack a marker are left to `read`."""
    entries = {
        layout.unread(row.key.partition, layout.notification_in_inbox(row.key)): row.read(InboxEntry) for row in rows
    }
    unseen = [key for key, entry in entries.items() if entry.seen_at is None]
    marked = {row.key for row in queries.between(table, unseen[0], unseen[-1].name).rows()} if unseen else set()
    again = {entry.key: entry for entry in read(table, (entries[k].notification_id for k in unseen if k not in marked))}
    return [again.get(entry.key, entry) for entry in entries.values()]


def markers(table: Table, view: View, is_seen: bool) -> list[Unread]:
    rows = queries.starting_with(table, layout.unread(view.recipient, is_seen=is_seen)).rows()
    return list(filter(view.shows, (row.read(Unread) for row in rows)))


def unread_markers(table: Table, view: View) -> list[Unread]:
    unseen, seen = in_parallel(partial(markers, table, view), (False, True))
    return list({marker.notification_id: marker for marker in (*unseen, *seen)}.values())


def count(table: Table, view: View) -> Counts:
    def count_markers(is_seen: bool) -> int:
        if view.tenant or view.tag:
            return len(markers(table, view, is_seen))
        return queries.starting_with(table, layout.unread(view.recipient, is_seen=is_seen)).count()

    unseen, seen = in_parallel(count_markers, (False, True))
    return Counts(unread=unseen + seen, unseen=unseen)


def all_to_mark(table: Table, view: View, how: Mark) -> list[str]:
    """Returns the ids that marking everything covers. Only unarchiving covers the archive."""
    if how in (Mark.SEEN, Mark.READ):
        found = markers(table, view, is_seen=False) if how is Mark.SEEN else unread_markers(table, view)
        return [marker.notification_id for marker in found]
    listed = queries.owned_by(table, layout.inbox_owner(view.recipient, is_archived=how is Mark.UNARCHIVE))
    return [layout.notification_in_inbox(row.key) for row in listed.rows()]


def mark(table: Table, view: View, how: Mark, notification_ids: Iterable[str]) -> bool:
    """Marks those of these that are in the view, and tells the user's pages. Returns whether any changed."""

    def mark_some(some: Sequence[str]) -> list[tuple[int, str | None]]:
        for _ in races():
            now = clock.now()
            entries = [entry for entry in read(table, some) if view.shows(entry) and entry.mark(how, now)]
            with suppress(Conflict):
                if entries:
                    table.commit(*entries, also=partial(_move_markers, table, entries))
                break
        return [(entry.epoch, entry.tenant) for entry in entries]

    own = view.own(notification_ids)
    changed = {each for some in in_parallel(mark_some, chunks(own, _IN_A_TRANSACTION), threads=10) for each in some}
    if changed:
        epochs, tenants = zip(*changed, strict=True)
        listeners.announce(table, view.recipient, max(epochs), tenants)
    return bool(changed)


def _move_markers(table: Table, entries: list[InboxEntry]) -> list[dict[str, Any]]:
    """Returns the actions that leave each entry with the marker that it should have, and with no other."""
    actions: list[dict[str, Any]] = []
    for entry in entries:
        for is_seen in (False, True):
            key = layout.unread(entry.key.partition, entry.notification_id, is_seen)
            if entry.counts_as_unread and is_seen == (entry.seen_at is not None):
                actions.append(_put_marker(table, key, entry))
            else:
                actions.append({"Delete": {"TableName": table.name, "Key": key_item(key)}})
    return actions


def _put_marker(table: Table, key: Key, entry: InboxEntry) -> dict[str, Any]:
    copied = ("epoch", "until", "notification_id", "at", "tenant", "tenant_epoch", "tags")
    marker = Unread(key=key, **{name: getattr(entry, name) for name in copied})
    return {"Put": {"TableName": table.name, "Item": to_item(marker, "-", table.config)}}
