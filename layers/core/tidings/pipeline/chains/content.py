"""Renders a message for one channel. Jinja is imported on first use, so that intake can load it while it waits."""

from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from tidings.channels import CHANNELS
from tidings.channels.base import Channel, Content, Scene
from tidings.pipeline.chains import digests
from tidings.pipeline.chains.case import Case
from tidings.pipeline.chains.links import INERT, Link
from tidings.pipeline.context import Context
from tidings.rules import ids
from tidings.rules.checks import Verdict
from tidings.rules.errors import Invalid
from tidings.rules.user import User
from tidings.rules.vocabulary import Category, Reason, Status

_ANY_ID = "a" * ids.NOTIFICATION_LENGTH


class Items(NamedTuple):
    """The data that one message carries: a single notification's, or that of a digest's items."""

    shown: list[dict[str, Any]]
    total: int
    newest: dict[str, Any]

    @classmethod
    def of(cls, *data: dict[str, Any]) -> "Items":
        return cls(list(data), len(data), data[-1])


def compose(case: Case, items: Items, signing_key: str) -> Content:
    """Renders the current delivery, and notes on it which version of the catalog was used. Raises `Invalid`.

    That is the current version, or the one that accepted it if the current one cannot render it. A message that may
    already have arrived is repeated in the same words.
    """
    chain, delivery, accepted_by = case.chain, case.chain.current, case.chain.subject.catalog
    is_repeat = delivery.may_have_arrived and delivery.attempts
    version = (delivery.catalog or accepted_by) if is_repeat else case.context.edition.version
    try:
        content = compose_with(case, version, delivery.channel, items, signing_key)
    except Invalid:
        if version != accepted_by:
            with suppress(Invalid):  # If both fail, the current version's fault is the one to mend.
                content, delivery.catalog = compose_with(case, accepted_by, delivery.channel, items, signing_key), None
                return content
        raise
    delivery.catalog = None if version == chain.subject.catalog else version
    return content


def compose_with(case: Case, version: str, channel: str, items: Items, signing_key: str = INERT) -> Content:
    """Renders one channel with one version of the catalog. Raises `Invalid`."""
    chain = case.chain
    names = (token_for(case, channel, signing_key), chain.notification_id, chain.created_at)
    context = case.context.worded_by(version)
    return _render(context, channel, _scene(context, case.user, items, *names))


def token_for(case: Case, channel: str, signing_key: str) -> str | None:
    """Returns the token of a message's links. One with copies has none, as its holder can act as the recipient."""
    chain, subject, inline = case.chain, case.chain.subject, case.chain.subject.inline or User()
    if channel == "email" and subject.copies:
        return None
    position = next((n for n, each in enumerate(chain.deliveries) if each.channel == channel), chain.cursor)
    delivery = ids.reference(chain.id, position).removeprefix(chain.recipient)
    about = (subject.type, subject.tenant, inline.locale, inline.timezone, delivery)
    link = Link(chain.recipient, chain.epoch, subject.category, channel, case.address_as_guest(channel), *about)
    return link.token(signing_key)


def locales_of(context: Context, user: User) -> list[str]:
    return _scene(context, user, Items.of({}), None).locales


def for_nobody(context: Context, channel: str, locale: str | None, token: str) -> Content:
    """Renders a channel with no user and no data. Raises `Invalid`."""
    return _render(context, channel, _scene(context, User(locale=locale), Items.of({}), token))


def prove_it_renders(
    context: Context, channel: str, data: dict[str, Any], user: User | None, has_copies: bool = False
) -> None:
    """Raises `Invalid` unless the data renders on this channel, both alone and in a digest.

    Without a user, as for a broadcast or a channel that will not be used, a value that a user lacks is no fault.
    """
    definition, tenant = context.definition, context.tenant.id if context.tenant else None
    has_token = not (has_copies and channel == "email")
    token = _inert_token(definition.category, channel, context.type_name, tenant) if has_token else None
    try:
        for count in (1, 2) if definition.has_digest_for(channel) else (1,):
            _render(context, channel, _scene(context, user or User(), Items.of(*[data] * count), token, is_proof=True))
    except Invalid as invalid:
        if user or not any(field.startswith("user") for field, _ in invalid.errors):
            raise


