"""A world in which a director can step in at every AWS call and provider call, and which records what providers saw.

Other actors run inside the call that they interrupt. Each depth has its own service, as each Lambda has its own memory.
"""

import itertools
import json
import logging
import random
import re
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from logging.handlers import BufferingHandler
from unittest.mock import patch

from botocore.client import BaseClient
from botocore.retries.quota import RetryQuota

from tests.scaling import always_busy, scaling_out
from tests.simulation import catalog
from tests.simulation.faults import BEFORE_THE_FIRST_ROW, FAULTS, AwsCall, Crash, index_partition
from tests.simulation.table import ModelTable
from tests.world import URL, World
from tidings.pipeline import service as service_module
from tidings.rules.policy import Catalog
from tidings.rules.record import Key
from tidings.store.table import Busy
from tidings_cli.local import cloud, strict
from tidings_cli.local.cloud import respond
from tidings_cli.local.stand_ins import StandIn

_S3_ERRORS = {"ThrottlingException": (503, "SlowDown"), "InternalServerError": (500, "InternalError")}
INJECTED_ERRORS = (*_S3_ERRORS, *(code for _, code in _S3_ERRORS.values()))

_HAND_OFFS = {"share": "{", "range": '["range#', "visit": '["visit#'}


class Died(Exception):
    """What Lambda reports of a crash."""


@dataclass(eq=False)
class Invocation:
    function: str
    event: dict
    step: int
    at: float
    elapsed: float = 0
    is_dead: bool = False
    has_stalled: bool = False
    has_met_a_fault: bool = False
    cut_off_at: int = 0
    """The step of its last crash, stall or failed call. It may not have recorded what it sent before that."""


@dataclass(frozen=True)
class Send:
    """One call to a provider."""

    step: int
    at: float
    by: Invocation = field(repr=False)
    reference: str
    type: str
    channel: str
    provider: str
    to: str
    answer: str
    person: str
    marks: tuple[str, ...]
    unsubscribe_url: str | None = field(repr=False)
    tenant: str | None
    """The name that its words give."""
    tenant_id: str | None
    sender: str | None
    edition: int | None
    files: tuple[tuple[str, bytes], ...]
    copies: tuple[str, ...]
    has_signed_link: bool
    follows_unknown: bool
    """Whether the table said, at that moment, that an earlier attempt on this channel may have arrived."""

    @property
    def was_taken(self):
        return self.answer in ("ok", "unknown")

    @property
    def weight(self):
        """What it takes of a provider's quota."""
        return 1 + len(self.copies)

    @property
    def is_resend(self):
        return "-r" in self.reference

    @property
    def is_in_doubt(self):
        return self.answer == "unknown" or self.by.cut_off_at > self.step


class Director:
    """Lets everything be."""

    def fault_for(self, call):
        """The name of a fault, or None."""

    def interrupt(self, likelihood=1):
        """May run other actors."""


def _without_made_up_start(params):
    """An empty first page ends at a key that is made up, which the request checks would refuse."""
    return {name: value for name, value in params.items() if value != BEFORE_THE_FIRST_ROW}


