"""Decides which chains do without a row in the due index, and when they are visited instead.

Nearly every chain that goes straight to the standard lane ends within seconds, and its row would cost two writes. In a
busy minute it has none. One task, stored before the chain is, later finds that minute's chains in the activity index.
"""

from tidings.rules.chain import Chain
from tidings.rules.schedule import HORIZON, RECOVERY
from tidings.rules.steps import Enqueue
from tidings.rules.values import HOUR, MINUTE
from tidings.rules.vocabulary import Lane, Status

BUSY = 20
"""A visit is booked once a process has stored this many such chains in a minute. Fewer would not pay for it."""
AFTER = RECOVERY[Lane.STANDARD] - HORIZON - 30
"""A visit is due this long after its minute began, just before the scheduler could first recover any of its chains."""
LONGEST_LAG = HOUR
"""A row is taken to show in the activity index by this time."""


def minute_of(time: float) -> int:
    return int(time // MINUTE)


def suits(chain: Chain, now: float) -> bool:
    """Returns whether a chain that is about to be stored may be left to this minute's visit."""
    subject = chain.subject
    return (
        chain.revision is None
        and minute_of(chain.created_at) == minute_of(now)
        and chain.schedule.lane is Lane.STANDARD
        and isinstance(chain.schedule.step, Enqueue)
        and chain.current.status is Status.QUEUED
        and not (subject.broadcast_id or subject.is_selftest)
    )
