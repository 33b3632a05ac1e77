"""Serves tracked links and the image that tells of an open. The signed token is the only credential."""

import base64

from tidings.pipeline.chains import tracking
from tidings.pipeline.insight import interactions
from tidings.rules.delivery import Act
from tidings.rules.errors import NotFound
from tidings.rules.interactions import seems_automatic
from tidings.telemetry import best_effort
from tidings.web.preference_page import bad_link
from tidings.web.routing import Call, Response, Routes

routes = Routes()

_CLEAR_GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


@routes("GET", "/click/{rest}", is_documented=False)
def follow_link(call: Call) -> Response:
    """Takes the whole rest of the path as the token, so that a person whose link is mangled gets a page, not JSON."""
    try:
        tracked = tracking.open_token(call.service, "click", call.path.removeprefix("/click/"))
    except NotFound:
        return bad_link(call)
    _note(call, tracked, Act.CLICKED)
    call.reply_headers |= {"location": tracked.url or "", "referrer-policy": "no-referrer", "x-robots-tag": "noindex"}
    return Response("", "", 302)


@routes("GET", "/open/{token}", is_documented=False)
def show_image(call: Call, token: str) -> Response:
    _note(call, tracking.open_token(call.service, "open", token), Act.OPENED)
    return Response(_CLEAR_GIF, "image/gif")


def _note(call: Call, tracked: tracking.Tracked, act: Act) -> None:
    """Notes an open or a click. It never raises, so the reader gets the link or the image even if this fails."""
    purpose = call.headers.get("sec-purpose") or call.headers.get("purpose") or ""
    with best_effort("Could not record an open or a click", (Exception,)):
        is_automatic = seems_automatic(call.method, call.headers.get("user-agent", ""), purpose)
        interactions.take_in(call.service, tracked, act, is_automatic)
