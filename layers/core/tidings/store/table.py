"""Reads and writes records. Every write that matters is one compare-and-swap on a record's revision."""

import random
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from botocore.exceptions import ClientError

from tidings import aws, clock
from tidings.config import Config
from tidings.parallel import chunks, in_parallel, raising, try_in_parallel
from tidings.rules.record import Key, Record
from tidings.rules.shards import Shards
from tidings.store import statements
from tidings.store.rows import Found, Item, R, Row, key_item, to_item, typed

TRANSACTION_BYTES = 3_500_000
"""The most that a transaction's records may hold. DynamoDB takes 4 MB, and the rest is for tasks and counts."""
_TRIES = 8
_RACES = 100

T = TypeVar("T")
Entries = Callable[[], list[dict[str, Any]]]
Errors = list[Exception | None]
"""For each of some writes, why it was not stored, or None if it was."""


class Conflict(Exception):
    """Raised when another writer came first. `current` has what is stored under each key that lost, if anything is."""

    def __init__(self, lost: Sequence[Key], current: Found) -> None:
        self.lost = lost
        self.current = current


class Busy(Exception):
    """Raised when the table keeps turning the work away. Nothing is wrong with the work itself."""


PASSING_TROUBLE: tuple[type[Exception], ...] = (Busy, *aws.ERRORS)


def _tries(count: int = _TRIES) -> Iterator[int]:
    """Drives a loop that breaks once it succeeds. It pauses between tries, and raises Busy after the last."""
    for turn in range(count):
        if turn > 1:
            time.sleep(random.uniform(0, min(0.002 * 2**turn, 0.2)))
        yield turn
    raise Busy


def races() -> Iterator[int]:
    """Gives many tries to a loop in which a failure is progress too: another writer won, or part of a batch went."""
    return _tries(_RACES)


