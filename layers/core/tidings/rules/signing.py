"""Signs short tokens, for links in messages and for end users' apps."""

import hmac

from tidings.rules.ids import base32, hmac_of

LENGTH = 24
"""The characters of a signature, which ends its token."""


def sign(key: str, purpose: str, *fields: object) -> str:
    """Returns a token of these fields and their signature. The fields must be safe in a URL and hold no dot."""
    claim = ".".join(map(str, fields))
    signature = hmac_of(key, f"{purpose}:{claim}")[:15]
    return f"{claim}.{base32(signature)}"


def verify(key: str, purpose: str, token: str) -> list[str] | None:
    fields = token.split(".")[:-1]
    return fields if token.isascii() and hmac.compare_digest(token, sign(key, purpose, *fields)) else None
