"""Builds the `Service`, which holds the adapters that the use cases share."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from tidings import aws
from tidings.channels import CHANNELS
from tidings.config import Config
from tidings.rules.policy import ProviderConfig, Settings
from tidings.store.accounts import Accounts
from tidings.store.bucket import Bucket
from tidings.store.catalogs import Catalogs
from tidings.store.keys import Keys
from tidings.store.queues import Queues
from tidings.store.table import Table
from tidings.store.tallies import Tallies
from tidings.store.transcripts import Transcripts
from tidings.store.vault import Vault
from tidings.store.visits import Visits
from tidings.telemetry import Metrics

if TYPE_CHECKING:  # Intake uses no provider, so they are imported on first use.
    from tidings.providers.base import Environment, Provider


class Service:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.table = Table(config)
        self.bucket = Bucket(config)
        self.queues = Queues(config)
        self.keys = Keys(self.table)
        self.catalogs = Catalogs(self.table)
        self.accounts = Accounts(self.table)
        self.tallies = Tallies(self.table)
        self.transcripts = Transcripts(self.table)
        self.visits = Visits(self.table)
        self.vault = Vault(config)
        self.metrics = Metrics(config.stack)
        self.providers: Callable[[str, Settings], list[Provider]] = self.configured_providers
        self._providers: dict[tuple[str, str], Provider] = {}

    @cached_property
    def environment(self) -> "Environment":
        from tidings.providers.base import Environment
        from tidings.store import inbox

        return Environment(
            secret=self.vault.get,
            aws_sender=aws.sender,
            store_in_inbox=partial(inbox.add, self.table),
            public_url=self.config.public_url,
            configuration_set=self.config.configuration_set,
        )

    def configured_providers(self, channel: str, settings: Settings) -> list["Provider"]:
        """Returns a channel's providers in failover order.

        Each is kept, with its connections, until its settings change.
        """
        from tidings.providers import PROVIDERS, provider_class

        default, configs = CHANNELS[channel].default_provider, settings.providers.get(channel) or []
        # Listing Slack's bot, which has a platform of its own, must not cut off the users who have webhooks.
        if default and all(config.kind in PROVIDERS and provider_class(config.kind).platform for config in configs):
            configs = [*configs, ProviderConfig(name="built-in" if configs else default, kind=default)]
        # A later release may have stored a kind of provider that this one lacks.
        return [self._provider(channel, config) for config in configs if config.kind in PROVIDERS]

    def _provider(self, channel: str, config: ProviderConfig) -> "Provider":
        from tidings.providers import provider_class

        identity = (channel, config.model_dump_json())
        if identity not in self._providers:
            self._providers[identity] = provider_class(config.kind)(channel, config, self.environment)
        return self._providers[identity]


@cache
def service() -> Service:
    return Service(Config.from_environment(os.environ))


@contextmanager
def invocation() -> Iterator[Service]:
    """Gives a handler the service, and writes its metrics before Lambda freezes the process."""
    current = service()
    try:
        yield current
    finally:
        current.metrics.flush()
