"""Converts records to and from DynamoDB items. A record is stored as JSON text, so its values come back unchanged."""

import json
import math
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from tidings.config import Config
from tidings.rules.record import Key, Record
from tidings.rules.shards import Shards
from tidings.store import indexing, migrations

FORMAT = 2
"""This rises only when a record changes shape. Adding a field does not raise it."""
OWN_ATTRIBUTES = indexing.ATTRIBUTES | {"pk", "sk", "v", "rev", "epoch", "doc"}

Item = dict[str, dict[str, Any]]
R = TypeVar("R", bound=Record)


class UnknownFormat(Exception):
    """Raised when a later release has given an item a shape that this release would misread."""


class Row(NamedTuple):
    item: Item

    @property
    def key(self) -> Key:
        return Key(self.item["pk"]["S"], self.item["sk"]["S"])

    @property
    def revision(self) -> str | None:
        return self.item.get("rev", {}).get("S")

    @property
    def epoch(self) -> int:
        return int(self.number("epoch"))

    def number(self, name: str) -> float:
        return float(self.item[name]["N"]) if name in self.item else 0

    def is_live(self, now: float) -> bool:
        """Returns whether it has not expired. DynamoDB takes days to delete an item that has."""
        return "ttl" not in self.item or self.number("ttl") > now

    def without(self, field: str) -> "Row":
        """Returns a copy whose record lacks this field."""
        fields = {name: value for name, value in json.loads(self.item["doc"]["S"]).items() if name != field}
        return Row(self.item | {"doc": {"S": json.dumps(fields)}})

    def read(self, model: type[R]) -> R:
        """Returns the record, migrated if its format is an older one. Raises UnknownFormat if it is a later one."""
        stored_format, text = self.number("v"), self.item["doc"]["S"]
        if stored_format > FORMAT:
            raise UnknownFormat
        if stored_format == 1:
            text = json.dumps(migrations.from_format_1(model, json.loads(text)))
        # The catalog's models refuse unknown keys in a push, but a later release may have stored some.
        record = model.model_validate_json(text, extra="allow")
        record.key, record.revision, record.epoch = self.key, self.revision, self.epoch
        if unknown := self.item.keys() - OWN_ATTRIBUTES:
            record.unknown_attributes = {name: self.item[name] for name in unknown}
        return record


class Found(dict[Key, Row]):
    @cached_property
    def _shared(self) -> dict[Key, Any]:
        return {}

    def shared(self, key: Key, model: type[R]) -> R | None:
        """Works as `read` does, but parses the item once. Every caller gets that record, and none may change it."""
        if key in self and key not in self._shared:
            self._shared[key] = self[key].read(model)
        return self._shared.get(key)

    def read(self, key: Key, model: type[R]) -> R | None:
        return self[key].read(model) if key in self else None

    def read_or_new(self, key: Key, model: type[R]) -> R:
        return self.read(key, model) or model(key=key)


def typed(value: str | float) -> dict[str, str]:
    return {"S": value} if isinstance(value, str) else {"N": repr(round(value, 3))}


def key_item(key: Key) -> Item:
    return {"pk": {"S": key.partition}, "sk": {"S": key.name}}


def size_of(item: Item) -> int:
    """Returns about the bytes by which DynamoDB bills an item. It stores two digits of a number in a byte."""
    return sum(len(name) + (len(value["S"].encode()) if "S" in value else 8) for name, value in item.items())


def text_of(record: Record) -> str:
    return record.model_dump_json(exclude_defaults=True)


def to_item(record: Record, revision: str, config: Config, shards: Shards | None = None) -> Item:
    values = indexing.attributes(record, config, shards)
    values |= {"v": FORMAT, "rev": revision, "epoch": record.epoch or None}
    values["doc"] = text_of(record)
    if values.get("ttl") is not None:
        values["ttl"] = math.ceil(values["ttl"])
    item = key_item(record.key) | {name: typed(value) for name, value in values.items() if value is not None}
    return (record.unknown_attributes or {}) | item
