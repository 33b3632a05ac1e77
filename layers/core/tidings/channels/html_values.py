"""Keeps the values in an email's HTML from becoming markup or scripts."""

import html
import re
from collections.abc import Iterable
from html.parser import HTMLParser

from tidings.channels.base import Unsendable
from tidings.channels.links import is_script

_URL_ATTRIBUTES = {"href", "xlink:href", "src", "srcset", "action", "formaction", "background", "poster", "data"}
_ANY_SCHEME = re.compile(r"""=[\s"'\x00-\x20]*+(?![hH])([A-Za-z\t\r\n]++:)""")


def escape_html(value: str) -> str:
    """Escapes a value for text or for an attribute, even one that the author left without quotes."""
    escaped = html.escape(value)
    return escaped.replace("=", "&#61;") if "=" in value and re.search(r"\s", value) else escaped


def refuse_scripts(page: str, sources: Iterable[str]) -> None:
    """Raises `Unsendable` if a link leads to a script, unless it is written out in one of the author's `sources`."""
    if not any(map(is_script, set(_ANY_SCHEME.findall(page)))):
        return
    finder = _ScriptFinder()
    finder.feed(page)
    written = html.unescape("\n".join(sources))
    for url in finder.urls:
        if url not in written:
            raise Unsendable("must not link to a javascript:, data: or similar URL", url)


class _ScriptFinder(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.urls: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, url in attrs:
            if name in _URL_ATTRIBUTES and url and is_script(url):
                is_picture = url.lower().startswith("data:image/") and (tag == "img" or name == "background")
                self.urls += [] if is_picture else [url]
