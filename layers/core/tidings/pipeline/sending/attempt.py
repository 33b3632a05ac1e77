"""Makes attempts: claims the chains and asks the providers."""

import math
import secrets
from collections.abc import Mapping
from functools import partial

from tidings import clock
from tidings.clock import Deadline
from tidings.parallel import in_parallel, raising
from tidings.pipeline.chains.case import device_id
from tidings.pipeline.chains.commit import Write, commit_each
from tidings.pipeline.files.loading import Loader, NoRoom
from tidings.pipeline.sending import prepare
from tidings.pipeline.sending.answers import Attempt
from tidings.pipeline.sending.gate import Gate, Send
from tidings.pipeline.sending.job import Job
from tidings.pipeline.service import Service
from tidings.providers.base import SEND_TIMEOUT, File, Message, MissingSecret, Provider
from tidings.rules import attempts, ids, schedule
from tidings.rules.attempts import Answer, DeviceLabel
from tidings.rules.chain import Lease
from tidings.rules.errors import Invalid
from tidings.rules.reports import Result
from tidings.rules.vocabulary import Outcome
from tidings.store.table import PASSING_TROUBLE
from tidings.telemetry import log_error, logger

TIME_FOR_A_SEND = SEND_TIMEOUT + 5
"""A send and the writes that follow it need this many seconds."""
_TIME_FOR_A_DOWNLOAD = 3

_NOT_ASKED = Result(Outcome.MISCONFIGURED, error="No provider could take it.")


Claims = dict[Job, Exception | None]
"""Each job that a claim was made for, with any error."""


def claim(service: Service, providers: Mapping[Job, Provider], deadline: Deadline) -> Claims:
    """Claims these jobs together, each for its first provider, if there is time to send them."""
    if deadline.left < TIME_FOR_A_SEND:
        for job in providers:
            job.back_at = clock.now()
        return {}
    for job, provider in providers.items():
        attempts.claim(job.chain, secrets.token_urlsafe(6), provider.name, clock.now())
    return dict(zip(providers, commit_each(service, [Write(service, job.chain) for job in providers]), strict=True))


def first_provider(sends: list[Send]) -> Provider:
    return next(send.provider for send in sends if send.provider)


def attempt_with_files(job: Job, sends: list[Send], gate: Gate, loader: Loader, deadline: Deadline) -> Attempt | None:
    """Loads an email's files before its claim, so that trouble with them costs no attempt."""
    patience = deadline.left - TIME_FOR_A_SEND - _TIME_FOR_A_DOWNLOAD
    try:
        with loader.files(job.chain.subject.attachments, patience) as files:
            for error in claim(job.service, {job: first_provider(sends)}, deadline).values():
                raising(error)
                return attempt(job, sends, gate, deadline, files)
    except NoRoom:  # A new wait keeps a long queue of large messages from using up their receives.
        schedule.wait(job.chain, clock.now())
        job.save(job.chain)
    except Invalid as invalid:
        prepare.fail_to_render(job, invalid)
        job.save(job.chain)
    return None


def attempt(job: Job, sends: list[Send], gate: Gate, deadline: Deadline, files: tuple[File, ...] = ()) -> Attempt:
    """Sends a job that has been claimed."""
    lease = job.chain.schedule.lease
    assert lease
    tries = in_parallel(partial(_send_with_failover, job, lease, gate, deadline, files), sends)
    if any(answer.result.outcome.may_have_left for asked in tries for answer in asked):
        job.token = None
    return Attempt(job, lease, job.chain.cursor, [send.target for send in sends], tries)


def _send_with_failover(
    job: Job, lease: Lease, gate: Gate, deadline: Deadline, files: tuple[File, ...], send: Send
) -> list[Answer]:
    chain, target = job.chain, send.target
    expiry = schedule.expiry(chain)
    last_moment = min(lease.until - TIME_FOR_A_SEND, expiry)
    device = None
    if job.case.channel.has_devices:
        device = DeviceLabel(device_id(target), target.platform, job.case.channel.display(target.address))
    message = Message(
        reference=ids.reference(chain.id, chain.cursor),
        notification_id=chain.notification_id,
        type_name=chain.subject.type,
        category=chain.subject.category,
        target=target,
        content=job.content,
        expires_at=None if expiry == math.inf else expiry,
        epoch=chain.epoch,
        files=files,
        cc=job.copies.cc,
        bcc=job.copies.bcc,
        tags=tuple(chain.subject.tags),
        tenant=chain.subject.tenant,
        tenant_epoch=chain.subject.tenant_epoch,
    )
    answers = []
    while send.provider and clock.now() < last_moment and deadline.left >= TIME_FOR_A_SEND:
        result = _ask(send.provider, message)
        answers.append(Answer(send.provider.name, result, gate.parking_for(send) if send.is_probe else None, device))
        gate.learn(send, send.provider, chain.id, result)
        if not chain.subject.is_selftest:
            _measure(job, send.provider, result)
        if result.outcome not in (Outcome.TRANSIENT, Outcome.MISCONFIGURED, Outcome.DECLINED):
            break
        try:
            gate.route([send])
        except PASSING_TROUBLE as error:
            log_error("Could not fail over", error, notification_id=chain.notification_id)
            break
    # A provider that declines does not speak for one that was not asked, so the delivery waits for that one.
    all_declined = all(answer.result.outcome is Outcome.DECLINED for answer in answers)
    if not answers or (all_declined and (send.provider or send.has_providers_left)):
        answers.append(Answer(None, _NOT_ASKED, device=device))
    return answers


def _ask(provider: Provider, message: Message) -> Result:
    if message.files and not provider.carries_files:
        return Result(Outcome.DECLINED, error="The provider does not carry attachments.")
    if (message.cc or message.bcc) and not provider.carries_copies:
        return Result(Outcome.DECLINED, error="The provider does not carry cc or bcc.")
    try:
        return provider.send(message)
    except MissingSecret as missing:
        return Result(Outcome.MISCONFIGURED, error=f"The secret {missing} is not set.")
    except Exception as error:
        log_error("A provider raised an error", error, notification_id=message.notification_id, provider=provider.name)
        # Our own AWS calls come before a send, or are safe to repeat. Anything else may have come after it.
        outcome = Outcome.TRANSIENT if isinstance(error, PASSING_TROUBLE) else Outcome.UNKNOWN
        return Result(outcome, error=type(error).__name__)


def _measure(job: Job, provider: Provider, result: Result) -> None:
    count = partial(job.service.metrics.count, channel=job.channel, provider=provider.name)
    if result.outcome is Outcome.OK:
        count("Sent")
        if "segments" in job.content:
            count("Segments", job.content["segments"])
        if provider.config.price:
            count("Cost", provider.config.price * job.content.get("segments", 1 + job.copies.count))
        return
    count("ProviderErrors")
    if result.outcome in (Outcome.TRANSIENT, Outcome.UNKNOWN):
        count("Retried")
    if result.outcome is Outcome.MISCONFIGURED:
        job.service.metrics.count("ProviderTrouble")
    fields = {"channel": job.channel, "provider": provider.name, "outcome": result.outcome, "error": result.error}
    logger.warning("attempt", extra={"notification_id": job.chain.notification_id, **fields})