class Table:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.name = config.table
        self.client = aws.client("dynamodb")
        self.shards = Shards()
        """The spread lines, as this process last read them. It reads them with the current catalog."""

    def get(self, key: Key, model: type[R]) -> R | None:
        return self.fetch([key]).read(key, model)

    def get_or_new(self, key: Key, model: type[R]) -> R:
        return self.fetch([key]).read_or_new(key, model)

    def fetch(self, keys: Iterable[Key], is_consistent: bool = True) -> Found:
        """Reads these items in one round trip. Those that are missing or expired are left out."""
        now = clock.now()
        pages = in_parallel(partial(self._fetch_page, is_consistent), chunks(list(dict.fromkeys(keys)), 100))
        return Found((row.key, row) for page in pages for row in map(Row, page) if row.is_live(now))

    def read_all(self, rows: Sequence[Row], model: type[R]) -> list[R]:
        """Returns the records that an index's rows name, in order, without any that have gone."""
        found = self.fetch(row.key for row in rows)
        return [found[row.key].read(model) for row in rows if row.key in found]

    def item_of(self, record: Record, revision: str = "-") -> Item:
        return to_item(record, revision, self.config, self.shards)

    def commit(self, *records: Record, also: Entries | None = None, items: Sequence[Item] = ()) -> None:
        """Stores all or none. Raises Conflict if any has changed since it was read, or is new and already there.

        `also` gives further entries for the transaction, and is asked again for each try. `items` are the records'
        own, if the caller has already made them.
        """
        self._commit(records, _new_revision(), also, items)

    def commit_each(self, records: Sequence[Record]) -> Errors:
        """Stores each record apart, as `commit` would, in few requests. No two may have the same key."""
        pages = in_parallel(self._commit_page, chunks(records, statements.MOST_IN_A_REQUEST))
        return [error for page in pages for error in page]

    def change(self, record: R, edit: Callable[[R], object], commit: Callable[[R], None] | None = None) -> R:
        """Applies `edit` and stores the result, starting again from the stored record whenever another writer wins.

        `edit` returns False if there is nothing to store. A record that has gone raises Conflict, unless its model
        can start afresh from its key alone.
        """
        return raising(self.change_each([record], edit, commit and partial(try_in_parallel, commit))[0])

    def change_each(
        self, records: Sequence[R], edit: Callable[[R], object], commit_each: Callable[[list[R]], Errors] | None = None
    ) -> list[R | Exception]:
        """Works as `change` does on each record, in few requests. Returns each as it is stored, or its error."""
        outcomes: dict[Key, R | Exception] = {}
        left = list({record.key: record for record in records}.values())
        try:
            for _ in races():
                edited = []
                for record, answer in zip(left, try_in_parallel(edit, left), strict=True):
                    outcomes[record.key] = answer if isinstance(answer, Exception) else record
                    if answer is not False and not isinstance(answer, Exception):
                        edited.append(record)
                left = []
                for record, error in zip(edited, (commit_each or self.commit_each)(edited), strict=True):
                    outcomes[record.key] = error or record
                    if isinstance(error, Conflict) and _can_start_again(record, error):
                        left.append(error.current.read_or_new(record.key, type(record)))
                if not left:
                    break
        except Busy as busy:
            outcomes |= {record.key: busy for record in left}
        return [outcomes[record.key] for record in records]

    def decide(self, record: R, edit: Callable[[R], T]) -> tuple[R, T]:
        """Works as `change` does, and also returns the edit's answer. It writes only if the record changed."""
        answers: list[T] = []

        def apply(fresh: R) -> bool:
            before = fresh.model_dump_json()
            answers.append(edit(fresh))
            return fresh.model_dump_json() != before

        stored = self.change(record, apply)
        return stored, answers[-1]

    def put_all(self, records: Iterable[Record]) -> None:
        """Writes with no condition, which suits only records that nobody edits."""
        items = {record.key: self.item_of(record) for record in records}
        self._write_all([{"PutRequest": {"Item": item}} for item in items.values()])

    def delete_all(self, keys: Iterable[Key]) -> None:
        self._write_all([{"DeleteRequest": {"Key": key_item(key)}} for key in dict.fromkeys(keys)])

    def _commit(
        self, records: Sequence[Record], revision: str, also: Entries | None = None, items: Sequence[Item] = ()
    ) -> None:
        pairs = zip(records, items or map(self.item_of, records), strict=True)
        puts = [self._put(record, item | {"rev": typed(revision)}) for record, item in pairs]
        for _ in _tries():
            try:
                if len(puts) == 1 and not also:
                    self.client.put_item(**puts[0])
                else:
                    entries = [*({"Put": put} for put in puts), *(also() if also else ())]
                    self.client.transact_write_items(TransactItems=entries)
            except ClientError as error:
                if not _is_our_own_write(error, records, revision):
                    continue
            break
        for record in records:
            record.revision = revision

    def _commit_page(self, records: Sequence[Record]) -> Errors:
        """Stores records in one request. One that fails is tried alone, which tells a conflict from a lost reply."""
        revision = _new_revision()
        if len(records) > 1:
            items = ((self.item_of(record, revision), record.revision) for record in records)
            batch = [statements.replacing(self.name, item, old_revision) for item, old_revision in items]
            try:
                replies = self.client.batch_execute_statement(Statements=batch)["Responses"]
            except aws.ERRORS as error:
                return [error] * len(records)
            for record, reply in zip(records, replies, strict=True):
                if "Error" not in reply:
                    record.revision = revision
        failed = [record for record in records if record.revision != revision]
        errors = try_in_parallel(lambda record: self._commit([record], revision), failed)
        by_key = {record.key: error for record, error in zip(failed, errors, strict=True)}
        return [by_key.get(record.key) for record in records]

    def _put(self, record: Record, item: Item) -> dict[str, Any]:
        put = {"TableName": self.name, "Item": item, "ReturnValuesOnConditionCheckFailure": "ALL_OLD"}
        if record.revision:
            return put | {
                "ConditionExpression": "rev = :r",
                "ExpressionAttributeValues": {":r": {"S": record.revision}},
            }
        return put | {
            "ConditionExpression": "attribute_not_exists(pk) OR #t <= :now",
            "ExpressionAttributeNames": {"#t": "ttl"},
            "ExpressionAttributeValues": {":now": typed(clock.now())},
        }

    def _fetch_page(self, is_consistent: bool, keys: Sequence[Key]) -> list[Item]:
        items: list[Item] = []
        request = {self.name: {"Keys": [key_item(key) for key in keys], "ConsistentRead": is_consistent}}
        for _ in races():
            reply = self.client.batch_get_item(RequestItems=request)
            items += reply["Responses"].get(self.name, [])
            if not (request := reply.get("UnprocessedKeys")):
                break
        return items

    def _write_all(self, writes: list[dict[str, Any]]) -> None:
        def write_page(page: Sequence[dict[str, Any]]) -> None:
            request = {self.name: page}
            for _ in races():
                if not (request := self.client.batch_write_item(RequestItems=request).get("UnprocessedItems")):
                    break

        in_parallel(write_page, chunks(writes, 25), threads=8)


def _new_revision() -> str:
    return secrets.token_urlsafe(6)


def _can_start_again(record: Record, conflict: Conflict) -> bool:
    return record.key in conflict.current or not any(f.is_required() for f in type(record).model_fields.values())


def _is_our_own_write(error: ClientError, records: Sequence[Record], revision: str) -> bool:
    """Returns True if the SDK repeated a write that had succeeded, or False to try again. Otherwise it raises."""
    code = error.response["Error"]["Code"]
    if code == "ConditionalCheckFailedException":
        reasons = [{"Code": "ConditionalCheckFailed", "Item": error.response.get("Item")}]
    elif code == "TransactionCanceledException":
        reasons = error.response.get("CancellationReasons", [])
    elif code in ("TransactionConflictException", "TransactionInProgressException"):
        return False
    else:
        raise error
    if any(reason["Code"] == "ValidationError" for reason in reasons):
        raise error
    lost = {
        record.key: reason.get("Item")
        for record, reason in zip(records, reasons, strict=False)
        if reason["Code"] == "ConditionalCheckFailed"
    }
    current = Found((key, Row(item)) for key, item in lost.items() if item)
    if any(row.revision == revision for row in current.values()):
        return True
    if lost:
        raise Conflict(list(lost), current)
    return False
