"""The answers of the routes that an app uses, as objects. `/openapi.json` describes each field."""

from datetime import datetime
from typing import Any

from tidings.client.decoding import Result


class HistoryEntry(Result):
    at: datetime
    status: str
    reason: str | None
    detail: str | None
    times: int


class Interaction(Result):
    at: datetime
    act: str
    url: str | None
    machine: bool


class Delivery(Result):
    channel: str
    status: str
    reason: str | None
    due_at: datetime | None
    attempts: int
    to: str | None
    provider: str | None
    provider_message_id: str | None
    error: str | None
    may_have_arrived: bool
    digest_id: str | None
    devices: list[dict[str, Any]]
    history: list[HistoryEntry]
    interactions: list[Interaction]

    @property
    def is_moving(self) -> bool:
        return self.status in ("queued", "sending", "retrying")

    @property
    def is_final(self) -> bool:
        return not self.is_moving and self.status != "held"


class FollowUp(Result):
    id: str
    type: str
    due_at: datetime


class Attachment(Result):
    filename: str
    content_type: str
    content_id: str | None
    size: int


class Notification(Result):
    id: str
    type: str
    category: str
    user_id: str | None
    tenant: str | None
    entity_id: str | None
    tags: list[str]
    broadcast_id: str | None
    catalog_version: str
    created_at: datetime
    data: dict[str, Any] | None
    attachments: list[Attachment]
    cc: list[str]
    bcc: list[str]
    deliveries: list[Delivery]
    follow_ups: list[FollowUp]
    follows: str | None
    replayed: bool | None
    """In the answer to a send, this says whether its idempotency key had been used before."""

    @property
    def is_final(self) -> bool:
        return all(delivery.is_final for delivery in self.deliveries)

    @property
    def statuses(self) -> dict[str, str]:
        """Returns each channel's status. After a resend, it is that of the newest delivery."""
        return {delivery.channel: delivery.status for delivery in self.deliveries}


class SentContent(Result):
    channel: str
    to: str | None
    status: str
    digest_id: str | None
    content: dict[str, Any]


class SentContents(Result):
    items: list[SentContent]
    withheld: bool


class Counts(Result):
    accepted: int
    sent: int
    delivered: int
    bounced: int
    failed: int
    suppressed: int
    opened: int
    clicked: int
    unsubscribed: int


class StatsItem(Result):
    type: str | None
    channel: str | None
    tenant: str | None
    day: str | None
    hour: datetime | None
    counts: Counts


class ChannelPreview(Result):
    channel: str
    status: str
    reason: str | None
    due_at: datetime | None
    to: str | None
    content: dict[str, Any] | None
    segments: int | None


class StepPreview(Result):
    """Its condition is `step["if"]`."""

    type: str
    due_at: datetime
    unless_read: bool
    deliveries: list[ChannelPreview]


class Preview(Result):
    type: str
    user_id: str | None
    deliveries: list[ChannelPreview]
    follow_ups: list[StepPreview]


class Device(Result):
    platform: str
    token: str


class User(Result):
    """Other channels' addresses are read by name, as in `user["slack"]`."""

    id: str
    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    do_not_contact: bool
    shared: bool
    data: dict[str, Any]
    devices: list[Device]


class StoredUser(Result):
    id: str


class Tenant(Result):
    """Its sender is read by name, as `tenant["from"]`."""

    id: str
    name: str | None
    brand: dict[str, str | None]
    reply_to: str | None
    locale: str | None
    timezone: str | None
    data: dict[str, Any]
    preferences: dict[str, Any]
    created_at: datetime


class PreferenceChange(Result):
    setting: str
    at: datetime
    source: str


class Preferences(Result):
    all: bool | None
    channels: dict[str, bool]
    categories: dict[str, bool | dict[str, bool]]
    types: dict[str, bool | dict[str, bool]]
    channel_order: list[str] | None
    quiet_hours: dict[str, str] | None
    timezone: str | None
    digests: dict[str, str]
    muted: list[str]
    tenants: list[str]
    changes: list[PreferenceChange]


class PreferenceOptions(Result):
    locale: str
    timezone: str
    quiet_hours: dict[str, str] | None
    muted: list[str]
    all: dict[str, bool]
    channels: list[dict[str, Any]]
    categories: list[dict[str, Any]]


class Token(Result):
    token: str
    expires_at: datetime
    socket_url: str


class InboxCounts(Result):
    unread: int
    unseen: int


class InboxItem(Result):
    id: str
    type: str
    tenant: str | None
    created_at: datetime
    tags: list[str]
    seen_at: datetime | None
    read_at: datetime | None
    archived_at: datetime | None
    read: bool
    title: str
    text: str
    url: str | None
    image: str | None
    data: dict[str, str]


class Subscribed(Result):
    subscribed: int
    unknown_user_ids: list[str]


class Broadcast(Result):
    id: str
    type: str
    topic: str
    tenant: str | None
    tags: list[str]
    lane: str
    status: str
    created_at: datetime
    starts_at: datetime
    audience: int
    recipients: int
    skipped: int
    counts: dict[str, int]
    channels: dict[str, dict[str, int]]
    expected_finish: datetime | None


class Run(Result):
    at: datetime
    local_time: str
    status: str
    notification_id: str | None
    broadcast_id: str | None
    error: str | None


class Schedule(Result):
    id: str
    type: str
    to: str | None
    topic: str | None
    tenant: str | None
    data: dict[str, Any]
    channels: list[str] | None
    entity_id: str | None
    tags: list[str]
    where: dict[str, Any]
    cron: str
    timezone: str | None
    starts_at: datetime | None
    ends_at: datetime | None
    paused: bool
    status: str
    created_at: datetime
    next_at: datetime | None
    runs: list[Run]


class Suppression(Result):
    channel: str
    address: str | None
    reason: str
    reasons: list[str]
    at: datetime