class Stage(World):
    def __init__(self, seed, status_events=True, shards=2, is_busy=False, table=ModelTable):
        super().__init__(channels=catalog.CHANNELS)
        self.seed, self.status_events, self._shards = seed, status_events, shards
        self._table_class, self._is_busy = table, is_busy
        self.director = Director()
        self.sends, self.pushed_at, self._rejected = [], {}, []
        self.injected = Counter()
        self.hand_offs = Counter()
        """How many shares of releases, ranges of broadcasts and visits the workers have been handed."""
        self.scheduler_deaths = []
        self.index_replies = {}
        self.stack = []
        self.refusals = BufferingHandler(capacity=sys.maxsize)
        """Keeps the log of requests that AWS would refuse, since the service may swallow the error."""
        self._steps = itertools.count(1)
        self._services = {}
        self._failing = {}
        self._chosen = None
        """The fault of a call that is on its way into the SDK."""

    def __enter__(self):
        with ExitStack() as stack:
            stack.callback(random.setstate, random.getstate())
            with patch.object(cloud, "Moto", self._table_class):
                super().__enter__()
            stack.callback(super().__exit__)
            random.seed(self.seed)
            stack.enter_context(scaling_out(self._shards))
            if self._is_busy:
                stack.enter_context(always_busy())
            real_send = StandIn.send
            for replacement in (
                patch("secrets.token_bytes", lambda count=None: random.randbytes(count or 32)),
                # The SDK stops retrying if many calls have failed of late, but it sees few of those that succeed here.
                patch.object(RetryQuota, "acquire", lambda *_: random.random() > 0.02),
                patch("time.sleep", lambda _: None),
                patch("time.monotonic", lambda: self.invocation.elapsed if self.stack else 0),
                patch.object(StandIn, "send", lambda provider, message: self._send(real_send, provider, message)),
                patch.object(logging.getLogger("tidings_cli"), "level", logging.CRITICAL),
                patch.object(strict.log, "handlers", [self.refusals]),
                patch.object(strict.log, "propagate", False),
            ):
                stack.enter_context(replacement)
            stack.callback(strict.log.setLevel, strict.log.level)
            strict.log.setLevel(logging.WARNING)
            self.sqs.receive_message = partial(self._poll, "ReceiveMessage")
            self.sqs.delete_message_batch = partial(self._poll, "DeleteMessageBatch")
            self.push_catalog(0)
            assert self.service.vault.signing_key
            if self._is_busy:
                self.invoke("scheduler", {})
            self._leave = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._leave.close()

    def push_catalog(self, edition):
        """Stores it directly, so that it meets no faults."""
        self.edition = edition
        self.service.catalogs.publish(Catalog.model_validate(catalog.body(edition, self.status_events)))
        self.pushed_at[edition] = self.now

    def rejected(self):
        """Returns all that the service has put in the queue of rejected events."""
        url = self.queue_url("rejected-events")
        while messages := self.sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
            for message in messages:
                self._rejected.append(json.loads(message["Body"]))
                self.sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        return self._rejected

    def step(self):
        """Orders what happens at one instant of the frozen clock."""
        return next(self._steps)

    def clear(self):
        """Ready for another run, which is quicker than a new world: only the catalog and the key are kept."""
        kept = ("catalog#", "keys", "shards")
        self.service.table.delete_all(Key(i["pk"], i["sk"]) for i in self.items() if not i["pk"].startswith(kept))
        self.sqs.purge_queue(QueueUrl=self.queue_url("dead-letters"))
        for record in (self.sends, self.events, self.logs, self.aws_calls, self.outbox.faults.active, self._services):
            record.clear()
        self.hand_offs.clear()
        self.bucket.objects.clear()

    # ---- Invocations

    @property
    def invocation(self):
        return self.stack[-1]

    def invoke(self, function, event):
        depth = len(self.stack)
        for body in (record["body"] for record in event["Records"]) if function == "worker" else ():
            self.hand_offs.update(name for name, start in _HAND_OFFS.items() if body.startswith(start))
        if depth not in self._services:
            self.cold_start()
            self._services[depth] = self.service
        self.stack.append(Invocation(function, event, self.step(), self.now))
        own = self._services[depth]
        try:
            with patch.object(service_module, "service", lambda: own):
                return super().invoke(function, event)
        except Crash:
            del self._services[depth]
            if function == "scheduler":
                self.scheduler_deaths.append(self.now)
            raise Died from None
        except Exception as error:
            asks_for_a_retry = function == "bus" and isinstance(error, Busy) and self.invocation.has_met_a_fault
            if asks_for_a_retry or (self.invocation.cut_off_at and type(error).__module__.startswith("botocore")):
                self.crashes.remove(error)
            raise
        finally:
            self.stack.pop()

    def crash(self):
        self.invocation.is_dead, self.invocation.cut_off_at = True, self.step()
        raise Crash

    def stall(self, seconds):
        """The world goes on, and the messages in this invocation's hands come back when their time is up."""
        self.invocation.has_stalled, self.invocation.cut_off_at = True, self.step()
        for poller in self._pollers.values():
            poller.wake_at(self.invocation.at + 120)
        self.advance(seconds)

    # ---- AWS

    def connect(self, session):
        super().connect(session)
        session.unregister("before-send", self.cloud._answer)
        session.unregister("before-send.eventbridge.PutEvents", self.bus.answer_put_events)
        session.unregister("before-send.s3", self.bucket.answer)
        session.register("before-send", self._answer_aws)
        for service in ("dynamodb", "sqs"):
            session.register(f"creating-client-class.{service}", partial(self._add_short_cut, service))
        session.register("after-call", self._note_failure)
        session.register("after-call-error", self._note_failure)

    def _add_short_cut(self, service, class_attributes, **_):
        """Lets a call that meets no fault skip the SDK's HTTP work, which would take a third of the run."""

        def make_api_call(client, operation, params):
            params, model = _without_made_up_start(params), client.meta.service_model.operation_model(operation)
            call = AwsCall(self, operation, params, partial(self.cloud.moto.perform, service, operation))
            is_refused = strict.judge(model, params)
            self._chosen = self._choose_fault(call) if self.stack and not is_refused else None
            if is_refused or self._chosen:
                return BaseClient._make_api_call(client, operation, params)
            self._record_call(params, model)
            status, reply = self._perform(call)
            if service == "sqs":  # The pollers listen for this.
                event = f"response-received.sqs.{operation}"
                client.meta.events.emit(
                    event, context={"sqs_params": params}, parsed_response=reply, response_dict=None
                )
            if status == 200:
                return reply
            code = reply["__type"].rpartition("#")[2]
            raise client.exceptions.from_code(code)(reply | {"Error": {"Code": code}}, operation)

        class_attributes["_make_api_call"] = make_api_call

    def _poll(self, operation, **params):
        """The pollers' own calls meet no fault, and skip the SDK too."""
        status, reply = self.cloud.moto.perform("sqs", operation, params)
        assert status == 200, reply
        return reply

    def _answer_aws(self, request, event_name, **_):
        service, operation = event_name.split(".")[1:]
        if service == "s3":
            return self._answer_s3(request, operation)

        def perform(body):
            if operation == "PutEvents":
                return 200, json.loads(self.bus.answer_put_events(request).content)
            return self.cloud.moto.perform(service, operation, body)

        call = AwsCall(self, operation, json.loads(request.body), perform)
        status, reply = self._direct(call, request.context) if self.stack else perform(call.body)
        return respond(request, status, {}, json.dumps(reply))

    def _answer_s3(self, request, operation):
        call = AwsCall(self, operation, {}, lambda _: (None, self.bucket.answer(request)))
        status, reply = self._direct(call, request.context)
        if status is None:
            return reply
        status, code = _S3_ERRORS[reply["__type"]]
        return respond(request, status, {}, f"<Error><Code>{code}</Code></Error>")

    def _direct(self, call, context):
        """`context` is shared by the SDK's tries of one call."""
        if "failure" in context and not self.invocation.is_dead:
            return context["failure"]
        chosen, self._chosen = self._chosen, None
        if name := chosen or self._choose_fault(call):
            self.injected[name] += 1
            self._failing, self.invocation.has_met_a_fault = context, True
            return FAULTS[name][0](call)
        return self._perform(call)

    def _choose_fault(self, call):
        if self.invocation.is_dead:
            raise Crash
        self.director.interrupt()
        return self.director.fault_for(call)

    def _perform(self, call):
        status, reply = call.perform(call.body)
        if call.operation == "Query" and (partition := index_partition(call)) and "LastEvaluatedKey" not in reply:
            self.index_replies[partition] = reply
        return status, reply

    def fail_every_try(self, failure):
        self._failing["failure"] = failure
        return failure

    def _note_failure(self, parsed=None, exception=None, **_):
        """Once the SDK has given up, which it does early if many calls have failed of late."""
        if exception or parsed.get("Error", {}).get("Code") in INJECTED_ERRORS:
            self.invocation.cut_off_at = self.step()

    def between_tries(self):
        self.director.interrupt(likelihood=20)

    # ---- Providers

    def _send(self, real_send, provider, message):
        position, step, chain = len(self.calls), self.step(), self._stored_chain(message.reference)
        result = real_send(provider, message)
        call, content = self.calls[position], message.content
        words = content["text"].partition("\n")[0] if "text" in content else json.dumps(content, ensure_ascii=False)
        marks = tuple(re.findall(r"\bN\d+[a-z]*\b", words))
        if message.type_name == "hourly":
            marks = (catalog.hourly_mark(*marks, chain["created_at"] if chain else self.invocation.at),)
        tenant, edition = re.search(r"\bT\d+[a-z]+", words), re.search(r"edition(\d+)", words)
        delivery = chain and chain["deliveries"][int(message.reference.rpartition("-")[2])]
        send = Send(
            *(step, call.at, self.invocation, message.reference, message.type_name),
            *(call.channel, call.provider, call.to, call.answer, re.search(r"person\d+", words)[0], marks),
            unsubscribe_url=content.get("headers", {}).get("List-Unsubscribe", "").strip("<>") or None,
            tenant=tenant and tenant[0],
            tenant_id=message.tenant,
            sender=content.get("from"),
            edition=edition and int(edition[1]),
            files=tuple((file.filename, file.content) for file in message.files),
            copies=(*message.cc, *message.bcc),
            has_signed_link=URL in str(content),
            follows_unknown=not delivery or delivery.get("may_have_arrived", False),
        )
        self.sends.append(send)
        self.director.interrupt(likelihood=5)
        return result

    def _stored_chain(self, reference):
        chain_id = reference.rpartition("-")[0]
        key = {"pk": {"S": chain_id[:20]}, "sk": {"S": f"n#{chain_id[20:]}"}}
        table = self.wiring.environment["TIDINGS_TABLE"]
        _, reply = self.cloud.moto.perform("dynamodb", "BatchGetItem", {"RequestItems": {table: {"Keys": [key]}}})
        return next((json.loads(item["doc"]["S"]) for item in reply["Responses"][table]), None)
