"""Defines the shapes that several routes answer with."""

import re
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import AfterValidator, Field, PlainSerializer, WithJsonSchema

from tidings.rules.chain import Chain
from tidings.rules.delivery import Delivery
from tidings.rules.times import rfc3339
from tidings.rules.values import Model
from tidings.rules.vocabulary import Category, Reason, Status, StoredReason

T = TypeVar("T")

Time = Annotated[float, PlainSerializer(rfc3339), WithJsonSchema({"type": "string", "format": "date-time"})]


def _restore_plus(address: str) -> str:
    """Restores a plus that was not encoded, and so arrived as a space in a phone number or an email address."""
    return address.strip().replace(" ", "+") if "@" in address else re.sub(r"^ (?=\d)", "+", address)


AddressInQuery = Annotated[str, Field(max_length=4096), AfterValidator(_restore_plus)]


class Paging(Model):
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = Field(None, max_length=2000)


class Page(Model, Generic[T]):
    items: list[T]
    next: str | None = Field(None, description="Pass it as `cursor` to go on. Null on the last page.")


class HistoryEntry(Model):
    at: Time
    status: Status
    reason: StoredReason | None
    detail: str | None
    times: int = Field(description="How many entries like it, from `at` on, were merged into this one.")


class InteractionView(Model):
    at: Time
    act: str = Field(description="`opened`, `clicked` or `unsubscribed`.")
    url: str | None
    machine: bool = Field(description="It was probably a scanner or a mail proxy, and is not counted.")


class DeviceResult(Model):
    platform: str
    to: str
    status: Status
    error: str | None = None


class DeliveryView(Model):
    channel: str
    status: Status
    reason: StoredReason | None
    due_at: Time | None
    attempts: int
    to: str | None
    provider: str | None
    provider_message_id: str | None
    error: str | None
    may_have_arrived: bool = Field(description="An attempt ended with no answer, so the provider may have taken it.")
    digest_id: str | None = Field(description="The notification that it waits for, or went in.")
    devices: list[DeviceResult]
    history: list[HistoryEntry]
    interactions: list[InteractionView]

    @classmethod
    def of(cls, chain: Chain, delivery: Delivery) -> "DeliveryView":
        return cls(
            channel=delivery.channel,
            status=delivery.status,
            reason=delivery.reason,
            due_at=due_at_of(delivery),
            attempts=delivery.attempts,
            to=delivery.to,
            provider=delivery.provider,
            provider_message_id=delivery.message_id,
            error=delivery.error,
            may_have_arrived=delivery.may_have_arrived,
            digest_id=chain.digest_id,
            devices=[DeviceResult.model_validate(each, from_attributes=True) for each in delivery.devices.values()],
            history=[HistoryEntry(**entry._asdict()) for entry in delivery.history],
            interactions=[InteractionView(**each._asdict()) for each in delivery.interactions],
        )


class FollowUpView(Model):
    id: str
    type: str
    due_at: Time = Field(description="When the step is due. A hold, as for quiet hours, shows in its own deliveries.")


class AttachmentView(Model):
    filename: str
    content_type: str
    content_id: str | None
    size: int


class NotificationView(Model):
    id: str
    type: str
    category: Category
    user_id: str | None
    tenant: str | None
    entity_id: str | None
    tags: list[str]
    broadcast_id: str | None
    catalog_version: str
    created_at: Time
    data: dict[str, Any] | None = Field(description="Only when one notification is asked for, and never for security.")
    attachments: list[AttachmentView]
    cc: list[str]
    bcc: list[str]
    deliveries: list[DeliveryView]
    follow_ups: list[FollowUpView] = Field(description="Its steps, and theirs. Each is a notification.")
    follows: str | None = Field(description="For a step, the first notification.")

    @classmethod
    def of(cls, chains: list[Chain], data: dict[str, Any] | None = None, **more: Any) -> Self:
        """Returns the view of a notification's chains. `more` has the fields that a subclass adds."""
        first, subject = chains[0], chains[0].subject
        return cls(
            id=first.notification_id,
            type=subject.type,
            category=subject.category,
            user_id=subject.user_id,
            tenant=subject.tenant,
            entity_id=subject.entity_id,
            tags=subject.tags,
            broadcast_id=subject.broadcast_id,
            catalog_version=next((each.catalog for each in first.deliveries if each.catalog), subject.catalog),
            created_at=first.created_at,
            data=None if subject.is_secret or subject.is_urgent else data,
            attachments=[AttachmentView.model_validate(each, from_attributes=True) for each in subject.attachments],
            cc=subject.cc,
            bcc=subject.bcc,
            deliveries=[DeliveryView.of(chain, delivery) for chain in chains for delivery in chain.deliveries],
            follow_ups=[FollowUpView(id=step.id, type=step.type, due_at=step.due_at) for step in first.follow_ups],
            follows=first.following.origins[0].id if first.following else None,
            **more,
        )


def due_at_of(delivery: Delivery) -> float | None:
    """Returns when a delivery is due, or None if it has ended or waits for another channel or for a provider."""
    has_time = delivery.status.is_open and delivery.reason not in (Reason.FALLBACK, Reason.PROVIDER_UNAVAILABLE)
    return delivery.due_at if has_time else None
