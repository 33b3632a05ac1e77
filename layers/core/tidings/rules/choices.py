"""Weighs the preferences that bear on one message: the person's, their address's and the tenant's."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tidings.rules.preferences import Matter, Preferences
from tidings.rules.profile import Profile
from tidings.rules.tenant import Tenant
from tidings.rules.values import QuietHours
from tidings.rules.vocabulary import Category, Reason


class Objection(NamedTuple):
    reason: Reason
    detail: str | None = None


class Choices(NamedTuple):
    own: Sequence[Preferences]
    """The person's: first for the message's tenant, then in general."""
    of_address: Sequence[Preferences] = ()
    """Those of the address, and of others who have it. Only an "off" counts here."""
    of_tenant: Preferences | None = None

    @classmethod
    def of(
        cls, profile: Profile, tenant_id: str | None, tenant: Tenant | None, others: Iterable[Profile] = ()
    ) -> "Choices":
        """Returns those that bear on a tenant's messages to this recipient, at an address that the others share."""
        of_address = [each for other in others for each in other.bearing_on(tenant_id)]
        return cls(profile.seen_by(tenant).bearing_on(tenant_id), of_address, tenant.preferences if tenant else None)

    def objection(self, matter: Matter) -> Objection | None:
        """Returns what stands against a message that can be turned off, or None.

        The first rule that applies decides.
        """
        if any(each.says_no(matter) for each in self.own):
            return Objection(Reason.OPTED_OUT)
        if any(each.says_no(matter) for each in self.of_address):
            return Objection(Reason.OPTED_OUT, "It was turned off for this address.")
        if any(each.says_yes(matter) for each in self.own):
            return None
        if matter.category is Category.PROMOTIONAL:  # Nobody else can opt a person in to these.
            return Objection(Reason.NOT_OPTED_IN)
        if self.of_tenant and self.of_tenant.says_no(matter):
            return Objection(Reason.OPTED_OUT, "The tenant has turned it off by default.")
        if self.of_tenant and self.of_tenant.says_yes(matter):
            return None
        return None if matter.is_on_by_default else Objection(Reason.NOT_OPTED_IN)

    @property
    def muted(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.own for name in each.muted))

    @property
    def quiet_hours(self) -> QuietHours | None:
        return next((each.quiet_hours for each in self._in_turn if each.quiet_hours), None)

    @property
    def channel_order(self) -> list[str] | None:
        return next((each.channel_order for each in self._in_turn if each.channel_order is not None), None)

    def digest(self, type_name: str, offered: Sequence[str]) -> str | None:
        """Returns the digest choice that was made for a type. One that the type has stopped offering does not count."""
        return next((each.digests[type_name] for each in self._in_turn if each.digests.get(type_name) in offered), None)

    def in_order(self, channels: list[str], escalates: bool) -> list[str]:
        """Sorts a type's channels. If it escalates, none passes the inbox, which would then wait behind it."""
        order = self.channel_order or []

        def sort(some: list[str]) -> list[str]:
            return sorted(some, key=lambda channel: order.index(channel) if channel in order else len(order))

        if escalates and "inbox" in channels:
            later = channels.index("inbox") + 1
            return sort(channels[:later]) + sort(channels[later:])
        return sort(channels)

    @property
    def _in_turn(self) -> list[Preferences]:
        return [*self.own, *filter(None, [self.of_tenant])]
