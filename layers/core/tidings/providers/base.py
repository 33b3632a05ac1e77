"""A provider builds a request, sends it once, interprets the reply and parses its own receipts."""

import base64
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from tidings.channels.base import Content
from tidings.rules.errors import MissingSecret as MissingSecret
from tidings.rules.errors import NotFound
from tidings.rules.policy import ProviderConfig
from tidings.rules.reports import AccountQuotas, Receipt, Result
from tidings.rules.user import Target
from tidings.rules.values import Model
from tidings.rules.vocabulary import Category

SEND_TIMEOUT = 15
"""One send may take this many seconds in all, including connecting and signing in."""


@dataclass(frozen=True, eq=False)
class File:
    """An attachment with its bytes. The messages of a broadcast share one, and so encode it once."""

    filename: str
    content_type: str
    content: bytes = field(repr=False)
    content_id: str | None = None
    """The HTML shows the file as `cid:` and this."""

    @property
    def disposition(self) -> str:
        return "inline" if self.content_id else "attachment"

    @cached_property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()

    @cached_property
    def base64_lines(self) -> bytes:
        return base64.encodebytes(self.content).replace(b"\n", b"\r\n")


@dataclass(frozen=True)
class Message:
    reference: str
    """Names the delivery in tags and callbacks. It is the same on each retry, and has at most 64 of `A-Za-z0-9-`."""
    notification_id: str
    type_name: str
    category: Category
    target: Target
    content: Content
    expires_at: float | None = None
    epoch: int = 0
    """Counts how often the user had been erased. Anything that a provider stores for the user must carry it."""
    tags: tuple[str, ...] = ()
    files: tuple[File, ...] = ()
    cc: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()
    """Only an email has files and copies. Its addresses all differ, and those of the copies are in ASCII."""
    tenant: str | None = None
    tenant_epoch: int = 0


@dataclass(frozen=True)
class Callback:
    """A provider's HTTP call to `/v1/receipts/{channel}/{provider}`."""

    url: str
    """This is the URL as the provider called it, with its query."""
    headers: Mapping[str, str]
    """The names are in lower case."""
    body: bytes


class SingleUse(NamedTuple):
    """A signed token in a callback, which must not count twice within this many seconds."""

    token: str
    seconds: float


@dataclass(frozen=True)
class Environment:
    """What the service lends its providers."""

    secret: Callable[[str], str]
    """Returns a secret's value from a cache. Raises MissingSecret."""
    aws_sender: Callable[[str], Any]
    """Returns a botocore client for the named service. The client never retries."""
    store_in_inbox: Callable[[Message], None]
    public_url: str
    configuration_set: str | None = None
    """Names the stack's configuration set in SES and End User Messaging, whose events become receipts."""


class Provider:
    """One is made for each configuration and shared between threads. Making it does no I/O and reads no secret."""

    channels: ClassVar[tuple[str, ...]]
    Options: ClassVar[type[Model]] = Model
    """Validates the provider's own keys in settings.yaml."""
    platform = ""
    has_breaker = True
    """It is false where each user brings a server, because one server's failure says nothing about another."""
    uses_aws_account = False
    """It is true if the provider sends through the stack's own AWS account, which a laptop does not have."""
    knows_quotas = False
    """It is true if `account_quotas` can supply the `rate` and `daily` that the settings leave out."""
    carries_files = False
    """It is true if the provider sends `Message.files`. Otherwise a message that has any passes it over."""
    carries_copies = False
    """It is true if the provider sends `Message.cc` and `Message.bcc`. Otherwise a message with any passes it over."""
    callback_status = 204
    """The answer to a callback that was taken. Some providers retry after any but 200."""

    def __init__(self, channel: str, config: ProviderConfig, environment: Environment) -> None:
        self.channel = channel
        self.config = config
        self.environment = environment

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def callback_url(self) -> str:
        return f"{self.environment.public_url}/v1/receipts/{self.channel}/{self.name}"

    def send(self, message: Message) -> Result:
        """Makes one attempt. Whatever the network or the provider does is a Result; MissingSecret passes through."""
        raise NotImplementedError

    def rehearse(self, message: Message) -> Result | None:
        """Returns the failure that `send` would give before it sent anything, or None. Stand-ins call this.

        It does no I/O and reads no secret, and it must work when required options are missing.
        """
        return None

    def account_quotas(self) -> AccountQuotas:
        """Asks the service for its account's quotas. It is called only if `knows_quotas`. Raises botocore's errors."""
        return AccountQuotas()

    def read_callback(self, callback: Callback) -> list[Receipt]:
        """Returns the receipts in a callback. Raises `Forbidden` unless the signature is right."""
        raise NotFound("not_found", "This provider sends no callbacks.")

    def single_use(self, callback: Callback) -> SingleUse | None:
        """Returns the token of a callback that `read_callback` has accepted, if a replay of it could do harm."""
        return None

    def poll(self, message_ids: Collection[str]) -> list[Receipt]:
        """Returns the receipts that are ready, for results that had `poll_after`. Raises `Failure` or MissingSecret."""
        return []

    @classmethod
    def read_event(cls, event: Mapping[str, Any]) -> list[Receipt]:
        """Returns the receipts in an event from the stack's receipts topic, or none if another provider sent it."""
        return []
