"""Derives ids, so that none is looked up. A notification's id starts with its recipient's, which locates its chains."""

import hashlib
import hmac
import json
import re
import string
from functools import lru_cache
from itertools import product

RECIPIENT_LENGTH = 20
NOTIFICATION_LENGTH = 36
ALPHABET = "234567abcdefghijklmnopqrstuvwxyz"
NOTIFICATION_ID = re.compile(f"[2-7a-z]{{{NOTIFICATION_LENGTH}}}")
CHAIN_ID = re.compile(f"{NOTIFICATION_ID.pattern}-[0-9a-z]{{1,12}}")

_as_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_PAIRS = [first + second for first, second in product(string.ascii_lowercase + "234567", repeat=2)]


def hash_of(*parts: object, length: int = 16, salt: str = "") -> str:
    """Returns a short hash. With a secret salt, a part such as a login code cannot be found by trying every value."""
    return base32(hmac_of(salt, _as_json(parts)), length)


def hmac_of(key: str, text: str) -> bytes:
    """Returns the HMAC-SHA256. `hmac.digest` would prepare the key again, and hand the GIL to another thread."""
    mac = _keyed(key).copy()
    mac.update(text.encode())
    return mac.digest()


@lru_cache(16)
def _keyed(key: str) -> hmac.HMAC:
    return hmac.new(key.encode(), digestmod=hashlib.sha256)


def base32(data: bytes, length: int | None = None) -> str:
    """Returns the start of the bytes in lower-case base 32, unpadded. It is five times as quick as `base64`'s."""
    length = min(length or 2 * len(data), (8 * len(data) + 4) // 5)
    number, top = int.from_bytes(data) << 10, 8 * len(data)
    return "".join([_PAIRS[number >> shift & 1023] for shift in range(top, top - 5 * length, -10)])[:length]


def scope(tenant: str | None, epoch: int) -> tuple[str, ...]:
    """Returns the parts to add to a key so that no two tenants share it, even if one has reused the other's id."""
    return (f"{tenant}#{epoch}",) if tenant else ()


def of_user(user_id: str) -> str:
    return hash_of("user", user_id, length=RECIPIENT_LENGTH)


@lru_cache(1000)
def of_guest(address: str) -> str:
    return hash_of("guest", address, length=RECIPIENT_LENGTH)


@lru_cache(1000)
def of_address(scope: str, identity: str) -> str:
    return hash_of(scope, identity, length=26)


def recipient_of(any_id: str) -> str:
    return any_id[:RECIPIENT_LENGTH]


def notification_of(any_id: str) -> str:
    return any_id.partition("-")[0]


def is_resend(chain_id_or_reference: str) -> bool:
    return "-r" in chain_id_or_reference


def reference(chain_id: str, position: int) -> str:
    """Returns the name by which a provider knows one delivery."""
    return f"{chain_id}-{position}"


def parse_reference(reference: str) -> tuple[str, int] | None:
    """Returns the chain's id and the delivery's position in it."""
    match = re.fullmatch(f"({CHAIN_ID.pattern})-([0-9]{{1,2}})", reference)
    return (match[1], int(match[2])) if match else None
