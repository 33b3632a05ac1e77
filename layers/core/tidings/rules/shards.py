"""Decides how many partitions of the due index each line uses.

A quiet line has one, so an idle scheduler asks one question about it. A crowded line is spread over all the shards for
a while. That is stored before any writer acts on it, and forgotten only once the extra shards are empty, so no row is
ever where the scheduler does not look. A writer that has not heard of a spread uses the first shard, which is safe.
"""

from collections.abc import Iterable

from pydantic import Field

from tidings.rules.record import Part, Record
from tidings.rules.values import HOUR, MINUTE

SHARDS = 64
"""Release 0.1.0 could be set to use up to this many, so it may never be lowered."""
CROWD = 200
"""A line with this many rows is spread. A lane that sends 500 a second has about as many in flight."""
SPREAD_FOR = 15 * MINUTE
UPGRADE_TIME = HOUR
"""For this long after an upgrade, a function of release 0.1.0 may still be writing to any shard."""
_SETTLES_IN = 10 * MINUTE
"""After this long, a write that was under way has ended and shows in the index."""


class Spread(Part):
    until: float
    """Writers use every shard until this time. Afterwards the extra shards only lose rows."""
    first_wake: float = 0
    """No row in the extra shards is due before this time."""
    seemed_empty: bool = False


class Shards(Record):
    spreads: dict[str, Spread] = Field(default_factory=dict)
    is_complete: bool = False
    """Whether `spreads` has every line with rows in its extra shards. Release 0.1.0 kept no such list."""
    has_activity: bool = False
    """Whether the activity index has been built. Until then, every open chain has a row in the due index."""

    def to_write(self, line: str, now: float) -> int:
        return SHARDS if line in self.spreads and now < self.spreads[line].until else 1

    def to_read(self, line: str, until: float) -> int:
        """Returns how many shards may hold a row that is due by this time."""
        is_spread = line in self.spreads and self.spreads[line].first_wake <= until
        return SHARDS if is_spread or not self.is_complete else 1

    def stays_spread(self, line: str, now: float) -> bool:
        return self.to_write(line, now + SPREAD_FOR / 3) > 1

    def spread(self, lines: Iterable[str], now: float, lasting: float = SPREAD_FOR) -> None:
        self.spreads |= {line: Spread(until=now + lasting) for line in lines if not self.stays_spread(line, now)}

    def complete(self, old_lines: Iterable[str], now: float) -> None:
        """Takes the lines in which release 0.1.0 may have left rows, and treats them as spread."""
        if not self.is_complete:
            self.spreads |= {line: Spread(until=now + UPGRADE_TIME) for line in old_lines}
            self.is_complete = True

    def note_activity(self, is_built: bool) -> None:
        self.has_activity = is_built

    def has_settled(self, line: str, now: float) -> bool:
        return line in self.spreads and now > self.spreads[line].until + _SETTLES_IN

    def note_first_wake(self, line: str, wake: float | None, now: float) -> None:
        """Takes the earliest time in a settled line's extra shards. An index can lag, so it must be empty twice."""
        if not self.has_settled(line, now):
            return
        spread = self.spreads[line]
        if wake is not None:
            spread.first_wake, spread.seemed_empty = wake, False
        elif not spread.seemed_empty:
            spread.first_wake, spread.seemed_empty = now + _SETTLES_IN, True
        elif now >= spread.first_wake:
            del self.spreads[line]
