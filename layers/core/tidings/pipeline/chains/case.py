"""Defines a case, which is a chain together with what has been read about it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tidings.channels import CHANNELS, allow_list
from tidings.channels.base import Channel
from tidings.pipeline.chains import holders, origins
from tidings.pipeline.context import Context
from tidings.pipeline.service import Service
from tidings.rules import ids
from tidings.rules.address import Address
from tidings.rules.broadcast import Broadcast
from tidings.rules.chain import Chain
from tidings.rules.checks import Facts, Verdict
from tidings.rules.choices import Choices
from tidings.rules.expiring import Body, Latest
from tidings.rules.profile import Profile
from tidings.rules.record import Key, Record
from tidings.rules.user import Target, User
from tidings.rules.vocabulary import Reason, Status
from tidings.store import layout, tenants
from tidings.store.rows import Found


@dataclass
class Case:
    chain: Chain
    context: Context
    profile: Profile
    found: Found | None = None
    """Holds the `keys_to_read`. Intake reads none of them, and so leaves some checks to the sender."""
    data: dict[str, Any] | None = None
    """The notification's data, wherever it is stored."""
    companions: list[Record] = field(default_factory=list)
    """The records that must be stored in the same write as the chain."""
    _holders: dict[str, list[Profile]] = field(default_factory=dict)

    @classmethod
    def of(cls, service: Service, chain: Chain, profile: Profile, found: Found | None = None) -> "Case":
        """Returns the case of a stored chain."""
        subject = chain.subject
        return cls(chain, Context.of(service, subject.type, subject.catalog, chain.created_at), profile, found)

    def find_tenant(self, found: Found) -> None:
        """Adds the tenant to the context. The chain names the tenant, so it can only be read after the chain."""
        self.context = self.context.for_tenant(tenants.find(found, self.chain.subject.tenant))

    @cached_property
    def user(self) -> User:
        subject = self.chain.subject
        return self.profile.as_user(subject.user_id, subject.inline, subject.tenant)

    @property
    def channel(self) -> Channel:
        return CHANNELS[self.chain.current.channel]

    @property
    def disturbs(self) -> bool:
        """Returns whether quiet hours and the user's limits apply. A shared room has neither, but for login codes."""
        return self.channel.disturbs and (self.chain.subject.is_urgent or not self.user.shared)

    @property
    def bucket_key(self) -> Key | None:
        """Returns the key of the user's limit, or None if none applies. A retry to further devices has already paid."""
        chain, channel, subject = self.chain, self.channel, self.chain.subject
        if not self.disturbs or chain.current.reached_a_device:
            return None
        if subject.is_urgent and (targets := channel.targets(self.user)):  # Many recipients can name one phone.
            return layout.address_bucket(channel.name, targets[0].address, subject.type)
        return layout.bucket(chain.recipient, channel.name, subject.category, *subject.scope)

    def address_as_guest(self, channel: str) -> str | None:
        """Returns the recipient whose preferences are those of this channel's address, unless it is the chain's own."""
        guests = (holders.as_guest(channel, target.address) for target in CHANNELS[channel].targets(self.user))
        return next((guest for guest in guests if guest != self.chain.recipient), None)

    def keys_to_read(self) -> list[Key]:
        """Returns what a sender needs, beyond the chain and the profile."""
        addresses = [layout.address(self.channel.name, t.address) for t in self.channel.targets(self.user)]
        turns = self.chain.subject.tenant and layout.tenant_turns(self.channel.name, self.chain.schedule.lane)
        others = [self._consent_key, self.bucket_key, data_key(self.chain), turns or None]
        return [*addresses, *filter(None, others), *call_off_keys(self.chain)]

    def facts(self) -> Facts:
        targets, context, others = self._targets(), self.context, self._others()
        return Facts(
            definition=context.definition,
            settings=context.settings,
            user=self.user,
            zone=context.zone_of(self.user),
            choices=Choices.of(self.profile, self.chain.subject.tenant, context.tenant, others),
            disturbs=self.disturbs,
            unreachable=None if None in targets.values() else next(iter(targets.values()), Reason.NO_ADDRESS),
            called_off=None if self.found is None else called_off_by(self.chain, self.found),
            is_barred_by_holder=any(other.user and other.user.do_not_contact for other in others),
        )

    def note_address(self) -> None:
        """Sets the delivery's `to`, so that one which is held or suppressed also shows where it was meant to go."""
        targets = self.channel.targets(self.user)
        self.chain.current.to = ", ".join(self.channel.display(target.address) for target in targets) or None

    def usable_targets(self) -> list[Target]:
        return [target for target, objection in self._targets().items() if objection is None]

    def _targets(self) -> dict[Target, Reason | None]:
        """Returns the targets that have had no final answer, each with the reason that rules it out, if any."""
        settled = {device for device, result in self.chain.current.devices.items() if not result.status.is_open}
        targets = self.channel.targets(self.user)
        return {t: self._objection(t) for t in targets if not settled or device_id(t) not in settled}

    def _objection(self, target: Target) -> Reason | None:
        if not allow_list.allows(self.context.settings, self.channel, target.address):
            return Reason.NOT_ALLOWED
        address = self._address(target)
        if address and self.channel.has_devices and not self._may_use_device(address):
            return Reason.NO_ADDRESS
        if address and address.is_blocked(self.chain.subject.category):
            return Reason.ADDRESS_SUPPRESSED
        return self.channel.forbids(target, self.context.settings)

    def _may_use_device(self, device: Address) -> bool:
        """Returns whether this recipient may be sent to the device, which belongs to whoever registered it last.

        A device that belongs to nobody may still be given inline.
        """
        subject = self.chain.subject
        if device.holders is None or self.chain.recipient in device.holders or subject.user_id is None:
            return True
        return not device.holders and bool(subject.inline and subject.inline.devices)

    def _address(self, target: Target) -> Address | None:
        return self.found.read(layout.address(self.channel.name, target.address), Address) if self.found else None

    @property
    def _consent_key(self) -> Key | None:
        guest = self.address_as_guest(self.channel.name) if self.context.definition.can_be_turned_off else None
        return layout.profile(guest) if guest else None

    def _others(self) -> list[Profile]:
        """Returns those whose "no" holds here too: the address itself, and stored users if it was given inline."""
        if self.found is None:
            return []
        channel, key = self.channel, self._consent_key
        if channel.name not in self._holders:
            inline = channel.targets(self.chain.subject.inline or User())
            self._holders[channel.name] = [
                holder
                for target in inline
                if not holders.has(self.profile, channel, target.address)
                for holder in holders.of(self.context.service, channel, target.address, self._address(target))
            ]
        own = self.found.read(key, Profile) if key else None
        return [*filter(None, [own]), *self._holders[channel.name]]


