"""Books visits, and remembers the ones that this process knows to be stored."""

from threading import Lock

from tidings.rules import visits
from tidings.rules.task import Action, Task
from tidings.rules.values import MINUTE
from tidings.store import layout
from tidings.store.table import Conflict, Table
from tidings.telemetry import log_error


class Visits:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._booked: set[int] = set()
        self._minute = self._asked = 0
        self._lock = Lock()

    def take_on(self, now: float) -> bool:
        """Returns whether a visit will find a chain that is made now. A busy minute books its own and the next's."""
        if not self._table.shards.has_activity:
            return False
        minute = visits.minute_of(now)
        with self._lock:
            self._minute, self._asked = minute, self._asked + 1 if minute == self._minute else 1
            if self._asked == visits.BUSY:
                self._booked = {each for each in (minute, minute + 1) if each in self._booked or self._book(each, now)}
            return minute in self._booked

    def _book(self, minute: int, now: float) -> bool:
        [error] = self._table.commit_each([new_task(minute * MINUTE, (minute + 1) * MINUTE, now)])
        if error and not isinstance(error, Conflict):  # A conflict means that another process has booked it.
            log_error("Could not book a visit", error)
            return False
        return True


def new_task(since: float, until: float, now: float) -> Task:
    details = {"since": since, "until": until}
    return Task.new(layout.visit(since), Action.VISIT, now, details=details, due_at=since + visits.AFTER)
