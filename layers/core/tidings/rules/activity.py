"""Decides how a chain is listed in the activity, and which filters it meets.

The index holds each chain's `marks`: a short hash of each thing by which it can be found. DynamoDB filters on those,
and only the chains that pass are read. A mark that changes costs a write, so the statuses that most deliveries pass
through have none, and are found by reading.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from tidings.rules import ids
from tidings.rules.chain import Chain
from tidings.rules.delivery import ARRIVED, Delivery
from tidings.rules.vocabulary import Lane, Status

PLACE = r"^[0-9a-f]{12}[2-7a-z]{6}$"
_ADDRESS_FIELDS = ("email", "phone")
_ADDRESSED = ("email", "sms", "whatsapp")


@dataclass(frozen=True)
class Filter:
    since: float = 0
    until: float = 10**11
    type: str | None = None
    tenant: str | None = None
    channel: str | None = None
    status: Status | None = None
    tag: str | None = None
    address: str | None = None
    """An email address or a phone number, normalised."""

    @property
    def marks(self) -> list[str]:
        """Returns the marks that every matching chain must have."""
        status = self.status if self.status and _is_marked(self.status) else None
        address = self.address and self.address.lower()
        named = {"type": self.type, "tenant": self.tenant, "channel": self.channel, "tag": self.tag}
        return [_mark(name, value) for name, value in (named | {"status": status, "address": address}).items() if value]

    @property
    def marks_to_visit(self) -> list[str]:
        """Returns the marks of the matching chains that may await a visit."""
        return [*self.marks, _mark("single", Lane.STANDARD)]

    def matches(self, chain: Chain) -> bool:
        """Returns whether the chain matches. The channel, the status and the address must all be one delivery's."""
        subject = chain.subject
        return (
            self.since <= chain.created_at < self.until
            and self.type in (None, subject.type)
            and self.tenant in (None, subject.tenant)
            and self.tag in (None, *subject.tags)
            and any(
                self.channel in (None, delivery.channel)
                and (self.status is None or (bool(chain.deliveries) and self.status is delivery.status))
                and (self.address is None or self.address.lower() in _addresses(chain, delivery))
                for delivery in _deliveries(chain)
            )
        )


def place(chain: Chain) -> str:
    """Returns a text that sorts by time. The chains that were made together for one notification share it."""
    return place_at(chain.created_at) + _tie_breaker(chain.notification_id)


def place_at(time: float) -> str:
    """Returns a text that sorts before the places of this millisecond, and after all earlier ones."""
    return f"{round(time * 1000):012x}"


def marks(chain: Chain) -> str:
    return "".join(sorted({_mark(name, value) for name, value in _findable_by(chain) if value}))


def _findable_by(chain: Chain) -> Iterator[tuple[str, str | None]]:
    subject = chain.subject
    yield from (("type", subject.type), ("tenant", subject.tenant), *(("tag", tag) for tag in subject.tags))
    # It outlasts the wait for a visit, since taking it away would cost a write.
    if chain.schedule.awaits_visit or (chain.schedule.lane is Lane.STANDARD and not subject.broadcast_id):
        yield "single", Lane.STANDARD
    for delivery in chain.deliveries:
        yield "channel", delivery.channel
        yield "status", delivery.status if _is_marked(delivery.status) else None
        if subject.broadcast_id and delivery.status is Status.HELD:  # Canceling its broadcast does not write to it.
            yield "status", Status.CANCELED
        if delivery.status is Status.DIGESTED:  # It shares its digest's fate, which does not write to it either.
            yield from (("status", status) for status in Status if _is_marked(status))
    yield from (("address", address) for delivery in _deliveries(chain) for address in _addresses(chain, delivery))


def _deliveries(chain: Chain) -> list[Delivery]:
    """Returns the chain's deliveries. A fact has none, so one on no channel stands in for them."""
    return chain.deliveries or [chain.current]


def _addresses(chain: Chain, delivery: Delivery) -> list[str]:
    """Returns where the delivery went, and the addresses that came with the request."""
    inline = chain.subject.inline.addresses if chain.subject.inline else {}
    known = [delivery.to if delivery.channel in _ADDRESSED else None, *map(inline.get, _ADDRESS_FIELDS)]
    copies = chain.subject.copies if delivery.channel == "email" else []
    return [address.lower() for address in (*known, *copies) if address]


def _is_marked(status: Status) -> bool:
    return not (status.is_open or status in ARRIVED)


@lru_cache(1000)
def _tie_breaker(notification_id: str) -> str:
    return ids.hash_of(notification_id, length=6)


@lru_cache(1000)
def _mark(name: str, value: str) -> str:
    return ids.hash_of(name, value, length=4)
