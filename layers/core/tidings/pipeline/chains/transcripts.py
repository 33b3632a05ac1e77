"""Keeps each message as it leaves, and reads it back. A security message is never kept."""

import json
import re
from typing import Any, NamedTuple

from pydantic_core import to_json

from tidings.catalog.render import best_locale
from tidings.channels.base import Content
from tidings.pipeline.chains import content, tracking
from tidings.pipeline.chains.case import Case
from tidings.pipeline.context import Context
from tidings.pipeline.service import Service
from tidings.rules import signing
from tidings.rules.chain import Chain
from tidings.rules.delivery import LEFT, Delivery
from tidings.rules.errors import Invalid
from tidings.rules.policy import Template
from tidings.rules.vocabulary import Status
from tidings.store import layout
from tidings.store.rows import Row
from tidings.store.transcripts import Packed

INERT_TOKEN = "inert"
_MOST_IN_A_SAMPLE = 80_000
"""Characters, which take up to four bytes each of an item's 400 KB."""
_JINJA = re.compile(r"(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}")


class Said(NamedTuple):
    chain: Chain
    delivery: Delivery
    content: Content


def pack(case: Case, message: Content, is_digest: bool, row: Row) -> Packed | None:
    """Returns the transcript of the current delivery's message, if it may be kept. `row` is the chain as stored."""
    chain, service, channel = case.chain, case.context.service, case.channel.name
    if is_withheld(chain):
        return None
    context = case.context.worded_by(chain.current.catalog or chain.subject.catalog)
    definition = context.definition
    templates = definition.digest.templates if definition.digest and is_digest else definition.templates
    locale = best_locale(templates, channel, *content.locales_of(context, case.user))
    wording = (context.edition.version, context.type_name, channel, locale, is_digest)
    template = templates[locale][channel] if locale else {}
    sample = service.transcripts.sample_for(wording, lambda: _sample(context, channel, locale, template))

    text = _as_text(message)
    if token := content.token_for(case, channel, service.vault.signing_key):
        text = text.replace(token, INERT_TOKEN)
        signature = token[-signing.LENGTH :]
        if signature in text.lower():  # A template has changed the token's case, or encoded the rest of it.
            text = re.sub(f"(?i){signature}", INERT_TOKEN, text)
    return service.transcripts.pack(chain, row, tracking.made_inert(text, chain), sample)


def read(service: Service, chains: list[Chain]) -> list[Said]:
    """Returns what left, or may have, for these chains. For an item of a digest, that is the digest's message."""
    members = (chain for chain in chains if chain.current.status is Status.DIGESTED)
    digests = service.table.fetch(layout.first_chain(member.digest_id or "") for member in members)
    return [
        Said(chain, delivery, json.loads(text))
        for chain in [*chains, *(row.read(Chain) for row in digests.values())]
        for delivery in chain.deliveries
        if not is_withheld(chain) and _may_have_left(delivery)
        if (text := service.transcripts.read(chain, delivery))
    ]


def with_inert_links(message: Content, recipient: str) -> Content:
    """Returns a message that was stored with working links, as an inbox item is, with links that open nothing."""
    text = _as_text(message)
    if recipient not in text:
        return message
    inert: Content = json.loads(re.sub(rf"{recipient}(?:\.\w*){{3,7}}\.\w{{{signing.LENGTH}}}", INERT_TOKEN, text))
    return inert


def is_withheld(chain: Chain) -> bool:
    return chain.subject.is_secret or chain.subject.is_urgent


def _may_have_left(delivery: Delivery) -> bool:
    return delivery.status in LEFT or delivery.reached_a_device or delivery.may_have_arrived


def _sample(context: Context, channel: str, locale: str | None, template: Template) -> str:
    """Renders the template's own words, with no values. If that cannot be sent, its source serves nearly as well."""
    bare = {name: _without_jinja(name, source) for name, source in template.items() if name not in ("from", "reply_to")}
    definition = context.definition.model_copy(update={"templates": {locale: {channel: bare}} if locale else {}})
    try:
        shown = content.for_nobody(context._replace(definition=definition, tenant=None), channel, locale, INERT_TOKEN)
    except Invalid:
        shown = template | {"layout": context.edition.layout}
    return _as_text(shown)[:_MOST_IN_A_SAMPLE]


def _without_jinja(name: str, source: Any) -> Any:
    if isinstance(source, dict):
        return {key: _without_jinja(key, part) for key, part in source.items()}
    if name in ("url", "image") and source.startswith("{"):
        return "https://example.com"
    return _JINJA.sub(lambda tag: "1" if tag[0].startswith("{{") else "", source) or "1"


def _as_text(message: Content) -> str:
    return to_json(message).decode()
