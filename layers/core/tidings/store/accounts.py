"""Keeps the quotas that a provider's account reports. One function asks now and then, and the others read them."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tidings import clock
from tidings.rules.limits import Account
from tidings.rules.values import MINUTE
from tidings.store import layout
from tidings.store.cache import Cache
from tidings.store.table import PASSING_TROUBLE, Table
from tidings.telemetry import best_effort

if TYPE_CHECKING:
    from tidings.providers.base import Provider

_CACHE_SECONDS = 10


class Accounts:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._was_full_at: dict[tuple[str, str], float] = {}
        self._known = Cache(_CACHE_SECONDS, self._load)

    def of(self, provider: "Provider") -> Account:
        return self._known.get(provider)

    def refresh(self, providers: Iterable["Provider"]) -> None:
        """Asks each account whose quotas are needed and have not been asked for lately."""
        for provider in providers:
            is_needed = provider.knows_quotas and not (provider.config.rate and provider.config.daily)
            if is_needed and self.of(provider).is_stale(clock.now()):
                with best_effort("Could not read an account's quotas", PASSING_TROUBLE, provider=provider.name):
                    self._ask(provider)
                self._known.clear()

    def _ask(self, provider: "Provider") -> None:
        """Asks an account for its quotas and stores them.

        SES answers only one such call a second, so a write chooses which of the running functions makes it.
        """
        account, is_our_turn = self._table.decide(self._load(provider), lambda fresh: fresh.take_turn(clock.now()))
        if is_our_turn:
            quotas = provider.account_quotas()
            self._table.decide(account, lambda fresh: fresh.take_answer(quotas))

    def _load(self, provider: "Provider") -> Account:
        return self._table.get_or_new(layout.account(provider.channel, provider.name), Account)

    def note_room(self, provider: "Provider", had_room: bool) -> None:
        name = (provider.channel, provider.name)
        self._was_full_at[name] = self._was_full_at.get(name, 0) if had_room else clock.now()

    def has_had_room(self, provider: "Provider") -> bool:
        """Returns whether this process has drawn on its quotas, and has not been refused in the last minute."""
        return self._was_full_at.get((provider.channel, provider.name), math.inf) + MINUTE <= clock.now()
