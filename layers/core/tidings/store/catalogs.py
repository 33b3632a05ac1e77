"""Stores and reads published catalogs. A version never changes, and a function reads only the types that it meets."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from pydantic import ValidationError

from tidings import clock
from tidings.rules import ids
from tidings.rules.edition import Edition, Publication, RetiredType, StoredType
from tidings.rules.errors import Invalid
from tidings.rules.follow_ups import MAX_STOPPED_TYPES
from tidings.rules.policy import Catalog, NotificationType
from tidings.rules.shards import Shards
from tidings.rules.task import Task
from tidings.rules.values import MINUTE
from tidings.rules.vocabulary import Category
from tidings.store import layout, lines, queries, rechecks
from tidings.store.cache import Cache
from tidings.store.catalog_history import CatalogHistory
from tidings.store.rows import UnknownFormat
from tidings.store.table import Conflict, Table, races

CACHE_SECONDS = 5
"""How long a running function may go on with the previous version."""
_CURRENT = layout.CURRENT
_SHARED = ("environment", "settings", "layout", "files")
"""The fields that an edition has in common with its catalog."""


class Catalogs:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.history = CatalogHistory(table)
        self._current = Cache(CACHE_SECONDS, self._load_current)
        self._edition = lru_cache(16)(self._load_edition)
        self.type = lru_cache(2000)(self._load_type)
        self.find_type = lru_cache(2000)(self._find_type)
        self.types = lru_cache(1)(self._load_types)

    def current(self) -> Edition:
        """Returns the current edition, which is empty until something is published."""
        edition = self._current.get(_CURRENT)
        if not edition.version:
            self._current.clear()
        return edition

    def current_since(self, version: str, accepted_at: float) -> Edition:
        """Returns the current edition, and never one that is older than the version which accepted a message."""
        if self.current().version != version and clock.now() < accepted_at + CACHE_SECONDS:
            self._current.clear()
        return self.current()

    def edition(self, version: str) -> Edition:
        current = self.current()
        return current if current.version == version else self._edition(version)

    def current_type(self, name: str) -> tuple[Edition, NotificationType]:
        try:
            edition = self.current()
            return edition, self.type(edition.version, name)
        except Invalid:
            self._current.clear()  # It may have been pushed a moment ago.
            edition = self.current()
            return edition, self.type(edition.version, name)

    def publish(self, catalog: Catalog) -> str:
        """Makes a catalog current, whatever it replaces, and returns its version."""
        version = version_of(catalog)
        for _ in races():
            with suppress(Conflict):
                self.replace(self.to_replace(), catalog, version)
                break
        return version

    def replace(
        self, before: Edition, catalog: Catalog, version: str, by: str | None = None, is_rollback: bool = False
    ) -> None:
        """Makes a version current last, so no function ever sees half of it. Raises Conflict unless `before` still is.

        A rollback's version is stored already. No version is ever deleted, since waiting work may be worded by any.
        """
        shared = {name: getattr(catalog, name) for name in _SHARED} | {"version": version}
        edition = Edition(key=layout.edition(version), **shared)
        if not is_rollback:
            types = catalog.types.items()
            self._table.put_all(StoredType(key=layout.notification_type(version, n), definition=k) for n, k in types)
            self._table.put_all([edition])  # A version that has its edition is whole.
        if not before.version:  # Nothing has been accepted yet, so no earlier release has left rows in any shard.
            lines.change(self._table, lambda shards: shards.complete((), clock.now()))
        retired = [
            RetiredType(key=layout.retired_type(n)) for n in self._names(before.version) if n not in catalog.types
        ]
        self._table.put_all([*retired, *_rechecks(before, edition)])
        self.history.note_older(before)

        after = before.model_copy(update=shared)
        after.stops, after.salt = _stops(before, catalog), before.salt or secrets.token_hex(16)
        listed = []
        if version != before.version:
            after.number, after.published_at = before.number + 1, clock.now()
            listed.append(
                Publication(
                    key=layout.publication(after.number),
                    version=version,
                    types=len(catalog.types),
                    environment=catalog.environment,
                    published_at=after.published_at,
                    published_by=by,
                    is_rollback=is_rollback,
                )
            )
        self._table.commit(after, *listed)
        self._current.clear()

    def stored(self, version: str) -> Catalog | None:
        """Returns a version whole. Raises ValidationError or UnknownFormat if this release cannot read it."""
        edition = self._table.get(layout.edition(version), Edition) if version != _CURRENT else None
        return _whole(edition, self._load_types(version)) if edition else None

    def to_compare(self, edition: Edition) -> Catalog:
        """Returns an edition whole. A type that cannot be read is given as an empty one, so that a push can mend it."""
        prefix, types = layout.notification_type(edition.version), {}
        for row in queries.starting_with(self._table, prefix).rows():
            name = row.key.name.removeprefix(prefix.name)
            try:
                types[name] = row.read(StoredType).definition
            except (ValidationError, UnknownFormat):
                types[name] = NotificationType(category=Category.TRANSACTIONAL)
        return _whole(edition, types)

    def has_retired(self, name: str) -> bool:
        """Returns whether an earlier version had a type of this name, and a push removed it."""
        return bool(self._table.fetch([layout.retired_type(name)]))

    def _names(self, version: str) -> list[str]:
        prefix = layout.notification_type(version)
        return [row.key.name.removeprefix(prefix.name) for row in queries.starting_with(self._table, prefix).rows()]

    def to_replace(self) -> Edition:
        """Returns the current edition, without its settings if they cannot be read, so that a push can mend them."""
        key = layout.edition(_CURRENT)
        found = self._table.fetch([key])
        try:
            return found.read_or_new(key, Edition)
        except ValidationError:
            return found[key].without("settings").read(Edition)

    def _load_current(self, version: str) -> Edition:
        """Also reads the spread lines, which every writer of chains should know, at no extra round trip."""
        found = self._table.fetch([layout.edition(version), layout.shards()])
        self._table.shards = found.read_or_new(layout.shards(), Shards)
        return found.read_or_new(layout.edition(version), Edition)

    def _load_edition(self, version: str) -> Edition:
        return self._table.get_or_new(layout.edition(version), Edition)

    def _load_type(self, version: str, name: str) -> NotificationType:
        if not version:
            raise Invalid("unknown_type", f"No catalog has been pushed yet, so there is no type {name}.", "type")
        stored = self._table.get(layout.notification_type(version, name), StoredType)
        if stored is None:
            raise Invalid("unknown_type", f"The catalog has no type {name}.", "type")
        return stored.definition

    def _find_type(self, version: str, name: str) -> NotificationType | None:
        try:
            return self.type(version, name)
        except Invalid:
            return None

    def _load_types(self, version: str) -> Mapping[str, NotificationType]:
        prefix = layout.notification_type(version)
        rows = queries.starting_with(self._table, prefix).rows()
        return {row.key.name.removeprefix(prefix.name): row.read(StoredType).definition for row in rows}


def version_of(catalog: Catalog) -> str:
    return ids.hash_of(catalog.model_dump(mode="json"), length=10)


def _whole(edition: Edition, types: Mapping[str, NotificationType]) -> Catalog:
    return Catalog.model_construct(types=dict(types), **{name: getattr(edition, name) for name in _SHARED})


def _stops(before: Edition, catalog: Catalog) -> dict[str, list[str]]:
    """Returns the catalog's stops. Those of a type that has lost its `then` are kept, as its steps may still wait."""
    stops, starters = catalog.stops(), {name for name, definition in catalog.types.items() if definition.then}
    for stopper, names in before.stops.items():
        if stopper in catalog.types and (retired := [name for name in names if name not in starters]):
            stops[stopper] = [*stops.get(stopper, ()), *retired[:MAX_STOPPED_TYPES]]
    return stops


def _rechecks(before: Edition, after: Edition) -> list[Task]:
    """Returns a task to move every hold, if a push changes the default zone or quiet hours."""
    old, new = ((each.settings.default_timezone, each.settings.default_quiet_hours) for each in (before, after))
    if not before.version or old == new:
        return []
    # By the time that it is due, every function has the new version.
    return [rechecks.new(after.key.partition, wait=2 * MINUTE)]
