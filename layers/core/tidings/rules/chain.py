"""A chain: the stored record of one message on its way to one person.

A type with `routing: first` makes one chain, with a delivery for each channel. With `routing: all`, each channel gets a
chain of its own. `lifecycle`, `attempts` and `receipts` change a chain's statuses, and `schedule` changes its times.
"""

from typing import NamedTuple

from pydantic import Field

from tidings.rules import ids
from tidings.rules.delivery import ARRIVED, LEFT, Delivery, Entry, Interaction
from tidings.rules.events import Event
from tidings.rules.follow_ups import Following, Planned
from tidings.rules.record import Key, Part, Record
from tidings.rules.recurrence import Occurrence
from tidings.rules.steps import Step
from tidings.rules.subject import Subject
from tidings.rules.vocabulary import Lane, Reason, Status, StoredReason

INCIDENTS = (Reason.EXHAUSTED, Reason.POISON, Reason.TIMED_OUT)
"""The failures that need an operator."""


class Lease(NamedTuple):
    """A sender's exclusive right to call the provider."""

    token: str
    until: float


class DeadTicket(NamedTuple):
    """The one queue message that stands for a chain in the DLQ."""

    mark: str
    message_id: str


class LocalTime(Part):
    """A time on the user's own clock, which moves if their zone does."""

    text: str
    zone: str
    offset: float = 0
    """Seconds after that time, which is how a broadcast is spread."""
    expires_at: float | None = None
    """The expiry that the request gave, which does not move."""


class Schedule(Part):
    """When a chain is next looked at, and by whom. Only `rules/schedule.py` writes these fields."""

    lane: Lane
    look_at: float | None = None
    """When a sender should next have it."""
    wake_at: float | None = None
    """When the scheduler steps in. This is `look_at`, or a later time if a queue message is already on its way."""
    awaits_visit: bool = False
    """It has no row in the due index, or has ended and still owes its counts. Only a new chain ever gains this."""
    generation: int = 0
    """Counts its waits. A sender acts only on a queue message of the current generation."""
    releases: int = 0
    """How often the scheduler has released it since a sender last made progress. Too many mean poison."""
    lease: Lease | None = None
    parked_for: str | None = None
    """Names the providers that it waits for, all of which are down."""
    turns: int = 0
    """How many more times it may ask its user's limit ahead of newcomers, because it has already waited."""
    free_at: float | None = None
    """When nothing but limits and providers first stood in its way. The timeout counts from here."""
    expires_at: float | None = None
    lapses_at: float | None = None
    """When a promotion that has been free to go becomes stale."""
    local_time: LocalTime | None = None
    """Set while it waits for a time that was given on the user's clock."""
    ended_at: float | None = None
    dead_ticket: DeadTicket | None = None

    has_new_wait: bool = Field(False, exclude=True)
    """A wait has begun, and `decide` has not yet seen it. This is not stored."""
    step: Step | None = Field(None, exclude=True)
    """What must follow the write. This is not stored."""


class Collection(Part):
    """The part of a chain that only a digest has."""

    group: str = ""
    """A hash of what its items have in common."""
    timing: str | None = None
    """The timing that set its time, if its type lets users choose one."""
    pile: str | None = None
    """The chain under whose id its entries are listed, if it carries on from an earlier digest."""
    members: list[str] | None = None
    """The chains that it carries, by id without the recipient. It is None until the digest closes."""


