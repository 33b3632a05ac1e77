"""The methods with which a deployment is run: dead letters, the catalog, keys, secrets and checks."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable
from typing import Any, Unpack

from tidings.client import operating_results as r
from tidings.client.connection import MOST_IN_A_PAGE, Connection
from tidings.client.encoding import path
from tidings.client.modes import call, listing
from tidings.client.options import (
    Data,
    DeadLetterFilter,
)


class OperatingMethods:
    _api: Connection

    @listing
    def list_dead_letters(self, **filters: Unpack[DeadLetterFilter]) -> AsyncIterator[r.DeadLetter]:
        if filters.get("ids") == []:  # An empty value would drop out of the query, and so match everything.
            return _nothing()
        return self._api.items(r.DeadLetter, path("dead-letters"), MOST_IN_A_PAGE, limit=200, **filters)

    @call
    async def count_dead_letters(self, **filters: Unpack[DeadLetterFilter]) -> int:
        if filters.get("ids") == []:
            return 0
        return sum([page["count"] async for page in self._api.pages(path("dead-letters", "count"), filters)])

    @call
    async def replay_dead_letters(
        self, *, all: bool = False, at_most: int | None = None, **filters: Unpack[DeadLetterFilter]
    ) -> r.Replayed:
        return r.Replayed(await self._change_dead_letters("replay", {"all": all, **filters}, at_most))

    @call
    async def discard_dead_letters(
        self, *, all: bool = False, at_most: int | None = None, **filters: Unpack[DeadLetterFilter]
    ) -> int:
        return (await self._change_dead_letters("discard", {"all": all, **filters}, at_most))["discarded"]

    async def _change_dead_letters(self, verb: str, selection: Data, at_most: int | None) -> dict[str, int]:
        """Follows `next` to the end, and sums the answers. `at_most` bounds all the requests together."""
        totals: Counter[str] = Counter()
        cursor = None
        while True:
            left = None if at_most is None else at_most - totals.total()
            body = {**selection, "at_most": left, "cursor": cursor}
            page = await self._api.call("POST", path("dead-letters", verb), body, repeatable=at_most is None)
            cursor = page.pop("next")
            totals.update(page)
            if not cursor:
                return dict(totals)

    @call
    async def push_catalog(self, catalog: Data, *, replaces: str | None = None, confirm: bool = False) -> r.Published:
        """Publishes a catalog. One that removes a type needs `confirm`. `replaces` comes from `diff_catalog`."""
        query = {"replaces": replaces, "confirm": "true" if confirm else None}
        return r.Published(await self._api.call("PUT", path("catalog"), catalog, query=query))

    @call
    async def diff_catalog(self, catalog: Data) -> r.CatalogDiff:
        """Returns what a push would change."""
        return r.CatalogDiff(await self._api.call("POST", path("catalog", "diff"), catalog))

    @listing
    def list_catalog_versions(self) -> AsyncIterator[r.CatalogVersion]:
        """Lists each push and rollback, newest first."""
        return self._api.items(r.CatalogVersion, path("catalog", "versions"))

    @call
    async def diff_catalog_version(self, version: str) -> r.CatalogDiff:
        """Returns what a rollback would change."""
        return r.CatalogDiff(await self._api.call("GET", path("catalog", "versions", version, "diff")))

    @call
    async def roll_back_catalog(
        self, version: str, *, replaces: str | None = None, confirm: bool = False
    ) -> r.Published:
        body = {"version": version, "replaces": replaces, "confirm": confirm}
        return r.Published(await self._api.call("POST", path("catalog", "rollback"), body))

    @call
    async def get_catalog(self) -> r.Catalog:
        return r.Catalog(await self._api.call("GET", path("catalog")))

    @call
    async def get_type(self, name: str, locale: str | None = None) -> r.NotificationType:
        return r.NotificationType(await self._api.call("GET", path("catalog", "types", name), query={"locale": locale}))

    @call
    async def create_key(self, name: str, scopes: Iterable[str], quota: str | None = None) -> r.CreatedKey:
        body = {"name": name, "scopes": [scopes] if isinstance(scopes, str) else list(scopes), "quota": quota}
        return r.CreatedKey(await self._api.call("POST", path("keys"), body, repeatable=False))

    @listing
    def list_keys(self) -> AsyncIterator[r.ApiKey]:
        return self._api.items(r.ApiKey, path("keys"))

    @call
    async def get_current_key(self) -> r.CurrentKey:
        return r.CurrentKey(await self._api.call("GET", path("keys", "current")))

    @call
    async def revoke_key(self, key_id: str) -> r.ApiKey:
        return r.ApiKey(await self._api.call("DELETE", path("keys", key_id)))

    @call
    async def put_secret(self, name: str, value: str) -> None:
        await self._api.call("PUT", path("secrets", name), {"value": value})

    @listing
    def list_secrets(self) -> AsyncIterator[r.Secret]:
        return self._api.items(r.Secret, path("secrets"))

    @call
    async def delete_secret(self, name: str) -> None:
        await self._api.call("DELETE", path("secrets", name))

    @call
    async def get_overview(self) -> r.Overview:
        return r.Overview(await self._api.call("GET", path("overview")))

    @call
    async def doctor(self) -> r.Diagnosis:
        return r.Diagnosis(await self._api.call("GET", path("doctor")))

    @call
    async def start_selftest(self, run_id: str) -> r.Selftest:
        """Makes the users for a run of `tidings selftest`, which calls this and `end_selftest` itself."""
        return r.Selftest(await self._api.call("PUT", path("selftests", run_id)))

    @call
    async def end_selftest(self, run_id: str) -> None:
        await self._api.call("DELETE", path("selftests", run_id))

    @call
    async def health(self) -> str:
        return str((await self._api.call("GET", "/health"))["status"])


async def _nothing() -> AsyncIterator[Any]:
    for each in list[Any]():
        yield each
