"""What AWS can do to one call. Each fault takes the call, and returns the reply that the SDK gets."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import ReadTimeoutError

WRITES = {
    *("PutItem", "UpdateItem", "TransactWriteItems", "BatchWriteItem", "BatchExecuteStatement"),
    *("PutParameter", "PutEvents"),
    *("SendMessageBatch", "ChangeMessageVisibilityBatch", "DeleteMessageBatch", "ReceiveMessage"),
    *("PutObject", "CopyObject", "DeleteObject"),
}
BEFORE_THE_FIRST_ROW = {"pk": {"S": "before the first row"}}


class Crash(BaseException):
    """Not an Exception, so that no handler can catch it."""


@dataclass
class AwsCall:
    stage: Any
    operation: str
    body: dict
    perform: Callable[[dict], tuple[int, dict]]
    """Really does it, and gives the status and the reply."""


FAULTS = {}
"""By name: the fault, and a test of whether it can befall a call."""


def fault(*operations, when=lambda call: True):
    def register(function):
        FAULTS[function.__name__] = function, lambda c: (not operations or c.operation in operations) and when(c)
        return function

    return register


def _error(code, status=400, **fields):
    return status, {"__type": code, "message": "Injected.", **fields}


def _split(entries):
    """Those that go through, and at least one that does not."""
    entries = random.sample(entries, len(entries))
    cut = random.randrange(len(entries))
    return entries[:cut], entries[cut:]


@fault()
def crash_before(call):
    call.stage.crash()


@fault(*WRITES)
def crash_after(call):
    call.perform(call.body)
    call.stage.crash()


@fault(*WRITES)
def lost_reply(call):
    """The SDK tries again, and meets its own write."""
    call.perform(call.body)
    call.stage.between_tries()
    raise ReadTimeoutError(endpoint_url="injected")


@fault(*WRITES)
def error_after_write(call):
    call.perform(call.body)
    return call.stage.fail_every_try(_error("InternalServerError", 500))


@fault()
def throttled_once(call):
    return _error("ThrottlingException")


@fault()
def throttled(call):
    return call.stage.fail_every_try(_error("ThrottlingException"))


@fault("PutItem", "UpdateItem", "TransactWriteItems", when=lambda call: "quota#" not in json.dumps(call.body))
def transaction_conflict(call):
    """Counters are spared, since no transaction ever touches one."""
    if call.operation != "TransactWriteItems":
        return _error("TransactionConflictException")
    reasons = [{"Code": "None"} for _ in call.body["TransactItems"]]
    random.choice(reasons)["Code"] = "TransactionConflict"
    return _error("TransactionCanceledException", CancellationReasons=reasons)


@fault("BatchGetItem")
def unprocessed_keys(call):
    ((table, request),) = call.body["RequestItems"].items()
    done, left = _split(request["Keys"])
    reply = call.perform({"RequestItems": {table: request | {"Keys": done}}})[1] if done else {"Responses": {}}
    return 200, reply | {"UnprocessedKeys": {table: request | {"Keys": left}}}


@fault("BatchWriteItem")
def unprocessed_items(call):
    ((table, writes),) = call.body["RequestItems"].items()
    done, left = _split(writes)
    if done:
        call.perform({"RequestItems": {table: done}})
    return 200, {"UnprocessedItems": {table: left}}


@fault("BatchExecuteStatement")
def failed_statements(call):
    statements = call.body["Statements"]
    done, _ = _split(statements)
    replies = call.perform({"Statements": done})[1]["Responses"] if done else []
    error = {"Error": {"Code": random.choice(["ThrottlingError", "TransactionConflict", "InternalServerError"])}}
    return 200, {"Responses": [replies[done.index(each)] if each in done else error for each in statements]}


@fault("SendMessageBatch", "ChangeMessageVisibilityBatch", "DeleteMessageBatch")
def failed_entries(call):
    done, left = _split(call.body["Entries"])
    reply = call.perform(call.body | {"Entries": done})[1] if done else {"Successful": []}
    return 200, reply | {"Failed": [{"Id": e["Id"], "SenderFault": False, "Code": "InternalError"} for e in left]}


@fault("PutEvents")
def failed_event(call):
    return 200, {"FailedEntryCount": 1, "Entries": [{"ErrorCode": "InternalFailure"}]}


def _send_late(call):
    for entry in call.body["Entries"]:
        delay = min(entry["DelaySeconds"] + random.choice([0, 1, 30, 100, 600]), 900)
        call.stage.sqs.send_message(
            QueueUrl=call.body["QueueUrl"], MessageBody=entry["MessageBody"], DelaySeconds=delay
        )


def _may_be_sent_again(call):
    """The message for the DLQ, which has a mark, goes through a client that never retries."""
    return not any('"mark":' in entry["MessageBody"] for entry in call.body["Entries"])


@fault("SendMessageBatch", when=_may_be_sent_again)
def repeated_messages(call):
    """A copy with an id of its own, as a retry makes. SQS's own repeats keep their id, and `twin` plays those."""
    _send_late(call)
    return call.perform(call.body)


@fault("SendMessageBatch")
def reordered_messages(call):
    _send_late(call)
    return 200, {"Successful": [], "Failed": []}


@fault("Query", when=lambda call: call.stage.index_replies.get(index_partition(call)) is not None)
def lagging_index(call):
    """What the index held when it was last asked: rows that have since moved, and none of the new ones."""
    return 200, call.stage.index_replies[index_partition(call)]


def index_partition(call):
    if call.body.get("IndexName") in ("due", "list") and "ExclusiveStartKey" not in call.body:
        return call.body["IndexName"], call.body["ExpressionAttributeValues"][":p"]["S"], call.body.get("Select")
    return None


def _asks_the_activity(call):
    return call.body.get("IndexName") == "activity"


@fault("Query", when=_asks_the_activity)
def lagging_activity(call):
    """It lacks the rows of the last half hour."""
    status, reply = call.perform(call.body)
    known = f"{round((call.stage.now - 1800) * 1000):012x}"
    return status, reply | {"Items": [item for item in reply["Items"] if item["place"]["S"] < known]}


@fault("Query")
def empty_page(call):
    start = call.body.get("ExclusiveStartKey", BEFORE_THE_FIRST_ROW)
    if _asks_the_activity(call):
        start = start | {"place": call.body["ExpressionAttributeValues"][":newest"]}
    return 200, {"Items": [], "Count": 0, "LastEvaluatedKey": start}


@fault("Query")
def short_page(call):
    return call.perform(call.body | {"Limit": 1})


@fault()
def out_of_time(call):
    """The function finds that it is near its timeout."""
    call.stage.invocation.elapsed += 1000
    return call.perform(call.body)
