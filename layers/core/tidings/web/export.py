"""Serves the route that exports all that is held about one user."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from typing import Any

from pydantic import Field

from tidings.parallel import in_parallel, reading_ahead
from tidings.pipeline.chains import lookup, transcripts
from tidings.pipeline.recipients import addresses, consent, users
from tidings.pipeline.recurring import schedules
from tidings.pipeline.service import Service
from tidings.rules import ids
from tidings.rules.address import Address
from tidings.rules.api_key import Scope
from tidings.rules.chain import Chain
from tidings.rules.profile import Profile, Subscription
from tidings.rules.record import Key
from tidings.rules.values import Model
from tidings.rules.vocabulary import Status
from tidings.store import inbox, layout, queries
from tidings.store.rows import Row
from tidings.web.activity import SentContent
from tidings.web.inbox import InboxItem
from tidings.web.preferences import PreferencesView
from tidings.web.routing import Call, Response, Routes
from tidings.web.schedules import ScheduleView
from tidings.web.serve import json_response, size_on_lambda
from tidings.web.suppressions import SuppressionView
from tidings.web.users import UserView
from tidings.web.views import NotificationView

routes = Routes()

PAGE_BYTES = 4_000_000
"""The most that a page's messages take of Lambda's 6 MB."""
_FIRST_LOT, _LARGEST_LOT = 20, 80
_INBOX_ROWS = 1000
_CHAIN_ROWS = 200
"""These are read ahead, so up to twice as many are read in vain when a page fills."""
_ALL = 10_000


class ExportQuery(Model):
    cursor: str | None = None


class ExportedNotification(NotificationView):
    inline: dict[str, Any] | None = Field(description="The user's fields that came with the request.")
    content: list[SentContent]


class Export(Model):
    """A further page continues `inbox` and `notifications`, and repeats the rest."""

    id: str
    user: UserView | None = Field(description="Null for an id that was only ever given inline.")
    preferences: PreferencesView
    tenant_preferences: dict[str, PreferencesView]
    address_preferences: dict[str, PreferencesView] = Field(description="By channel, what is off for its address.")
    topics: list[str]
    suppressions: list[SuppressionView]
    schedules: list[ScheduleView]
    inbox: list[InboxItem] = Field(default_factory=list)
    notifications: list[ExportedNotification] = Field(default_factory=list)
    next: str | None = Field(None, description="Pass it as `cursor` to go on. Null on the last page.")


@routes("GET", "/v1/users/{user_id}/export", Scope.USERS, writes=Export)
def export_user(call: Call, user_id: str, query: ExportQuery) -> Response:
    """Get all that is held about a user. The answer has a `next` if that is too much for one page."""
    if query.cursor and not re.fullmatch(f"(inbox|n)-{ids.NOTIFICATION_ID.pattern}", query.cursor):
        raise queries.bad_cursor()
    service = call.service
    profile = users.profile_of(service, user_id)
    page = _Page()
    calls: list[Callable[[], object]] = [
        partial(_standing_facts, service, user_id, profile),
        partial(page.fill, call, profile, query.cursor),
    ]
    export, _ = in_parallel(lambda each: each(), calls)
    assert isinstance(export, Export)
    return json_response(page.joined_to(export))


@dataclass
class _Page:
    """Holds each message as JSON, since it must be written out to be measured."""

    inbox: list[str] = field(default_factory=list)
    notifications: list[str] = field(default_factory=list)
    next: str | None = None

    def fill(self, call: Call, profile: Profile, start: str | None) -> None:
        size = 0
        for cursor, item in _messages(call.service, profile, start):
            text = item.model_dump_json()
            size += size_on_lambda(text)
            if self.next and (size > PAGE_BYTES or call.deadline.passed):
                return
            (self.inbox if isinstance(item, InboxItem) else self.notifications).append(text)
            self.next = cursor
        self.next = None

    def joined_to(self, facts: Export) -> str:
        head = facts.model_dump_json(exclude=set(vars(self))).removesuffix("}")
        lists = f'"inbox":[{",".join(self.inbox)}],"notifications":[{",".join(self.notifications)}]'
        return f'{head},{lists},"next":{json.dumps(self.next)}}}'


def _standing_facts(service: Service, user_id: str, profile: Profile) -> Export:
    if not (profile.user or queries.starting_with(service.table, layout.chain(profile.key.partition)).page(1).rows):
        profile = users.known(service, user_id)
    table, recipient, own = service.table, profile.key.partition, addresses.of_user(profile.user)
    past = queries.starting_with(table, Key(recipient, "address#")).rows()
    found = table.fetch([*own, *filter(None, (layout.address_named_by(row.key) for row in past))])
    subscriptions = queries.starting_with(table, layout.subscription(recipient)).rows()
    of_addresses = consent.read(service, profile, None).of_addresses
    return Export(
        id=user_id,
        user=UserView.of(profile) if profile.user else None,
        preferences=PreferencesView.of(profile, None),
        tenant_preferences={tenant: PreferencesView.of(profile, tenant) for tenant in profile.by_tenant},
        address_preferences={
            name: PreferencesView.of(each, None) for name, each in of_addresses.items() if each.revision
        },
        topics=[row.read(Subscription).topic for row in subscriptions if row.epoch == profile.epoch],
        suppressions=[SuppressionView.of(each) for row in found.values() if (each := row.read(Address)).blocks],
        schedules=[ScheduleView.of(each) for each in schedules.page(service, user_id, _ALL, None)[0]],
    )


def _messages(
    service: Service, profile: Profile, cursor: str | None
) -> Iterator[tuple[str, InboxItem | ExportedNotification]]:
    """Yields the inbox and then the notifications, by id, each with the cursor that goes on after it."""
    table, recipient = service.table, profile.key.partition
    part, _, after = (cursor or "inbox-").partition("-")
    after = recipient + after[ids.RECIPIENT_LENGTH :]  # A cursor cannot lead to another user's rows.

    def rows(prefix: Key, last_done: Key | None, at_once: int) -> Iterator[Row]:
        first = Key(recipient, f"{last_done.name}~") if last_done else prefix
        listed = queries.between(table, first, f"{prefix.name}~~").rows(page_size=at_once)
        return (row for row in reading_ahead(listed, at_once) if row.epoch == profile.epoch)

    if part == "inbox":
        entries = rows(layout.inbox_entry(recipient), layout.inbox_entry(after) if cursor else None, _INBOX_ROWS)
        while some := list(islice(entries, _INBOX_ROWS)):
            for entry in inbox.read_range(table, some):
                entry.content = transcripts.with_inert_links(entry.content, recipient)  # Exports get handed on.
                yield f"inbox-{entry.notification_id}", InboxItem.of(entry)
    stored = rows(layout.chain(recipient), layout.chain(after) if part == "n" else None, _CHAIN_ROWS)
    grouped = groupby((row.read(Chain) for row in stored), key=lambda chain: chain.notification_id)
    size = _FIRST_LOT  # The lots grow, since large notifications soon fill a page and the rest is read in vain.
    while notifications := [sorted(group, key=lambda chain: chain.created_at) for _, group in islice(grouped, size)]:
        size = min(2 * size, _LARGEST_LOT)
        for each in in_parallel(partial(_exported, service), lookup.as_shown(service, notifications)):
            yield f"n-{each.id}", each


def _exported(service: Service, chains: list[Chain]) -> ExportedNotification:
    """Returns a notification for the export. A digest is listed with its own content, so its items leave that out."""
    inline, own = chains[0].subject.inline, [chain for chain in chains if chain.current.status is not Status.DIGESTED]
    return ExportedNotification.of(
        chains,
        lookup.data(service, chains[0]),
        inline=inline.model_dump(exclude_defaults=True) if inline else None,
        content=[SentContent.of(said) for said in transcripts.read(service, own)],
    )
