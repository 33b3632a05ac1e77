"""Defines what is stored about an address, whoever uses it."""

from pydantic import Field

from tidings.rules.record import Record
from tidings.rules.values import DAY
from tidings.rules.vocabulary import Block, Category, StoredBlock

MOST_HOLDERS = 10
"""A URL that more users share is a room or a server, and listing them all would make its record a hot key."""
MISSES_TO_BLOCK = 3
MISSES_COUNT_FOR = 30 * DAY


class Address(Record):
    """An email address, phone number, URL or device token. Its key holds only its hash."""

    channel: str = ""
    shown_as: str | None = None
    """The address as the suppression list shows it. Erasure removes this."""
    blocks: dict[StoredBlock, float] = Field(default_factory=dict)
    """Why it is on the suppression list, and since when."""
    updated_at: float = 0
    holders: list[str] | None = None
    """The recipients who have it, or None if nobody ever did. A device has one at most. No email or phone has any."""
    registered_at: float = 0
    """When an app last registered this device, if its platform reports a dead device long after the push."""
    misses: dict[str, float] = Field(default_factory=dict)
    """The messages that could not reach it since one last did, by reference, with their times."""

    def is_blocked(self, category: Category) -> bool:
        """Returns whether this category may not be sent here.

        A spam complaint stops all but security messages, and any other reason stops everything.
        """
        return bool(self.blocks.keys() - {Block.COMPLAINT} if category is Category.SECURITY else self.blocks)

    def lift(self, reason: Block | None) -> bool:
        """Removes one block, or with None all of them. Returns whether there was any to remove."""
        before = self.blocks
        self.blocks = {kept: at for kept, at in before.items() if reason and kept != reason}
        self.shown_as = self.shown_as if self.blocks else None
        self.misses = self.misses if Block.HARD_BOUNCE in self.blocks else {}
        return self.blocks != before

    def claim(self, recipient: str, alone: bool) -> bool:
        """Adds a holder, or with `alone` replaces them all. Returns whether that changed anything."""
        before = self.holders
        self.holders = [recipient] if alone else list(dict.fromkeys([*(before or ()), recipient]))[:MOST_HOLDERS]
        return self.holders != before

    def release(self, recipient: str) -> bool:
        if recipient not in (self.holders or ()):
            return False
        self.holders = [holder for holder in self.holders or () if holder != recipient]
        return True

    def note_miss(self, reference: str, now: float) -> bool:
        """Notes a message that could not reach it, and returns whether so many have failed that it seems dead."""
        self.misses = {other: at for other, at in self.misses.items() if at > now - MISSES_COUNT_FOR}
        if len(self.misses) < MISSES_TO_BLOCK:
            self.misses.setdefault(reference, now)
        return len(self.misses) >= MISSES_TO_BLOCK


def without_name(mailbox: str) -> str:
    """Returns the address in `Acme <hello@acme.example>`. A bare address is returned as it is."""
    return mailbox.rpartition("<")[2].rstrip(">")
