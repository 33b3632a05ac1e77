"""Defines the results and receipts into which every provider's answers are translated."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from tidings.rules.vocabulary import Block, Outcome


class RefusedCopy(NamedTuple):
    """An address in an email's `cc` or `bcc` that a provider would not take."""

    address: str
    error: str | None
    block: Block | None = None


@dataclass(frozen=True)
class Result:
    """The answer to one attempt."""

    outcome: Outcome
    message_id: str | None = None
    error: str | None = None
    """A status and the provider's error code, with our own words. Never its prose, which may quote the message."""
    retry_after: float | None = None
    """The provider asks for a wait of this many seconds."""
    block: Block | None = None
    """Set on a permanent failure only when the address is to blame."""
    blames_sender: bool = False
    """Set on `misconfigured` when the provider refused only this message's `from`, and would take other mail."""
    blames_recipient: bool = False
    """Set on `transient` when only this device or mailbox must wait, and the provider would take other messages."""
    is_throttled: bool = False
    """Set on `transient` for a rate limit that opens no breaker. The wait then costs the delivery no attempt."""
    refused_copies: tuple[RefusedCopy, ...] = ()
    poll_after: float | None = None
    """Set on a push whose receipt the provider must be asked for, after this many seconds."""
    expects_receipt: bool = False
    """Set on `ok` if a receipt nearly always follows within seconds. The send may then be counted together with it."""


@dataclass(frozen=True)
class AccountQuotas:
    """What a provider says that its account may send. None means that there is no such limit."""

    per_second: int | None = None
    per_day: int | None = None


class News(StrEnum):
    SENT = "sent"
    DELIVERED = "delivered"
    READ = "read"
    HARD_BOUNCE = "hard_bounce"
    """It did not arrive, and the address is to blame."""
    SOFT_BOUNCE = "soft_bounce"
    """It did not arrive and the provider has given up, but the address may work another time."""
    BOUNCE_OR_REPLY = "bounce_or_reply"
    """A soft bounce that an out-of-office reply would also cause. It is ignored if the message was delivered."""
    UNREACHABLE = "unreachable"
    """A soft bounce that may mean that the address is dead. The address is suppressed only if this repeats."""
    MISCONFIGURED = "misconfigured"
    """It did not arrive because of the account's set-up. This rings the provider alarm."""
    COMPLAINT = "complaint"
    COMPLAINED_BEFORE = "complained_before"
    """The provider dropped it because the address is on the provider's own complaint or unsubscribe list."""
    UNSUBSCRIBED = "unsubscribed"
    """The recipient left promotions through the provider's own link. Such a receipt has no reference."""
    STOP = "stop"
    """The recipient opted out. If the receipt has a reference, that message did not arrive either."""
    START = "start"


@dataclass(frozen=True)
class Receipt:
    """What a provider says later. It may come early, twice or out of order."""

    news: News
    channel: str
    reference: str | None = None
    address: str | None = None
    """As the provider spells it, without any prefix of its own."""
    message_id: str | None = None
    error: str | None = None
