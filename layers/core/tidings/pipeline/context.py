"""Finds the settings, definition, providers and defaults that apply to a message. No other code does."""

from typing import TYPE_CHECKING, NamedTuple

from tidings.catalog import selftest as built_in
from tidings.pipeline.service import Service
from tidings.rules import selftest
from tidings.rules.edition import Edition
from tidings.rules.policy import NotificationType, Settings
from tidings.rules.tenant import Tenant
from tidings.rules.user import User
from tidings.store import layout

if TYPE_CHECKING:
    from tidings.providers.base import Provider


class Context(NamedTuple):
    service: Service
    type_name: str
    definition: NotificationType
    edition: Edition
    """The version of the catalog that words the message."""
    settings: Settings
    """The current settings, which say how it is sent."""
    tenant: Tenant | None = None
    """It is set by `for_tenant`, once the tenant has been read."""

    @classmethod
    def current(cls, service: Service, type_name: str) -> "Context":
        """Returns the context for a new notification. Raises `Invalid` if the catalog has no such type."""
        if selftest.is_reserved(type_name):
            return cls._built_in(service, type_name)
        edition, definition = service.catalogs.current_type(type_name)
        return cls(service, type_name, definition, edition, edition.settings)

    @classmethod
    def of(cls, service: Service, type_name: str, accepted_by: str, accepted_at: float) -> "Context":
        """Returns the context for a stored notification: the current catalog's, unless that lacks its type."""
        if selftest.is_reserved(type_name):
            return cls._built_in(service, type_name)
        catalogs = service.catalogs
        current = catalogs.current_since(accepted_by, accepted_at)
        if definition := catalogs.find_type(current.version, type_name):
            return cls(service, type_name, definition, current, current.settings)
        definition, edition = catalogs.type(accepted_by, type_name), catalogs.edition(accepted_by)
        return cls(service, type_name, definition, edition, current.settings)

    @classmethod
    def _built_in(cls, service: Service, type_name: str) -> "Context":
        edition = Edition(key=layout.edition(selftest.VERSION), version=selftest.VERSION)
        return cls(service, type_name, built_in.definition(type_name), edition, edition.settings)

    def for_tenant(self, tenant: Tenant | None) -> "Context":
        return self._replace(tenant=tenant) if tenant else self

    def worded_by(self, version: str) -> "Context":
        """Returns this context with another version's templates.

        The type keeps its current `category` and `required`.
        """
        if version == self.edition.version:
            return self
        catalogs, kept = self.service.catalogs, ("category", "required")
        definition = catalogs.type(version, self.type_name)
        definition = definition.model_copy(update={name: getattr(self.definition, name) for name in kept})
        return self._replace(definition=definition, edition=catalogs.edition(version))

    def shaped_by(self, version: str) -> "Context":
        """Returns this context with the channels and steps that another version proved the data to serve."""
        accepted = self.worded_by(version).definition
        shape = {name: getattr(accepted, name) for name in ("channels", "routing", "escalate_after", "then")}
        return self._replace(definition=self.definition.model_copy(update=shape))

    @property
    def salt(self) -> str:
        return salt_for(self.service, self.definition.is_secret)

    def providers(self, channel: str) -> list["Provider"]:
        return self.service.providers(channel, self.settings)

    def zone_of(self, user: User) -> str:
        return zone_for(user, self.tenant, self.settings)

    @property
    def wording(self) -> Settings:
        """Returns the settings that templates see."""
        return with_tenant(self.edition.settings, self.tenant)

    def senders(self, channel: str) -> dict[str, str]:
        """Returns the tenant's `from` and `reply_to`. A template's own replace them."""
        return self.tenant.senders if self.tenant and channel == "email" else {}


def zone_for(user: User, tenant: Tenant | None, settings: Settings) -> str:
    return user.timezone or (tenant and tenant.timezone) or settings.default_timezone or "UTC"


def with_tenant(settings: Settings, tenant: Tenant | None) -> Settings:
    """Returns the settings with the tenant's zone, and with each part of the brand that the tenant has."""
    if tenant is None:
        return settings
    brand = settings.brand.model_copy(update=tenant.brand.model_dump(exclude_none=True))
    zone = tenant.timezone or settings.default_timezone
    return settings.model_copy(update={"brand": brand, "default_timezone": zone})


def salt_for(service: Service, is_secret: bool) -> str:
    """Returns the salt for hashes of a request's data."""
    return service.vault.hashing_key if is_secret else service.catalogs.current().salt


def current_providers(service: Service, channel: str) -> list["Provider"]:
    """Returns a channel's providers in failover order, for work that is about no one message."""
    return service.providers(channel, service.catalogs.current().settings)


def selftest_provider(service: Service, channel: str) -> "Provider | None":
    """Returns the provider that a self-test may use. The mailbox simulator answers only mail that SES sends."""
    return next((each for each in current_providers(service, channel) if each.config.kind in ("ses", "inbox")), None)
