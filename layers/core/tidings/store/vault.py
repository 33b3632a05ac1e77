"""Stores and reads secrets in Parameter Store."""

import contextlib
import secrets
import time
from functools import cached_property
from threading import Lock
from typing import Any

from botocore.exceptions import ClientError

from tidings import aws
from tidings.config import Config
from tidings.rules.errors import Invalid, MissingSecret
from tidings.store.cache import Cache
from tidings.store.table import Busy

CACHE_SECONDS = 60
_PAUSES_FOR_A_NEW_KEY = (0, 0.1, 0.4)


class Vault:
    def __init__(self, config: Config) -> None:
        self._path = config.secrets_path
        self._values = Cache(CACHE_SECONDS, self._load)
        self._one_reader = Lock()  # A batch's threads all want the same secret, and AWS rations reads.

    def get(self, name: str) -> str:
        with self._one_reader:
            return self._values.get(name)

    def put(self, name: str, value: str) -> None:
        try:
            self._write(name, value, overwrite=True)
        except ClientError as error:
            if error.response["Error"]["Code"] != "ValidationException":
                raise
            message = "Parameter Store refuses this value. For one thing, it may not hold {{ and }}."
            raise Invalid("invalid_request", message, "value") from None
        self._values.clear()

    def delete(self, name: str) -> None:
        with contextlib.suppress(self._ssm.exceptions.ParameterNotFound):
            self._ssm.delete_parameter(Name=f"{self._path}/{name}")
        self._values.clear()

    def names(self) -> dict[str, float]:
        """Returns each secret's name, and when it was last set."""
        pages = self._ssm.get_paginator("get_parameters_by_path").paginate(Path=self._path)
        found = {p["Name"].rpartition("/")[2]: p["LastModifiedDate"].timestamp() for p in pages.search("Parameters")}
        return {name: at for name, at in sorted(found.items()) if not name.startswith("_")}

    @cached_property
    def signing_key(self) -> str:
        """Returns the key that signs links and users' tokens."""
        return self._own_key("_signing-key")

    @cached_property
    def hashing_key(self) -> str:
        """Returns the salt for hashes of security data.

        It is not in the table, whose readers could then test guesses.
        """
        return self._own_key("_hashing-key")

    def _own_key(self, name: str) -> str:
        """Returns a key, and makes it on first use. Raises Busy if it cannot be read yet.

        The stack does not own it, because links in old mail must outlive the stack. Parameter Store can miss a
        parameter that has just been written, so whoever makes the key does not read it back.
        """
        with contextlib.suppress(MissingSecret):
            return self.get(name)
        key, errors = secrets.token_hex(32), self._ssm.exceptions
        with contextlib.suppress(errors.ParameterAlreadyExists, errors.TooManyUpdates):
            self._write(name, key, overwrite=False)
            return key
        for pause in _PAUSES_FOR_A_NEW_KEY:
            time.sleep(pause)
            with contextlib.suppress(MissingSecret):
                return self.get(name)
        raise Busy

    @property
    def _ssm(self) -> Any:
        return aws.client("ssm")

    def _write(self, name: str, value: str, overwrite: bool) -> None:
        self._ssm.put_parameter(Name=f"{self._path}/{name}", Value=value, Type="SecureString", Overwrite=overwrite)

    def _load(self, name: str) -> str:
        try:
            return str(self._ssm.get_parameter(Name=f"{self._path}/{name}", WithDecryption=True)["Parameter"]["Value"])
        except self._ssm.exceptions.ParameterNotFound:
            raise MissingSecret(name) from None