@lru_cache(1000)
def _inert_token(category: Category, channel: str, type_name: str, tenant: str | None) -> str:
    """Returns a token as long as a real message's, which names nobody and opens nothing."""
    anyone = ids.recipient_of(_ANY_ID)
    delivery = ids.reference(f"{_ANY_ID}-0", 0).removeprefix(anyone)
    return Link(anyone, 0, category, channel, anyone, type_name, tenant, delivery=delivery).token(INERT)


def prove_for_anyone(context: Context, channels: list[str], data: dict[str, Any], of_step: str | None = None) -> None:
    """Raises `Invalid` unless the data serves these channels, the type's digest, and its own and its step's `if`."""
    digests.key_value(context.definition, data)
    prove_conditions(context, data, of_step)
    for channel in channels:
        prove_it_renders(context, channel, data, user=None)


def unmet_condition(case: Case) -> Verdict | None:
    """Returns a verdict if the step's `if` or the type's is not met.

    A digest is not asked, since each of its items has met its own.
    """
    chain, data = case.chain, case.data
    written = _conditions(case.context, chain.following.condition if chain.following else None)
    if not written or data is None or chain.collection:
        return None
    scene = _scene(case.context, case.user, Items.of(data), INERT, chain.notification_id, chain.created_at)
    for condition in written:
        try:
            if not _is_met(condition, case.channel, scene):
                return Verdict(Status.SUPPRESSED, Reason.CONDITION, detail=f"`{condition}` is false.")
        except Invalid as invalid:
            if invalid.code == "missing_template_value":
                return Verdict(Status.SUPPRESSED, Reason.CONDITION, detail=invalid.message)
            chain.current.error = invalid.message
            return Verdict(Status.FAILED, Reason.RENDER_ERROR)
    return None


def prove_conditions(context: Context, data: dict[str, Any], of_step: str | None = None) -> None:
    """Raises `Invalid` if the data keeps an `if` from being read. The user and the tenant may yet change."""
    for condition in _conditions(context, of_step):
        scene = _scene(context, User(), Items.of(data), INERT)
        try:
            _is_met(condition, CHANNELS[context.definition.channels[0]], scene)
        except Invalid as invalid:
            if not any(field.startswith(("user", "tenant")) for field, _ in invalid.errors):
                raise


def _conditions(context: Context, of_step: str | None) -> list[str]:
    return [condition for condition in (of_step, context.definition.condition) if condition]


def _is_met(condition: str, channel: Channel, scene: Scene) -> bool:
    from tidings.catalog.conditions import is_met

    return is_met(condition, channel, scene)


def _render(context: Context, channel: str, scene: Scene) -> Content:
    from tidings.catalog.render import render

    if scene.digest and not context.definition.has_digest_for(channel):
        raise Invalid("render_error", f"{context.type_name} has no {channel} digest template.")
    return context.senders(channel) | render(CHANNELS[channel], scene)


def _scene(
    context: Context,
    user: User,
    items: Items,
    token: str | None,
    notification_id: str = _ANY_ID,
    created_at: float = 0,
    is_proof: bool = False,
) -> Scene:
    base, edition = context.service.config.public_url, context.edition
    return Scene(
        type_name=context.type_name,
        definition=context.definition,
        settings=context.wording,
        layout=edition.layout,
        files=edition.files,
        notification_id=notification_id,
        created_at=created_at,
        user=user,
        tenant=context.tenant,
        data=items.newest,
        unsubscribe_url=f"{base}/unsubscribe/{token}" if token else "",
        preferences_url=f"{base}/preferences/{token}" if token else "",
        is_proof=is_proof,
        digest={"count": items.total, "items": items.shown} if items.total > 1 else None,
    )
