"""Defines an order: one notification for one recipient, with its names resolved, from a request or a broadcast."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tidings.pipeline.context import Context
from tidings.pipeline.files.incoming import Incoming
from tidings.pipeline.intake.repeats import Identity
from tidings.rules import ids
from tidings.rules.recurrence import Occurrence
from tidings.rules.subject import Subject
from tidings.rules.vocabulary import Lane


class Order(NamedTuple):
    id: str
    context: Context
    subject: Subject
    """It does not hold the data yet, because the plan chooses where that is stored."""
    data: dict[str, Any]
    lane: Lane
    due_at: Callable[[str, float], float]
    """Gives the time to send, from the user's zone and the time now."""
    local_time: str | None
    """It is set if the time to send was given on the user's clock."""
    expires_at: float | None
    channels: list[str] | None
    identity: Identity | None = None
    """A broadcast's orders have none, since their ids alone tell a repeat."""
    files: Incoming | None = None
    """The files that must be stored before it is. A broadcast has stored its own."""
    offset: float = 0
    """How much of `due_at` comes from a broadcast's spread."""
    occurrence: Occurrence | None = None

    @property
    def recipient(self) -> str:
        return ids.recipient_of(self.id)
