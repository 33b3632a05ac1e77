"""Shows the table as it will be once some records are stored, so that several steps can share one write."""

from collections.abc import Iterable

from tidings import clock
from tidings.rules.record import Key, Record
from tidings.store.rows import Found, Row, to_item
from tidings.store.table import Table

_BESIDE_THE_TEXT = 4000
"""The most bytes that a record's keys and other attributes take."""


class Overlay(Table):
    """Fetches each key once. An unstored record keeps the revision that was read, so a later version can replace it."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.config)
        self.unstored: dict[Key, Record] = {}
        self._table = table
        self._known: dict[Key, Row | Record | None] = {}

    def fetch(self, keys: Iterable[Key], is_consistent: bool = True) -> Found:
        keys, now = list(keys), clock.now()
        if missing := [key for key in keys if key not in self._known]:
            self._known |= dict.fromkeys(missing) | self._table.fetch(missing)
        rows = (self._as_row(known) for key in keys if (known := self._known[key]))
        return Found((row.key, row) for row in rows if row.is_live(now))

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            self.unstored[record.key] = self._known[record.key] = record

    def note_stored(self) -> None:
        self.unstored = {}

    def forget(self) -> None:
        """Drops all that was read or added, as after a write that it knows nothing of."""
        self.unstored, self._known = {}, {}

    def _as_row(self, known: Row | Record) -> Row:
        return known if isinstance(known, Row) else Row(to_item(known, known.revision or "", self.config))


def weight_of(records: Iterable[Record]) -> int:
    """Returns at least the bytes that these records take in a transaction, without making their items."""
    return sum(len(record.model_dump_json(exclude_defaults=True).encode()) + _BESIDE_THE_TEXT for record in records)
