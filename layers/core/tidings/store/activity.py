"""Reads the `activity` index, whose shards are merged by place."""

from typing import Any, NamedTuple

from botocore.exceptions import ClientError

from tidings.parallel import in_parallel
from tidings.rules.errors import NotReady
from tidings.rules.record import Key
from tidings.store import layout
from tidings.store.rows import Row, typed
from tidings.store.table import Table

_NOT_BUILT = ("does not have the specified index", "backfilling global secondary index")
"""DynamoDB's words in the two stages of adding an index, which have no code of their own."""


class Stretch(NamedTuple):
    found: list[tuple[str, Key]]
    """The place and key of each chain that has the marks, newest first."""
    next: str | None
    """The newest place that it does not cover, or None if it reached the oldest."""


def is_built(table: Table) -> bool:
    try:
        stretch(table, "0", "0", [], rows_each=1)
    except NotReady:
        return False
    return True


def stretch(table: Table, oldest: str, newest: str, marks: list[str], rows_each: int) -> Stretch:
    """Reads up to so many rows of each shard, in one round trip. It covers the places that every shard has passed."""
    values = {":oldest": oldest, ":newest": newest} | {f":m{n}": mark for n, mark in enumerate(marks)}
    having = " AND ".join(f"contains(marks, :m{n})" for n in range(len(marks)))

    def query(shard: int) -> Any:
        return table.client.query(
            TableName=table.name,
            IndexName="activity",
            KeyConditionExpression="feed = :p AND place BETWEEN :oldest AND :newest",
            ExpressionAttributeValues={name: typed(value) for name, value in (values | {":p": str(shard)}).items()},
            ScanIndexForward=False,
            Limit=rows_each,
            **({"FilterExpression": having} if marks else {}),
        )

    try:
        replies = in_parallel(query, range(layout.FEEDS))
    except ClientError as error:
        # CloudFormation ends an upgrade without waiting for the index.
        if any(words in str(error) for words in _NOT_BUILT):
            message = "The table's activity index is not ready. Building it after an upgrade takes minutes or hours."
            raise NotReady("building_activity", message) from None
        raise
    reached = max((last["place"]["S"] for reply in replies if (last := reply.get("LastEvaluatedKey"))), default=None)
    rows = ((item["place"]["S"], Row(item).key) for reply in replies for item in reply["Items"])
    return Stretch(sorted((row for row in rows if row[0] > (reached or "")), reverse=True), reached)
