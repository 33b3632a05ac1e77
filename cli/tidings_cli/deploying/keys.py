"""Makes API keys with AWS credentials alone, by writing to a stack's table."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from typing import Any

from tidings import clock
from tidings.client.operating_results import CreatedKey
from tidings.config import Config
from tidings.pipeline.inputs import validate
from tidings.rules.errors import Refusal
from tidings.store.keys import Keys
from tidings.store.rows import FORMAT
from tidings.store.table import PASSING_TROUBLE, Table
from tidings.web.credentials import KeyView, NewKey
from tidings_cli.deploying.account import Caller, aws_errors
from tidings_cli.deploying.stack import Stack
from tidings_cli.output import Failure

PASSING_KEY_SECONDS = 12 * 3600
"""How long a command's own key lasts if the command is killed. It must outlast a large import."""


def create_key(stack: Stack, name: str, scopes: list[str], quota: str | None = None) -> CreatedKey:
    try:
        wanted = validate(NewKey, {"name": name, "scopes": scopes, "quota": quota})
    except Refusal as refusal:
        raise Failure(refusal.message, refusal.code) from None
    key, secret = _keys_of(stack).create(wanted.name, wanted.scopes, wanted.quota)
    return CreatedKey(KeyView.of(key).model_dump(mode="json") | {"key": secret})


def has_a_key(stack: Stack) -> bool:
    """A revoked key counts, so that a team that wants no lasting key is not given one again."""
    return any(key.expires_at is None for key in _keys_of(stack).all())


@contextmanager
def passing_key(stack: Stack, caller: Caller) -> Iterator[str]:
    """Gives an admin key that lasts for the block, so that nobody has to keep one in order to run a command."""
    keys, name = _keys_of(stack), f"command run by {caller.name}"[:60]
    with aws_errors():
        key, secret = keys.create(name, ["admin"], expires_at=clock.now() + PASSING_KEY_SECONDS)
    try:
        yield secret
    finally:
        with suppress(*PASSING_TROUBLE):  # It expires by itself, and only this process knows it.
            keys.delete(key)


def _keys_of(stack: Stack) -> Keys:
    if stack.format < FORMAT:
        raise Failure(
            f"{stack.name} runs an older version of Tidings, which could not read a key that this one stored. "
            "Upgrade it with `tidings deploy`, or use the version that deployed it.",
            "older_stack",
        )
    settings: dict[str, Any] = {field.name: 1 for field in fields(Config)}  # Storing a key needs only the table.
    settings["table"] = stack.outputs["TableName"]
    return Keys(Table(Config(**settings)))
