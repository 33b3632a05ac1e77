"""Sends, hides and receives SQS messages. A message only points at a record, which holds the state."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tidings import aws
from tidings.config import Config
from tidings.parallel import chunks, in_parallel
from tidings.rules.record import Key
from tidings.telemetry import best_effort, log_error

WORK = "work"
DEAD_LETTERS = "dead-letters"
REJECTED_EVENTS = "rejected-events"

MAX_BYTES = 2**20
MAX_DELAY = 900
MAX_AGE_TO_HIDE = 11 * 3600
"""SQS may refuse to change when a message comes back once it is 12 hours old."""
MAX_RECEIVES = 8
"""The template's maxReceiveCount."""
_SPARE_RECEIVES = 3
_KEY_PART = re.compile("[!-~]{1,1024}")
"""A hint that DynamoDB refused would fail the read of a whole batch."""


class Ticket(NamedTuple):
    """A chain's queue message, as a sender received it."""

    chain_id: str
    generation: int
    hops: int
    """How many senders in a row have put it back on a queue."""
    message_id: str
    handle: str
    receives: int
    sent_at: float
    mark: str = ""
    """Only a message that is meant for the DLQ has one."""
    hints: tuple[Key, ...] = ()
    """What the sender will probably need, and can read together with the chain."""

    @property
    def has_receives_left(self) -> bool:
        """Returns whether it can be hidden again.

        Some receives are kept for crashes, so that those do not reach the DLQ.
        """
        return self.receives <= MAX_RECEIVES - _SPARE_RECEIVES


class Letter(NamedTuple):
    queue: str
    body: str
    delay: float = 0
    group: str | None = None
    """Names a tenant, or a sort of task. While one group has a backlog, SQS delivers other messages first."""


def lane_queue(channel: str, lane: str) -> str:
    return f"{channel}-{lane}"


def ticket_body(chain_id: str, generation: int, hops: int, mark: str = "", hints: Sequence[Key] = ()) -> str:
    optional = {name: value for name, value in (("mark", mark), ("hints", hints)) if value}
    return json.dumps({"id": chain_id, "generation": generation, "hops": hops} | optional)


def read_ticket(body: str, message_id: str, handle: str, attributes: Mapping[str, str]) -> Ticket | None:
    """Returns the ticket for a queue message, or None if Tidings did not write the message."""
    try:
        fields = json.loads(body)
        receives, sent_at = int(attributes["ApproximateReceiveCount"]), int(attributes["SentTimestamp"]) / 1000
        names = (str(fields["id"]), int(fields["generation"]), int(fields["hops"]), message_id, handle)
        hints = tuple(Key(*hint) for hint in fields.get("hints", ()) if all(map(_KEY_PART.fullmatch, hint)))
        return Ticket(*names, receives, sent_at, str(fields.get("mark", "")), hints)
    except (ValueError, KeyError, TypeError):
        return None


def read_task_key(body: str) -> Key | None:
    """Returns the key of the task that a message on the work queue names."""
    try:
        return Key(*map(str, json.loads(body)))
    except (ValueError, TypeError):
        return None


class Queues:
    def __init__(self, config: Config) -> None:
        self._prefix = config.queue_prefix

    @property
    def _client(self) -> Any:
        return aws.client("sqs")

    def send(self, letters: Iterable[Letter]) -> list[Letter]:
        """Sends to all queues at once, and returns the letters that may not have gone."""
        by_queue = defaultdict(list)
        for letter in letters:
            by_queue[letter.queue].append(letter)
        batches = [batch for queued in by_queue.values() for batch in chunks(queued, 10)]
        return [letter for failed in in_parallel(self._send_batch, batches) for letter in failed]

    def send_once(self, queue: str, body: str) -> bool:
        """Sends a message with no retry by the SDK, so that it has no copy. Returns False if it may not have gone."""
        return not self._send_batch([Letter(queue, body)], aws.sender("sqs"))

    def hide(self, queue: str, seconds_by_handle: Mapping[str, float]) -> None:
        """Sets when each message comes back. If this fails, they come back after the queue's own timeout."""
        entries = [
            {"Id": str(n), "ReceiptHandle": handle, "VisibilityTimeout": _whole(seconds)}
            for n, (handle, seconds) in enumerate(seconds_by_handle.items())
        ]

        def hide_batch(batch: Sequence[dict[str, Any]]) -> None:
            with best_effort("Could not set when messages come back", aws.ERRORS, queue=queue):
                self._client.change_message_visibility_batch(QueueUrl=self._url(queue), Entries=batch)

        in_parallel(hide_batch, chunks(entries, 10))

    def depth(self, queue: str, with_hidden: bool = True) -> int:
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesDelayed"]
        if with_hidden:
            names.append("ApproximateNumberOfMessagesNotVisible")
        found = self._client.get_queue_attributes(QueueUrl=self._url(queue), AttributeNames=names)["Attributes"]
        return sum(int(found.get(name, 0)) for name in names)

    def receive(self, queue: str, hide_for: int) -> dict[str, Ticket | None]:
        """Returns up to ten messages, by receipt handle."""
        reply = self._client.receive_message(
            QueueUrl=self._url(queue),
            MaxNumberOfMessages=10,
            VisibilityTimeout=hide_for,
            MessageSystemAttributeNames=["ApproximateReceiveCount", "SentTimestamp"],
        )
        return {
            m["ReceiptHandle"]: read_ticket(m["Body"], m["MessageId"], m["ReceiptHandle"], m["Attributes"])
            for m in reply.get("Messages", [])
        }

    def delete(self, queue: str, handles: Sequence[str]) -> None:
        for batch in chunks(handles, 10):
            entries = [{"Id": str(n), "ReceiptHandle": handle} for n, handle in enumerate(batch)]
            self._client.delete_message_batch(QueueUrl=self._url(queue), Entries=entries)

    def _url(self, queue: str) -> str:
        return f"{self._prefix}-{queue}"

    def _send_batch(self, batch: Sequence[Letter], client: Any = None) -> Sequence[Letter]:
        entries = [
            {"Id": str(n), "MessageBody": letter.body, "DelaySeconds": _whole(letter.delay)}
            | ({"MessageGroupId": letter.group} if letter.group else {})
            for n, letter in enumerate(batch)
        ]
        try:
            reply = (client or self._client).send_message_batch(QueueUrl=self._url(batch[0].queue), Entries=entries)
        except aws.ERRORS as error:
            log_error("Could not enqueue", error, queue=batch[0].queue)
            return batch
        return [batch[int(failure["Id"])] for failure in reply.get("Failed", [])]


def _whole(seconds: float) -> int:
    """Rounds up, so that a message is never early."""
    return min(max(math.ceil(round(seconds, 3)), 0), MAX_DELAY)