class Chain(Record):
    id: str
    created_at: float
    subject: Subject
    deliveries: list[Delivery]
    cursor: int = 0
    """The position of the current delivery."""
    schedule: Schedule
    parts: int | None = 1
    """How many chains its notification has, numbered from 0. It is None after a resend, when only a query can tell."""

    fingerprint: str | None = None
    """A hash of the request, which tells a repeat from another body under the same key."""
    event: str | None = None
    """A hash of the bus event that asked for it, unless that event is its idempotency key."""
    is_counted: bool = False
    """Whether its deliveries count in its broadcast's progress. A resend's do not."""
    sequence: str | None = None
    escalate_after: int | None = None
    read: bool = False
    told_read: bool = False
    """Whether a status event has said that it was read."""
    stop: StoredReason | None = None
    """Why it was canceled. This is kept, since a sender may have it in hand, or a replay or bounce may reopen it."""
    discarded: bool = False
    digest_id: str | None = None
    """The notification id of the digest that it waits for, or went in."""
    collection: Collection | None = None
    follow_ups: list[Planned] = Field(default_factory=list)
    """Its steps, and the steps that follow those."""
    following: Following | None = None
    occurrence: Occurrence | None = None

    events: list[Event] = Field(default_factory=list, exclude=True)
    """The changes since it was read. These are not stored."""
    expects_receipt: bool = Field(False, exclude=True)
    """It has just been sent, and its provider will soon say how that went. This is not stored."""
    hints: tuple[Key, ...] = Field((), exclude=True)
    """What its sender will probably need to read. These go in its queue message, and are not stored."""

    @property
    def notification_id(self) -> str:
        return ids.notification_of(self.id)

    @property
    def recipient(self) -> str:
        return ids.recipient_of(self.id)

    @property
    def is_resend(self) -> bool:
        return ids.is_resend(self.id)

    @property
    def current(self) -> Delivery:
        """Returns the current delivery. A fact has none, so it returns one that has ended."""
        return self.deliveries[self.cursor] if self.deliveries else Delivery(channel="", status=Status.SUPPRESSED)

    @property
    def open_deliveries(self) -> list[Delivery]:
        return [delivery for delivery in self.deliveries if delivery.status.is_open]

    @property
    def failed_deliveries(self) -> list[Delivery]:
        return [delivery for delivery in self.deliveries if delivery.status is Status.FAILED]

    @property
    def is_open(self) -> bool:
        return bool(self.open_deliveries)

    @property
    def has_untried_fallback(self) -> bool:
        return any(other.reason is Reason.FALLBACK for other in self.deliveries if other is not self.current)

    @property
    def has_arrived(self) -> bool:
        return any(delivery.status in ARRIVED for delivery in self.deliveries)

    @property
    def has_left(self) -> bool:
        """Returns whether a provider took it, even if it then bounced."""
        return any(delivery.status in LEFT or delivery.reached_a_device for delivery in self.deliveries)

    @property
    def may_have_arrived(self) -> bool:
        return any(delivery.may_have_arrived for delivery in self.deliveries)

    @property
    def spared_deliveries(self) -> list[Delivery]:
        """Returns the deliveries that were not needed, and that a bounce would bring back."""
        return [each for each in self.deliveries if each.reason is Reason.NOT_NEEDED and not each.was_resent]

    @property
    def is_dead_letter(self) -> bool:
        """Returns whether it failed and can be replayed.

        A secret that was wiped when it left on another channel cannot.
        """
        is_over = self.has_arrived or self.discarded or (self.subject.is_wiped and self.has_left)
        return bool(self.failed_deliveries) and not (self.is_open or is_over)

    @property
    def needs_operator(self) -> bool:
        """Returns whether it belongs in the DLQ.

        One that a bounce or a cancel ended does not, even if a channel failed.
        """
        if any(delivery.status in (Status.BOUNCED, Status.CANCELED) for delivery in self.deliveries):
            return False
        return self.is_dead_letter and any(delivery.reason in INCIDENTS for delivery in self.failed_deliveries)

    @property
    def minds_reading(self) -> bool:
        """Returns whether an escalation or a step may depend on its being read."""
        return bool(self.escalate_after or self.follow_ups)

    @property
    def waits_for_digest(self) -> bool:
        return self.current.status is Status.HELD and self.current.reason is Reason.DIGEST and not self.collection

    @property
    def awaits_chosen_time(self) -> bool:
        """Returns whether it is a digest that waits for a time which its user may choose."""
        is_held = self.current.status is Status.HELD and self.current.reason is Reason.DIGEST
        return is_held and self.collection is not None and self.collection.timing is not None

    def mark(
        self, delivery: Delivery, status: Status, reason: Reason | None, now: float, detail: str | None = None
    ) -> None:
        """Changes a delivery's status, and notes the change in its history and as an event."""
        self.events.append(self._event(delivery, status, reason, now))
        delivery.status, delivery.reason = status, reason
        delivery.note(Entry(now, status, reason, detail))

    def tell(self, delivery: Delivery, interaction: Interaction) -> None:
        """Notes what a reader did as an event."""
        event = self._event(delivery, delivery.status, None, interaction.at)
        self.events.append(event._replace(interaction=interaction))

    def _event(self, delivery: Delivery, status: Status, reason: Reason | None, now: float) -> Event:
        names = (self.notification_id, self.subject, delivery.channel, delivery.provider)
        return Event(*names, delivery.status, status, reason, now - self.created_at, self.is_counted)
