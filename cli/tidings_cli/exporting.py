"""Writes a user's export as its pages arrive, so that only a few are in memory at once."""

from collections.abc import Iterator
from typing import Any

from tidings.client import Client
from tidings.client.encoding import path
from tidings.parallel import reading_ahead
from tidings_cli.output import json_line

_LISTS = ("inbox", "notifications")
"""The pages give the whole of the first list before any of the second."""


def export_text(client: Client, user_id: str) -> Iterator[str]:
    """Yields, in pieces, the JSON line of what `Client.export_user` returns."""
    pages = reading_ahead(_pages(client, user_id), 1)
    page = next(pages)
    yield json_line({name: value for name, value in page.items() if name not in (*_LISTS, "next")}).removesuffix("}")
    for name in _LISTS:
        yield f', "{name}": ['
        comma = ""
        while True:
            for item in page[name]:
                yield comma + json_line(item)
                comma = ", "
            if not page["next"] or (name == "inbox" and page["notifications"]):
                break
            page = next(pages)
        yield "]"
    yield "}\n"


def _pages(client: Client, user_id: str) -> Iterator[dict[str, Any]]:
    route = path("users", user_id, "export")
    yield (page := client.request("GET", route))
    while page["next"]:
        yield (page := client.request("GET", route, cursor=page["next"]))