def device_id(target: Target) -> str:
    return ids.hash_of(target.address, length=8)


def call_off_keys(chain: Chain) -> list[Key]:
    """Returns the keys of the records that `called_off_by` reads."""
    subject = chain.subject
    keys = (
        subject.broadcast_id and layout.broadcast(subject.broadcast_id),
        subject.topic and layout.subscription(chain.recipient, subject.topic),
        chain.sequence and layout.sequence(chain.recipient, chain.sequence),
    )
    return [*(key for key in keys if key), *tenants.keys(subject.tenant), *origins.keys(chain)]


def called_off_by(chain: Chain, found: Found) -> Verdict | None:
    subject = chain.subject
    if tenants.was_deleted(found, subject.tenant, subject.tenant_epoch):
        return Verdict(Status.CANCELED, Reason.CANCELED, detail="Its tenant was deleted.")
    if subject.broadcast_id:
        broadcast = found.shared(layout.broadcast(subject.broadcast_id), Broadcast)
        if broadcast and broadcast.canceled_at and not (chain.is_resend and broadcast.canceled_at < chain.created_at):
            return Verdict(Status.CANCELED, Reason.CANCELED)
    if subject.topic and layout.subscription(chain.recipient, subject.topic) not in found:
        return Verdict(Status.SUPPRESSED, Reason.OPTED_OUT, detail="The user has left the topic.")
    if chain.sequence:
        latest = found.read(layout.sequence(chain.recipient, chain.sequence), Latest)
        head = chain.following.sequence_head if chain.following else chain.notification_id
        if latest and latest.notification_id != head:
            return Verdict(Status.CANCELED, Reason.SUPERSEDED)
    return origins.objection(chain, found)


def data_key(chain: Chain) -> Key | None:
    """Returns the key of the record that holds the chain's data, or None if the chain itself does."""
    subject = chain.subject
    if subject.data is not None or subject.is_secret:
        return None
    if subject.broadcast_id:
        return layout.broadcast(subject.broadcast_id)
    return layout.body(chain.recipient, subject.body) if subject.body else None


def data_of(chain: Chain, found: Found) -> dict[str, Any] | None:
    """Returns the chain's data, or None once the data has been wiped or has passed its retention."""
    key = data_key(chain)
    holder = key and (found.shared(key, Broadcast) if chain.subject.broadcast_id else found.read(key, Body))
    return holder.data if holder else chain.subject.data
