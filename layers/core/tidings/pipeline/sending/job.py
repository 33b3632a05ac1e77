"""Defines a job, which is one queue message and its chain in a sender's hands."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tidings.channels.base import Content
from tidings.parallel import raising
from tidings.pipeline.chains.case import Case
from tidings.pipeline.chains.commit import Write, commit_each
from tidings.pipeline.sending.closing import Contents
from tidings.pipeline.sending.copies import Copies
from tidings.pipeline.service import Service
from tidings.rules.chain import Chain
from tidings.rules.limits import Bucket, Taking
from tidings.rules.record import Record
from tidings.rules.schedule import InHand
from tidings.rules.steps import DeadLetter, Hide
from tidings.store.queues import Ticket
from tidings.store.rows import Found
from tidings.store.transcripts import Packed


class Token(NamedTuple):
    """One send's worth of a user's limit."""

    bucket: Bucket
    taking: Taking


@dataclass(eq=False)
class Job:
    service: Service
    channel: str
    ticket: Ticket
    chain: Chain
    found: Found
    """All that its batch has read."""
    case: Case = field(init=False)
    content: Content = field(default_factory=dict)
    transcript: Packed | None = None
    copies: Copies = field(default_factory=Copies)
    back_at: float | None = None
    """When the queue message should come back. With None, it is deleted."""
    token: Token | None = None
    """This is given back unless a message leaves."""
    contents: Contents | None = None
    """What a digest has gathered."""
    displaced: str | None = None
    """The id of a security chain that was waiting for a token until this newer one came."""
    needs_dead_ticket: bool = False
    to_enqueue: list[Chain] = field(default_factory=list)

    def save(self, chain: Chain, *companions: Record) -> None:
        """Stores the chain, and notes what its next step means for the queue message. Raises Conflict."""
        write = self.write(chain, *companions)
        raising(*commit_each(self.service, [write]))
        self.note_stored(write)

    def write(self, chain: Chain, *companions: Record) -> Write:
        return Write(self.service, chain, *companions, in_hand=InHand(self.channel, self.ticket.has_receives_left))

    def note_stored(self, write: Write) -> None:
        chain = self.chain = write.chains[0]
        self.to_enqueue += write.chains
        step = chain.schedule.step
        self.back_at = step.until if isinstance(step, Hide) else None
        self.needs_dead_ticket = isinstance(step, DeadLetter)

    def save_case(self) -> None:
        self.save(self.chain, *self.case.companions)
