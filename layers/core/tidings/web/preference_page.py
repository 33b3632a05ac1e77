"""Serves the pages behind a message's links. Mail scanners fetch links, so only a POST changes anything.

A form's POST is answered with a redirect, so that going back or reloading cannot post it again.
"""

import base64
import hashlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs

from tidings.catalog.page_words import Words
from tidings.channels.email_colors import palette
from tidings.channels.locales import direction
from tidings.pipeline.chains import links
from tidings.pipeline.recipients import consent
from tidings.pipeline.recipients.switches import changes_for
from tidings.rules.errors import NotFound
from tidings.rules.preferences import PreferenceChanges
from tidings.web.preference_form import Answer, BadAnswer, PreferenceForm
from tidings.web.routing import Call, Response, Routes

if TYPE_CHECKING:
    from jinja2 import Environment

routes = Routes()

_TEMPLATES = Path(__file__).with_name("templates")
_OUTCOMES = ("saved", "stale", "undone")
_MOST_LANGUAGES = 10
_COLORS = """:root {{ --accent: {button}; --on-accent: {on_button}; }}
@media (prefers-color-scheme: dark) {{ :root {{ --accent: {dark_button}; --on-accent: {on_dark_button}; }} }}"""

Page = Callable[[Call, PreferenceForm, str], Response]


def _hosted(method: str, folder: str) -> Callable[[Page], Page]:
    """Registers a page. The link is the only credential, and one that is bad or cut short gets a page, not JSON."""

    def register(page: Page) -> Page:
        @wraps(page)
        def open_page(call: Call, token: str = "") -> Response:
            try:
                return page(call, PreferenceForm(call.service, *links.open_link(call.service, token)), token)
            except NotFound:
                return bad_link(call)

        for ending in ("/{token}", "/{token}/{rest}", "/", ""):
            routes(method, f"/{folder}{ending}", is_documented=False)(open_page)
        return page

    return register


@_hosted("GET", "unsubscribe")
def confirm_unsubscribe(call: Call, form: PreferenceForm, token: str) -> Response:
    return _render(call, "unsubscribe.html", form, manage_url=f"{_root(call)}preferences/{token}")


@_hosted("POST", "unsubscribe")
def unsubscribe(call: Call, form: PreferenceForm, token: str) -> Response:
    """Takes the page's buttons, and a mail client's one click, which RFC 8058 forbids answering with a redirect."""
    action = _posted(call).get("action", [None])[0]
    narrow, wide = form.ladder
    if action == "undo":
        _save(call, form, form.undo(), "unsubscribe_link")
        return _redirect(call, f"unsubscribe/{token}?outcome=undone")
    if form.switches.can_turn_off(narrow):
        _save(call, form, changes_for({wide if action == "wider" else narrow: False}), "unsubscribe_link")
    if action:
        return _redirect(call, f"unsubscribe/{token}")
    return confirm_unsubscribe(call, PreferenceForm(call.service, form.link, form.consent.own), token)


@_hosted("GET", "preferences")
def show_preferences(call: Call, form: PreferenceForm, token: str) -> Response:
    return _render(call, "preferences.html", form, answer=form.as_stored())


@_hosted("POST", "preferences")
def save_preferences(call: Call, form: PreferenceForm, token: str) -> Response:
    answer = Answer.posted(_posted(call))
    try:
        changes, is_stale = form.changes(answer)
    except BadAnswer as fault:
        return _render(call, "preferences.html", form, status=422, answer=answer, fault=str(fault))
    _save(call, form, changes, "preference_page")
    return _redirect(call, f"preferences/{token}?outcome={'stale' if is_stale else 'saved'}")


def bad_link(call: Call) -> Response:
    return _render(call, "bad_link.html", status=404)


def _posted(call: Call) -> dict[str, list[str]]:
    return parse_qs(call.body.decode("latin-1"), keep_blank_values=True)


def _save(call: Call, form: PreferenceForm, changes: PreferenceChanges, source: str) -> None:
    form.consent = consent.change(call.service, form.consent.own, changes, source, form.link.tenant, form.link)


def _root(call: Call) -> str:
    """Returns the relative URL of the service, which may be behind a proxy that adds a prefix."""
    return "../" * (call.path.count("/") - 1)


def _redirect(call: Call, path: str) -> Response:
    call.reply_headers["location"] = _root(call) + path
    return Response("", "", 303)


def _render(call: Call, name: str, form: PreferenceForm | None = None, status: int = 200, **values: Any) -> Response:
    settings = form.switches.settings if form else call.service.catalogs.current().settings
    tenant, brand = form.tenant if form else None, settings.brand
    accepted = call.headers.get("accept-language", "").split(",")[:_MOST_LANGUAGES]
    browsers = (each.partition(";")[0].strip() for each in accepted)
    words = Words(settings, form.user.locale if form else None, *browsers, tenant.locale if tenant else None)
    style, script = _text_of("page.css") + _colors(brand.color), _text_of("zone.js")
    call.reply_headers |= {
        "content-security-policy": (
            f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
            "img-src https:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        ),
        "referrer-policy": "no-referrer",
        "x-robots-tag": "noindex",
    }
    values = {
        "form": form,
        "t": words,
        "dir": direction(words.language),
        "style": style,
        "script": script,
        "brand": brand,
        "sender": (tenant and (tenant.brand.name or tenant.name)) or brand.name,
        "outcome": next((each for each in _OUTCOMES if call.query_string == f"outcome={each}"), None),
        "fault": None,
    } | values
    return Response(_environment().get_template(name).render(values), "text/html; charset=utf-8", status)


def _colors(color: str | None) -> str:
    """Returns the CSS that gives the page the same colors as the brand's emails."""
    return _COLORS.format_map(palette(color))


def _source(text: str) -> str:
    """Returns the source by which a content security policy allows this inline text."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _text_of(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(_TEMPLATES)
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
