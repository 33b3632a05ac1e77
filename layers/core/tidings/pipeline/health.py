"""Tells which of a channel's providers are up, and for which senders."""

from typing import NamedTuple

from tidings.channels import CHANNELS
from tidings.channels.base import Content
from tidings.pipeline.service import Service
from tidings.providers.base import Provider
from tidings.rules import ids
from tidings.rules.address import without_name
from tidings.rules.breaker import Breaker, Circuit, SenderBreakers
from tidings.rules.record import Key
from tidings.store import layout
from tidings.store.rows import Found


class Way(NamedTuple):
    """What decides which providers can take a message: its device's platform, and the hash of its `from`."""

    platform: str = ""
    sender: str | None = None

    @classmethod
    def of(cls, channel: str, platform: str, content: Content) -> "Way":
        if not _has_senders(channel):
            return cls(platform)
        address = without_name(str(content.get("from", ""))).lower()
        return cls(platform, ids.hash_of(address, length=10))

    @property
    def name(self) -> str:
        """Names the line in which chains that wait for this way are parked."""
        return f"from-{self.sender}" if self.sender else self.platform


class Health:
    """A channel's breakers, as they were read."""

    def __init__(self, channel: str, providers: list[Provider], found: Found) -> None:
        self.channel, self.providers = channel, providers
        self.breakers = {provider: found.read_or_new(_breaker_key(provider), Breaker) for provider in providers}
        self.senders = found.read_or_new(layout.sender_breakers(channel), SenderBreakers)

    @staticmethod
    def keys(channel: str, providers: list[Provider]) -> list[Key]:
        keys = [_breaker_key(provider) for provider in providers if provider.has_breaker]
        return [*keys, layout.sender_breakers(channel)] if _has_senders(channel) else keys

    @classmethod
    def read(cls, service: Service, channel: str, providers: list[Provider]) -> "Health":
        return cls(channel, providers, service.table.fetch(cls.keys(channel, providers)))

    def parking_ways(self) -> list[Way]:
        """Returns each way for which chains may be parked."""
        by_sender = [Way(sender=sender) for sender in self.senders.ever_opened()]
        return [*map(Way, CHANNELS[self.channel].usual_platforms), *by_sender]

    def providers_for(self, way: Way) -> list[Provider]:
        return [provider for provider in self.providers if provider.platform == way.platform]

    def refuses_sender(self, provider: Provider, way: Way) -> bool:
        return way.sender is not None and self.senders.of(way.sender, provider.name).is_open

    def open_circuits(self, provider: Provider, way: Way) -> list[Circuit]:
        circuits = (self.breakers[provider], self.senders.of(way.sender or "", provider.name))
        return [circuit for circuit in circuits if circuit.is_open]

    def is_down(self, way: Way) -> bool:
        """Returns whether no provider is up for this way. That is also so if there is no provider at all."""
        return all(self.open_circuits(provider, way) for provider in self.providers_for(way))

    def next_probe(self, way: Way) -> float | None:
        """Returns when a provider will next let a probe through, or None if there is no provider."""
        circuits = (self.open_circuits(provider, way) for provider in self.providers_for(way))
        return min((max((circuit.probe_at for circuit in each), default=0) for each in circuits), default=None)


def _breaker_key(provider: Provider) -> Key:
    return layout.breaker(provider.channel, provider.name)


def _has_senders(channel: str) -> bool:
    return "from" in CHANNELS[channel].optional_fields
